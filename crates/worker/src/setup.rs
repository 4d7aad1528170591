//! Runs a vigne's `setup`, and learns from it which hosts the build needs.
//!
//! `setup` has the open network only where no unmerged code can be, and no cache can hide a download. That is usually
//! the run's own new worktree. Otherwise it runs once more, in a worktree that is thrown away.

use std::path::Path;

use pinard_proxy::{Rules, Traffic};
use pinard_types::{Cache, Checkout, SandboxSettings, Task, TaskError, TaskErrorKind};

use crate::{
    Managed,
    egress::{Egress, SharedTraffic},
    home,
    home_files::HomeFiles,
    network::Learned,
    removal,
    settings::User,
    task_environment::io_error,
    worktree::{Known, Worktree},
};

pub(crate) struct Setup<'a> {
    pub command: &'a str,
    pub task: &'a Task,
    pub folders: &'a Managed,
    pub user: &'a User,
}

impl Setup<'_> {
    /// Runs it unless it has passed in this worktree, and lets the task reach the hosts that it needs.
    pub async fn run(&self, worktree: &mut Worktree<'_>, known: &Known) -> Result<(), TaskError> {
        let (is_due, timeout) = (!worktree.is_set_up(), self.task.timeout);
        let usual = worktree.environment.egress.clone();
        let Some(egress) = usual.clone().filter(|_| worktree.checkout.setup_adds_hosts) else {
            return if is_due { worktree.set_up(self.command, usual, timeout, known).await } else { Ok(()) };
        };
        let allowing = |learned: &Learned| {
            let rules = Rules { learned: learned.hosts.iter().cloned().collect(), ..egress.rules.clone() };
            Some(Egress { rules, ..egress.clone() })
        };
        if is_due && self.task.sandbox.cache == Cache::Off && worktree.is_untouched().await? {
            let (learned, result) = self.learn(worktree, &egress, known).await?;
            worktree.environment.egress = allowing(&learned);
            return result;
        }
        let mut learned = match Learned::read(&self.folders.homes, &worktree.checkout.mirror, self.command) {
            Some(learned) if learned.has_passed || !is_due => learned,
            _ => self.learn_aside(worktree, &egress).await?,
        };
        if is_due {
            let mut result = worktree.set_up(self.command, allowing(&learned), timeout, known).await;
            let is_outdated = default_tip(worktree.checkout).is_some_and(|tip| *tip != learned.commit);
            if result.is_err() && is_outdated && !std::mem::take(&mut egress.traffic.lock().refused).is_empty() {
                learned = self.learn_aside(worktree, &egress).await?;
                result = worktree.set_up(self.command, allowing(&learned), timeout, known).await;
            }
            result?;
        }
        worktree.environment.egress = allowing(&learned);
        Ok(())
    }

    /// Runs it with the open network, and gives what is known afterwards, and how it ended.
    async fn learn(
        &self,
        worktree: &Worktree<'_>,
        egress: &Egress,
        known: &Known,
    ) -> Result<(Learned, Result<(), TaskError>), TaskError> {
        let (rules, traffic) = (Rules { allows_any_public: true, ..egress.rules.clone() }, SharedTraffic::default());
        let open = Egress { rules, traffic: traffic.clone(), ..egress.clone() };
        let result = worktree.set_up(self.command, Some(open), self.task.timeout, known).await;
        let Traffic { reached: mut hosts, refused } = traffic.lock().clone();
        egress.traffic.lock().extend(Traffic { refused, ..Traffic::default() });
        hosts.retain(|host| !egress.rules.chosen.iter().any(|rule| rule.covers(host)));
        let (Checkout { mirror, base, .. }, homes) = (worktree.checkout, &self.folders.homes);
        let learned = Learned { setup: self.command.into(), commit: base.clone(), has_passed: result.is_ok(), hosts };
        Ok((learned.store(homes, mirror).map_err(io_error(homes))?, result))
    }

    /// If it fails on the default branch, it may still pass on the run's.
    async fn learn_aside(&self, own: &Worktree<'_>, egress: &Egress) -> Result<Learned, TaskError> {
        let Some(tip) = default_tip(own.checkout) else { return Ok(Learned::default()) };
        let aside = own.private().join("setup");
        removal::remove(&aside).await?;
        let checkout = Checkout { base: tip.clone(), snapshot: None, remembered: vec![], ..own.checkout.clone() };
        let task =
            Task { sandbox: SandboxSettings { cache: Cache::Off, ..self.task.sandbox.clone() }, ..self.task.clone() };
        let learning = async {
            let mut worktree =
                Worktree::new(&self.within(&aside), self.user, &task, &checkout, own.environment.cancel.clone())?;
            worktree.environment.program.clone_from(&own.environment.program);
            let mut known = Known::default();
            worktree.prepare(&mut known).await?;
            home::prepare(&mut worktree.environment, self.user, &task.sandbox, &mut Default::default()).await?;
            HomeFiles::default().install(self.user, &task.sandbox, &worktree.environment).await?;
            match self.learn(&worktree, egress, &known).await? {
                (_, Err(error)) if error.kind == TaskErrorKind::Cancelled => Err(error),
                (learned, _) => Ok(learned),
            }
        };
        let learned = Box::pin(learning).await;
        removal::remove(&aside).await.and(learned)
    }

    fn within(&self, folder: &Path) -> Managed {
        let Managed { mirrors, worktrees, homes, hidden } = self.folders.clone();
        Managed {
            mirrors,
            worktrees: folder.join("worktrees"),
            homes: folder.join("homes"),
            hidden: [hidden, vec![worktrees, homes]].concat(),
        }
    }
}

fn default_tip(checkout: &Checkout) -> Option<&String> {
    checkout.remote_branches.get(&checkout.default_branch)
}
