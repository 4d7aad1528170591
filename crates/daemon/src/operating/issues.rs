//! An operator's actions on issues and merge requests.

use pinard_forge::{Issue, Note};
use pinard_policy::{IssueChange, Write, issue, visible};
use pinard_runner::{Error, Repository, Result, Runner};
use pinard_types::{
    ItemRef,
    action::{
        AgentSpawned, Comment, CommentMr, CreateIssue, IssueLink, IssueText, ReadIssue, Replied, Screening, Spawn,
        SpawnAgent, UpdateIssue,
    },
    check_branch, check_name,
};

use super::{ShownIssues, write};
use crate::spawn;

pub(crate) async fn find_issue(repository: &Repository, iid: Option<u64>) -> Result<Issue> {
    let iid = iid.ok_or_else(|| Error::invalid("say which issue, with iid"))?;
    repository
        .api()
        .await?
        .issue(iid)
        .await?
        .ok_or_else(|| Error::invalid(format!("there is no issue {}#{iid}", repository.vigne.repo)))
}

pub(crate) async fn read_issue(runner: &Runner, shown: &ShownIssues, args: ReadIssue) -> Result<IssueText> {
    let repository = runner.repository_or_only(args.project.as_deref())?;
    let (issue, people) = (find_issue(&repository, args.iid).await?, &repository.people);
    let notes = repository.notes(ItemRef::Issue(issue.iid)).await?;
    let authors = notes.iter().flat_map(Note::writers).chain([&issue.author]).cloned().collect();
    let roles = repository.roles(authors).await?;
    let (comments, withheld) = issue::readable_comments(&notes, people, &roles);
    let is_trusted = |note: &Note| people.is_trusted(&note.author, &roles) && people.trusts_editor(note, &roles);
    let is_untrusted = |note: &&Note| note.is_comment() && !people.is_bot(&note.author) && !is_trusted(note);
    let comment =
        |note: &Note| Comment { author: note.author.username.clone(), body: visible::description(&note.body) };
    let screening = Screening {
        author_is_trusted: people.is_trusted(&issue.author, &roles),
        untrusted_comments: notes.iter().filter(is_untrusted).map(comment).collect(),
    };
    shown.lock().insert((repository.vigne.name.clone(), issue.iid), Write::text_of(&issue));
    let Issue { iid, title, description, author, labels, web_url: url, confidential, .. } = issue;
    let (title, description) = (visible::line(&title), visible::description(&description));
    let (author, screening) = (author.username, Some(screening));
    Ok(IssueText { iid, title, description, author, labels, url, confidential, comments, withheld, screening })
}

pub(crate) async fn update_issue(runner: &Runner, args: UpdateIssue) -> Result<IssueLink> {
    let repository = runner.repository_or_only(args.project.as_deref())?;
    let Issue { iid, web_url: url, .. } = find_issue(&repository, args.iid).await?;
    let (comment, change) = IssueChange::asked_by(args).map_err(Error::invalid)?;
    if let Some(body) = comment {
        write(runner, &repository, Write::Note { on: ItemRef::Issue(iid), body }).await?;
    }
    if change != IssueChange::default() {
        write(runner, &repository, Write::UpdateIssue { iid, change }).await?;
    }
    Ok(IssueLink { iid, url, note_id: None })
}

pub(crate) async fn create_issue(runner: &Runner, args: CreateIssue) -> Result<IssueLink> {
    let CreateIssue { project, title, description, labels } = args;
    let receipt = write(
        runner,
        &*runner.repository_or_only(project.as_deref())?,
        Write::CreateIssue { title, description, labels },
    )
    .await?;
    Ok(IssueLink { iid: receipt.id.unwrap_or_default(), url: receipt.url, note_id: None })
}

pub(crate) async fn comment_mr(runner: &Runner, args: CommentMr) -> Result<Replied> {
    let CommentMr { project, mr, body, discussion_id } = args;
    let note = match discussion_id {
        Some(discussion) => Write::Reply { mr, discussion, body },
        None => Write::Note { on: ItemRef::Mr(mr), body },
    };
    Ok(Replied { note_id: write(runner, &*runner.repository_or_only(project.as_deref())?, note).await?.id })
}

/// An issue is only assigned, and then goes the way of every other: through the owner gate.
pub(crate) async fn spawn_agent(runner: &Runner, shown: &ShownIssues, args: SpawnAgent) -> Result<AgentSpawned> {
    let SpawnAgent { project, issue, prompt, process, args, parcelle, target_branch } = args;
    let Some(iid) = issue else {
        let order = Spawn { project, prompt, process, args, parcelle, target_branch, ..Spawn::default() };
        let run = spawn::spawn(runner, order).await?.run;
        return Ok(AgentSpawned { message: format!("{run} has started"), run: Some(run) });
    };
    if prompt.is_some_and(|it| !it.trim().is_empty()) || process.is_some() || !args.is_empty() {
        return Err(Error::invalid(
            "an issue gets its vigne's process and its own text; leave out prompt, process and args",
        ));
    }
    parcelle.as_deref().map(|name| check_name("parcelle", name)).transpose().map_err(Error::invalid)?;
    target_branch.as_deref().map(check_branch).transpose().map_err(Error::invalid)?;
    let repository = runner.repository(&project)?;
    let observed = spawn::startable(runner, &repository, iid).await?;
    let (issue, shown) = (&observed.observation.issue, shown.lock().get(&(project.into(), iid)).cloned());
    let (text, as_owner) = (Write::text_of(issue), repository.session.account.owner_token.is_some());
    if as_owner && shown.as_ref() != Some(&text) {
        let why = if shown.is_some() { "has been edited since it was read" } else { "has not been read" };
        return Err(Error::refused(format!("#{iid} {why}, and assigning it approves its text; call read_issue first")));
    }

    let request = [parcelle.map(|name| format!("parcelle:{name}")), target_branch.map(|name| format!("target:{name}"))];
    let add_labels: Vec<_> = request.into_iter().flatten().collect();
    if !add_labels.is_empty() {
        write(
            runner,
            &repository,
            Write::UpdateIssue { iid, change: IssueChange { add_labels, ..Default::default() } },
        )
        .await?;
    }
    write(runner, &repository, Write::Assign { iid, text, as_owner }).await?;
    runner.mark_due(&repository.vigne.name, ItemRef::Issue(iid));
    let next = if as_owner {
        "in the owner's name, which approves it. Its run starts with the next poll"
    } else {
        "but there is no owner's token, so it waits at the owner gate unless an approver has approved it"
    };
    Ok(AgentSpawned { run: None, message: format!("#{iid} ({}) is assigned to the bot {next}", issue.title) })
}
