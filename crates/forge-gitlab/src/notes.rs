//! Comments, threads and their attachments.

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use pinard_forge::{Comments, DiffLine, Discussion, Error, ErrorKind, Note, Result, SafeText, UploadLink, optional};
use pinard_forge_http::encode;
use pinard_types::ItemRef;
use reqwest::Method;
use serde_json::json;

use crate::{
    client::{ProjectClient, item_path},
    records::all,
    wire,
};

#[async_trait]
impl Comments for ProjectClient {
    async fn notes(&self, on: ItemRef) -> Result<Vec<Note>> {
        let mut notes: Vec<wire::Note> =
            self.client.list(&self.route(format!("{}/notes?sort=asc", item_path(on)))).await?;
        // Times can be backdated.
        notes.sort_by_key(|note| note.id);
        Ok(all(notes))
    }

    async fn discussions(&self, on: ItemRef) -> Result<Vec<Discussion>> {
        let threads = self.client.list(&self.route(format!("{}/discussions", item_path(on)))).await?;
        Ok(threads.into_iter().map(|thread| self.thread(on, thread)).collect())
    }

    async fn discussion(&self, mr: u64, id: &str) -> Result<Option<Discussion>> {
        let route = self.route(format!("merge_requests/{mr}/discussions/{}", encode(id)));
        Ok(optional(self.client.get(&route).await)?.map(|thread| self.thread(ItemRef::Mr(mr), thread)))
    }

    async fn find_edits(&self, notes: Vec<&mut Note>) -> Result<()> {
        self.client.find_edits(notes).await
    }

    async fn comment(&self, on: ItemRef, body: &SafeText) -> Result<u64> {
        self.post(Method::POST, format!("{}/notes", item_path(on)), body).await
    }

    async fn edit_comment(&self, on: ItemRef, note: u64, body: &SafeText) -> Result<()> {
        self.post(Method::PUT, format!("{}/notes/{note}", item_path(on)), body).await.map(drop)
    }

    async fn reply(&self, on: ItemRef, thread: &Discussion, body: &SafeText) -> Result<u64> {
        self.post(Method::POST, format!("{}/discussions/{}/notes", item_path(on), encode(&thread.id)), body).await
    }

    /// GitLab wants both numbers of a line that the change leaves as it is, and the three commits of a diff that it knows.
    async fn comment_on_line(&self, mr: u64, line: &DiffLine, body: &SafeText) -> Result<u64> {
        let DiffLine { head, paths: [old_path, new_path], new, old } = line;
        let version = self.versions(mr).await?.into_iter().rfind(|version| *head == *version.head_commit_sha);
        let version = version.ok_or_else(|| Error::new(ErrorKind::Refused, format!("!{mr} has no diff for {head}")))?;
        let mut position = json!({
            "position_type": "text", "old_path": old_path, "new_path": new_path, "new_line": new,
            "base_sha": version.base_commit_sha, "start_sha": version.start_commit_sha, "head_sha": head,
        });
        if let Some(old) = old {
            position["old_line"] = json!(old);
        }
        let (route, body) =
            (self.route(format!("merge_requests/{mr}/discussions")), json!({"body": body, "position": position}));
        let thread: wire::Discussion = self.client.write(Method::POST, &route, body).await?;
        Ok(thread.notes.first().map_or(0, |note| note.id))
    }

    /// GitLab calls every file `application/octet-stream`.
    async fn upload(&self, UploadLink { secret, name }: &UploadLink, limit: usize) -> Result<Option<Vec<u8>>> {
        let (http, name) = (&self.client.http, encode(&percent_decode_str(name).decode_utf8_lossy()));
        let route = &self.route(format!("uploads/{}/{name}", encode(secret)));
        let read = http.retrying(|| async { http.bytes(self.client.download(route).await?, limit).await }).await;
        let missing = || Error::new(ErrorKind::NotFound, "this project has no such file, or GitLab is older than 17.4");
        optional(read)?.ok_or_else(missing)
    }
}

impl ProjectClient {
    async fn post(&self, method: Method, route: String, body: &SafeText) -> Result<u64> {
        Ok(self.client.write::<wire::Note>(method, &self.route(route), json!({"body": body})).await?.id)
    }

    fn thread(&self, on: ItemRef, thread: wire::Discussion) -> Discussion {
        let reply_command = reply_command(self.client.http.url(), self.id, on, &thread);
        // A thread holds up no issue, and only an answer in its thread stays as internal as a note is.
        let takes_a_reply = matches!(on, ItemRef::Issue(_)) || thread.notes.iter().any(|note| note.internal);
        Discussion {
            id: thread.id,
            is_plain: thread.individual_note && !takes_a_reply,
            notes: all(thread.notes),
            reply_command,
        }
    }
}

pub(crate) fn reply_command(url: &str, project: u64, on: ItemRef, thread: &wire::Discussion) -> String {
    // A reply would turn a plain comment into an unresolved thread, which blocks the merge.
    let route = if thread.individual_note { "notes".to_owned() } else { format!("discussions/{}/notes", thread.id) };
    let host = url.split_once("://").map_or(url, |(_, host)| host);
    // glab refuses a host name with a port, and then finds the host in its own settings.
    let hostname = if host.contains([':', '/']) { String::new() } else { format!(" --hostname {host}") };
    format!("glab api{hostname} -X POST projects/{project}/{}/{route} -f body='<reply>'", item_path(on))
}
