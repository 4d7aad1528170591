//! What the routes of issues and merge requests share: filters, edits and fields.

use serde_json::{Value, json};

use super::{Call, Reply, number, time};
use crate::error::{Failure, Outcome, require};
use crate::world::Target;
use crate::world::changes::Changes;
use crate::{Issuable, Kind, State};

impl Call<'_> {
    pub fn find(&self, project: usize, kind: Kind, iid: &str) -> Outcome<Target> {
        let iid = number(if kind == Kind::Issue { "issue_iid" } else { "merge_request_iid" }, iid)?;
        let target = self.world.target(project, kind, iid).filter(|target| self.world.reads(self.user, *target));
        target.ok_or_else(Failure::not_found)
    }

    /// The rows of a list, in order. Without a project, `scope` defaults to `created_by_me`.
    pub fn search(&self, project: Option<usize>, kind: Kind) -> Outcome<Vec<Target>> {
        let params = &self.params;
        let scope = params.choice("scope", &["all", "created_by_me", "assigned_to_me"])?;
        let scope = scope.unwrap_or(if project.is_some() { "all" } else { "created_by_me" });
        let states = ["all", "opened", "closed", "locked", "merged"];
        let state = params.option("state", &states[..if kind == Kind::Issue { 3 } else { 5 }])?;
        require(!(params.has("assignee_id") && params.has("assignee_username")), || {
            Failure::parameter("assignee_id, assignee_username", "are mutually exclusive")
        })?;
        let (assignee_id, assignee_names) =
            (params.text("assignee_id")?, params.list("assignee_username")?.unwrap_or_default());
        let (author_id, author_name) = (params.number("author_id")?, params.text("author_username")?);
        let (labels, not_labels) = (params.list("labels")?.unwrap_or_default(), params.nested("not").list("labels")?);
        let (iids, confidential, words) =
            (params.numbers("iids")?, params.flag("confidential")?, params.text("search")?);
        let (updated_after, created_after) = (params.time("updated_after")?, params.time("created_after")?);
        let id_of = |name: &String| self.world.users[name].id;
        let matches = |item: &Issuable| {
            (scope != "created_by_me" || item.author == self.user)
                && (scope != "assigned_to_me" || item.assignees.iter().any(|name| name == self.user))
                && (state == "all" || state == item.state.to_string())
                && assignee_id.as_deref().is_none_or(|wanted| match wanted.to_lowercase().as_str() {
                    "none" => item.assignees.is_empty(),
                    "any" => !item.assignees.is_empty(),
                    id => item.assignees.iter().any(|name| id_of(name).to_string() == id),
                })
                && assignee_names
                    .iter()
                    .all(|wanted| item.assignees.iter().any(|name| name.eq_ignore_ascii_case(wanted)))
                && author_id.is_none_or(|id| id == id_of(&item.author))
                && author_name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(&item.author))
                && labels.iter().all(|label| item.has_label(label))
                && !not_labels.iter().flatten().any(|label| item.has_label(label))
                && iids.as_ref().is_none_or(|iids| iids.contains(&item.iid))
                && confidential.is_none_or(|wanted| wanted == item.confidential)
                && updated_after.is_none_or(|after| item.updated_at >= after)
                && created_after.is_none_or(|after| item.created_at >= after)
                && words.as_ref().is_none_or(|words| {
                    [&item.title, &item.description]
                        .iter()
                        .any(|text| text.to_lowercase().contains(&words.to_lowercase()))
                })
        };

        let non_archived = params.flag("non_archived")?.unwrap_or(kind == Kind::Issue);
        let is_listed = |index: &usize| match project {
            Some(project) => project == *index,
            None => !(non_archived && self.world.projects[*index].settings.archived),
        };
        let projects = (0..self.world.projects.len()).filter(is_listed);
        let mut rows: Vec<_> = projects.flat_map(|project| self.world.targets(project, kind)).collect();
        rows.retain(|target| matches(self.world.item(*target)) && self.world.reads(self.user, *target));

        let by_update = params.option("order_by", &["created_at", "updated_at"])? == "updated_at";
        rows.sort_by_key(|target| {
            let item = self.world.item(*target);
            (if by_update { item.updated_at } else { item.created_at }, item.id)
        });
        if params.option("sort", &["desc", "asc"])? == "desc" {
            rows.reverse();
        }
        Ok(rows)
    }

    /// An id that is nobody's, such as 0, is left out.
    fn users(&self, names: &[&str]) -> Outcome<Option<Vec<String>>> {
        let Some(name) = names.iter().find(|name| self.params.has(name)) else { return Ok(None) };
        let ids = self.params.numbers(name)?.unwrap_or_default();
        Ok(Some(ids.into_iter().filter_map(|id| Some(self.world.user_with_id(id)?.username.clone())).collect()))
    }

    pub fn changes(&self, kind: Kind) -> Outcome<Changes> {
        let params = &self.params;
        let state = params.choice("state_event", &["close", "reopen"])?;
        let shared = Changes {
            title: params.text("title")?,
            description: params.text("description")?,
            labels: params.list("labels")?,
            add_labels: params.list("add_labels")?.unwrap_or_default(),
            remove_labels: params.list("remove_labels")?.unwrap_or_default(),
            assignees: self.users(&["assignee_ids", "assignee_id"])?,
            state: state.map(|event| if event == "close" { State::Closed } else { State::Opened }),
            discussion_locked: params.flag("discussion_locked")?,
            ..Changes::default()
        };
        Ok(match kind {
            Kind::Issue => Changes { confidential: params.flag("confidential")?, ..shared },
            Kind::MergeRequest => Changes {
                target_branch: params.text("target_branch")?,
                reviewers: self.users(&["reviewer_ids"])?,
                ..shared
            },
        })
    }

    /// A `PUT`, which must name something to change. `own` are the parameters of this kind alone.
    pub fn update(&mut self, target: Target, own: &[&str]) -> Outcome<()> {
        const SHARED: &[&str] = &[
            "assignee_id",
            "assignee_ids",
            "description",
            "discussion_locked",
            "labels",
            "add_labels",
            "remove_labels",
            "state_event",
            "title",
        ];
        let names = [SHARED, own].concat();
        require(names.iter().any(|name| self.params.has(name)), || {
            Failure::parameter(&names.join(", "), "are missing, at least one parameter must be provided")
        })?;
        let changes = self.changes(target.kind)?;
        self.world.update(self.user, target, changes)
    }

    pub fn web_url(&self, target: Target) -> String {
        format!("{}/-/{}/{}", self.world.project_url(target.project), target.kind.route(), target.iid)
    }

    /// The fields of `view=simple`.
    pub fn summary_json(&self, target: Target) -> Value {
        let item = self.world.item(target);
        json!({
            "id": item.id, "iid": item.iid, "project_id": self.world.projects[target.project].id, "title": item.title,
            "description": Some(&item.description).filter(|text| !text.is_empty()), "state": item.state,
            "created_at": time(item.created_at), "updated_at": time(item.updated_at), "web_url": self.web_url(target),
        })
    }

    pub fn issuable_json(&self, target: Target) -> Outcome<Value> {
        let item = self.world.item(target);
        let short = self.world.reference(target, Some(target.project));
        let detailed = self.params.is_set("with_labels_details")?;
        let label = |name: &String| if detailed { self.label_json(target, name) } else { json!(name) };
        let fields = json!({
            "labels": item.labels.iter().map(label).collect::<Value>(),
            "author": self.user_json(&item.author),
            "assignees": item.assignees.iter().map(|name| self.user_json(name)).collect::<Value>(),
            "assignee": self.optional_user_json(item.assignees.first()),
            "discussion_locked": item.discussion_locked.then_some(true),
            "user_notes_count": item.notes.iter().filter(|note| !note.system).count(),
            "closed_at": time(item.closed_at), "closed_by": self.optional_user_json(item.closed_by.as_ref()),
            "references": { "short": short, "relative": short, "full": self.world.reference(target, None) },
            "milestone": null, "upvotes": 0, "downvotes": 0, "imported": false,
        });
        Ok(super::with(self.summary_json(target), fields))
    }

    fn label_json(&self, target: Target, name: &str) -> Value {
        json!({ "id": self.world.projects[target.project].label_ids.get(name), "name": name, "color": "#6699cc" })
    }

    pub fn label_events(&self, target: Target) -> Outcome<Reply> {
        let item = self.world.item(target);
        self.page(&item.label_events, |event| {
            json!({
                "id": event.id, "user": self.user_json(&event.user), "created_at": time(event.created_at),
                "resource_type": target.kind, "resource_id": item.id, "label": self.label_json(target, &event.label),
                "action": if event.added { "add" } else { "remove" },
            })
        })
    }
}
