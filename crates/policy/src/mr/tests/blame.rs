//! Whose failure a red pipeline is.

use pinard_forge::{Diagnosis, NotStarted};

use super::*;

const CI_FILE: &str = ".gitlab-ci.yml";
const AGENT: &[&str] = &["deliver pipeline_failed"];
const PERSON: &[&str] = &["note", "log notification"];
const RETRY: &[&str] = &["retry_jobs"];

fn change(file: &str, errors_before: Option<&[&str]>) -> ConfigChange {
    let errors_before = errors_before.map(|errors| errors.iter().map(|&error| error.into()).collect());
    let ci_files = (file == CI_FILE).then(|| file.into()).into_iter().collect();
    ConfigChange { changed_files: vec![file.into()], ci_files, errors_before }
}

#[test]
fn a_jobs_reason_decides_who_hears_of_it_first_and_if_it_comes_again() {
    for (cause, file, first, second) in [
        (Cause::Code, "a.rs", AGENT, AGENT),
        (Cause::Infrastructure, "a.rs", RETRY, AGENT),
        (Cause::NoRunner, "a.rs", RETRY, PERSON),
        (Cause::NoRunner, CI_FILE, RETRY, AGENT),
        (Cause::Settings, "a.rs", PERSON, PERSON),
        (Cause::Settings, "ci/build.yml", AGENT, AGENT),
        (Cause::Settings, "deploy/values.yaml", PERSON, PERSON),
        (Cause::Account, CI_FILE, PERSON, PERSON),
    ] {
        let mut watch = watch();
        let mut fails = |job| poll(&mut watch, &red(Failure { change: change(file, None), ..failure(job, cause) }));
        assert_eq!([fails(1), fails(2)], [first, second], "{cause:?} {file}");
    }
}

#[test]
fn a_pipeline_that_could_not_start_is_the_changes_failure_only_if_that_broke_the_configuration() {
    let error = "Local file `ci/a.yml` does not exist!";
    for (is_config_error, change, expected) in [
        (false, change(CI_FILE, Some(&[])), PERSON),
        (true, change("a.rs", Some(&[])), PERSON),
        (true, change(CI_FILE, Some(&[error])), PERSON),
        (true, change("compose.yml", None), PERSON),
        (true, change(CI_FILE, Some(&["Please provide content of .gitlab-ci.yml"])), AGENT),
        (true, change("ci/b.yml", Some(&[])), AGENT),
        (true, change("ci/a.yml", None), AGENT),
    ] {
        let not_started = vec![NotStarted { error: Some(error.into()), is_config_error, ..NotStarted::default() }];
        let diagnosis = Diagnosis { not_started, ..Diagnosis::default() };
        let observed = red(Failure { jobs: vec![(pipeline(1, "b", Failed), vec![])], diagnosis, change });
        let mut watch = watch();
        assert_eq!(poll(&mut watch, &observed), expected, "{observed:#?}");
        assert_eq!((poll(&mut watch, &observed), watch.fail_count), (vec![], u32::from(expected == AGENT)));
    }
}

#[test]
fn hidden_pipelines_are_told_of_only_if_that_lasts_and_are_never_done() {
    let merged = Stage::Merged { sha: "B".into(), seen_at: at(0) };
    let mut watch = MrWatch { stage: merged.clone(), ..watch() };
    for (second, expected) in [(900, &[][..]), (959, &[]), (960, PERSON), (99_999, PERSON)] {
        let decision = with_context(true, second, |context| hidden_after_merge(&watch, "403", context));
        watch = decision.watch.clone();
        assert_eq!(outline(&decision.into_effects()), expected);
        assert_eq!(watch.stage, merged);
    }
}
