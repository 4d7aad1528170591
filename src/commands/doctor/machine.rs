//! The checks that need no forge: the sandbox, tmux, the agents, the model and NATS.

use std::collections::BTreeSet;

use pinard_config::{Config, Environment, Nats, Vignoble};
use pinard_fleet::{Link, Role};
use pinard_types::{Harness, Isolation};

use super::{Finding, Report, model, settings};
use crate::{
    failure::{Failure, Outcome},
    nats,
};

pub async fn check(config: &Config, environment: &Environment, report: &mut Report) {
    let own = settings::with_own_vignes(config);
    let is_all_away = own.vignes.is_empty() && (config.limits.workers == 0 || !config.vignes.is_empty());
    let (config, away) = (&own, || Finding::Skipped("all tasks go to other machines".into()));
    report.note("sandbox", None, if is_all_away { Ok(away()) } else { check_sandbox(config).await });
    if config.tmux {
        report.add("tmux", None, check_tmux().await);
    }
    if is_all_away {
        return report.add("model", None, away());
    }
    let mut models = BTreeSet::from_iter(&config.conductor_model);
    models
        .extend(config.models.worker.as_ref().filter(|_| config.vignes.is_empty() && config.agent == Harness::Builtin));
    for vigne in config.vignes.values() {
        let found = settings::check_agent(vigne, environment).map(|launch| match launch {
            Some(launch) => format!("{} will be started", launch.argv.join(" ")),
            None => {
                models.insert(&vigne.model);
                "the built-in one".into()
            }
        });
        report.note("agent", Some(&vigne.name), found.map(Finding::Ok));
    }
    if models.is_empty() {
        report.add("model", None, Finding::Skipped("no vigne has the built-in agent, and others ask their own".into()));
    }
    for id in models {
        report.note("model", None, model::check(id, &config.models, environment).await);
    }
}

async fn check_sandbox(config: &Config) -> Outcome<Finding> {
    if config.vignes.is_empty() {
        pinard_worker::probe(Isolation::Bubblewrap).await.map_err(Failure::failed)?;
    }
    Ok(match settings::check_sandbox(config).await? {
        Some(warning) => Finding::Warning(format!("{warning}; on Linux, set `sandbox: bubblewrap`")),
        None => Finding::Ok("bubblewrap works".into()),
    })
}

pub async fn check_nats(vignoble: &Vignoble, settings: &Nats) -> Outcome<Finding> {
    let link = Link::open(&nats::address(settings), &vignoble.name(), &Role::Daemon).await?;
    Ok(link.describe().map_or_else(Finding::Failed, Finding::Ok))
}

async fn check_tmux() -> Finding {
    match tokio::process::Command::new("tmux").arg("-V").output().await {
        Ok(said) if said.status.success() => Finding::Ok(String::from_utf8_lossy(&said.stdout).trim().to_owned()),
        _ => Finding::failed(
            "tmux cannot be run; install it, for example with `sudo apt install tmux`, or set `tmux: false`",
        ),
    }
}
