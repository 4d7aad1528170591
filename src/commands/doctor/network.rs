//! The hosts that a vigne's tasks may reach from this machine.

use std::collections::BTreeSet;

use pinard_config::Vigne;
use pinard_types::{HostPattern, Network};
use pinard_worker::AllowedHosts;

use super::{checkup::Checkup, report::Finding};
use crate::{commands::daemon::settings, failure::Outcome};

pub(super) async fn check(checkup: &Checkup<'_>, vigne: &Vigne) -> Outcome<Finding> {
    let Checkup { vignoble, environment, config, credentials, scratch, .. } = checkup;
    match vigne.sandbox.network {
        Network::Closed => return Ok(Finding::Ok("tasks reach no host".into())),
        Network::Open => {
            return Ok(Finding::Warning(
                "tasks reach all that this machine can; remove `network: true` to limit them".into(),
            ));
        }
        Network::Allow(_) => {}
    }
    let setup = vigne.setup.as_deref().map(|setup| (&*vigne.name, setup));
    let mut allowed = AllowedHosts::default();
    // `--build` has just run `setup`, in the one. Otherwise the daemon may have, in the other.
    for state in [scratch.path(), &vignoble.state("")] {
        if allowed.setup.is_none() {
            let worker = settings::worker(vignoble, state, config, credentials, environment)?;
            allowed = Box::pin(worker.allowed_hosts(&vigne.sandbox, setup)).await;
        }
    }
    let list = |hosts: &BTreeSet<HostPattern>| {
        let names: BTreeSet<_> = hosts.iter().map(|host| host.shortened().to_string()).collect();
        if names.is_empty() { "none".into() } else { Vec::from_iter(names).join(", ") }
    };
    let of_setup =
        allowed.setup.as_ref().map_or("not known until it has run, as with `aoc doctor --build`".into(), list);
    let lines = [
        Some(format!("tasks reach the package indexes: {}", list(&(&allowed.indexes | &allowed.downloads)))),
        setup.map(|_| format!("the hosts of `setup`: {of_setup}")),
        (!allowed.settings.is_empty()).then(|| format!("sandbox.network.allow: {}", list(&allowed.settings))),
    ];
    Ok(Finding::Ok(lines.into_iter().flatten().collect::<Vec<_>>().join("\n")))
}
