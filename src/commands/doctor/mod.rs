//! `aoc doctor`
//!
//! It changes nothing on a forge and nothing that a daemon uses, so it may run beside one.

mod accounts;
mod build;
mod checkup;
mod commits;
mod groups;
mod machine;
mod model;
mod network;

mod project;
mod report;
mod webhooks;

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt};

use pinard_config::{Config, Credentials, Environment, ScheduleFile, Vignoble, read_parcelles};
use pinard_runner::Repository;
use pinard_types::Isolation;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use self::{
    checkup::Checkup,
    report::{Finding, Report},
};
use super::{Context, daemon::settings};
use crate::{
    failure::{Failure, Outcome},
    signals,
    variables::Variables,
};

/// With more vignes than this, what is well with them is only summed up.
const FEW: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Also run each vigne's `setup` and tests in the sandbox, in a worktree that is thrown away
    #[arg(long)]
    build: bool,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>, inherited: &Environment) -> Outcome {
        let (vignoble, stop) = (Vignoble::find(environment)?, signals::stop_on_signal()?);
        let environment = &stop
            .run_until_cancelled(Variables::new(&vignoble, inherited))
            .await
            .map_or(Ok(environment.clone()), |it| it?.read())?;
        let mut report = Report::new(json);
        self.examine(&vignoble, environment, &stop, &mut report).await;
        if stop.is_cancelled() {
            return Err(Failure::Interrupted("not every check was made".into()));
        }
        report.conclude()
    }

    /// None if it ended early.
    async fn examine(
        &self,
        vignoble: &Vignoble,
        environment: &Environment,
        stop: &CancellationToken,
        report: &mut Report,
    ) -> Option<()> {
        let mut config = report.need("settings", None, Config::load(vignoble, environment).map_err(Failure::from));
        let credentials =
            report.need("token", None, Credentials::load(environment, config.as_ref()).map_err(Failure::from));
        if let (Some(config), Some(credentials)) = (&mut config, &credentials) {
            credentials.accounts.values().for_each(|account| config.locate(account.provider, &account.url));
        }
        if let Some(config) = &config {
            let checked = check_settings(vignoble, config, credentials.as_ref(), report);
            report.note("settings", None, checked);
            stop.run_until_cancelled(machine::check(config, environment, report)).await?;
        } else {
            report.skip(&["sandbox", "agent", "model"], None, "vignes.yaml");
        }
        if let Some(nats) = credentials.as_ref().and_then(|credentials| credentials.nats.as_ref()) {
            let checked = stop.run_until_cancelled(Box::pin(machine::check_nats(vignoble, nats))).await?;
            report.note("nats", None, checked);
        }
        let schedules = check_schedules(vignoble, config.as_ref(), report);
        report.note("schedules", None, schedules);

        let sessions = stop.run_until_cancelled(accounts::check(credentials.as_ref(), report)).await?;
        let (Some(config), Some(credentials), false) = (&config, &credentials, sessions.is_empty()) else {
            report.skip(&["vignes"], None, if config.is_none() { "vignes.yaml" } else { "a token that works" });
            return None;
        };
        sessions.values().for_each(|session| webhooks::explain(config, session, sessions.len() > 1, report));
        let config = &stop.run_until_cancelled(groups::cover(vignoble, config, &sessions, report)).await?;
        let scratch = report.need("git", None, scratch(vignoble))?;
        let checkup = Checkup { vignoble, environment, config, credentials, scratch, stop };
        for vigne in config.vignes.values() {
            report.is_brief = vigne.covered_by.is_some() || config.vignes.len() > FEW;
            let Some(session) = sessions.get(&vigne.provider) else {
                report.skip(&["role", "merge", "ci", "fetch", "push"], Some(&vigne.name), "a token that works");
                continue;
            };
            let repository = Repository::new(vigne, session.clone(), &checkup.scratch.path().join("mirrors"));
            match stop.run_until_cancelled(Box::pin(project::check(&checkup, &repository, report))).await? {
                _ if !self.build => {}
                Some(fetched) => report.note(
                    "build",
                    Some(&vigne.name),
                    Box::pin(build::check(&checkup, &repository, fetched)).await,
                ),
                None => report.skip(&["build"], Some(&vigne.name), "the repository"),
            }
            if vigne.sandbox.kind == Isolation::Bubblewrap {
                report.note(
                    "network",
                    Some(&vigne.name),
                    stop.run_until_cancelled(network::check(&checkup, vigne)).await?,
                );
            }
        }
        report.is_brief = false;
        Some(())
    }
}

fn check_settings(
    vignoble: &Vignoble,
    config: &Config,
    credentials: Option<&Credentials>,
    report: &mut Report,
) -> Outcome<Finding> {
    let mut warnings = config.warnings.clone();
    let parcelles = read_parcelles(vignoble, &mut warnings);
    report.warn_of("settings", &warnings);
    parcelles?;
    if let Some(credentials) = credentials {
        settings::check_passed_variables(config, credentials)?;
        settings::check_machines(config, credentials)?;
    }
    Ok(match config.vignes.keys().map(ToString::to_string).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => {
            Finding::failed("there is no vigne; add one with `aoc add vigne NAME --repo GROUP/PROJECT`")
        }
        names => Finding::Ok(format!("the vignes are: {names}")),
    })
}

fn check_schedules(vignoble: &Vignoble, config: Option<&Config>, report: &mut Report) -> Outcome<Finding> {
    let file = ScheduleFile::read(vignoble)?;
    report.warn_of("schedules", &file.warnings);
    let is_unknown = |vigne: &str| config.is_some_and(|config| !config.may_have(vigne));
    Ok(match file.schedules.iter().find(|(schedule, _)| is_unknown(&schedule.project)) {
        Some((schedule, _)) => Finding::Failed(format!(
            "{} works in {}, which is no vigne; fix its `project` in schedules.yaml",
            schedule.name, schedule.project
        )),
        None if file.schedules.is_empty() => Finding::Ok("there are none".into()),
        None => Finding::Ok(format!("{} in schedules.yaml", file.schedules.len())),
    })
}

/// On the disk that real worktrees are on, and as private as they are.
fn scratch(vignoble: &Vignoble) -> Outcome<TempDir> {
    let state = vignoble.state("");
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&state);
    made.and_then(|()| TempDir::with_prefix_in("doctor-", &state)).map_err(Failure::at(&state))
}
