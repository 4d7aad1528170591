//! GitLab's links and CI files. The rules that use them are tested in the policy.

use pinard_forge::{Dialect, Project};

use crate::dialect::GitLabDialect;

#[test]
fn an_issue_is_linked_by_its_number_or_by_either_of_its_addresses() {
    let text = "api#3 https://git.example/shop/api/-/issues/5#note_9 https://git.example/a/b/-/work_items/6 #23a";
    let links: Vec<_> = GitLabDialect.links().issues(text).map(|it| (it.project, it.is_url, it.iid)).collect();
    assert_eq!(
        links,
        [("api", false, 3), ("https://git.example/shop/api", true, 5), ("https://git.example/a/b", true, 6)]
    );
}

#[test]
fn an_upload_ends_before_the_punctuation_that_follows_it() {
    let text = "![x](/uploads/S/my_shot.png){width=5} \"/-/project/7/uploads/S/b%C3%A9.jpg\" /uploads/S/run.log. /uploads/S/..";
    let text = text.replace('S', "0123456789abcdef0123456789abcdef");
    let names: Vec<_> = GitLabDialect.links().uploads(&text).map(|it| it.name).collect();
    assert_eq!(names, ["my_shot.png", "b%C3%A9.jpg", "run.log"]);
}

#[test]
fn a_ci_file_has_gitlabs_name_or_the_one_that_the_project_gives() {
    let project = Project { ci_config_path: Some("ci/main.yml".into()), ..Project::default() };
    let is_ci_file = |path| GitLabDialect.is_ci_file(path, &project);
    assert!([".gitlab-ci.yml", "web/.gitlab-ci.yml", ".gitlab/ci/a.yml", "ci/main.yml"].into_iter().all(is_ci_file));
    assert!(!["compose.yml", "ci/other.yml", "src/a.rs"].into_iter().any(is_ci_file));
    assert_eq!(GitLabDialect.ci_entries(&[], &project), ["ci/main.yml"]);
    assert_eq!(GitLabDialect.ci_entries(&[], &Project::default()), [".gitlab-ci.yml"]);
}
