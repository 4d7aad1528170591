//! Answers what a running task asks of the daemon: actions, `git`, the forge's API, and its budget.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
};

use async_trait::async_trait;
use pinard_forge::{Note, Requester, Scope, TaskApiError, TaskResult, TaskWrite, Written};
use pinard_policy::{
    Unread,
    background::{Extent, WITHHELD, WITHHELD_TITLE},
    visible,
};
use pinard_types::{
    ActionError, ApiReply, Attempt, Branches, Broker, BrokerRequest, ItemRef, TaskError, TranscriptEntry, Whereabouts,
    action::{Action, IssueLink, MrLink, MrOpened, Replied, Reply as ReplyAction, RetryJobs, Role, UpdateIssue},
    model::{ModelError, Reply, Request},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, Repository, Result, actions, actions::Operation, background, messages, step::Step};

/// The broker for one attempt at one step.
struct StepBroker(Step);

pub(crate) fn for_step(step: Step) -> Arc<dyn Broker> {
    Arc::new(StepBroker(step))
}

#[async_trait]
impl Broker for StepBroker {
    async fn call(&self, at: &Attempt, action: &str, args: Value) -> std::result::Result<Value, ActionError> {
        self.check_current(at)?;
        Ok(actions::perform(&self.0, Action::parse(Role::Run, action, args)?).await?)
    }

    async fn request(&self, at: &Attempt, request: BrokerRequest) -> std::result::Result<Value, ActionError> {
        self.check_current(at)?;
        Ok(serve(&self.0, request).await?)
    }

    async fn may_spend(&self, _: &Attempt) -> std::result::Result<(), TaskError> {
        self.0.meter.admit(&self.0)
    }

    async fn complete(&self, at: &Attempt, request: &Request) -> std::result::Result<Reply, ModelError> {
        let asked = async {
            self.check_current(at)?;
            self.0.meter.ask_funders(&self.0, request).await
        };
        asked.await.map_err(|error| ModelError::Misconfigured { message: error.to_string() })?
    }

    async fn take_messages(&self, at: &Attempt) -> Vec<String> {
        let all = self.check_current(at).ok().and_then(|()| {
            self.0
                .services
                .report("messages", messages::messages(&self.0.services, at, &self.0.services.tasks.beside(at)))
        });
        let all = all.unwrap_or_default();
        let heard = self.0.heard.fetch_max(all.len(), Ordering::SeqCst);
        all.into_iter().skip(heard).collect()
    }

    async fn record(&self, at: &Attempt, entry: TranscriptEntry) {
        if *at != self.0.at {
            return;
        }
        // What a call cost reaches the transcript once it is on record.
        if !matches!(entry, TranscriptEntry::Spent(_)) {
            self.0.services.report("transcripts", self.transcribe(&entry));
        }
        self.0.services.report("budgets", self.0.meter.read(&self.0, entry));
    }
}

impl StepBroker {
    fn check_current(&self, at: &Attempt) -> Result<()> {
        if *at != self.0.at || self.0.cancel.is_cancelled() {
            return Err(Error::refused(format!("attempt {} at step {} of {} is over", at.attempt, at.step, at.run)));
        }
        Ok(())
    }

    fn transcribe(&self, entry: &TranscriptEntry) -> Result<()> {
        Ok(self.0.services.run_dir(&self.0.run()?).transcribe(&self.0.at, entry, self.0.services.clock.now())?)
    }
}

async fn serve(step: &Step, request: BrokerRequest) -> Result<Value> {
    let repository = step.repository()?;
    Ok(match request {
        BrokerRequest::Locate => {
            json!(Whereabouts { host: repository.session.account.host().into(), repo: step.run()?.repo().into() })
        }
        BrokerRequest::Fetch => {
            let mirror = repository.fetch().await?;
            let [tips, tags] = step.remote_refs(mirror).await?;
            json!(Branches { tips, default: repository.default_branch().await?.into(), tags })
        }
        BrokerRequest::Sign { commit } => json!(sign(step, &repository, &commit).await?),
        BrokerRequest::UnreadInstructions { message } => json!(step.report_unread_instructions(message)?),
        BrokerRequest::RefusedHosts { hosts } => json!(step.report_refused_hosts(hosts)?),
        BrokerRequest::UnseenPicture => json!(step.report_unread(&Unread::picture())?),
        BrokerRequest::Push { branch, sha } => {
            actions::carry_out(step, Operation::PushHead { branch: branch.into(), sha: sha.into() }).await?
        }
        BrokerRequest::Api(request) => {
            let answered = async {
                let task = Task { step, scope: step.scope().await? };
                repository.api().await?.serve(&request, &task).await
            };
            json!(answered.await.unwrap_or_else(ApiReply::from))
        }
    })
}

/// Signs nothing but a commit in the bot's own name.
async fn sign(step: &Step, repository: &Repository, commit: &[u8]) -> Result<String> {
    let key = repository.session.account.signing_key.as_ref().filter(|_| step.may_sign);
    let key = key.ok_or_else(|| Error::refused("Pinard signs commits itself, when it pushes them"))?;
    let (text, email) = (String::from_utf8_lossy(commit), format!(" <{}> ", repository.session.identity().email));
    let committers: Vec<_> =
        text.split('\n').take_while(|line| !line.is_empty()).filter(|line| line.starts_with("committer ")).collect();
    if !(text.starts_with("tree ") && matches!(committers[..], [committer] if committer.contains(&email))) {
        return Err(Error::refused("that is no commit of the bot's"));
    }
    Ok(pinard_git::sign(key, commit).await?)
}

/// A task that calls the forge's API.
struct Task<'a> {
    step: &'a Step,
    scope: Scope,
}

#[async_trait]
impl Requester for Task<'_> {
    fn scope(&self) -> &Scope {
        &self.scope
    }

    async fn write(&self, write: TaskWrite) -> TaskResult<Written> {
        let made = |id| Written { id, url: String::new() };
        Ok(match write {
            TaskWrite::Comment { on: ItemRef::Issue(_), body } => {
                let update = UpdateIssue { comment: Some(body), ..UpdateIssue::default() };
                made(self.act::<IssueLink>(Action::UpdateIssue(update)).await?.note_id)
            }
            TaskWrite::Comment { body, .. } => {
                made(self.carry_out::<Replied>(Operation::CommentOnMr(body)).await?.note_id)
            }
            TaskWrite::Reply { mr, discussion_id, body } => {
                let Replied { note_id } =
                    self.act(Action::Reply(ReplyAction { discussion_id, body, evidence: None })).await?;
                made(Some(note_id.ok_or_else(|| Error::invalid(format!("!{mr} has no such thread")))?))
            }
            TaskWrite::UpdateIssue(update) => made(Some(self.act::<IssueLink>(Action::UpdateIssue(update)).await?.iid)),
            TaskWrite::CreateIssue(issue) => {
                let IssueLink { iid, url, .. } = self.act(Action::CreateIssue(issue)).await?;
                Written { id: Some(iid), url }
            }
            TaskWrite::OpenMr(mr) => match self.act(Action::OpenMr(mr)).await? {
                MrOpened { iid: Some(iid), .. } => made(Some(iid)),
                MrOpened { push, .. } if push.detail.is_empty() => {
                    return Err(TaskApiError::invalid("the branch changes nothing"));
                }
                MrOpened { push, .. } => {
                    return Err(TaskApiError::invalid(format!("the branch is not pushed: {}", push.detail)));
                }
            },
            TaskWrite::UpdateMr(update) => made(Some(self.act::<MrLink>(Action::UpdateMr(update)).await?.iid)),
            TaskWrite::RetryJobs => self.act::<Value>(Action::RetryJobs(RetryJobs {})).await.map(|_| made(None))?,
        })
    }

    /// The comments of trusted people and the bot's own. A record of a change can quote anybody's words.
    async fn readable(&self, mut notes: Vec<Note>) -> TaskResult<BTreeMap<u64, String>> {
        let repository = self.step.repository()?;
        repository.api().await?.find_edits(notes.iter_mut().collect()).await?;
        let (people, roles) = (&self.step.people()?, &repository.roles_of(&notes).await?);
        let is_own = |note: &Note| people.is_bot(&note.author) && people.trusts_editor(note, roles);
        notes.retain(|note| note.is_comment() && (people.may_show(note, roles) || is_own(note)));
        Ok(notes.iter().map(|note| (note.id, visible::comment(&note.body))).collect())
    }

    async fn mr_text(&self, iid: u64) -> TaskResult<[String; 2]> {
        Ok(match Box::pin(background::mr_without_hunks(self.step, iid, Extent::Whole)).await?.text() {
            Some(text) => [text.title.clone(), text.description.clone()],
            None => [WITHHELD_TITLE.into(), WITHHELD.into()],
        })
    }
}

impl Task<'_> {
    async fn act<T: DeserializeOwned>(&self, action: Action) -> Result<T> {
        self.carry_out(Operation::Action(action.into())).await
    }

    async fn carry_out<T: DeserializeOwned>(&self, operation: Operation) -> Result<T> {
        serde_json::from_value(actions::carry_out(self.step, operation).await?).map_err(Error::failed)
    }
}
