//! Why bubblewrap does not work here, and what to do about it.

use std::{fs, path::Path};

use crate::SandboxError;

const WAY_OUT: &str =
    "run without isolation: set `sandbox: none` in vignes.yaml, or pass `--sandbox none` to `aoc run`";

pub(crate) fn not_installed() -> SandboxError {
    let (cause, remedy) = if cfg!(target_os = "linux") {
        let install = "Install it with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`";
        ("bubblewrap (`bwrap`) is not installed", format!("{install}, or {WAY_OUT}"))
    } else {
        ("bubblewrap exists only on Linux", format!("On macOS and other systems, {WAY_OUT}"))
    };
    SandboxError::Unavailable { cause: cause.into(), remedy }
}

/// Explains what bubblewrap said when it did not start the command.
pub(crate) fn refused(said: &str) -> SandboxError {
    let restriction = fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    let apparmor = restriction.is_ok_and(|value| value.trim() == "1");
    let container = ["/.dockerenv", "/run/.containerenv"].iter().any(|file| Path::new(file).exists());
    let remedy = format!("{}, or {WAY_OUT}", remedy(said, apparmor, container));
    SandboxError::Unavailable { cause: format!("bubblewrap failed ({})", said.trim()), remedy }
}

fn remedy(said: &str, apparmor: bool, container: bool) -> &'static str {
    let signs = ["namespace", "uid map", "not permitted", "RTM_NEW", "mount proc", "make / slave", "pivot_root"];
    if !signs.iter().any(|sign| said.contains(sign)) {
        "Check that the folders named in the `sandbox` setting can be read by this user"
    } else if container {
        "This container forbids nested namespaces. Start it with `--security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined`, in Podman with `--security-opt \
         'unmask=/proc/*'`"
    } else if apparmor {
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Write `abi <abi/4.0>, profile bwrap \
         /usr/bin/bwrap flags=(unconfined) { userns, }` to /etc/apparmor.d/bwrap and run `sudo systemctl reload \
         apparmor`"
    } else {
        "Allow user namespaces with `sudo sysctl user.max_user_namespaces=15000` (on older Debian also \
         `kernel.unprivileged_userns_clone=1`)"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_fits_the_machine() {
        let denied = "bwrap: setting up uid map: Permission denied";
        assert!(remedy(denied, true, false).contains("/etc/apparmor.d/bwrap"));
        assert!(remedy(denied, true, true).contains("seccomp=unconfined"));
        assert!(remedy(denied, false, false).contains("max_user_namespaces"));
        assert!(remedy("bwrap: Can't find source path /x", true, true).contains("folders"));
    }
}
