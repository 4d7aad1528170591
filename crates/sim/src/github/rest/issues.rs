//! Issues, which pull requests also are, with their labels and assignees.

use serde_json::json;

use super::{Call, created, number, ok};
use crate::error::{Failure, Outcome, require};
use crate::github::views::{self, with};
use crate::wire::Reply;
use crate::world::{Target, changes::Changes, github::comments::check_length, text};
use crate::{Access, Issuable, Kind, Role, State};

const MAX_ASSIGNEES: usize = 10;

impl Call<'_> {
    pub fn issue_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        let (target, rest) = match (self.method, path) {
            ("GET", []) => {
                return self.page(self.filtered(self.world.items(project))?, |it| views::issue(self.world, it));
            }
            ("POST", []) => {
                let changes = Changes { title: Some(self.body.required("title")?), ..self.changes(project, true)? };
                let target = self.world.open_issue(self.user, project, Changes { state: None, ..changes })?;
                return created(views::issue(self.world, target));
            }
            (_, [iid, rest @ ..]) => (self.world.numbered(project, number(iid)?).ok_or_else(Failure::absent)?, rest),
            _ => return Err(Failure::absent()),
        };
        if let Some(id) = self.world.item(target).moved_to_id {
            return self.follow_transfer(id, rest);
        }
        match (self.method, rest) {
            ("GET", []) => ok(views::issue(self.world, target)),
            ("PATCH", []) => {
                self.update(target, self.changes(project, true)?)?;
                ok(views::issue(self.world, target))
            }
            ("GET", ["comments"]) => self.list_comments_of(target, false),
            ("POST", ["comments"]) => {
                let note = self.world.comment(self.user, target, &self.body.required("body")?, false)?;
                created(views::comment(self.world, target, &note))
            }
            ("GET", ["labels"]) => {
                self.page(&self.world.item(target).labels, |it| views::label(self.world, project, it))
            }
            ("POST", ["labels"]) => {
                let added = self.label_names(project)?.unwrap_or_default();
                self.set_labels(target, [self.world.item(target).labels.clone(), added].concat())
            }
            ("DELETE", ["labels", name]) => {
                let labels = self.world.item(target).labels.iter().cloned();
                let (removed, kept): (Vec<_>, _) = labels.partition(|label| label.eq_ignore_ascii_case(name));
                require(!removed.is_empty(), || Failure::message(404, "Label does not exist"))?;
                self.set_labels(target, kept)
            }
            ("POST" | "DELETE", ["assignees"]) => self.change_assignees(target),
            _ => Err(Failure::absent()),
        }
    }

    fn follow_transfer(&self, id: u64, rest: &[&str]) -> Outcome<Reply> {
        let visible = (0..self.world.projects.len()).filter(|project| self.world.token_sees(self.token, *project));
        let mut issues = visible.flat_map(|project| self.world.targets(project, Kind::Issue));
        let new = issues.find(|target| self.world.item(*target).id == id).ok_or_else(Failure::absent)?;
        let rest: String = rest.iter().map(|segment| format!("/{segment}")).collect();
        Ok(self.redirect(&format!("/repos/{}/issues/{}{rest}", self.world.projects[new.project].path, new.iid)))
    }

    pub fn list_own_issues(&self) -> Outcome<Reply> {
        let filter = self.query.option("filter", &["assigned", "created", "mentioned", "repos", "all"])?;
        let is_own = |target: &Target| {
            let item = self.world.item(*target);
            let permission = if target.kind == Kind::Issue { "issues" } else { "pull_requests" };
            self.world.token_allows(self.token, target.project, permission, Access::Read)
                && match filter {
                    "assigned" => item.assignees.iter().any(|name| name == self.user),
                    "created" => item.author == self.user,
                    "mentioned" => mentions(item, self.user),
                    _ => true,
                }
        };
        let items = self.own_projects().into_iter().flat_map(|project| self.world.items(project)).filter(is_own);
        self.page(self.filtered(items.collect())?, |target| {
            with(
                views::issue(self.world, target),
                json!({ "repository": views::repository(self.world, target.project) }),
            )
        })
    }

    pub fn has_state(&self, wanted: &str, target: Target) -> bool {
        wanted == "all" || (wanted == "open") == (self.world.item(target).state == State::Opened)
    }

    fn filtered(&self, mut items: Vec<Target>) -> Outcome<Vec<Target>> {
        let (state, since) = (self.query.option("state", &["open", "closed", "all"])?, self.query.since()?);
        let has = |names: &[String], name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        let assignee = self.query.get("assignee");
        let is_known = |name: &str| ["*", "none"].contains(&name) || self.world.user_named(name).is_some();
        require(assignee.is_none_or(is_known), || Failure::unprocessable("Issue", "assignee", "assignee is invalid"))?;
        items.retain(|target| {
            let item = self.world.item(*target);
            let is_assigned = |name| match name {
                "*" | "none" => item.assignees.is_empty() == (name == "none"),
                name => has(&item.assignees, name),
            };
            self.has_state(state, *target)
                && item.updated_at.as_second() >= since
                && assignee.is_none_or(is_assigned)
                && self.query.get("creator").is_none_or(|name| item.author.eq_ignore_ascii_case(name))
                && self.query.get("mentioned").is_none_or(|name| mentions(item, name))
                && self.query.get("labels").is_none_or(|names| names.split(',').all(|it| has(&item.labels, it.trim())))
        });
        let sort = self.query.option("sort", &["created", "updated", "comments"])?;
        self.sort(&mut items, sort, self.query.option("direction", &["desc", "asc"])?);
        Ok(items)
    }

    pub fn sort(&self, items: &mut [Target], key: &str, direction: &str) {
        items.sort_by_key(|target| {
            let item = self.world.item(*target);
            let value = match key {
                "updated" => item.updated_at.as_second(),
                "comments" | "popularity" => item.notes.len() as i64,
                _ => item.created_at.as_second(),
            };
            (value, item.id)
        });
        if direction == "desc" {
            items.reverse();
        }
    }

    /// A label that exists in another case is that label.
    fn label_names(&self, project: usize) -> Outcome<Option<Vec<String>>> {
        let known = &self.world.projects[project].label_ids;
        let spelling = |name: String| known.keys().find(|it| it.eq_ignore_ascii_case(&name)).cloned().unwrap_or(name);
        Ok(self.body.names("labels")?.map(|names| names.into_iter().map(spelling).collect()))
    }

    /// Names that are nobody's are dropped.
    fn usernames(&self, names: Vec<String>) -> Vec<String> {
        names.iter().filter_map(|name| Some(self.world.user_named(name)?.username.clone())).collect()
    }

    /// The pull request's own routes take no labels and no assignees.
    pub fn changes(&self, project: usize, is_issue_route: bool) -> Outcome<Changes> {
        let title = self.body.text("title")?;
        require(title.as_ref().is_none_or(|it| (1..256).contains(&it.trim().chars().count())), || {
            Failure::unprocessable("Issue", "title", "title is blank or too long")
        })?;
        let is_cleared = self.body.0.get("body").is_some_and(|body| body.is_null());
        let description = self.body.text("body")?.or(is_cleared.then(String::new));
        description.iter().try_for_each(|body| check_length("Issue", body))?;
        let state = self.body.choice("state", &["open", "closed"])?;
        let state = state.map(|state| if state == "open" { State::Opened } else { State::Closed });
        let mut changes = Changes { title, description, state, ..Changes::default() };
        if is_issue_route {
            let assignees = self.body.names("assignees")?.or(self.body.text("assignee")?.map(|name| vec![name]));
            // Unlike the route for assignees, this one tells a writer whom it cannot assign.
            let is_refused = |name: &&String| self.world.user_named(name).is_none_or(|user| user.bot);
            if let Some(name) =
                assignees.iter().flatten().find(is_refused).filter(|_| self.world.writes(self.user, project))
            {
                return Err(Failure::unprocessable("Issue", "assignees", &format!("{name} cannot be assigned")));
            }
            (changes.labels, changes.assignees) = (self.label_names(project)?, assignees.map(|it| self.usernames(it)));
        }
        Ok(changes)
    }

    pub fn update(&mut self, target: Target, mut changes: Changes) -> Outcome<()> {
        require(self.world.item(target).author == self.user || self.world.writes(self.user, target.project), || {
            Failure::message(403, "Must have admin rights to Repository.")
        })?;
        let reason = self.body.choice("state_reason", &["completed", "not_planned", "duplicate", "reopened"])?;
        let closes_issue =
            changes.state.take_if(|state| *state == State::Closed && target.kind == Kind::Issue).is_some();
        if target.kind == Kind::MergeRequest && changes.state == Some(State::Opened) {
            self.check_reopening(target)?;
        }
        self.world.update(self.user, target, changes)?;
        if closes_issue {
            self.world.close_issue(self.user, target, reason.unwrap_or("completed"), None)?;
        }
        Ok(())
    }

    fn set_labels(&mut self, target: Target, labels: Vec<String>) -> Outcome<Reply> {
        require(self.world.is_at_least(self.user, target.project, Role::Planner), || {
            Failure::message(403, "Must have admin rights to Repository.")
        })?;
        self.world.set_labels(self.user, target, labels);
        ok(views::labels(self.world, target))
    }

    /// Without push access, or for somebody who cannot be assigned, it succeeds and does nothing.
    fn change_assignees(&mut self, target: Target) -> Outcome<Reply> {
        let named = self.usernames(self.body.names("assignees")?.unwrap_or_default());
        let mut assignees = self.world.item(target).assignees.clone();
        if self.method == "POST" {
            assignees.extend(named);
        } else {
            assignees.retain(|name| !named.contains(name));
        }
        if self.world.writes(self.user, target.project) {
            assignees.truncate(MAX_ASSIGNEES);
            self.world.set_assignees(self.user, target, assignees);
        }
        Ok(Reply::json(if self.method == "POST" { 201 } else { 200 }, &views::issue(self.world, target)))
    }
}

fn mentions(item: &Issuable, user: &str) -> bool {
    let mut texts = item.notes.iter().map(|note| &note.body).chain([&item.description]);
    texts.any(|body| text::mentions(body).contains(&user.to_lowercase()))
}
