//! What an operator can ask of the daemon.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use pinard_config::{ConfigError, ScheduleFile};
use pinard_policy::{Effect, Ending, Origin, Run, run::Input};
use pinard_runner::{Error, Result, Runner, live, memory, messages, track, usage};
use pinard_types::{
    ActionError, Control, EventKind, EventPage, NeedKind, NeedStatus, RunId, Status,
    action::{Action, Done, Interrupt, MrLink, Notify, Overview, SendMessage, TrackMr, UntrackMr},
};
use serde_json::{Value, json};

use crate::{answer, capsules, cuvees, operating, poll::Pollers, retention, schedules, spawn, status};

pub(crate) struct Operator {
    pub runner: Arc<Runner>,
    pub pollers: Arc<Pollers>,
    pub shown: operating::ShownIssues,
}

#[async_trait]
impl Control for Operator {
    async fn status(&self) -> std::result::Result<Status, ActionError> {
        let stored = self.runner.store.read(|state| status::status(state, self.runner.clock.now()));
        Ok(self.completed(stored.map_err(Error::from)?))
    }

    async fn problems(&self) -> std::result::Result<Vec<String>, ActionError> {
        self.runner.store.read(|state| state.is_paused()).map_err(Error::from)?;
        Ok(self.completed(Status::default()).problems)
    }

    async fn events(&self, after: u64, wait: Duration) -> std::result::Result<EventPage, ActionError> {
        let (mut commits, deadline) = (self.runner.commits(), tokio::time::Instant::now() + wait);
        loop {
            let page = self.runner.store.read(|state| state.events(after)).map_err(Error::from)?;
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
    /// Adds what only the running daemon knows.
    fn completed(&self, stored: Status) -> Status {
        let (runner, settings) = (&self.runner, self.runner.settings());
        let delays = settings.sessions.values().flat_map(|session| session.delays()).chain(self.pollers.backlogs());
        let of_nats = runner.fleet.as_ref().and_then(|fleet| fleet.problem()).map(|problem| format!("NATS: {problem}"));
        let mut status = Status {
            vignoble: runner.vignoble.name(),
            daemon: true,
            polled_at: self.pollers.polled_at(),
            items_due: self.pollers.unread(),
            workers: runner.fleet.as_ref().map(|fleet| fleet.workers()).unwrap_or_default(),
            tokens_per_day: Some(settings.config.limits.budgets.tokens_per_day),
            cost_per_day: settings.config.limits.budgets.cost_per_day,
            ..stored
        };

        status.add_problems(runner.health.problems().into_iter().chain(delays).chain(of_nats));
        let warnings =
            runner.health.warnings().into_iter().map(|it| NeedStatus::of_the_vignoble(NeedKind::Problem, it));
        status.needs.splice(..0, warnings);
        status
    }

    async fn carry_out(&self, action: Action) -> Result<Value> {
        let runner = &self.runner;
        Ok(match action {
            Action::Spawn(args) => json!(spawn::spawn(runner, args).await?),
            Action::SpawnAgent(args) => json!(operating::spawn_agent(runner, &self.shown, args).await?),
            Action::ReadIssue(args) => json!(operating::read_issue(runner, &self.shown, args).await?),
            Action::UpdateIssue(args) => json!(operating::update_issue(runner, args).await?),
            Action::CreateIssue(args) => json!(operating::create_issue(runner, args).await?),
            Action::CommentMr(args) => json!(operating::comment_mr(runner, args).await?),
            Action::ListWorkers(args) => json!(operating::workers(self.status().await?, args)),
            Action::ListParcelles(_) => json!(operating::parcelles(runner)?),
            Action::Inspect(args) => json!(operating::inspect(runner, &args)?),
            Action::ReadTranscript(args) => json!(operating::transcript(runner, args)?),
            Action::DiffRun(args) => json!(operating::diff(runner, &args).await?),
            Action::GetEvents(args) => json!(operating::events(runner, args)?),
            Action::GetSpending(args) => json!(operating::spending(runner, args)?),
            Action::GetOverview(args) => {
                let stored = runner.store.read(|state| status::overview(state, &args, runner.clock.now()))?;
                json!(Overview { status: self.completed(stored.status), ..stored })
            }
            Action::GetReport(args) => {
                json!(runner.store.read(|state| status::report(state, &args, runner.clock.now()))?)
            }
            Action::Dismiss(args) => json!(runner.transition(&args.run, Input::Dismissed).map(|_| Done {})?),
            Action::RecordUsage(args) => json!(usage::record_for_conductor(runner, &args.call).map(|()| Done {})?),
            Action::SendMessage(args) => json!(messages::send_message(runner, args, self.operator())?),
            Action::Interrupt(Interrupt { run, message }) => {
                runner.interrupt(&run)?;
                message
                    .map(|message| messages::send_message(runner, SendMessage { run, message }, self.operator()))
                    .transpose()?;
                json!(Done {})
            }
            Action::GetSchedules(_) => self.schedules(None, Ok)?,
            Action::Schedule(new) => self.schedules(None, |file| file.add(&new, &runner.settings().config))?,
            Action::RemoveSchedule(args) => self.schedules(Some(&args.name), |file| file.remove(&args.name))?,
            Action::Answer(answer) => {
                let by = self.operator();
                json!(runner.change(|state| answer::give(state, &runner.vignoble, answer, by))??)
            }
            Action::CreateCuvee(args) => json!(cuvees::create(runner, args).await?),
            Action::OpenCuveeMr(args) => json!(cuvees::open_mr(runner, args).await?),
            Action::ListCuvees(args) => json!(cuvees::list(runner, args).await?),
            Action::OfferCapsule(args) => json!(capsules::offer(runner, args).await?),
            Action::AcceptFunder(args) => json!(capsules::accept(runner, args)?),
            Action::CancelCapsule(args) => json!(capsules::cancel(runner, args)?),
            Action::ListCapsules(_) => json!(capsules::list(runner)?),
            Action::Rewind(rewind) => json!(runner.rewind(&self.live(&rewind.run)?, rewind.step).await?),
            Action::Upgrade(upgrade) => json!(runner.upgrade(&self.live(&upgrade.run)?, upgrade.source).await?),
            Action::Collect(args) => json!(retention::collect(runner, args).await?),
            Action::Pause(_) => json!(runner.set_paused(true).map(|()| Done {})?),
            Action::Resume(_) => json!(runner.set_paused(false).map(|()| Done {})?),
            Action::Stop(stop) => {
                let run = self.live(&stop.run)?.id().clone();
                runner.make_room_to_stop(&run);
                runner.commit([Effect::Reap { run, ending: Ending::Stopped { by: self.operator() } }])?;
                json!(Done {})
            }
            Action::TrackMr(TrackMr { mr, run }) => {
                let run = self.live(&run.ok_or_else(|| Error::invalid("name the run that is to tend it"))?)?;
                json!(track(runner, &run, mr).await?)
            }
            Action::UntrackMr(UntrackMr { mr: iid, run }) => {
                let tracked = runner.mr_of(&self.live(&run)?)?.filter(|mr| mr.iid == iid);
                let mr =
                    tracked.ok_or_else(|| Error::refused(format!("{run} does not track !{iid}; see `aoc status`")))?;
                runner.change(|state| state.set_aside(&run, iid, true))?;
                json!(MrLink { iid, url: mr.url })
            }
            Action::Notify(Notify { message }) => {
                let now = runner.clock.now();
                let origin = Origin { scope: "operator".into(), now, ..Origin::default() };
                runner.commit([Effect::Log(origin.event(
                    messages::unique(runner),
                    EventKind::Notification,
                    message,
                ))])?;
                json!(Done {})
            }
            action @ (Action::MemSave(_) | Action::Recall(_) | Action::Forget(_)) => memory::act(runner, None, action)?,
            other => return Err(Error::refused(format!("only a run can call {}", other.name()))),
        })
    }

    /// The schedules after `edit`.
    fn schedules(
        &self,
        removed: Option<&str>,
        edit: impl FnOnce(ScheduleFile) -> std::result::Result<ScheduleFile, ConfigError>,
    ) -> Result<Value> {
        let file = ScheduleFile::read(&self.runner.vignoble).and_then(edit).map_err(Error::invalid)?;
        Ok(json!(schedules::list(file, removed, Some(&self.runner.store), self.runner.clock.now())?))
    }

    fn live(&self, id: &RunId) -> Result<Run> {
        live(self.runner.run(id)?)
    }

    fn operator(&self) -> String {
        self.runner.settings().credentials.operator()
    }
}
