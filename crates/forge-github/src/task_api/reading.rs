//! A task's reads of the repository, its issue and its pull requests.

use pinard_forge::{TaskResult, rest::Read, with_judged_text};
use serde_json::{Value, json};

use super::{
    Source, TaskView,
    fields::{self, pick, with},
};

impl TaskView<'_> {
    pub(super) async fn read_common(&self, read: Read) -> TaskResult<Value> {
        let repo = self.repo;
        Ok(match read {
            Read::Bot => self.bot(),
            Read::Repository => pick(repo.client.get(&format!("/repositories/{}", repo.id)).await?, fields::REPOSITORY),
            Read::Issue(number) => self.issue(number).await?,
            Read::Comments(on) => self.comments(on).await?.into(),
            Read::Pulls => {
                let mut pulls = vec![];
                for number in self.scope().mrs.iter().rev() {
                    pulls.push(self.pull(*number).await?);
                }
                pulls.into()
            }
            Read::Pull(number) => self.pull(number).await?,
            Read::PullPart(number, part) => {
                let listed = repo.list::<Value>(&format!("pulls/{number}/{part}")).await?;
                pick(listed.into(), if part == "files" { fields::FILE } else { fields::COMMIT })
            }
            Read::Reviews(number) => self.reviews(number).await?.into(),
            Read::ReviewComments { mr, review } => {
                self.line_comments(mr).await?.into_iter().filter(|it| it["pull_request_review_id"] == review).collect()
            }
            Read::Statuses(name) => self.statuses(&self.commit_named(&name).await?).await?,
            Read::PastTheEnd => json!([]),
        })
    }

    /// An App goes by the name that its comments have.
    pub(super) fn bot(&self) -> Value {
        let me = &self.repo.me;
        let (mark, kind) = if me.is_bot { ("[bot]", "Bot") } else { ("", "User") };
        json!({"id": me.id, "login": format!("{}{mark}", me.username), "type": kind})
    }

    pub(super) async fn issues(&self) -> TaskResult<Value> {
        Ok(match self.scope().issue {
            Some(number) => json!([self.issue(number).await?]),
            None => json!([]),
        })
    }

    async fn issue(&self, number: u64) -> TaskResult<Value> {
        let issue = pick(self.repo.get(&format!("issues/{number}")).await?, fields::ISSUE);
        let (title, body) = self.scope().approved_text.clone();
        Ok(with(with(issue, "title", title), "body", body))
    }

    async fn pull(&self, number: u64) -> TaskResult<Value> {
        with_judged_text(pick(self.repo.get(&format!("pulls/{number}")).await?, fields::PULL), number, self.task).await
    }
}
