use pinard_forge::{
    Pipeline,
    PipelineStatus::{self, Cancelled, Failed, Passed, Running, Stopped, Waiting},
};

use crate::{ci::statuses::pipelines, wire::Status};

fn job(run: u64, status: &str) -> Status {
    Status { status: status.into(), target_url: format!("/git/o/r/actions/runs/{run}/jobs/0"), ..Status::default() }
}

fn of(statuses: &[Status]) -> Vec<Pipeline> {
    pipelines(&"abc".into(), "main", statuses.to_vec(), "https://example.com/git")
}

#[test]
fn a_run_has_the_worst_status_of_its_jobs_and_an_unknown_one_is_not_green() {
    let cancelled = Status { description: "Has been cancelled".into(), ..job(1, "failure") };
    let cases: [(&[Status], &[PipelineStatus]); 7] = [
        (&[job(1, "success"), job(1, "skipped"), job(2, "warning")], &[Passed, Passed]),
        (&[job(1, "failure"), job(1, "pending")], &[Running]),
        (&[job(1, "success"), job(1, "error"), job(2, "success")], &[Failed, Passed]),
        (&[job(1, "success"), cancelled], &[Cancelled]),
        (&[job(1, "success"), job(1, "novel")], &[Waiting]),
        (&[job(1, "skipped"), job(2, "success")], &[Passed]),
        (&[job(1, "skipped")], &[Stopped]),
    ];
    for (statuses, expected) in cases {
        assert_eq!(of(statuses).iter().map(|it| it.status).collect::<Vec<_>>(), expected, "{statuses:?}");
    }
    assert_eq!(of(&[job(3, "success")])[0].web_url, "https://example.com/git/o/r/actions/runs/3/jobs/0");
}

#[test]
fn another_systems_second_failure_is_another_pipelines() {
    let id_with = |id| of(&[Status { id, status: "failure".into(), ..Status::default() }])[0].id;
    assert_ne!(id_with(1), id_with(2));
}
