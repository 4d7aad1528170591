//! Gitea's conventions.

use std::sync::LazyLock;

use pinard_forge::{Dialect, LinkSyntax, Project, Role, is_yaml, workflows};

pub(crate) const NO_RETRIES: &str = "Gitea's API cannot run a job again";
/// Those of Actions, and of the two systems that most often report to a Gitea.
const CI_PATHS: [&str; 6] =
    [".gitea/workflows/", ".github/workflows/", ".gitea/actions/", ".github/actions/", ".woodpecker", ".drone."];

pub(crate) struct GiteaDialect;

impl Dialect for GiteaDialect {
    fn name(&self) -> &'static str {
        "Gitea"
    }

    fn membership(&self, role: Role) -> &'static str {
        if role >= Role::Developer { "a collaborator with Write access" } else { "a collaborator with Read access" }
    }

    fn how_to_add_a_webhook(&self) -> &'static str {
        "as an administrator, under Settings > Webhooks of each repository or of their organisation: the type Gitea, JSON, \
         and all events. A private address has to be in `webhook.ALLOWED_HOST_LIST` of app.ini"
    }

    fn how_to_allow_merges(&self) -> &'static str {
        "in the repository's Settings > Branches, put the bot on the rule's merge allowlist"
    }

    fn why_no_retries(&self) -> Option<&'static str> {
        Some(NO_RETRIES)
    }

    /// Gitea runs no commands from a comment.
    fn escape_commands(&self, text: String) -> String {
        text
    }

    fn suggestion(&self, _: u64) -> Option<String> {
        None
    }

    fn head_ref(&self, mr: u64) -> String {
        format!("refs/pull/{mr}/head")
    }

    /// The defaults of `WORK_IN_PROGRESS_PREFIXES`, which the API does not tell.
    fn draft_marks(&self) -> &'static [&'static str] {
        &["WIP:", "[WIP]"]
    }

    fn template_paths(&self, name: Option<&str>) -> Vec<String> {
        let usual = ["", ".gitea/", ".github/"].iter().flat_map(|folder| {
            ["PULL_REQUEST_TEMPLATE.md", "pull_request_template.md"].map(|file| format!("{folder}{file}"))
        });
        name.map_or_else(|| usual.collect(), |path| vec![path.into()])
    }

    fn links(&self) -> &'static LinkSyntax {
        static LINKS: LazyLock<LinkSyntax> = LazyLock::new(|| {
            LinkSyntax::new("/issues/", "attachments/(?<secret>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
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
