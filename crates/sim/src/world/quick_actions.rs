//! `/close`, `/approve` and their like, which run with the poster's rights.

use super::changes::Changes;
use super::copies::Copying;
use super::records::MergeOptions;
use super::text::{self, Command};
use super::{Target, World};
use crate::error::{Failure, Outcome};
use crate::{Change, Kind, State};

#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "approve", "assign", "assign_reviewer", "clone", "close", "confidential", "draft", "label", "lock", "merge",
    "move", "ready", "rebase", "reopen", "submit_review", "target_branch", "title", "unapprove", "unassign",
    "unlabel", "unlock",
];

pub(crate) fn extract(body: &str) -> (String, Vec<Command>) {
    text::extract_commands(body, KNOWN)
}

/// `~a ~"b c"` or `a b`.
fn labels(argument: &str) -> Vec<String> {
    let words = |(index, part): (usize, &str)| match index % 2 {
        0 => part.split([' ', ',', '~']).map(str::to_owned).collect(),
        _ => vec![part.to_owned()],
    };
    argument.split('"').enumerate().flat_map(words).filter(|label| !label.is_empty()).collect()
}

impl World {
    /// Gives the names of those that could be applied. The others are dropped.
    /// Over REST, `/merge` works only with `head`, the request's `merge_request_diff_head_sha`.
    pub fn run_commands(
        &mut self,
        user: &str,
        target: Target,
        commands: &[Command],
        head: Option<&str>,
    ) -> Vec<String> {
        let mut done = Vec::new();
        for command in commands {
            let (name, applied) = (command.name.clone(), self.run_command(user, target, command, head).is_ok());
            done.extend(applied.then(|| name.clone()));
            self.record(
                target.project,
                user,
                Change::QuickAction { kind: target.kind, iid: target.iid, name, applied },
            );
        }
        done
    }

    fn run_command(&mut self, user: &str, target: Target, command: &Command, head: Option<&str>) -> Outcome<()> {
        use Kind::{Issue, MergeRequest};
        let Command { name, argument } = command;
        let item = self.item(target);
        let named = |word: &str| self.user_named(if word == "me" { user } else { word.trim_start_matches('@') });
        let users: Vec<_> = argument.split([' ', ',']).filter_map(named).map(|user| user.username.clone()).collect();
        let bare_title = text::without_draft(&item.title);
        let mut changes = Changes::default();
        match (name.as_str(), target.kind) {
            ("close", _) => changes.state = Some(State::Closed),
            ("reopen", _) => changes.state = Some(State::Opened),
            ("title", _) => changes.title = Some(argument.clone()),
            ("draft", MergeRequest) => changes.title = Some(format!("Draft: {bare_title}")),
            ("ready", MergeRequest) => changes.title = Some(bare_title.into()),
            ("target_branch", MergeRequest) if self.projects[target.project].branches.contains_key(argument) => {
                changes.target_branch = Some(argument.clone());
            }
            ("approve", MergeRequest) => return self.approve(user, target, None),
            ("unapprove", MergeRequest) => return self.unapprove(user, target),
            ("submit_review", MergeRequest) => return self.submit_review(user, target, argument),
            ("rebase", MergeRequest) => return self.request_rebase(user, target, false),
            _ if !self.manages(user, target) => return Err(Failure::forbidden()),
            ("label", _) => changes.add_labels = labels(argument),
            ("unlabel", _) if argument.is_empty() => changes.labels = Some(Vec::new()),
            ("unlabel", _) => changes.remove_labels = labels(argument),
            ("assign", _) if !users.is_empty() => changes.assignees = Some([users, item.assignees.clone()].concat()),
            ("unassign", _) => {
                let stays = |assignee: &&String| !argument.is_empty() && !users.contains(assignee);
                changes.assignees = Some(item.assignees.iter().filter(stays).cloned().collect());
            }
            ("assign_reviewer", MergeRequest) if !users.is_empty() => changes.reviewers = Some(users),
            ("confidential", Issue) => changes.confidential = Some(true),
            ("lock" | "unlock", _) => changes.discussion_locked = Some(name == "lock"),
            ("clone" | "move", Issue) => {
                let path = argument.split(' ').find(|word| !word.is_empty() && *word != "--with_notes");
                let project = path.map_or(Some(target.project), |path| self.project_by_path(path));
                let with_notes = argument.contains("--with_notes");
                let how = if name == "move" { Copying::Move } else { Copying::Clone { with_notes } };
                return self.copy_issue(user, target, project.ok_or_else(Failure::not_found)?, how).map(drop);
            }
            ("merge", MergeRequest) if head.is_some() => {
                let sha = head.map(str::to_owned);
                return self.merge(user, target, MergeOptions { sha, auto_merge: true, ..MergeOptions::default() });
            }
            _ => return Err(Failure::forbidden()),
        }
        self.update(user, target, changes)
    }
}
