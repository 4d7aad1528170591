//! Reading the state for people, with or without a daemon.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinard_runner::{Context, Error, Result};
use pinard_store::Store;
use pinard_types::{IssueStatus, Status};
use serde_json::json;

/// The part of the status that the store holds.
pub(crate) fn status(vignoble: String, store: Option<&Store>, now: Timestamp) -> Result<Status> {
    let mut status = Status {
        vignoble,
        daemon: false,
        polled_at: None,
        problems: vec![],
        paused: false,
        tokens_today: 0,
        tokens_per_day: None,
        runs: vec![],
        issues: vec![],
        workers: vec![],
    };
    let Some(store) = store else { return Ok(status) };
    store.read(|state| {
        (status.paused, status.tokens_today) = (state.is_paused()?, state.tokens_today(now)?);
        for run in state.runs()? {
            status.runs.push(run.status(state.mr_of(run.id())?.as_ref()));
        }
        for watch in state.waiting_issues()? {
            let waiting_for = watch.waiting_for.unwrap_or_default();
            status.issues.push(IssueStatus {
                project: watch.vigne.into(),
                iid: watch.iid,
                title: watch.title,
                url: watch.url,
                waiting_for,
            });
        }
        Ok(())
    })?;
    Ok(status)
}

/// Brings `.state/mr-watcher.yaml` up to date. Nothing reads it back.
pub(crate) fn write_mr_view(context: &Context) -> Result<()> {
    let mut watched = BTreeMap::new();
    for mr in context.store.read(|state| state.unreaped_mrs())? {
        let repo = context.repository(&mr.vigne).ok().map(|repository| repository.vigne.repo.clone());
        let entry = json!({"project": mr.vigne, "repo": repo, "mr": mr.iid, "state": mr.state(), "pipeline_fail_count": mr.fail_count});
        watched.insert(mr.run, entry);
    }
    let yaml = serde_saphyr::to_string(&json!({"watched": watched})).map_err(Error::failed)?;
    let text = format!("# A view of state.db. Editing it changes nothing.\n{yaml}");
    let (path, draft) = (context.vignoble.state("mr-watcher.yaml"), context.vignoble.state("mr-watcher.tmp"));
    if std::fs::read_to_string(&path).is_ok_and(|current| current == text) {
        return Ok(());
    }
    std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, &path)).map_err(|error| Error::io(&path, error))
}
