//! GitHub's conventions.

use std::sync::LazyLock;

use pinard_forge::{Dialect, LinkSyntax, Project, Role, is_yaml, workflows};

use crate::commands;

/// Those of Actions, and of the systems that most often report to GitHub.
const CI_PATHS: [&str; 7] = [
    ".github/workflows/",
    ".github/actions/",
    ".circleci/",
    ".buildkite/",
    ".travis.yml",
    "azure-pipelines.yml",
    "Jenkinsfile",
];

pub(crate) struct GitHubDialect;

impl Dialect for GitHubDialect {
    fn name(&self) -> &'static str {
        "GitHub"
    }

    fn membership(&self, role: Role) -> &'static str {
        if role >= Role::Developer {
            "an installed App or a collaborator with Write access"
        } else {
            "an installed App or a collaborator"
        }
    }

    fn how_to_allow_merges(&self) -> &'static str {
        "in the repository's Settings, allow a way to merge that the branch's rules allow too, and let no rule restrict \
         who may update the branch"
    }

    fn how_to_add_a_webhook(&self) -> &'static str {
        "under Settings > Webhooks of each repository or of their organisation, or in the App's settings, with the events \
         for issues, issue comments, pull requests, their reviews and review comments, statuses, check runs and \
         workflow runs"
    }

    fn why_no_retries(&self) -> Option<&'static str> {
        None
    }

    fn escape_commands(&self, text: String) -> String {
        commands::escape(&text)
    }

    /// A suggestion replaces the lines that its comment is on, and Pinard comments on one.
    fn suggestion(&self, below: u64) -> Option<String> {
        (below == 0).then(|| "suggestion".into())
    }

    fn head_ref(&self, mr: u64) -> String {
        format!("refs/pull/{mr}/head")
    }

    fn draft_marks(&self) -> &'static [&'static str] {
        &[]
    }

    fn template_paths(&self, name: Option<&str>) -> Vec<String> {
        let files = match name.map(|name| name.trim_end_matches(".md")) {
            Some(name) => [format!("PULL_REQUEST_TEMPLATE/{name}.md"), format!("pull_request_template/{name}.md")],
            None => ["pull_request_template.md".into(), "PULL_REQUEST_TEMPLATE.md".into()],
        };
        let usual =
            [".github/", "", "docs/"].iter().flat_map(|folder| files.iter().map(move |file| format!("{folder}{file}")));
        usual.chain(name.map(Into::into)).collect()
    }

    fn links(&self) -> &'static LinkSyntax {
        static LINKS: LazyLock<LinkSyntax> = LazyLock::new(|| {
            LinkSyntax::new(
                "/issues/",
                r"/user-attachments/(?:assets|files)/(?<secret>[0-9a-f-]+)(?:/(?<name>[\w.%-]+))?",
            )
        });
        &LINKS
    }

    fn is_ci_file(&self, path: &str, _: &Project) -> bool {
        CI_PATHS.iter().any(|start| path.starts_with(start))
    }

    fn ci_entries(&self, files: &[String], project: &Project) -> Vec<String> {
        files.iter().filter(|path| is_yaml(path) && self.is_ci_file(path, project)).cloned().collect()
    }

    fn ci_includes<'a>(&self, text: &[u8], files: &'a [String]) -> Vec<&'a String> {
        workflows::used_files(text, files)
    }
}
