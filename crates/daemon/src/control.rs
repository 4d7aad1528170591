//! What an operator can ask of the daemon.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use pinard_config::{ConfigError, ScheduleFile};
use pinard_policy::{Effect, Ending, Origin, Run};
use pinard_types::{
    ActionError, Control, EventKind, EventPage, RunId, Status,
    action::{Action, Done, MrLink, Notify, TrackMr, UntrackMr},
};
use serde_json::{Value, json};

use crate::{
    actions, answer, budgets, capsules, cuvees,
    error::{Error, Result},
    estate::{Estate, live, lock},
    memory, operating, retention, runs, schedules, status, usage,
};

pub(crate) struct Operator(pub Arc<Estate>);

#[async_trait]
impl Control for Operator {
    async fn status(&self) -> std::result::Result<Status, ActionError> {
        let estate = &self.0;
        let paused = estate
            .current()
            .gitlab
            .paused_until()
            .map(|until| format!("GitLab's rate limit is reached; waiting until {until:.0}"));
        let of_nats = estate.fleet.as_ref().and_then(|fleet| fleet.problem()).map(|problem| format!("NATS: {problem}"));
        let problems = lock(&estate.problems).clone().into_iter().map(|(part, problem)| format!("{part}: {problem}"));
        Ok(Status {
            daemon: true,
            polled_at: estate.paces.polled_at(),
            problems: problems.chain(paused).chain(of_nats).collect(),
            workers: estate.fleet.as_ref().map(|fleet| fleet.workers()).unwrap_or_default(),
            tokens_per_day: Some(estate.limits().budgets.tokens_per_day),
            ..status::status(estate.vignoble.name(), Some(&estate.store), estate.clock.now())?
        })
    }

    async fn events(&self, after: u64, wait: Duration) -> std::result::Result<EventPage, ActionError> {
        let (mut commits, deadline) = (self.0.commits.subscribe(), tokio::time::Instant::now() + wait);
        loop {
            let page = self.0.store.read(|state| state.events(after)).map_err(Error::from)?;
            if !page.events.is_empty() || tokio::time::timeout_at(deadline, commits.changed()).await.is_err() {
                return Ok(page);
            }
        }
    }

    async fn act(&self, action: Action) -> std::result::Result<Value, ActionError> {
        Ok(self.carry_out(action).await?)
    }
}

impl Operator {
    async fn carry_out(&self, action: Action) -> Result<Value> {
        let estate = &self.0;
        Ok(match action {
            Action::Spawn(spawn) => json!(runs::spawn(estate, spawn).await?),
            Action::SpawnAgent(args) => json!(operating::spawn_agent(estate, args).await?),
            Action::ReadIssue(args) => json!(operating::read_issue(estate, args).await?),
            Action::UpdateIssue(args) => json!(operating::update_issue(estate, args).await?),
            Action::CreateIssue(args) => json!(operating::create_issue(estate, args).await?),
            Action::CommentMr(args) => json!(operating::comment_mr(estate, args).await?),
            Action::ListWorkers(args) => json!(operating::workers(self.status().await?, args)),
            Action::ListParcelles(_) => json!(operating::parcelles(estate)?),
            Action::Inspect(args) => json!(operating::inspect(estate, &args.run)?),
            Action::ReadTranscript(args) => json!(operating::transcript(estate, args)?),
            Action::DiffRun(args) => json!(operating::diff(estate, &args.run).await?),
            Action::GetEvents(args) => json!(operating::events(estate, args)?),
            Action::GetSpending(args) => json!(operating::spending(estate, args)?),
            Action::RecordUsage(args) => json!(usage::record_for_conductor(estate, &args.call).map(|()| Done {})?),
            Action::SendMessage(args) => json!(operating::send_message(estate, args, self.operator())?),
            Action::Interrupt(args) => json!(operating::interrupt(estate, args, self.operator())?),
            Action::GetSchedules(_) => self.schedules(None, Ok)?,
            Action::Schedule(new) => self.schedules(None, |file| file.add(&new, &estate.current().config))?,
            Action::RemoveSchedule(args) => self.schedules(Some(&args.name), |file| file.remove(&args.name))?,
            Action::Answer(answer) => {
                let by = self.operator();
                json!(estate.change(|state| answer::give(state, &estate.vignoble, answer, by))??)
            }
            Action::CreateCuvee(args) => json!(cuvees::create(estate, args).await?),
            Action::OpenCuveeMr(args) => json!(cuvees::open_mr(estate, args).await?),
            Action::ListCuvees(args) => json!(cuvees::list(estate, args).await?),
            Action::OfferCapsule(args) => json!(capsules::offer(estate, args).await?),
            Action::AcceptFunder(args) => json!(capsules::accept(estate, args)?),
            Action::CancelCapsule(args) => json!(capsules::cancel(estate, args)?),
            Action::ListCapsules(_) => json!(capsules::list(estate)?),
            Action::Rewind(rewind) => json!(runs::rewind(estate, &self.live(&rewind.run)?, rewind.step).await?),
            Action::Upgrade(upgrade) => json!(runs::upgrade(estate, &self.live(&upgrade.run)?, upgrade.source).await?),
            Action::Collect(args) => json!(retention::collect(estate, args).await?),
            Action::Pause(_) => json!(budgets::set_paused(estate, true).map(|()| Done {})?),
            Action::Resume(_) => json!(budgets::set_paused(estate, false).map(|()| Done {})?),
            Action::Stop(stop) => {
                let run = self.live(&stop.run)?.id;
                estate.commit([Effect::Reap { run, ending: Ending::Stopped { by: self.operator() } }])?;
                json!(Done {})
            }
            Action::TrackMr(TrackMr { mr, run }) => {
                let run = self.live(&run.ok_or_else(|| Error::invalid("name the run that is to tend it"))?)?;
                json!(actions::track(estate, &run, mr).await?)
            }
            Action::UntrackMr(UntrackMr { mr: iid, run }) => {
                let tracked = estate.mr_of(&self.live(&run)?)?.filter(|mr| mr.iid == iid);
                let mr =
                    tracked.ok_or_else(|| Error::refused(format!("{run} does not track !{iid}; see `aoc status`")))?;
                estate.change(|state| state.set_aside(&run, iid, true))?;
                json!(MrLink { iid, url: mr.url })
            }
            Action::Notify(Notify { message }) => {
                let now = estate.clock.now();
                let origin = Origin { scope: "operator".into(), now, ..Origin::default() };
                estate.commit([Effect::Log(origin.event(
                    operating::unique(estate),
                    EventKind::Notification,
                    message,
                ))])?;
                json!(Done {})
            }
            action @ (Action::MemSave(_) | Action::Recall(_) | Action::Forget(_)) => memory::act(estate, None, action)?,
            other => return Err(Error::refused(format!("only a run can call {}", other.name()))),
        })
    }

    /// The schedules after `edit`.
    fn schedules(
        &self,
        removed: Option<&str>,
        edit: impl FnOnce(ScheduleFile) -> std::result::Result<ScheduleFile, ConfigError>,
    ) -> Result<Value> {
        let file = ScheduleFile::read(&self.0.vignoble).and_then(edit).map_err(Error::invalid)?;
        Ok(json!(schedules::list(file, removed, Some(&self.0.store), self.0.clock.now())?))
    }

    fn live(&self, id: &RunId) -> Result<Run> {
        live(self.0.run(id)?)
    }

    fn operator(&self) -> String {
        self.0.current().credentials.owner.clone().unwrap_or("the operator".into())
    }
}
