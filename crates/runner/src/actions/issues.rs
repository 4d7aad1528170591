//! The actions that change issues.

use pinard_policy::{IssueChange, RunIssue, Write, labels, quotes, run::Input, texts};
use pinard_types::{
    ItemRef, NeedKind,
    action::{CreateIssue, IssueLink, IssueState, UpdateIssue},
};

use super::Call;
use crate::{Error, Result};

/// Each line costs a search of the repository. Those beyond are taken for quotations.
const MOST_LOOKED_UP: usize = 200;

impl Call<'_> {
    pub(super) fn own_issue(&self, iid: Option<u64>) -> Result<&RunIssue> {
        let issue = self.run.issue().ok_or_else(|| Error::refused("this run has no issue; spawn it with --issue"))?;
        match iid {
            Some(other) if other != issue.iid => {
                Err(Error::refused(format!("this run can reach only issue #{}", issue.iid)))
            }
            _ => Ok(issue),
        }
    }

    pub(super) async fn update_issue(&self, args: UpdateIssue) -> Result<IssueLink> {
        let issue = self.own_issue(args.iid)?;
        // Once a person has closed the merge request the issue is discarded anyway, and older processes say so.
        let is_discarded =
            self.step.services.mr_of(&self.run)?.is_some_and(|mr| mr.stage == pinard_policy::Stage::Closed);
        let added: Vec<_> =
            args.labels.iter().filter(|it| !is_discarded || *it != labels::DISCARDED).cloned().collect();
        if let Some(label) = labels::reserved(&added, &args.remove_labels)
            .or(self.apps_label(&added))
            .or(self.apps_label(&args.remove_labels))
        {
            return Err(Error::refused(format!("only a person can change the label {label}")));
        }
        let people = &self.people;
        let is_question = args.question;
        let (comment, change) = IssueChange::asked_by(args).map_err(Error::invalid)?;
        let releases = change.state == Some(IssueState::Closed)
            || change.assignee.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case(&people.bot));
        let asks = comment.is_some() && (is_question || self.step.services.mr_of(&self.run)?.is_none());
        let question = asks.then(|| Input::Asked(format!("{}/comment", self.key)));
        for input in question.into_iter().chain(releases.then_some(Input::ReleasedIssue)) {
            self.transition(input)?;
        }
        let mut note_id = None;
        if let Some(comment) = comment {
            if is_question {
                self.notify(format!("{} asks: {comment}", self.run.id()), Some(NeedKind::Question))?;
            }
            let comment = self.for_issue_readers(comment).await?;
            let body = if is_question { texts::question(&comment, people) } else { comment };
            note_id = self.write("comment", Write::Note { on: ItemRef::Issue(issue.iid), body }).await?.id;
        }
        if change != IssueChange::default() {
            self.write("change", Write::UpdateIssue { iid: issue.iid, change }).await?;
        }
        Ok(IssueLink { iid: issue.iid, url: issue.url.clone(), note_id })
    }

    /// The label that stands for an assignment to the bot, if it is among these.
    fn apps_label(&self, given: &[String]) -> Option<&str> {
        let label = &self.repository.session.account.app.as_ref()?.label;
        given.iter().flat_map(|it| it.split(',')).any(|it| it.trim().eq_ignore_ascii_case(label)).then_some(label)
    }

    /// A run's words as they may stand on an issue, some of whose readers may have no right to read the code.
    pub(super) async fn for_issue_readers(&self, words: String) -> Result<String> {
        if self.repository.api().await?.issue_readers_read_code().await? {
            return Ok(words);
        }
        let (mirror, mut quoted) = (self.repository.mirror().await?, vec![]);
        let commits = self.run.base().map(ToString::to_string).into_iter().collect();
        for (number, line) in quotes::lines_to_look_up(&words).enumerate() {
            if number >= MOST_LOOKED_UP || mirror.has_text(&commits, line.as_bytes()).await? {
                quoted.push(line);
            }
        }
        Ok(quotes::without_code(&words, &quoted))
    }

    pub(super) async fn create_issue(&self, args: CreateIssue) -> Result<IssueLink> {
        if self.confidential_issue().await?.is_some() {
            return Err(Error::refused(
                "a run on a confidential issue cannot open a public one; comment on its own instead",
            ));
        }
        let CreateIssue { title, description, labels, .. } = args;
        if let Some(label) = self.apps_label(&labels) {
            return Err(Error::refused(format!(
                "the label {label} gives an issue to the bot, which only a person can do"
            )));
        }
        let description = self.for_issue_readers(description).await?;
        let receipt = self.write("issue", Write::CreateIssue { title, description, labels }).await?;
        Ok(IssueLink { iid: receipt.id.unwrap_or_default(), url: receipt.url, note_id: None })
    }
}
