//! Everything that the bot says in its own words.

use pinard_forge::EditHistory;
use pinard_types::{RunState, gate_flag, text::fenced};

use crate::{Ending, MrWatch, OpenGate, People, Phase, Requester, Run, labels};

const GATE: &str = "I need a decision.";

/// What follows a failure on an issue, whose readers may be anybody.
pub const DETAILS: &str = "The details are in `aoc status`, the dashboard and the daemon's log.";

pub(crate) const EDITED: &str = "the comment was edited; write it again as a new one";
pub(crate) const INTERNAL: &str =
    "its words would go to an agent, which reads no internal note; write it as a plain comment";

/// The start of a note that needs a person: it mentions the requester, and the owner if they may need an approver.
fn call(people: &People) -> String {
    match &people.requester {
        Some(Requester { name, is_approver: true }) => format!("@{name} "),
        Some(Requester { name, .. }) => format!("@{name} {}", call_the_owner(people)),
        None => call_the_owner(people),
    }
}

/// The same for what only whoever runs Pinard can fix.
fn call_the_owner(people: &People) -> String {
    people.owner.as_ref().map(|owner| format!("@{owner} ")).unwrap_or_default()
}

/// Why a run ended, as a clause.
pub fn ending(ending: &Ending) -> String {
    match ending {
        Ending::Merged => "its change is merged",
        Ending::MergedButRed => "its change is merged, but a pipeline did not pass afterwards",
        Ending::MrClosed => "its merge request was closed",
        Ending::Finished => "it finished with nothing merged",
        Ending::Unassigned => "the issue was unassigned",
        Ending::Discarded => "the issue was discarded",
        Ending::IssueClosed => "the issue was closed",
        Ending::Breaker => "its pipeline kept failing",
        Ending::Superseded => "the forge has later work than this state, as after a restore",
        Ending::Stopped { by } => return format!("{by} stopped it"),
    }
    .to_owned()
}

pub(crate) const HAS_ENDED: &str = "**Pinard has ended this run:**";

/// `left` completes "It has".
pub(crate) fn lost_run(run: &str, left: &str, people: &People) -> String {
    format!(
        "My records of the run `{run}` are lost, and I cannot tell how to go on. It has {left}. To start afresh, comment \
         `@{} retry`.",
        people.bot
    )
}

/// The status note. It mentions nobody, since it is edited all the time.
pub fn status(run: &Run, mr: Option<&MrWatch>, people: &People, dashboard: Option<&str>) -> String {
    let status = run.status(mr);
    let headline = match (&status.ending, status.state) {
        (Some(ending), _) => format!("{HAS_ENDED} {ending}."),
        (None, RunState::Failed) => "**Pinard's run has failed.**".into(),
        (None, RunState::Waiting) => "**Pinard is waiting.**".into(),
        (None, _) => "**Pinard is working on this issue.**".into(),
    };
    let withheld = run.withheld + mr.map_or(0, |mr| mr.withheld);
    let refused = run.refused_hosts.len();
    let rows = [
        ("Run", Some(dashboard.map_or(format!("`{}`", run.id), |url| format!("[`{0}`]({url}/runs/{0})", run.id)))),
        ("Step", status.step),
        ("Waiting for", status.waiting_for.map(|what| run.activity.in_public.clone().unwrap_or(what))),
        ("Merge request", status.mr.map(|iid| format!("!{iid}"))),
        ("Tokens", Some(status.tokens.to_string())),
        ("Cost", (status.tokens > 0).then(|| status.cost.to_string())),
        ("Hosts that the sandbox refused", (refused > 0).then(|| format!("{refused} (`aoc status` names them)"))),
        (
            "Comments withheld from the agent",
            (withheld > 0).then(|| format!("{withheld} (internal, or by bots or people without a trusted role)")),
        ),
    ];
    let rows = rows.into_iter().filter_map(|(name, value)| Some(format!("- {name}: {}\n", one_line(&value?))));
    let again = match &run.phase {
        Phase::Reaped(Ending::MrClosed | Ending::Discarded) => {
            format!("\nTo start afresh, remove the label `{}` and assign me again.", labels::DISCARDED)
        }
        Phase::Reaped(ending) if *ending != Ending::Merged && mr.is_some_and(MrWatch::is_open) => {
            format!("\n{}", ways_on(people))
        }
        Phase::Reaped(ending) if *ending != Ending::Merged => {
            format!("\nTo start afresh, comment `@{} retry`.", people.bot)
        }
        _ => String::new(),
    };
    format!("{headline}\n\n{}{again}", rows.collect::<String>()).trim_end().to_owned()
}

fn one_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// A gate's question, with the ways to answer it.
pub fn gate(run: &Run, open: &OpenGate, people: &People) -> String {
    let (gate, id) = (&open.gate, run.gate_id(open));
    let command = format!("aoc answer {} <option> {}", run.id, gate_flag(&id));
    let title = gate.title.as_ref().map(|title| format!("**{title}**\n\n")).unwrap_or_default();
    let how = format!("Comment `{}`, or run `{command}`.", answer_comment(&people.bot, "<option>", &id));
    let options = gate.options.join(" · ");
    format!(
        "{}{GATE}\n\n{title}{}\n\nOptions: {options}\n\n{how}",
        call(people),
        open.in_public.as_ref().unwrap_or(&gate.question)
    )
}

/// The comment that answers one gate and no other.
pub(crate) fn answer_comment(bot: &str, option: &str, gate_id: &str) -> String {
    format!("@{bot} answer {option} {}", gate_flag(gate_id))
}

/// Whether a note of the bot's is a gate's.
pub(crate) fn is_gate(body: &str) -> bool {
    body.lines().next().is_some_and(|line| line.ends_with(GATE))
}

/// Whether a comment has been posted by Pinard, whichever account it has used. A quotation of one does not count.
pub(crate) fn is_a_pinards(body: &str) -> bool {
    body.lines().any(|line| line.starts_with("<!-- pinard:"))
}

/// Whether a note of the bot's is about the running of Pinard, and says nothing about the work.
pub fn is_routine(body: &str) -> bool {
    body.starts_with("**Pinard") || is_gate(body) || body.contains(" approve`")
}

/// That an agent asked for something in vain. `why` is a clause.
pub(crate) fn unread(what: &str, why: &str) -> String {
    format!("I could not read {what}: {why}. I am going on without it. If it matters, put what I need in a comment.")
}

/// A process's question on its issue.
pub fn question(question: &str, people: &People) -> String {
    format!("{}{BEFORE_A_QUESTION}{question}{AFTER_A_QUESTION}", call(people))
}

const BEFORE_A_QUESTION: &str = "I have a question before I go on.\n\n";
const AFTER_A_QUESTION: &str = "\n\nAnswer in a comment here.";

/// The process's own words in a comment that awaits a reply.
pub fn asked_in(comment: &str) -> &str {
    comment.split_once(BEFORE_A_QUESTION).map_or(comment, |(_, rest)| rest.trim_end_matches(AFTER_A_QUESTION))
}

/// What stands in a review's thread in place of a reply that could give a confidential issue away.
pub const ANSWERED_ON_THE_ISSUE: &str = "I have answered on the issue, since that is confidential.";

/// That reply, on the issue.
pub fn reply_aside(mr: u64, reply: &str) -> String {
    format!("In answer to a comment on !{mr}:\n\n{reply}")
}

pub(crate) fn awaiting_approval(people: &People) -> String {
    format!(
        "{}This issue is assigned to me, and I start only with approval. If the title and description are what you \
         want done, comment `@{} approve`.",
        call(people),
        people.bot
    )
}

pub(crate) fn approval_void(edits: EditHistory, people: &People) -> String {
    let what = match edits {
        EditHistory::Known => "was edited after it was approved",
        EditHistory::Unknown(_) => "may have changed, and I cannot tell whether its text is the one that was approved",
    };
    format!(
        "{}This issue {what}, so I have not started. If it is still what you want done, comment `@{} approve`.",
        call(people),
        people.bot
    )
}

pub(crate) fn doubtful_approval(people: &People) -> String {
    format!(
        "I did not take that as approval. To approve, write a new comment that says just `@{} approve`, and do not \
         edit it.",
        people.bot
    )
}

pub(crate) fn cannot_start(problem: &str, people: &People) -> String {
    format!("{}I cannot start on this issue: {problem}. I will start once that is fixed.", call(people))
}

pub(crate) fn cannot_answer(problem: &str) -> String {
    format!("I could not use that answer: {problem}.")
}

fn ways_on(People { bot, .. }: &People) -> String {
    format!(
        "To go on with this merge request, comment `@{bot} continue`, with a hint if you have one. `@{bot} retry` closes \
         it and starts afresh."
    )
}

pub(crate) fn stopped_on_mr(people: &People) -> String {
    format!("I have stopped. {}", ways_on(people))
}

/// The one line for a member who may not start work.
pub(crate) fn only_approvers(people: &People) -> String {
    let role = people.approver_role.map(|role| format!("a member with the role {role:?} or higher"));
    let mut all: Vec<_> = people.owner.iter().chain(&people.approvers).cloned().chain(role).collect();
    all.dedup_by(|one, other| one.eq_ignore_ascii_case(other));
    let last = all.pop().unwrap_or_default();
    let who = if all.is_empty() { last } else { format!("{} or {last}", all.join(", ")) };
    format!("Only {who} can give me work here.")
}

/// Why a request is not acted on. `why` is a clause.
pub fn cannot_take(why: &str) -> String {
    format!("I have not started on this: {}.", why.trim_end_matches('.'))
}

pub(crate) const NOTHING_TO_STOP: &str = "I have nothing under way here.";

pub(crate) const NO_MORE_REVIEWS: &str = "I will review no further push here, unless you ask me again.";

pub(crate) fn already_reviewed(head: &str) -> String {
    format!(
        "I have reviewed {head:.8}, and nothing has been pushed since. For another look, say what I should look for."
    )
}

pub(crate) const QUEUED: &str = "I will start on this once my open question here is answered.";

pub(crate) fn too_many(count: u32) -> String {
    format!(
        "I have taken {count} requests here from one person, reviews of pushes included, which is my limit. Somebody else can ask, or you can in a new issue."
    )
}

/// What takes the place of a request's answer.
pub(crate) fn unanswered(ending: &Ending) -> String {
    match ending {
        Ending::Stopped { by } => format!("I have dropped this, since {by} stopped me."),
        _ => format!("My run has ended without an answer to this. {DETAILS}"),
    }
}

/// That a comment to the bot came too late for its run.
pub(crate) fn unread_comment(author: &str) -> String {
    format!("My run ended before I got to {author}'s comment. If it still holds, please write it again.")
}

pub fn ignored_settings(warnings: &str) -> String {
    format!(
        "A repository can set only `setup` and `tests.command`. The rest is for whoever runs Pinard.\n\n{}",
        fenced(warnings)
    )
}

pub fn continuing(mr: u64) -> String {
    format!("I am going on with !{mr}.")
}

pub(crate) fn breaker(iid: u64, failures: u32, people: &People) -> String {
    format!(
        "{}The pipeline of !{iid} has failed {failures} times in a row, so I have stopped. The branch and the merge \
         request stay as they are.\n\n{}",
        call(people),
        ways_on(people)
    )
}

pub(crate) fn all_wait(why: &str, people: &People) -> String {
    format!(
        "{}{why} Nothing is lost: this run, and any other that it holds up, will go on by itself.",
        call_the_owner(people)
    )
}

pub(crate) fn awaiting_funding(capsule: &str, people: &People) -> String {
    format!(
        "{}This issue is a capsule, and I wait for funds. A colleague gives some with `aoc capsule fund {capsule} \
         --tokens N`, and the owner accepts a new funder with `aoc capsule accept {capsule} NAME`. Nothing is lost \
         meanwhile.",
        call_the_owner(people)
    )
}

pub(crate) fn merge_refused(iid: u64, forge: &str, reason: &str, people: &People) -> String {
    format!(
        "{}!{iid} is approved and green, but {forge} keeps refusing to merge it: {reason}. I will try once an hour; you \
         can also merge it by hand.",
        call(people)
    )
}

pub(crate) fn red_after_merge(iid: u64, pipeline: &str, url: &str, people: &People) -> String {
    format!("{}!{iid} is merged, but the pipeline of `{pipeline}` has failed: {url}", call(people))
}

/// That a pipeline has failed for a reason that no agent can do anything about. `then` says how to go on.
pub(crate) fn not_the_change(what: &str, why: &str, then: &str, people: &People) -> String {
    format!("{}{what} has failed, and no change to the code will fix it: {why}\n\n{then}", call(people))
}

pub(crate) fn pipelines_hidden(iid: u64, is_merged: bool, error: &str, people: &People) -> String {
    let so = if is_merged { "is merged, but I will not call it done" } else { "stays open, and I will not merge it" };
    format!(
        "{}!{iid} {so} while I cannot read its pipelines. {}\n\nLet the token of `{}` read pipelines and jobs, and I \
         will go on by myself. If the reason above names another remedy, use that.",
        call_the_owner(people),
        code(error),
        people.bot
    )
}

/// That jobs have to be run again by hand. `why` is a clause.
pub fn cannot_retry(why: &str, urls: &[String], people: &People) -> String {
    format!("{}I cannot run the jobs again: {why}. Please do that at {}", call(people), urls.join(" and "))
}

pub(crate) fn train_keeps_failing(iid: u64, people: &People) -> String {
    format!(
        "{}The merge train's pipeline has failed twice for the same commit of !{iid}, so I have not put it on the \
         train again. I will after a new commit or a new approval.",
        call(people)
    )
}

/// Somebody else's words, on one line and with no markup.
pub(crate) fn code(text: &str) -> String {
    let line = text.replace('`', "'").split_whitespace().collect::<Vec<_>>().join(" ");
    format!("`{}`", &line[..line.floor_char_boundary(500)])
}

#[cfg(test)]
mod tests {
    use pinard_forge::Role;

    use super::*;
    use crate::{
        Activity,
        examples::{people, roles, run, user, watch},
        failure_gate,
    };

    #[test]
    fn every_text_reads_well() {
        let (people, mut run) = (people(), run());
        let mut mr = watch();
        (mr.waiting_for, mr.withheld) = (Some("an approval".into()), 2);
        let mut texts = vec![
            awaiting_approval(&people),
            approval_void(EditHistory::Known, &people),
            doubtful_approval(&people),
            cannot_start("the target branch release/9 does not exist", &people),
            cannot_answer("this run is not waiting at a gate"),
            question("Which currency?", &people),
            gate(&run, &failure_gate("the disk is full"), &people),
            gate(&run, &crate::clearance_gate(), &people),
            unread("#7", "it was edited after the link to it was approved"),
            ANSWERED_ON_THE_ISSUE.into(),
            reply_aside(3, "It is the Margaux."),
            breaker(3, 5, &people),
            merge_refused(3, "GitLab", "405 Method Not Allowed", &people),
            red_after_merge(3, "main", "https://gitlab.example.com/p/9", &people),
            not_the_change("The pipeline of !3", &code("No `minutes`\nare left"), "Buy some.", &people),
            pipelines_hidden(3, true, "403 Forbidden", &people),
            train_keeps_failing(3, &people),
            question(
                "Which currency?",
                &People { requester: Some(people.as_requester(&user("bob"), &roles())), ..people.clone() },
            ),
            stopped_on_mr(&people),
            only_approvers(&people),
            only_approvers(&People {
                approvers: vec!["bob".into()],
                approver_role: Some(Role::Maintainer),
                ..people.clone()
            }),
            cannot_take(EDITED),
            cannot_take(INTERNAL),
            NOTHING_TO_STOP.into(),
            already_reviewed("0123456789abcdef"),
            QUEUED.into(),
            NO_MORE_REVIEWS.into(),
            too_many(30),
            unanswered(&Ending::Stopped { by: "alice".into() }),
            unanswered(&Ending::Finished),
            unread_comment("bob"),
            continuing(3),
            ignored_settings("pinard/config.yaml:1: the unknown key `sandbox` is ignored"),
        ];
        run.activity.step = Some("Implement the plan".into());
        texts.push(status(&run, None, &people, None));
        run.activity = Activity { state: RunState::Waiting, idle: true, ..Activity::default() };
        texts.push(status(&run, Some(&mr), &people, Some("https://pinard.example.com")));
        for ending in [Ending::Merged, Ending::MrClosed, Ending::Stopped { by: "alice".into() }] {
            run.phase = Phase::Reaped(ending);
            texts.push(status(&run, Some(&watch()), &people, None));
        }
        insta::assert_snapshot!(texts.join("\n\n=====\n\n"));
    }
}
