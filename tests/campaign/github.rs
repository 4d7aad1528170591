//! The campaign on the simulated GitHub.

use pinard_sim::{Change, State, Status};

use super::{
    setting,
    team::{Campaigned, Review, round},
};
use crate::world::forge::{SimulatedGitHub, TestForge};

impl Campaigned for SimulatedGitHub {
    const RARITY: u32 = 2;

    async fn with_files(files: &[(&str, &str)]) -> Self {
        let github = Self::start().await;
        github.sample.owner.pushes_to(&github.sample.project, "main", files, "Check for broken files").await.unwrap();
        github
    }

    async fn tries_to_push(&self, who: &str, branch: &str, file: &str) -> Option<String> {
        self.sample.project.tip(branch)?;
        self.person(who).pushes_to(&self.sample.project, branch, &[(file, "By hand\n")], "Write by hand").await.ok()
    }

    async fn tries_to_review(&self, who: &str, mr: u64, review: Review) {
        let (person, mr) = (self.person(who), self.mr_ref(mr));
        _ = match review {
            Review::Approve(body) => person.reviews(&mr, "APPROVE", &body).await,
            Review::RequestChanges(body) => person.reviews(&mr, "REQUEST_CHANGES", &body).await,
            Review::FirstLineOf { file, body } => person.comments_on_line(&mr, &file, 1, &body).await.map(drop),
        };
    }

    async fn open_issues(&self) -> Vec<(u64, Vec<String>)> {
        let open = self.sample.project.issues().into_iter().filter(|issue| issue.view().state == State::Opened);
        open.map(|issue| (issue.iid(), issue.view().labels)).collect()
    }

    async fn commits_on(&self, branch: &str) -> Vec<String> {
        self.sample.project.commits(branch).into_iter().map(|commit| commit.sha).collect()
    }

    async fn failures_on(&self, branch: &str) -> Vec<bool> {
        let is_its = |mr| self.mr_ref(mr).view().source_branch == branch;
        let runs = self.sample.project.pipelines().into_iter().filter(|run| run.mr.is_some_and(is_its));
        runs.filter(|run| run.status != Status::Canceled).map(|run| run.status == Status::Failed).collect()
    }

    async fn merge_of(&self, mr: u64) -> (String, Vec<String>) {
        let mut approvals = vec![];
        for event in self.server.history() {
            match event.change {
                Change::Approved { iid, sha: Some(sha) } if iid == mr => approvals.push((sha, event.actor)),
                Change::Merged { iid, sha, .. } if iid == mr => {
                    let approvers = approvals.into_iter().filter(|it| it.0 == sha).map(|it| it.1).collect();
                    return (sha, approvers);
                }
                _ => {}
            }
        }
        panic!("#{mr} was not merged");
    }

    fn records(&self) -> String {
        let file = self.sample.project.git_dir().join("history.log");
        std::fs::write(&file, String::from_iter(self.server.history().iter().map(|it| format!("{it:?}\n")))).unwrap();
        file.display().to_string()
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs GitHub's API descriptions"]
async fn a_short_campaign_breaks_no_promise() {
    let tally = Box::pin(round::<SimulatedGitHub>(setting("CAMPAIGN_SEED", 1), 30)).await;
    eprintln!("{tally}");
    assert!(tally.has_killed_around("POST issues/comments") && tally.has_killed_around("POST issues/labels"));
}
