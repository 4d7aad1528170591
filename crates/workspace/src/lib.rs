//! The git work in a run's worktree. It runs inside the sandbox, as the hidden command `aoc workspace`, because a
//! repository's hooks and settings must never run on the host.
//!
//! Three rules decide what a push holds:
//!
//! 1. It never takes a person's commit off the branch, and never undoes a person's change or brings back what a person
//!    took off, unless a person has said so.
//! 2. Finished work is never dropped without a word.
//! 3. It holds what was changed since the baseline, and no cache.

mod baseline;
mod conflicts;
mod dropped;
mod edits;
mod gather;
mod git;
mod history;
mod ignore;
mod junk;
mod line_endings;
mod lines;
mod messages;
mod objections;
mod people;
mod protocol;
mod signing;
mod size;
mod stage;
mod submodules;
mod take_in;
#[cfg(test)]
mod tests;
mod worktree;

use std::{ffi::OsString, path::Path};

pub use baseline::BASELINE;
pub use git::Error;
use git::Git;
pub use protocol::*;

/// Carries out a request in the worktree at `dir`. Git and its hooks also get the variables in `env`.
pub fn perform(dir: &Path, env: Vec<(OsString, OsString)>, request: Request) -> Result<Report, Error> {
    let git = &Git::new(dir, env);
    let plain = match request {
        Request::Tidy(branch) => return gather::tidy(git, branch),
        Request::Gather(branch, options) => return gather::gather(git, branch, &options),
        Request::Inspect(branch) => return gather::inspect(git, branch),
        Request::AfterSetup { before } => baseline::after_setup(git, &before),
        Request::AfterReading { branch, before } => baseline::after_reading(git, &branch, &before),
        Request::AfterTask { by_agent } => baseline::after_task(git, by_agent),
        Request::Uncommit { base } => {
            git.run(["reset", "--quiet", "--soft", "HEAD^"])?;
            return Ok(Report { base: Some(base), ..Report::default() });
        }
        Request::StartOver { branch, target } => {
            take_in::abandon(git)?;
            let old = git.lines(["for-each-ref", "--format=delete %(refname)", "refs/heads", "refs/stash"])?;
            git.run(["checkout", "--quiet", "--force", "--no-track", "-B", &branch, &history::remote(&target)])?;
            let others = old.iter().filter(|order| **order != format!("delete refs/heads/{branch}"));
            git.call(["update-ref", "--stdin"])
                .input(others.map(|order| format!("{order}\n")).collect::<String>())
                .bytes()?;
            git.run(["clean", "--quiet", "--force", "-d"])
        }
    };
    plain.map(|()| Report::default())
}
