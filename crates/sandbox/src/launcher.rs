//! The process that sets up a command's surroundings, and then becomes the command.

use std::{collections::BTreeMap, env, ffi::OsString, process::Stdio};

use tokio::process;

use crate::{
    Command, Confinement, Kind, Limits, SandboxError, bubblewrap, cgroup::Cgroup, host::Host, ports, unavailable,
};

/// Bubblewrap's process 1 leaves our group a moment before it asks to die with its parent, and a kill in between
/// would miss it. Once it sleeps, that moment is over.
const AWAIT_INIT: &str = r#"(n=0; while [ $((n += 1)) -lt 100000 ] && read -r stat </proc/1/stat; do
    case $stat in *") S "*) break; esac
done);"#;

/// Says that the sandbox stands, and waits for our word, which never comes once the command is to be ended.
const HANDSHAKE: &str = "printf .; read -r PINARD__GO || exit;";

/// Joins the cgroup whose entrance is `$0`.
const JOIN: &str = r#"{ echo $$ >"$0"; } 2>/dev/null; exec "$@""#;

/// The process to start: bubblewrap if wanted, then a shell that becomes the command.
///
/// The shell begins with a [`HANDSHAKE`], which tells a failed sandbox from a failed command. It also unpacks the
/// variables, which travel under numbered names: as arguments anyone could read them, and under their own names one
/// like `LD_PRELOAD` would act on bubblewrap, outside the sandbox.
pub(crate) fn launcher(
    host: &Host,
    confinement: &Confinement,
    command: &Command,
    cgroup: Option<&Cgroup>,
    has_input: bool,
) -> Result<process::Command, SandboxError> {
    if command.argv.first().is_none_or(|program| program.is_empty()) {
        return Err(SandboxError::BadCommand("it names no program".into()));
    }
    let beside = confinement.rootfs.as_ref().map(|rootfs| host.beside(rootfs));
    let host = beside.as_ref().unwrap_or(host);
    let cwd = bubblewrap::resolve(&command.cwd).filter(|cwd| cwd.is_folder);
    let cwd = cwd.ok_or_else(|| SandboxError::BadCommand(format!("{} is not a folder", command.cwd.display())))?.real;
    let mut launcher = match confinement.kind {
        Kind::None => process::Command::new("/bin/sh"),
        Kind::Bubblewrap => {
            let program = host.bubblewrap.as_ref().ok_or_else(unavailable::not_installed)?;
            let mut launcher =
                process::Command::new(if cgroup.is_some() { "/bin/sh".as_ref() } else { program.as_path() });
            if let Some(cgroup) = cgroup {
                launcher.args(["-c", JOIN]).arg(cgroup.entrance()).arg(program);
            }
            launcher.args(bubblewrap::arguments(&host.lend_to(confinement), &host.shown, &cwd, bubblewrap::resolve));
            launcher.args(["--", "/bin/sh"]);
            launcher
        }
    };
    launcher.env_clear().current_dir(cwd);
    let await_init = if confinement.kind == Kind::Bubblewrap { AWAIT_INIT } else { "" };
    let no_input = if has_input { "" } else { " exec </dev/null;" };
    let mut listen = String::new();
    if let Some(ports) = &command.ports {
        launcher.env("PINARD__HELPER", &ports.program);
        let addresses: String = ports.addresses.iter().map(|address| format!(" '{address}'")).collect();
        listen = format!("\"$PINARD__HELPER\" {}{addresses} || exit; unset PINARD__HELPER;", ports::COMMAND);
    }
    let limits = confinement.limits().map(Limits::script).unwrap_or_default();
    let mut script = [&listen, await_init, &limits, HANDSHAKE, no_input].concat();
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
    // The machine's proxy cannot be reached from a network of its own, and its address may hold a password.
    if confinement.kind == Kind::Bubblewrap && !confinement.network {
        variables.retain(|name, _| !name.to_uppercase().ends_with("_PROXY"));
    }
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
