//! Which permission each route of a repository asks of a token.

use super::Call;
use crate::error::{Failure, Outcome};
use crate::{Access, Kind};

impl Call<'_> {
    /// Any one of them will do.
    fn permissions_for(&self, project: usize, path: &[&str]) -> &'static [&'static str] {
        let kind_of = |number: &str| Some(self.world.numbered(project, number.parse().ok()?)?.kind);
        match path {
            ["issues", number, ..] if kind_of(number) == Some(Kind::MergeRequest) => &["pull_requests"],
            ["issues", "comments", ..] => &["issues", "pull_requests"],
            ["issues", ..] => &["issues"],
            ["pulls", _, "merge"] if self.method == "PUT" => &["contents"],
            ["pulls", ..] => &["pull_requests"],
            ["actions", ..] => &["actions"],
            ["statuses", ..] | ["commits", _, .., "status" | "statuses"] => &["statuses"],
            ["check-runs", ..] | ["commits", _, .., "check-runs" | "check-suites"] => &["checks"],
            ["git" | "commits" | "compare" | "activity" | "branches", ..] => &["contents"],
            ["forks"] => &["administration"],
            _ => &["metadata"],
        }
    }

    /// A classic token that lacks the scope is told that there is nothing.
    pub fn check_permission(&mut self, project: usize, path: &[&str]) -> Outcome<()> {
        let (access, word) = if self.method == "GET" { (Access::Read, "read") } else { (Access::Write, "write") };
        let names = self.permissions_for(project, path);
        self.accepted_permissions =
            Some(names.iter().map(|name| format!("{name}={word}")).collect::<Vec<_>>().join("; "));
        match names.iter().any(|name| self.world.token_allows(self.token, project, name, access)) {
            true => Ok(()),
            false if self.token.grant.is_some() => Err(self.token.not_accessible()),
            false => Err(Failure::absent()),
        }
    }
}
