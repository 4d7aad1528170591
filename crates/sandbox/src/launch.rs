//! Runs one command from start to end.

use std::{
    collections::BTreeMap, env, ffi::OsString, io, os::unix::process::ExitStatusExt, process::Stdio, time::Duration,
};

use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf},
    process::{self, Child},
    sync::SetOnce,
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Captured, Command, Confinement, Ending, Kind, Output, SandboxError, bubblewrap, group::Group, host::Host, probe,
};

/// How long the pipes may stay open after the end. Only a process that left its group, with no bubblewrap, keeps them.
const PIPE_GRACE: Duration = Duration::from_secs(1);

/// Bubblewrap's process 1 leaves our group a moment before it asks to die with its parent, and a kill in between
/// would miss it. Once it sleeps, that moment is over.
const AWAIT_INIT: &str = r#"(n=0; while [ $((n += 1)) -lt 100000 ] && read -r stat </proc/1/stat; do
    case $stat in *") S "*) break; esac
done);"#;

/// Says that the sandbox stands, and waits for our word, which never comes once the command is to be ended.
const HANDSHAKE: &str = "printf .; read -r PINARD__GO || exit;";

pub(crate) async fn run(
    host: &Host,
    confinement: &Confinement,
    command: Command,
    line: Option<DuplexStream>,
) -> Result<Output, SandboxError> {
    let launcher = launcher(host, confinement, &command, command.stdin.is_some() || line.is_some())?;
    let (mut line_in, mut line_out) = line.map(tokio::io::split).unzip();
    let (mut stdout, mut stderr) = (Captured::new(command.output_limit), Captured::new(command.output_limit));
    if command.cancel.is_cancelled() {
        return Ok(Output { ending: Ending::Cancelled, stdout, stderr });
    }
    let file = match &command.stdout_file {
        Some(path) => Some(File::create(path).await.map_err(SandboxError::io(format!("create {}", path.display())))?),
        None => None,
    };
    let (group, mut child) = Group::spawn(launcher).await.map_err(spawn_error)?;
    let (Some(mut out), Some(err)) = (child.stdout.take(), child.stderr.take()) else {
        return Err(spawn_error(io::ErrorKind::BrokenPipe.into()));
    };

    let give_up = CancellationToken::new();
    let started = SetOnce::new();
    let read_out = async {
        if let Some(Ok(_)) = give_up.run_until_cancelled(out.read_u8()).await {
            let _ = started.set(());
        }
        match &mut line_out {
            Some(line) => relay(out, line, &give_up).await,
            None => drain(out, &mut stdout, file, &give_up).await,
        }
    };
    let reading = async { tokio::try_join!(read_out, drain(err, &mut stderr, None, &give_up)) };
    let mut reading = Box::pin(reading);
    let mut ended = Box::pin(supervise(group, child, &command, line_in.as_mut(), &started));
    let ending = tokio::select! {
        read = &mut reading => match read {
            Ok(_) => ended.await,
            Err(error) => Err(error),
        },
        ending = &mut ended => match tokio::time::timeout(PIPE_GRACE, &mut reading).await {
            Ok(read) => read.and(ending),
            Err(_) => {
                give_up.cancel();
                (&mut reading).await.and(ending)
            }
        },
    };
    drop(reading);
    let ending = ending.map_err(SandboxError::io("collect a command's output"))?;
    if confinement.kind == Kind::Bubblewrap && !started.initialized() && matches!(ending, Ending::Exited(_)) {
        return Err(probe::refused(&stderr.text()));
    }
    Ok(Output { ending, stdout, stderr })
}

/// Feeds the command, waits for whatever ends it first, and kills its group.
async fn supervise(
    group: Group,
    mut child: Child,
    command: &Command,
    line: Option<&mut ReadHalf<DuplexStream>>,
    started: &SetOnce<()>,
) -> io::Result<Ending> {
    let stdin = child.stdin.take();
    let feed_then_time_out = async {
        let feed = async {
            started.wait().await;
            if let Some(mut pipe) = stdin {
                // A command need not read its input.
                let _ = pipe.write_all(b"\n").await;
                let _ = pipe.write_all(command.stdin.as_deref().unwrap_or_default()).await;
                if let Some(line) = line {
                    let _ = tokio::io::copy(line, &mut pipe).await;
                }
            }
            std::future::pending::<()>().await;
        };
        tokio::select! { () = feed => {}, () = sleep(command.timeout.unwrap_or(Duration::MAX)) => {} }
    };
    let ending = tokio::select! {
        biased;
        status = child.wait() => {
            let status = status?;
            Ending::Exited(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
        }
        () = command.cancel.cancelled() => Ending::Cancelled,
        () = feed_then_time_out => Ending::TimedOut,
    };
    drop(group);
    // The command itself may have left the group.
    let _ = child.start_kill();
    child.wait().await?;
    Ok(ending)
}

async fn relay(
    mut pipe: impl AsyncRead + Unpin,
    line: &mut WriteHalf<DuplexStream>,
    give_up: &CancellationToken,
) -> io::Result<()> {
    // Whoever holds the other end may hang up at any time.
    let _ = give_up.run_until_cancelled(tokio::io::copy(&mut pipe, line)).await;
    Ok(())
}

async fn drain(
    mut pipe: impl AsyncRead + Unpin,
    captured: &mut Captured,
    mut file: Option<File>,
    give_up: &CancellationToken,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = tokio::select! {
            biased;
            count = pipe.read(&mut buffer) => count?,
            () = give_up.cancelled() => 0,
        };
        match &mut file {
            Some(file) if count == 0 => return file.flush().await,
            None if count == 0 => return Ok(()),
            Some(file) => file.write_all(&buffer[..count]).await?,
            None => captured.push(&buffer[..count]),
        }
    }
}

/// The process to start: bubblewrap if wanted, then a shell that becomes the command.
///
/// The shell begins with a [`HANDSHAKE`], which tells a failed sandbox from a failed command. It also unpacks the
/// variables, which travel under numbered names: as arguments anyone could read them, and under their own names one
/// like `LD_PRELOAD` would act on bubblewrap, outside the sandbox.
fn launcher(
    host: &Host,
    confinement: &Confinement,
    command: &Command,
    has_input: bool,
) -> Result<process::Command, SandboxError> {
    if command.argv.first().is_none_or(|program| program.is_empty()) {
        return Err(SandboxError::BadCommand("it names no program".into()));
    }
    let cwd = bubblewrap::resolve(&command.cwd).filter(|cwd| cwd.is_folder);
    let cwd = cwd.ok_or_else(|| SandboxError::BadCommand(format!("{} is not a folder", command.cwd.display())))?.real;
    let mut launcher = match confinement.kind {
        Kind::None => process::Command::new("/bin/sh"),
        Kind::Bubblewrap => {
            let mut launcher = process::Command::new(host.bubblewrap.as_ref().ok_or_else(probe::not_installed)?);
            launcher.args(bubblewrap::arguments(&host.lend_to(confinement), &host.shown, &cwd, bubblewrap::resolve));
            launcher.args(["--", "/bin/sh"]);
            launcher
        }
    };
    launcher.env_clear().current_dir(cwd);
    let await_init = if confinement.kind == Kind::Bubblewrap { AWAIT_INIT } else { "" };
    let no_input = if has_input { "" } else { " exec </dev/null;" };
    let mut script = [await_init, HANDSHAKE, no_input].concat();
    for (index, (name, value)) in environment(host, confinement, command)?.into_iter().enumerate() {
        launcher.env(format!("PINARD__{index}"), [name.into(), value].join("=".as_ref()));
        script += &format!(" command export \"$PINARD__{index}\"; unset PINARD__{index};");
    }
    launcher.args(["-c", &(script + " exec \"$@\""), "sh"]).args(&command.argv);
    launcher.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(launcher)
}

fn environment(
    host: &Host,
    confinement: &Confinement,
    command: &Command,
) -> Result<BTreeMap<String, OsString>, SandboxError> {
    let mut variables = host.variables.clone();
    let home = std::path::absolute(&confinement.home).map_err(SandboxError::io("find the private home"))?;
    let temporary = if confinement.kind == Kind::None { env::temp_dir() } else { "/tmp".into() };
    variables.extend([("HOME".into(), home.clone().into()), ("TMPDIR".into(), temporary.into())]);
    for (name, value) in &command.env {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || name.chars().next().is_none_or(|c| c.is_ascii_digit()) {
            let rule = "use letters, digits and '_', and no digit first";
            return Err(SandboxError::BadCommand(format!("{name:?} cannot name a variable: {rule}")));
        }
        variables.insert(name.clone(), value.into());
    }
    if let Some(path) = variables.get_mut("PATH") {
        let installed = command.home_programs.iter().map(|folder| home.join(folder));
        let first = confinement.programs.iter().cloned().chain(installed).map(OsString::from);
        *path = first.chain([path.clone()]).collect::<Vec<_>>().join(":".as_ref());
    }
    Ok(variables)
}

fn spawn_error(error: io::Error) -> SandboxError {
    match error.kind() {
        io::ErrorKind::InvalidInput => SandboxError::BadCommand("an argument or variable holds a NUL character".into()),
        io::ErrorKind::ArgumentListTooLong => {
            SandboxError::BadCommand("it is too long for the system; put the long part in a file".into())
        }
        _ => SandboxError::Io { doing: "start a process".into(), error },
    }
}
