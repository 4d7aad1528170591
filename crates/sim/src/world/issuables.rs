//! Opening issues, and editing what issues and merge requests have in common.

use jiff::{SignedDuration, Timestamp};

use super::changes::Changes;
use super::{Target, World, ids::Table, quick_actions, text, timeline::Happening};
use crate::error::{Failure, Outcome, require};
use crate::{Change, Issuable, Kind, LabelEvent, Role, State};

pub(crate) const MAX_TEXT_BYTES: usize = 1_048_576;
const TOUCH_INTERVAL: SignedDuration = SignedDuration::from_secs(60);

impl Changes {
    pub fn validate(&self) -> Outcome<()> {
        if let Some(title) = &self.title {
            require(!title.trim().is_empty(), || Failure::invalid("title", "can't be blank"))?;
            require(title.chars().count() <= 255, || {
                Failure::invalid("title", "is too long (maximum is 255 characters)")
            })?;
        }
        require(self.description.as_ref().is_none_or(|text| text.len() <= MAX_TEXT_BYTES), || {
            Failure::invalid("description", "is too long (maximum size is 1 MiB)")
        })
    }
}

/// `now`, or just after `last` when a simulated clock stands still: a real write always takes some time.
pub(crate) fn after(last: Timestamp, now: Timestamp) -> Timestamp {
    now.max(last + SignedDuration::from_millis(1))
}

impl World {
    /// A change to the record itself, which always moves `updated_at`.
    pub fn mark_updated(&mut self, target: Target) {
        let now = self.now();
        let item = self.item_mut(target);
        item.updated_at = after(item.updated_at, now);
    }

    /// A change to something attached. Within a minute of the last update GitLab drops it, and does not postpone it.
    pub fn touch(&mut self, target: Target) {
        if self.is_github() || self.now().duration_since(self.item(target).updated_at) > TOUCH_INTERVAL {
            self.mark_updated(target);
        }
    }

    /// A description without its quick actions, and those. GitHub has none.
    fn split_commands(&self, text: String) -> (String, Vec<text::Command>) {
        if self.is_github() { (text, Vec::new()) } else { quick_actions::extract(&text) }
    }

    /// A new record with its text, and the quick actions that the description held.
    pub fn draft(&mut self, user: &str, iid: u64, changes: &mut Changes) -> Outcome<(Issuable, Vec<text::Command>)> {
        changes.validate()?;
        let (description, commands) = self.split_commands(changes.description.take().unwrap_or_default());
        let item = Issuable {
            id: self.new_id(Table::Item),
            iid,
            title: changes.title.take().unwrap_or_default().trim().into(),
            description,
            author: user.into(),
            created_at: self.now(),
            updated_at: self.now(),
            ..Issuable::default()
        };
        Ok((item, commands))
    }

    /// The rest of a creation, once the record is stored.
    pub fn furnish(&mut self, user: &str, target: Target, changes: Changes, commands: &[text::Command]) -> Outcome<()> {
        self.notify_of_item(user, target, "opened");
        self.apply(user, target, changes)?;
        self.run_commands(user, target, commands, None);
        let item = self.item_mut(target);
        (item.updated_at, item.last_editor) = (item.created_at, None);
        let text = format!("{}\n\n{}", item.title, item.description);
        self.announce(user, target, "", &text, false);
        Ok(())
    }

    pub fn open_issue(&mut self, user: &str, project: usize, mut changes: Changes) -> Outcome<Target> {
        let iid = self.next_number(project, Kind::Issue);
        let (mut issue, commands) = self.draft(user, iid, &mut changes)?;
        issue.confidential = changes.confidential.take().unwrap_or(false);
        let opened = Change::IssueOpened { iid, title: issue.title.clone(), description: issue.description.clone() };
        self.projects[project].issues.push(issue);
        self.record(project, user, opened);
        let target = Target { project, kind: Kind::Issue, iid };
        self.furnish(user, target, changes, &commands)?;
        Ok(target)
    }

    pub fn update(&mut self, user: &str, target: Target, mut changes: Changes) -> Outcome<()> {
        require(self.edits(user, target), Failure::forbidden)?;
        changes.validate()?;
        let extracted = changes.description.take().map(|description| self.split_commands(description));
        let (description, commands) = extracted.unzip();
        self.apply(user, target, Changes { description, ..changes })?;
        self.run_commands(user, target, &commands.unwrap_or_default(), None);
        Ok(())
    }

    /// What the user's role does not allow is dropped without a word.
    fn apply(&mut self, user: &str, target: Target, changes: Changes) -> Outcome<()> {
        if let Some(branch) = changes.target_branch {
            self.retarget(user, target, branch)?;
        }
        self.set_text(user, target, changes.title, changes.description);
        if self.manages(user, target) {
            let mut labels = changes.labels.unwrap_or_else(|| self.item(target).labels.clone());
            labels.extend(changes.add_labels);
            labels.retain(|label| !changes.remove_labels.contains(label));
            self.set_labels(user, target, labels);
            if let Some(assignees) = changes.assignees {
                self.set_assignees(user, target, assignees);
            }
            if let Some(reviewers) = changes.reviewers {
                self.set_reviewers(user, target, reviewers);
            }
            self.set_flags(user, target, changes.confidential, changes.discussion_locked);
        }
        if let Some(state) = changes.state {
            self.set_state(user, target, state)?;
        }
        Ok(())
    }

    fn edited_by(&mut self, user: &str, target: Target) {
        self.item_mut(target).last_editor = Some(user.into());
        self.mark_updated(target);
    }

    pub fn set_text(&mut self, user: &str, target: Target, title: Option<String>, description: Option<String>) {
        let item = self.item_mut(target);
        let (old_title, old_description) = (item.title.clone(), item.description.clone());
        let title = title.map_or_else(|| old_title.clone(), |title| title.trim().into());
        let description = description.unwrap_or_else(|| old_description.clone());
        if (&title, &description) == (&old_title, &old_description) {
            return;
        }
        (item.title, item.description) = (title.clone(), description.clone());
        self.edited_by(user, target);
        self.log_edit(user, target, &old_title, &old_description);

        let mut notes = title_notes(target.kind, &old_title, &title);
        // An edit that flips a checkbox is reported as that alone, whatever else it changed.
        let flips = text::flipped_checkboxes(&old_description, &description);
        if flips.is_empty() && description != old_description {
            notes.push("changed the description".into());
        }
        for (item, done) in flips {
            notes.push(format!(
                "marked the checklist item **{item}** as {}",
                if done { "completed" } else { "incomplete" }
            ));
        }
        let (before, now) = (format!("{old_title}\n\n{old_description}"), format!("{title}\n\n{description}"));
        self.record(target.project, user, Change::Edited { kind: target.kind, iid: target.iid, title, description });
        for note in notes {
            self.system_note(user, target, note);
        }
        self.announce(user, target, &before, &now, false);
    }

    pub fn set_labels(&mut self, user: &str, target: Target, mut labels: Vec<String>) {
        labels.sort();
        labels.dedup();
        let old = std::mem::replace(&mut self.item_mut(target).labels, labels.clone());
        if old == labels {
            return;
        }
        let added = labels.iter().filter(|label| !old.contains(label)).map(|label| (label, true));
        for (label, added) in
            added.chain(old.iter().filter(|label| !labels.contains(label)).map(|label| (label, false)))
        {
            let (label_id, id, created_at) = (self.next_id(), self.next_id(), self.now());
            self.projects[target.project].label_ids.entry(label.clone()).or_insert(label_id);
            let event = LabelEvent { id, user: user.into(), label: label.clone(), added, created_at };
            self.item_mut(target).label_events.push(event);
            let Target { kind, iid, project } = target;
            self.record(project, user, Change::Labelled { kind, iid, label: label.clone(), added });
            let event = if added { Happening::Labeled } else { Happening::Unlabeled };
            self.log_event(user, target, event(label.clone()));
        }
        if self.item(target).last_editor.as_deref() == Some(user) {
            self.touch(target)
        } else {
            self.edited_by(user, target)
        }
    }

    /// Those of `users` who can be assigned: readers only, and on CE the first alone.
    pub fn assignable(&self, target: Target, users: Vec<String>) -> Vec<String> {
        let mut kept: Vec<String> = Vec::new();
        for user in users.into_iter().take(if self.is_ee() || self.is_github() { usize::MAX } else { 1 }) {
            let is_allowed = !self.is_github() || self.is_assignable_on_github(&user, target);
            if is_allowed && self.reads(&user, target) && !kept.contains(&user) {
                kept.push(user);
            }
        }
        kept
    }

    pub fn set_assignees(&mut self, user: &str, target: Target, wanted: Vec<String>) {
        let clears = wanted.is_empty();
        let (old, new) = (self.item(target).assignees.clone(), self.assignable(target, wanted));
        let added: Vec<_> = new.iter().filter(|user| !old.contains(user)).collect();
        let removed: Vec<_> = old.iter().filter(|user| !new.contains(user)).collect();
        let parts = [("assigned to", added), ("unassigned", removed)];
        let parts = parts.iter().filter(|(_, users)| !users.is_empty());
        let note: Vec<_> = parts.map(|(verb, users)| format!("{verb} {}", text::sentence(users))).collect();
        if note.is_empty() || (new.is_empty() && !clears) {
            return;
        }
        let removals = old.iter().filter(|user| !new.contains(user)).cloned().map(Happening::Unassigned);
        for event in removals.chain(new.iter().filter(|user| !old.contains(user)).cloned().map(Happening::Assigned)) {
            self.log_event(user, target, event);
        }
        self.item_mut(target).assignees = new.clone();
        self.edited_by(user, target);
        self.record(target.project, user, Change::Assigned { kind: target.kind, iid: target.iid, assignees: new });
        self.system_note(user, target, note.join(" and "));
    }

    fn set_flags(&mut self, user: &str, target: Target, confidential: Option<bool>, locked: Option<bool>) {
        if let Some(hide) = confidential.filter(|hide| *hide != self.item(target).confidential) {
            self.item_mut(target).confidential = hide;
            self.edited_by(user, target);
            self.system_note(
                user,
                target,
                if hide { "made the item confidential" } else { "made the item visible to everyone" },
            );
        }
        if let Some(lock) = locked.filter(|lock| *lock != self.item(target).discussion_locked) {
            self.item_mut(target).discussion_locked = lock;
            self.edited_by(user, target);
            self.system_note(user, target, if lock { "locked the discussion" } else { "unlocked the discussion" });
        }
    }

    /// Closes or reopens. It is an event, and leaves no note.
    pub fn set_state(&mut self, user: &str, target: Target, state: State) -> Outcome<()> {
        if [state, State::Merged].contains(&self.item(target).state) {
            return Ok(());
        }
        let reopens_mr = state == State::Opened && target.kind == Kind::MergeRequest;
        if reopens_mr {
            let mr = self.mr(target);
            self.refuse_duplicate(target.project, &mr.source_branch, &mr.target_branch)?;
        }
        let closed = (state == State::Closed).then(|| (self.now(), user.to_owned()));
        let item = self.item_mut(target);
        item.state = state;
        (item.closed_at, item.closed_by) = closed.unzip();
        self.mark_updated(target);
        self.record(target.project, user, Change::StateChanged { kind: target.kind, iid: target.iid, state });
        self.log_state(user, target);
        if reopens_mr {
            self.reload_diff(target)?;
        }
        if reopens_mr && self.is_github() {
            self.queue_mr_pipeline(user, target);
        }
        Ok(())
    }

    pub fn may_comment(&self, user: &str, target: Target) -> bool {
        !self.item(target).discussion_locked || self.is_at_least(user, target.project, Role::Guest)
    }
}

fn title_notes(kind: Kind, old: &str, new: &str) -> Vec<String> {
    let bare = |title| if kind == Kind::MergeRequest { text::without_draft(title) } else { title };
    let mut notes = Vec::new();
    if (bare(old) == old) != (bare(new) == new) {
        notes.push(format!("marked this merge request as **{}**", if bare(new) == new { "ready" } else { "draft" }));
    }
    if bare(old) != bare(new) {
        let [old, new] = [old, new].map(|title| format!("<code class=\"idiff\">{}</code>", text::escape_html(title)));
        notes.push(format!("<p>changed title from {old} to {new}</p>"));
    }
    notes
}
