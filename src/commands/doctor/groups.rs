//! The check of each `group/*`.

use std::{collections::BTreeMap, sync::Arc};

use pinard_config::{Config, Provider, Vignoble};
use pinard_daemon::Offline;
use pinard_runner::{Coverage, Session};

use super::report::{Finding, Report};

/// Gives the settings with a vigne for each project that a group covers.
pub(super) async fn cover(
    vignoble: &Vignoble,
    written: &Config,
    sessions: &BTreeMap<Provider, Arc<Session>>,
    report: &mut Report,
) -> Config {
    if written.vignes.values().all(|vigne| vigne.group().is_none()) {
        return written.clone();
    }
    let found = async {
        let state = Offline::open(vignoble)?;
        Coverage::find(
            written,
            |provider| sessions.get(&provider).map(Arc::as_ref),
            &state.bindings()?,
            &state.live_runs()?,
        )
        .await
    };
    let coverage = report.need("groups", None, found.await.map_err(Into::into)).unwrap_or_default();
    coverage.problems.iter().for_each(|problem| report.add("groups", None, Finding::failed(problem)));
    let config = coverage.apply(written);
    for group in written.vignes.values().filter(|vigne| vigne.group().is_some()) {
        let covered = config.vignes.values().filter(|vigne| vigne.covered_by.as_ref() == Some(&group.name));
        let finding = match Vec::from_iter(covered.map(|vigne| vigne.name.as_str())).join(", ") {
            names if names.is_empty() => Finding::Warning(format!(
                "{} covers no project; check `exclude`, and the bot's role in the group",
                group.repo
            )),
            names => Finding::Ok(format!("{} covers: {names}", group.repo)),
        };
        report.add("groups", None, finding);
        report.groups.push(group.name.to_string());
    }
    config
}
