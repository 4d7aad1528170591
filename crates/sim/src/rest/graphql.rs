//! `/api/graphql`, for the few things that REST does not show. It picks the fields that it knows out of a query.

use serde_json::{Map, Value, json};

use super::{Call, Params, Reply, Request, ok};
use crate::error::{Failure, Outcome, require};
use crate::world::{Target, World};
use crate::{Kind, Note, Refusal};

pub(crate) fn answer(world: &mut World, request: &Request) -> Reply {
    let mut serve = || {
        let token = world.authenticate(request.token().as_deref()).map_err(|failure| match failure.status {
            403 => Failure::message(403, "API not accessible for user."),
            _ => Failure::message(401, "Invalid token"),
        })?;
        require(token.has_any(&["api", "read_api"]), || Failure::message(401, "Invalid token"))?;
        let params = Params::of(request)?;
        Call { world, request, method: &request.method, user: &token.user, token: &token, params }.graphql()
    };
    serve().unwrap_or_else(|failure| Reply::json(failure.status, &json!({ "errors": [{ "message": failure.text() }] })))
}

impl Call<'_> {
    fn graphql(&self) -> Outcome<Reply> {
        let query = self.params.required("query")?;
        let notes = regex::Regex::new(r#"(?:(\w+)\s*:\s*)?note\(id:\s*"gid://gitlab/\w*Note/(\d+)"\)"#);
        let mut data = Map::new();
        for found in notes.map_err(Failure::internal)?.captures_iter(&query) {
            let note = found[2].parse().ok().and_then(|id| self.any_note(id));
            let name = found.get(1).map_or("note", |alias| alias.as_str());
            data.insert(name.into(), note.map_or(Value::Null, |note| self.graphql_note(&note)));
        }
        if query.contains("pipeline(iid:") {
            data.insert("project".into(), self.graphql_pipeline()?);
        }
        require(!data.is_empty(), || Failure::message(200, "The simulator has none of this query's fields"))?;
        ok(json!({ "data": data }))
    }

    /// The project with the pipeline that the variables `path` and `iid` name.
    fn graphql_pipeline(&self) -> Outcome<Value> {
        let variables = match self.params.value("variables") {
            Some(Value::String(text)) => {
                serde_json::from_str(text).map_err(|_| Failure::message(422, "Invalid variables"))?
            }
            given => given.cloned().unwrap_or_default(),
        };
        let project = variables["path"].as_str().and_then(|path| self.world.project_by_path(path));
        let project = project.filter(|project| self.world.reads_code(self.user, *project));
        let iid = variables["iid"].as_str().and_then(|iid| iid.parse().ok());
        Ok(json!(project.map(|project| json!({ "pipeline": self.why_it_failed(project, iid) }))))
    }

    /// `failureReason` is a sentence for people, and not the name of the reason.
    fn why_it_failed(&self, project: usize, iid: Option<u64>) -> Option<Value> {
        let refusal = self.world.projects[project].pipelines.iter().find(|it| Some(it.iid) == iid)?.refusal.as_ref();
        let reason = refusal.map(|refusal| match refusal {
            Refusal::Config(_) => "The pipeline failed due to an error on the CI/CD configuration file.",
            Refusal::UserNotVerified => "The pipeline failed due to the user not being verified.",
        });
        let messages = Vec::from_iter(refusal.map(|refusal| json!({ "content": refusal.message() })));
        Some(json!({ "failureReason": reason, "errorMessages": { "nodes": messages } }))
    }

    fn any_note(&self, id: u64) -> Option<Note> {
        let items = self.world.projects.iter().enumerate().flat_map(|(project, state)| {
            let of = move |kind, count| (1..=count as u64).map(move |iid| Target { project, kind, iid });
            of(Kind::Issue, state.issues.len()).chain(of(Kind::MergeRequest, state.mrs.len()))
        });
        items
            .filter(|item| self.world.reads(self.user, *item))
            .find_map(|item| self.world.note(self.user, item, id).ok())
    }

    /// Times are in whole seconds here. A note that was never edited gives its last activity as the time of its edit.
    fn graphql_note(&self, note: &Note) -> Value {
        let (editor, edited_at) = note.edited.clone().unzip();
        let editor = editor.and_then(|name| self.world.users.get(&name));
        json!({
            "body": note.body,
            "updatedAt": format!("{:.0}", note.updated_at),
            "lastEditedAt": format!("{:.0}", edited_at.unwrap_or(note.updated_at)),
            "lastEditedBy": editor.map(|it| json!({ "id": format!("gid://gitlab/User/{}", it.id), "username": it.username })),
        })
    }
}
