//! Making the run that a request has asked for.

use pinard_forge::{Change, ErrorKind, Issue, MergeRequest, MrState};
use pinard_policy::{
    Ci, Effect, MrWatch, ProcessFrom, Request, RequestKind, RequestedMr, Run, Write, issue, labels,
    request::{Context, HAS_CHANGED, Item, Observation, Ready, Start},
    route,
    route::{Route, RouteRequest},
    run::NewRun,
    texts,
};
use pinard_runner::{Error, Order, Repository, Result, Runner, TEND, recovery};
use pinard_types::{ItemRef, action::Spawn};

use crate::poll::{issues, lost};

struct Starting<'a> {
    runner: &'a Runner,
    repository: &'a Repository,
    ready: &'a Ready,
    observed: &'a Observation,
    context: Context<'a>,
}

/// The effects that start it; none while its issue is changing. What its requester is to be told comes as
/// [`Error::Action`].
pub(super) async fn plan(
    runner: &Runner,
    repository: &Repository,
    ready: &Ready,
    observed: &Observation,
    context: Context<'_>,
) -> Result<Option<Vec<Effect>>> {
    let starting = Starting { runner, repository, ready, observed, context };
    match (ready.start, context.own_run.zip(context.mr_watch)) {
        (Start::Request(kind), _) => {
            Ok(Some(vec![Effect::Start(Box::new(Box::pin(starting.request(kind)).await?.into()))]))
        }
        (Start::Continue, Some((run, watch))) => Box::pin(starting.go_on(run, watch)).await,
        (Start::Continue, None) if let Item::Mr(mr) = &observed.item => Box::pin(starting.take_up(mr)).await.map(Some),
        _ => Box::pin(starting.afresh()).await,
    }
}

impl Starting<'_> {
    fn order<'a>(&self, issue: Option<&'a Issue>, route: Route, prompt: &str) -> Order<'a> {
        let spawn = Spawn { prompt: Some(prompt.into()), ..Spawn::default() };
        Order { spawn, ..Order::new(self.repository, issue, route, Some(self.ready.requester.clone())) }
    }

    async fn request(&self, kind: RequestKind) -> Result<NewRun> {
        let Ready { note, discussion, words, .. } = self.ready;
        let (on, url, issue, target, mr) = match &self.observed.item {
            Item::Issue(issue, _) => (ItemRef::Issue(issue.iid), &issue.web_url, Some(issue), None, None),
            Item::Mr(mr) => (
                ItemRef::Mr(mr.iid),
                &mr.web_url,
                None,
                Some(mr.target_branch.clone()),
                Some(self.as_seen(mr, kind).await?),
            ),
        };
        let (url, discussion) = (url.clone(), discussion.clone());
        let request = Request {
            kind,
            on,
            url,
            note: note.id,
            is_by_push: note.records(&Change::Pushed),
            at: note.created_at,
            discussion,
            mr,
            is_answered: false,
        };
        let mut order = self.order(issue, Route { parcelle: self.repository.vigne.name.to_string(), target }, words);
        // The usual id may have been a lost run's, whose answer would pass for this one's.
        if recovery::traces(self.runner, self.repository, self.observed.notes(), 0)?.unknown_note.is_some() {
            let id = format!("{}-{}-{}-note-{}", self.repository.vigne.name, kind.process(), on.number(), note.id);
            order.spawn.run_id = Some(id.parse().map_err(Error::invalid)?);
        }
        Order { process: kind.process().into(), request: Some(request), ..order }
            .plan(self.runner, self.repository)
            .await
    }

    async fn as_seen(&self, mr: &MergeRequest, kind: RequestKind) -> Result<RequestedMr> {
        let head = self.repository.api().await?.head_at(mr.iid, &self.ready.seen).await?;
        let head =
            head.ok_or_else(|| Error::refused("this merge request shows me no commit; ask me again when it has one"))?;
        if kind == RequestKind::Assist
            && let Some(why) = self.repository.refusal_to_push(mr, &head, &mr.target_branch).await?
        {
            return Err(Error::refused(why));
        }
        let last_review = self.context.last_review().filter(|_| kind == RequestKind::Review);
        let reviewed = last_review.and_then(|request| Some(request.mr.as_ref()?.head.clone()));
        let is_trusted = self.observed.has_trusted_code(self.context.people);
        Ok(RequestedMr { head, source: mr.source_branch.clone(), is_trusted, reviewed })
    }

    /// The issue that the work is for, if it is for one and is fit for it.
    async fn issue(&self) -> Result<Option<Issue>> {
        let approved = match (&self.observed.item, self.context.own_run.and_then(Run::issue)) {
            (Item::Issue(issue, _), _) => return Ok(Some(issue.clone())),
            (Item::Mr(_), None) => return Ok(None),
            (Item::Mr(_), Some(approved)) => approved,
        };
        let (iid, there) = (approved.iid, "write to me there");
        let issue =
            self.repository.api().await?.issue(iid).await?.ok_or_else(|| Error::refused(format!("#{iid} is gone")))?;
        let newest = self.runner.store.read(|state| state.run_of_issue(&self.repository.vigne.name, iid))?;
        if newest.as_ref().map(Run::id) != self.context.own_run.map(Run::id) {
            Err(Error::refused(format!("#{iid} has had another run since; {there}")))
        } else if let Some(label) = labels::barring(&issue.labels) {
            Err(Error::refused(format!("#{iid} has the label `{label}`; remove it, and {there}")))
        } else if self.ready.start == Start::Retry && !approved.has_text_of(&issue) {
            Err(Error::refused(format!("#{iid} has been edited since it was approved; read it, and {there}")))
        } else {
            Ok(Some(issue))
        }
    }

    async fn afresh(&self) -> Result<Option<Vec<Effect>>> {
        let (issue, previous) = (self.issue().await?, self.context.own_run);
        let again = previous.filter(|_| self.ready.start == Start::Retry);
        let order = match (&issue, again) {
            (Some(issue), _) => {
                let wanted = RouteRequest { iid: Some(issue.iid), labels: &issue.labels, ..RouteRequest::default() };
                let route = route::route(&self.repository.vigne.name, wanted, &issues::parcelles(self.runner)?)
                    .map_err(Error::invalid)?;
                self.order(Some(issue), route, again.map_or(&self.ready.words, Run::prompt))
            }
            (None, Some(run)) if run.process_from() != ProcessFrom::CallersFile && run.process() != TEND => {
                let mut order =
                    Order { process: run.process().into(), ..self.order(None, route_of(run), run.prompt()) };
                order.spawn.args = run.args().clone();
                order
            }
            (None, _) => return Err(Error::refused("I cannot make this run again by myself; use `aoc spawn`")),
        };
        let new = order.plan(self.runner, self.repository).await?;
        let earlier_mr = new.earlier_mr.or(self.context.mr_watch.map(|watch| watch.iid));
        self.begin(NewRun { earlier_mr, ..new }.into(), issue, previous).await
    }

    /// A run of `tend` on the old run's branch and merge request, with its approved text.
    async fn go_on(&self, old: &Run, watch: &MrWatch) -> Result<Option<Vec<Effect>>> {
        let (api, issue, Ready { note, words, discussion, .. }) =
            (self.repository.api().await?, self.issue().await?, self.ready);
        let mr = api.mr(watch.iid).await?.filter(|mr| mr.state == MrState::Open);
        let mr = mr.ok_or_else(|| {
            Error::refused(format!(
                "!{} is no longer open; comment `@{} retry` to start afresh",
                watch.iid, self.context.people.bot
            ))
        })?;
        let tip = api.branch_tip(&watch.branch).await?.ok_or_else(|| Error::refused(HAS_CHANGED))?;

        let route = Route { target: Some(mr.target_branch.clone()), ..route_of(old) };
        let mut order = Order { process: TEND.into(), ..self.order(issue.as_ref(), route, old.prompt()) };
        order.spawn.args = old.args().clone();
        order.spawn.args.insert("hint".into(), words.as_str().into());
        // The old run may have found it by itself.
        let old_inputs = self.runner.run_dir(old).summary().map(|summary| summary.inputs).unwrap_or_default();
        let found = old_inputs["testCommand"]
            .as_str()
            .filter(|it| !it.is_empty() && self.repository.vigne.tests.command.is_none());
        order.spawn.args.extend(found.map(|command| ("testCommand".into(), command.into())));
        let new = order.plan(self.runner, self.repository).await?;
        let (issue_text, branch) = (old.issue().cloned(), watch.branch.clone());
        let run = Run::from(NewRun {
            issue: issue_text,
            branch,
            continued_from: Some(tip),
            earlier_mr: None,
            process_from: ProcessFrom::Name,
            ..new
        });

        let discussions = api.discussions(ItemRef::Mr(mr.iid)).await?;
        let watch = if old.is_superseded() {
            watch.clone().caught_up(&discussions, self.context.people)
        } else {
            watch.clone()
        };
        let new_watch = watch.continued_by(&run, note.id, &discussions, self.context.people);
        let origin = run.origin(Some(&new_watch), self.context.now);
        let on = if let Item::Issue(issue, _) = &self.observed.item {
            ItemRef::Issue(issue.iid)
        } else {
            ItemRef::Mr(mr.iid)
        };
        let said = origin
            .write("continue", Write::Respond { on, discussion: discussion.clone(), body: texts::continuing(mr.iid) });
        // With a red pipeline the hint goes to the agent that fixes that, which also has the logs.
        let is_red =
            Ci::of(&api.pipelines_of(&mr).await.or_else(|error| error.unless(ErrorKind::Hidden))?) == Ci::Failed;
        let is_for_the_fix = is_red && self.ready.is_a_hint;
        let hint = (!words.is_empty() && !is_for_the_fix).then(|| self.ready.as_event(&origin, on));
        let Some(start) = self.begin(run, issue, None).await? else { return Ok(None) };
        Ok(Some(start.into_iter().chain([Effect::WatchMr(new_watch.into()), said]).chain(hint).collect()))
    }

    /// A run of `tend` on the bot's merge request, whose own run a lost state had.
    async fn take_up(&self, mr: &MergeRequest) -> Result<Vec<Effect>> {
        let Ready { note, words, discussion, .. } = self.ready;
        let tip = self.repository.api().await?.branch_tip(&mr.source_branch).await?;
        let route = Route { parcelle: self.repository.vigne.name.to_string(), target: None };
        let mut order = self.order(None, route, "");
        order.spawn.args.insert("hint".into(), words.as_str().into());
        let tip = tip.ok_or_else(|| Error::refused(HAS_CHANGED))?;
        let (run, watch) = lost::tending(self.runner, self.repository, order, mr, tip).await?;
        let watch = watch.continued_by(&run, note.id, &self.observed.discussions, self.context.people);
        let (origin, on) = (run.origin(Some(&watch), self.context.now), ItemRef::Mr(mr.iid));
        let said = origin
            .write("continue", Write::Respond { on, discussion: discussion.clone(), body: texts::continuing(mr.iid) });
        let hint = (!words.is_empty()).then(|| self.ready.as_event(&origin, on));
        Ok([Effect::Start(run.into()), Effect::WatchMr(watch.into()), said].into_iter().chain(hint).collect())
    }

    /// It closes the merge request of the `previous` run.
    async fn begin(&self, run: Run, issue: Option<Issue>, previous: Option<&Run>) -> Result<Option<Vec<Effect>>> {
        let Some(issue) = issue else {
            let close = previous.map(|previous| run.close_mr_of(previous, self.context.now));
            return Ok(Some([Effect::Start(run.into())].into_iter().chain(close).collect()));
        };
        let observed = Box::pin(issues::observe(self.runner, self.repository, issue)).await?;
        let Some(observed) = observed.filter(|it| it.run.as_ref().is_none_or(Run::is_reaped)) else { return Ok(None) };
        let context = observed.context(self.runner, self.repository, &[]);
        let mut decision = issue::take_over(observed.watch.as_ref(), &observed.observation, context);
        decision.start_on_request(run, previous, &observed.observation.issue, self.context.people);
        Ok(Some(decision.into_effects()))
    }
}

fn route_of(run: &Run) -> Route {
    Route { parcelle: run.parcelle().into(), target: Some(run.target().clone()) }
}
