//! What comes of one note that is meant for the bot.

use pinard_forge::{Change, Discussion, Edit, MergeRequest, MrState, Note, User};

use super::{Context, Decision, Item, Observation, Ready, Start};
use crate::{
    Conversation, Effect, Ending, MrWatch, RequestKind, Run,
    ask::{self, Ask},
    instruction::{self, Instruction},
    labels,
    orders::Orders,
    state::StandingReview,
    texts, visible,
};

/// The most that one account gets of the bot under one item. It ends any exchange with a bot that passes for a person.
const MOST_REQUESTS: u32 = 30;

/// What to do about a note.
enum Outcome {
    Nothing,
    /// It is looked at again at the next poll.
    Later,
    Say(String),
    Start(Start),
}

fn refuse(why: &str) -> Outcome {
    Outcome::Say(texts::cannot_take(why))
}

/// What the rules for an issue, or for a run's own merge request, have made of a note.
#[derive(PartialEq, Eq)]
enum Watched {
    /// They do not read this item.
    No,
    NotYet,
    Read,
    PassedOn,
}

/// One note with its surroundings.
#[derive(Clone, Copy)]
struct Taking<'a> {
    note: &'a Note,
    observed: &'a Observation,
    context: Context<'a>,
}

impl Decision {
    pub(super) fn take(&mut self, thread: Option<&Discussion>, note: &Note, observed: &Observation, context: Context) {
        let (taking, people, discussion) =
            (Taking { note, observed, context }, context.people, thread.map(|it| it.id.clone()));
        let count = self.conversation.counts.get(&note.author.id).copied().unwrap_or(0);
        let outcome = match taking.watched() {
            Watched::NotYet => Outcome::Later,
            Watched::PassedOn => Outcome::Nothing,
            _ if !people.is_approver(&note.author, &observed.roles) => {
                if observed.roles.contains_key(&note.author.id) && taking.asks_anything() {
                    self.say(format!("member/{}", note.author.id), discussion.clone(), texts::only_approvers(people));
                }
                Outcome::Nothing
            }
            _ if count >= MOST_REQUESTS && taking.instruction() != Some(Instruction::Stop) => {
                self.say(format!("limit/{}", note.author.id), discussion.clone(), texts::too_many(count));
                Outcome::Nothing
            }
            _ => self.weigh(taking, discussion.clone()),
        };
        let start = match outcome {
            Outcome::Nothing => return self.conversation.handled.extend([note.id]),
            Outcome::Later => return self.conversation.is_due = true,
            Outcome::Say(words) => return self.respond(discussion, note, words),
            Outcome::Start(start) => start,
        };
        // That works from the text that was approved before.
        let seen = if start == Start::Continue { Ok(note) } else { self.conversation.seen(note, observed, people) };
        match seen {
            Err(why) => self.respond(discussion, note, texts::cannot_take(why)),
            Ok(seen) => {
                let is_bare = start != Start::Request(RequestKind::Answer) && taking.is_bare();
                self.ready = Some(Ready {
                    start,
                    note: note.clone(),
                    words: if is_bare { String::new() } else { visible::comment(&note.body) },
                    discussion,
                    requester: people.as_requester(&note.author, &observed.roles),
                    seen: seen.clone(),
                    is_a_hint: taking.instruction() == Some(Instruction::Continue),
                });
            }
        }
    }

    /// For an approver's note.
    fn weigh(&mut self, taking: Taking, discussion: Option<String>) -> Outcome {
        let Taking { note, context, .. } = taking;
        let outcome = match taking.instruction() {
            Some(order @ (Instruction::Stop | Instruction::Withdraw)) => return self.stop(taking, order),
            Some(order) if order.is_order(context.asking_run()) && context.asking_runs().next().is_some() => {
                return self.answer_gate(taking, order);
            }
            _ => taking.outcome(),
        };
        let Outcome::Start(start) = outcome else { return outcome };
        let blocker = context.requests.iter().find(|run| {
            !run.is_reaped()
                && run.request().is_some_and(|it| start == Start::Request(it.kind) && it.kind != RequestKind::Answer)
        });
        if taking.is_called_off() {
            Outcome::Nothing
        } else if !matches!(&note.edit, Edit::Never)
            && !matches!(&note.edit, Edit::By(editor) if editor.id == note.author.id)
        {
            refuse(texts::EDITED)
        } else if note.internal {
            refuse(texts::INTERNAL)
        } else if let Some(run) = blocker {
            if run.activity.gate.is_some() {
                self.say(format!("queued/{}", note.id), discussion, texts::QUEUED.into());
            }
            Outcome::Later
        } else {
            taking.unless_needless(start)
        }
    }

    fn stop(&mut self, taking: Taking, order: Instruction) -> Outcome {
        let Taking { note, context, .. } = taking;
        let is_meant = |run: &&Run| run.is_live() && run.request().is_some_and(|it| it.note < note.id);
        let live: Vec<_> = context.requests.iter().filter(is_meant).collect();
        for run in &live {
            let ending = Ending::Stopped { by: note.author.username.clone() };
            self.effects.push(Effect::Reap { run: run.id.clone(), ending });
        }
        let had_a_review = self.conversation.review.take().is_some();
        match () {
            () if !live.is_empty() || taking.watched() != Watched::No || order != Instruction::Stop => Outcome::Nothing,
            () if had_a_review => Outcome::Say(texts::NO_MORE_REVIEWS.into()),
            () => Outcome::Say(texts::NOTHING_TO_STOP.into()),
        }
    }

    fn answer_gate(&mut self, Taking { note, observed, context }: Taking, order: Instruction) -> Outcome {
        let Some(run) = context.asking_run() else {
            return Outcome::Say(texts::cannot_answer("several runs ask here; use the `aoc answer` that each gives"));
        };
        let order = match order {
            Instruction::Retry => Instruction::Answer { option: "retry".into(), response: String::new(), gate: None },
            order => order,
        };
        let Conversation { sent_back, last_note, .. } = &mut self.conversation;
        let (bot, notes, gates) =
            (&context.people.bot, &observed.notes().cloned().collect::<Vec<_>>(), &observed.gates);
        let orders =
            Orders { run: Some(run), bot, notes, gates, last_note: *last_note, sent_back, effects: &mut self.effects };
        orders.obey(order, note, note.edit == Edit::Never).map_or_else(Outcome::Say, |_| Outcome::Nothing)
    }

    /// Brings a standing review up to date. A stranger's push ends it, since nobody has authorised what that holds.
    pub(super) fn follow_pushes(&mut self, observed: &Observation, context: Context) {
        let (people, pushes) = (context.people, self.conversation.new_pushes(observed).collect::<Vec<_>>());
        let is_trusted = |note: &&Note| people.is_bot(&note.author) || people.is_trusted(&note.author, &observed.roles);
        let is_over =
            !matches!(&observed.item, Item::Mr(mr) if mr.state == MrState::Open) || !pushes.iter().all(is_trusted);
        self.conversation.review.take_if(|_| is_over);
        let counts = &self.conversation.counts;
        let is_spent =
            |review: &mut StandingReview| !pushes.is_empty() && counts.get(&review.user) >= Some(&MOST_REQUESTS);
        if let Some(review) = self.conversation.review.take_if(is_spent) {
            self.say(format!("limit/{}", review.user), None, texts::too_many(MOST_REQUESTS));
        }
        let (Some(review), Some(last)) = (&mut self.conversation.review, pushes.iter().max_by_key(|it| it.id)) else {
            return;
        };
        let is_reviewing =
            |run: &Run| !run.is_reaped() && run.request().is_some_and(|it| it.kind == RequestKind::Review);
        if pushes.iter().all(|note| people.is_bot(&note.author)) {
            review.note = last.id;
        } else if context.requests.iter().any(is_reviewing) {
            self.conversation.is_due = true;
        } else {
            let author = User { id: review.user, username: review.requester.name.clone(), ..User::default() };
            self.ready = Some(Ready {
                start: Start::Request(RequestKind::Review),
                note: Note { author, ..(*last).clone() },
                words: String::new(),
                discussion: None,
                requester: review.requester.clone(),
                seen: (*last).clone(),
                is_a_hint: false,
            });
        }
    }
}

impl Taking<'_> {
    fn instruction(self) -> Option<Instruction> {
        let (body, bot) = (&self.note.body, &self.context.people.bot);
        match instruction::read(body, bot).filter(|_| self.note.id > 0)? {
            // As in "why is this not approved?"
            Instruction::Withdraw if ask::read(body, bot) > Ask::Remark => Some(Instruction::Remark),
            instruction => Some(instruction),
        }
    }

    fn ask(self) -> Ask {
        match self.note.change {
            Some(Change::ReviewRequested(_)) => Ask::Review,
            _ if instruction::mentions(&self.note.body, &self.context.people.bot) => {
                ask::read(&self.note.body, &self.context.people.bot)
            }
            _ => Ask::Question,
        }
    }

    fn is_bare(self) -> bool {
        let is_an_approval =
            self.instruction() == Some(Instruction::Approve) && self.note.body.split_whitespace().count() <= 4;
        self.note.id == 0 || is_an_approval || (ask::is_bare(&self.note.body) && self.ask() != Ask::Change)
    }

    /// Whether a member's note wants something that only an approver gets.
    fn asks_anything(self) -> bool {
        let is_addressed = !self.note.is_comment() || instruction::mentions(&self.note.body, &self.context.people.bot);
        let is_needless = self.instruction() == Some(Instruction::Approve) && self.live_run().is_some();
        is_addressed && !is_needless && self.ask() != Ask::Nothing && !(self.note.id == 0 && self.is_assigned())
    }

    fn live_run(&self) -> Option<&Run> {
        self.context.own_run.filter(|run| run.is_live())
    }

    fn is_assigned(self) -> bool {
        let is_the_bot = |user| self.context.people.is_bot(user);
        matches!(&self.observed.item, Item::Issue(issue, _) if issue.is_open && issue.assignees.iter().any(is_the_bot))
    }

    fn watched(self) -> Watched {
        let Context { issue_watch, mr_watch, .. } = self.context;
        let (comments, is_polled) = match self.observed.item {
            Item::Issue(..) => (issue_watch.map(|it| &it.comments), self.is_assigned() || self.live_run().is_some()),
            Item::Mr(_) => {
                (mr_watch.map(|it| &it.comments), self.live_run().is_some() && mr_watch.is_some_and(MrWatch::is_open))
            }
        };
        match comments.filter(|comments| comments.has(self.note)) {
            Some(comments) if comments.was_passed_on(self.note) => Watched::PassedOn,
            Some(_) if is_polled || self.context.own_run.is_some() && self.is_an_order() => Watched::Read,
            _ if is_polled && self.note.is_comment() && self.note.id > 0 => Watched::NotYet,
            _ => Watched::No,
        }
    }

    fn is_an_order(self) -> bool {
        self.instruction().is_some_and(|it| it.is_order(None)) || self.is_an_override()
    }

    fn is_an_override(self) -> bool {
        instruction::is_an_override(&self.note.body, &self.context.people.bot)
    }

    /// Whether a merge request that no run is on record for can be that of a lost state's.
    fn is_a_forgotten_one(self, mr: &MergeRequest) -> bool {
        self.context.people.is_bot(&mr.author)
            && mr.state == MrState::Open
            && !(mr.is_from_fork || crate::route::is_cuvee(&mr.source_branch) || self.note.internal)
    }

    /// Whether an approver has said stop since.
    fn is_called_off(self) -> bool {
        let Self { note, observed, context: Context { people, .. } } = self;
        let stops =
            |note| matches!(Self { note, ..self }.instruction(), Some(Instruction::Stop | Instruction::Withdraw));
        observed.notes().any(|it| it.id > note.id && people.is_approver(&it.author, &observed.roles) && stops(it))
    }

    fn outcome(self) -> Outcome {
        let is_watched = self.watched() == Watched::Read;
        match (self.instruction(), &self.observed.item) {
            (Some(Instruction::Answer { .. }), _) if is_watched => Outcome::Nothing,
            (Some(Instruction::Answer { option, .. }), _) if option.contains("question") => {
                Outcome::Start(Start::Request(RequestKind::Answer))
            }
            (Some(Instruction::Answer { .. }), _) => Outcome::Say(texts::cannot_answer(crate::orders::NO_GATE)),
            (Some(Instruction::Retry), _) => self.retry(),
            // It is an order and no question, also when the merge request has ended before it was read.
            (_, Item::Mr(_)) if self.context.own_run.is_some() && self.is_an_override() => Outcome::Nothing,
            // The run has been told, or has been given it as an answer.
            (_, Item::Mr(_)) if is_watched => Outcome::Nothing,
            (Some(Instruction::Continue), _) if self.live_run().is_some() => Outcome::Nothing,
            (Some(Instruction::Continue), Item::Mr(_)) if self.context.own_run.is_some() => self.work(),
            (Some(Instruction::Continue), Item::Mr(mr)) if self.is_a_forgotten_one(mr) => {
                Outcome::Start(Start::Continue)
            }
            (Some(Instruction::Continue), Item::Mr(_)) => refuse("I have nothing to continue here; tell me what to do"),
            (Some(Instruction::Continue), Item::Issue(..)) => self.work(),
            // The owner gate has it.
            (Some(Instruction::Approve), Item::Issue(..)) if is_watched && self.is_before_the_gate() => {
                Outcome::Nothing
            }
            (Some(Instruction::Doubtful), Item::Issue(..))
                if is_watched
                    && self.is_before_the_gate()
                    && !ask::is_beyond_approval(&self.note.body, &self.context.people.bot) =>
            {
                Outcome::Nothing
            }
            (Some(Instruction::Approve), Item::Issue(..)) => match self.work() {
                // It may be meant for the run that has been.
                Outcome::Start(Start::Work) if self.is_bare() && self.context.own_run.is_some() => refuse(&format!(
                    "my run here has ended; tell me what to do, or comment `@{} retry` to start afresh",
                    self.context.people.bot
                )),
                outcome => outcome,
            },
            (Some(Instruction::Approve), Item::Mr(_))
                if self.is_bare() && self.note.body.to_lowercase().contains("approve") =>
            {
                refuse("I never approve a merge request; that is for a person")
            }
            _ if self.note.id == 0 && self.is_assigned() => Outcome::Nothing,
            (instruction, item) => match (self.ask(), item) {
                (Ask::Change, _) => self.work(),
                (_, Item::Mr(_)) if instruction == Some(Instruction::Approve) => self.work(),
                (Ask::Nothing, _) => Outcome::Nothing,
                (Ask::Review, Item::Mr(_)) => Outcome::Start(Start::Request(RequestKind::Review)),
                _ => Outcome::Start(Start::Request(RequestKind::Answer)),
            },
        }
    }

    /// Whether the issue has had no run yet, or is to have another.
    fn is_before_the_gate(self) -> bool {
        self.context.own_run.is_none() || self.context.issue_watch.is_some_and(|watch| watch.retry)
    }

    fn work(self) -> Outcome {
        let Context { own_run, issue_watch, mr_watch, .. } = self.context;
        let was_there_for_a_run =
            own_run.is_some() && issue_watch.is_some_and(|it| self.note.id <= it.last_note_of_a_run);
        let has_an_open_mr = mr_watch.is_some_and(MrWatch::is_open);
        match (&self.observed.item, own_run) {
            (Item::Mr(mr), _) if mr.state != MrState::Open => {
                refuse("this merge request is no longer open; ask me on an issue")
            }
            _ if self.note.internal => refuse(texts::INTERNAL),
            // Its agents read the comment with the issue.
            (_, Some(run)) if run.is_live() || was_there_for_a_run => Outcome::Nothing,
            (_, Some(run)) if !run.is_reaped() => Outcome::Later,
            (Item::Issue(issue, _), _) if let Some(label) = labels::barring(&issue.labels) => {
                refuse(&format!("the issue has the label `{label}`; remove it, and ask me again"))
            }
            (_, Some(_)) if has_an_open_mr => Outcome::Start(Start::Continue),
            (Item::Issue(..), _) => Outcome::Start(Start::Work),
            (Item::Mr(_), _) => Outcome::Start(Start::Request(RequestKind::Assist)),
        }
    }

    fn retry(self) -> Outcome {
        let Context { own_run, issue_watch, mr_watch, .. } = self.context;
        let is_wanted = match self.observed.item {
            _ if self.watched() == Watched::No => true,
            // One that is assigned starts again by the owner gate.
            Item::Issue(..) => !self.is_assigned() && issue_watch.is_some_and(|watch| watch.retry),
            Item::Mr(_) => mr_watch.is_some_and(|watch| watch.retry_note == Some(self.note.id)),
        };
        match (own_run, &self.observed.item) {
            _ if !is_wanted => Outcome::Nothing,
            (Some(run), _) if run.is_live() => refuse("my run is still under way; write that on its issue"),
            (Some(run), _) if !run.is_reaped() => Outcome::Later,
            (_, Item::Issue(issue, _)) if let Some(label) = labels::barring(&issue.labels) => {
                refuse(&format!("the issue has the label `{label}`; remove it, and ask me again"))
            }
            (Some(_), _) => Outcome::Start(Start::Retry),
            (None, Item::Issue(..)) => Outcome::Start(Start::Work),
            (None, Item::Mr(_)) => refuse("I have nothing to retry here; tell me what to do"),
        }
    }

    fn unless_needless(self, start: Start) -> Outcome {
        let reviewed = self.context.last_review().and_then(|request| request.mr.as_ref()).map(|mr| &mr.head);
        match &self.observed.item {
            Item::Mr(mr)
                if start == Start::Request(RequestKind::Review) && reviewed == Some(&mr.sha) && self.is_bare() =>
            {
                Outcome::Say(texts::already_reviewed(&mr.sha))
            }
            _ => Outcome::Start(start),
        }
    }
}
