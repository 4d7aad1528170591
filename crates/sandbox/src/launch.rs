//! Runs one command from start to end.

use std::{
    io,
    os::{fd::OwnedFd, unix::process::ExitStatusExt},
    time::Duration,
};

use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf},
    net::UnixStream,
    process::{self, Child},
    sync::SetOnce,
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Captured, Command, Confinement, Ending, Kind, Output, Resource, SandboxError, cgroup::Cgroup, group::Group,
    host::Host, launcher::launcher, unavailable,
};

/// How long the pipes may stay open after the end. Only a process that left its group, with no bubblewrap, keeps them.
const PIPE_GRACE: Duration = Duration::from_secs(1);

impl Confinement {
    /// Runs a command to its end, and then ends whatever it left running. So does dropping the future.
    pub async fn run(&self, command: Command) -> Result<Output, SandboxError> {
        run(&Host::current(), self, command, None).await
    }

    /// Like [`Self::run`], with `line` as the command's standard input and output. It closes when the command is gone.
    pub async fn converse(&self, command: Command, line: DuplexStream) -> Result<Output, SandboxError> {
        run(&Host::current(), self, command, Some(line)).await
    }
}

pub(crate) async fn run(
    host: &Host,
    confinement: &Confinement,
    command: Command,
    line: Option<DuplexStream>,
) -> Result<Output, SandboxError> {
    let cgroup = confinement.limits().and_then(Cgroup::new);
    let mut launcher =
        launcher(host, confinement, &command, cgroup.as_ref(), command.stdin.is_some() || line.is_some())?;
    let socket = command.ports.as_ref().map(|_| socket_for(&mut launcher)).transpose().map_err(spawn_error)?;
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
    let exceeded = exceeded(confinement, child.id(), &started);
    let mut ended = Box::pin(supervise(group, child, &command, (socket, line_in.as_mut()), &started, exceeded));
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
        return Err(unavailable::refused(&stderr.text()));
    }
    let mut exceeded = cgroup.and_then(|cgroup| cgroup.exceeded());
    // It may have been quicker than a look.
    if let (None, Some(limits)) = (exceeded, confinement.limits()) {
        let disk = limits.disk.clone();
        let is_exceeded = tokio::task::spawn_blocking(move || disk.is_exceeded()).await;
        exceeded = is_exceeded.unwrap_or(false).then_some(Resource::Disk);
    }
    let ending = exceeded.filter(|_| !matches!(ending, Ending::Exceeded(_))).map_or(ending, Ending::Exceeded);
    Ok(Output { ending, stdout, stderr })
}

/// Makes the command's standard input a socket, over which the listeners of its ports come.
fn socket_for(launcher: &mut process::Command) -> io::Result<UnixStream> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    launcher.stdin(OwnedFd::from(theirs));
    ours.set_nonblocking(true)?;
    UnixStream::from_std(ours)
}

async fn exceeded(confinement: &Confinement, bubblewrap: Option<u32>, started: &SetOnce<()>) -> Resource {
    let Some((limits, bubblewrap)) = confinement.limits().zip(bubblewrap) else { return std::future::pending().await };
    started.wait().await;
    limits.watch(bubblewrap, confinement.tmp.is_none()).await
}

/// Feeds the command, waits for whatever ends it first, and kills its group.
async fn supervise(
    group: Group,
    mut child: Child,
    command: &Command,
    (socket, line): (Option<UnixStream>, Option<&mut ReadHalf<DuplexStream>>),
    started: &SetOnce<()>,
    exceeded: impl Future<Output = Resource>,
) -> io::Result<Ending> {
    let pipe = child.stdin.take();
    let feed_then_time_out = async {
        let feed = async {
            started.wait().await;
            let stdin: Option<Box<dyn AsyncWrite + Send + Unpin>> = match socket.zip(command.ports.as_ref()) {
                // If that fails, the command has no network.
                Some((socket, ports)) => {
                    let _ = ports.receive(&socket);
                    Some(Box::new(socket))
                }
                None => pipe.map(|pipe| Box::new(pipe) as _),
            };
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
        resource = exceeded => Ending::Exceeded(resource),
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

fn spawn_error(error: io::Error) -> SandboxError {
    match error.kind() {
        io::ErrorKind::InvalidInput => SandboxError::BadCommand("an argument or variable holds a NUL character".into()),
        io::ErrorKind::ArgumentListTooLong => {
            SandboxError::BadCommand("it is too long for the system; put the long part in a file".into())
        }
        _ => SandboxError::Io { doing: "start a process".into(), error },
    }
}
