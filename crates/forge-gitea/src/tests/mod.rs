//! What needs no real Gitea. The stories in `tests/gitea` and `tests/conformance` have one.

mod paging;
mod reviews;
mod statuses;

use pinard_forge::{Dialect, Project};

use crate::dialect::GiteaDialect;

#[test]
fn what_a_workflow_uses_is_ci_configuration_too() {
    let files = [".gitea/workflows/ci.yml", "ci/setup/action.yaml", "ci/more.yml", "docs/action.yml"].map(String::from);
    assert_eq!(GiteaDialect.ci_entries(&files, &Project::default()), [".gitea/workflows/ci.yml"]);
    let workflow = b"steps:\n- uses: ./ci/setup/\n- {uses: './ci/more.yml'}\n- uses: docs/action@v1\n";
    assert_eq!(GiteaDialect.ci_includes(workflow, &files), ["ci/setup/action.yaml", "ci/more.yml"]);
}
