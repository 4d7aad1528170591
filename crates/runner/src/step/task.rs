//! Making the task for a step's work: what its worktree is shown, and what its sandbox is given.

use std::collections::BTreeMap;

use pinard_git::Mirror;
use pinard_policy::{Run, run::BranchChange};
use pinard_types::{AgentChoice, Checkout, Harness, Task, Work};

use super::Step;
use crate::{Error, Result};

/// The files and folders from which agents of other makes take instructions, settings and hooks by themselves.
const AGENT_FILES: [&str; 11] = [
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    ".agents",
    ".claude",
    ".codex",
    ".gemini",
    ".mcp.json",
    ".opencode",
];

impl Step {
    /// The branches and the tags to show the worktree. What it may learn from them is put on record first.
    pub async fn remote_refs(&self, mirror: &Mirror) -> Result<[BTreeMap<String, String>; 2]> {
        let (_in_use, run) = (mirror.in_use().await, self.run()?);
        let (mut branches, tags) = tokio::try_join!(mirror.remote_branches(), mirror.tags())?;
        if let Some(base) = run.base().filter(|_| run.requested_mr().is_some()) {
            let default = Box::pin(self.repository()?.default_branch()).await?;
            branches.retain(|name, _| default == **name || *run.target() == **name);
            branches.insert(run.upstream().into(), base.to_string());
        }
        if let Some(tip) = branches.get(run.branch().as_str()).filter(|tip| run.branch_log().seen.as_ref() != Some(tip))
        {
            // A push whose reply was lost may lie under a person's.
            let own = match &run.branch_log().pushing {
                Some(own) => mirror.is_ancestor(own, tip).await.unwrap_or(false).then_some(own),
                None => None,
            };
            let tips = own.into_iter().chain([tip]).map(|tip| tip.as_str().into()).collect();
            self.services.transition(run.id(), BranchChange::TipsSeen(tips))?;
        }
        mirror.note_shown(run.id().as_str(), branches.values().chain(tags.values()))?;
        Ok([branches, tags])
    }

    /// The task that does `work` in the run's worktree.
    pub async fn task(&self, id: &str, mut work: Work) -> Result<Task> {
        let (services, repository) = (&self.services, self.repository()?);
        let mirror = repository.mirror().await?;
        let [remote_branches, tags] = Box::pin(self.remote_refs(mirror)).await?;
        let run = self.run()?;
        let base = run.base().ok_or_else(|| Error::failed("the run has no base commit; start it afresh"))?;
        let tips: Vec<_> =
            [run.target(), run.branch()].into_iter().filter_map(|it| remote_branches.get(it.as_str())).collect();
        match repository.fetch_submodules_for(&run, base, &tips).await {
            // Someone has pushed a submodule's commit that leads nowhere, and this task may be what takes in the cure.
            Err(error) if !error.is_transient() => tracing::warn!("{}: {error}", run.id()),
            fetched => fetched?,
        }
        if let (Work::Agent(work), Some((_, mr))) = (&mut work, run.requested_mr()) {
            Box::pin(self.agent_for_foreign_code(&run, &mr.head, &mut work.agent)).await?;
        }
        let (vigne, is_trusted) = (&repository.vigne, !run.has_untrusted_code());
        let reviewed = match run.requested_mr().and_then(|(_, mr)| mr.reviewed.as_ref()) {
            Some(commit) => mirror.has(commit).await?.then(|| commit.to_string()),
            None => None,
        };
        let remembered: Vec<_> = run.branch_log().commits().cloned().chain(reviewed).collect();
        mirror.note_shown(run.id().as_str(), &remembered)?;
        let pushed = tips.iter().map(|tip| (*tip).clone()).chain([base.to_string()]).collect();
        let state = run.snapshot().map(|snapshot| &snapshot.state);
        let fetch_lfs = || async { self.repository()?.fetch_lfs_objects(&pushed, state).await };
        // A run that ends needs no content, and must not wait for the forge.
        let lfs_objects = match run.is_live() {
            true => Box::pin(self.through_outages(fetch_lfs)).await?,
            false => mirror.path().join("lfs").exists().then(Default::default),
        };
        let own_timeout = match &work {
            Work::Agent(work) => work.spec.timeout,
            Work::Shell(spec) => spec.timeout,
        };
        let checkout = Checkout {
            mirror: run.vigne().to_string(),
            origin: format!("{}/{}.git", repository.session.account.url, run.repo()),
            is_on_github: repository.session.account.provider == pinard_config::Provider::GitHub,
            branch: run.branch().to_string(),
            base: base.to_string(),
            remote_branches,
            tags,
            snapshot: run.snapshot().cloned(),
            remembered,
            lfs_objects,
            setup: vigne.setup.as_deref().or(run.repository_setup()).filter(|_| is_trusted).map(Into::into),
            setup_adds_hosts: vigne.setup.is_some(),
            has_foreign_code: run.requested_mr().is_some(),
            default_branch: Box::pin(repository.default_branch()).await?.into(),
            agent: vigne.agent.clone(),
            scans_for_secrets: false,
            identity: repository.session.identity(),
        };
        Ok(Task {
            at: self.at.clone(),
            id: id.to_owned(),
            work,
            checkout: Some(checkout),
            sandbox: if is_trusted { vigne.sandbox.clone() } else { vigne.sandbox.for_untrusted_code() },
            env: self.env.clone(),
            timeout: own_timeout.unwrap_or(services.limits().task_timeout),
        })
    }

    /// The agent for a task on somebody's unmerged change, which must not be able to instruct it.
    async fn agent_for_foreign_code(&self, run: &Run, head: &str, agent: &mut AgentChoice) -> Result<()> {
        if let (Harness::Custom { env, .. }, true) = (&mut agent.harness, run.has_untrusted_code()) {
            env.clear();
        }
        if agent.harness != Harness::Builtin {
            let repository = self.repository()?;
            let changed = repository.mirror().await?.changed_files(&repository.default_tip().await?, head).await?;
            if changed.iter().flat_map(|path| path.split('/')).any(|name| AGENT_FILES.contains(&name)) {
                agent.harness = Harness::Builtin;
            }
        }
        Ok(())
    }
}
