//! GitLab's conventions.

mod ci_config;

use std::sync::LazyLock;

use pinard_forge::{Dialect, LinkSyntax, Project, Role};

use crate::quick_actions;

const TEMPLATES: &str = ".gitlab/merge_request_templates";

pub(crate) struct GitLabDialect;

impl Dialect for GitLabDialect {
    fn name(&self) -> &'static str {
        "GitLab"
    }

    fn membership(&self, role: Role) -> &'static str {
        if role >= Role::Developer { "a Developer" } else { "a Reporter" }
    }

    fn how_to_add_a_webhook(&self) -> &'static str {
        "as a Maintainer, under Settings > Webhooks of each project or of their group, for comments, issues (or work items), \
         their confidential kinds, merge requests and pipelines"
    }

    fn how_to_allow_merges(&self) -> &'static str {
        "in the project's Settings > Repository > Protected branches, let the bot's role merge"
    }

    fn why_no_retries(&self) -> Option<&'static str> {
        None
    }

    fn escape_commands(&self, text: String) -> String {
        quick_actions::escape(&text)
    }

    fn suggestion(&self, below: u64) -> Option<String> {
        Some(format!("suggestion:-0+{below}"))
    }

    fn head_ref(&self, mr: u64) -> String {
        format!("refs/merge-requests/{mr}/head")
    }

    fn draft_marks(&self) -> &'static [&'static str] {
        &["Draft:", "[Draft]", "(Draft)"]
    }

    fn template_paths(&self, name: Option<&str>) -> Vec<String> {
        let named = |name: &str| format!("{TEMPLATES}/{}.md", name.trim_end_matches(".md"));
        name.map_or_else(
            || ["Default", "default", "DEFAULT"].map(named).into(),
            |name| vec![named(name), name.to_owned()],
        )
    }

    fn links(&self) -> &'static LinkSyntax {
        static LINKS: LazyLock<LinkSyntax> = LazyLock::new(|| {
            LinkSyntax::new("/-/issues/|/-/work_items/", r"uploads/(?<secret>[0-9a-f]{10,32})/(?<name>[\w.%+-]*[\w+-])")
        });
        &LINKS
    }

    fn is_ci_file(&self, path: &str, project: &Project) -> bool {
        Some(path) == project.ci_config_path.as_deref()
            || path.ends_with(".gitlab-ci.yml")
            || [".gitlab/ci", ".gitlab-ci"].iter().any(|it| path.starts_with(it))
    }

    fn ci_entries(&self, _: &[String], project: &Project) -> Vec<String> {
        vec![project.ci_config_path.clone().filter(|path| !path.is_empty()).unwrap_or(".gitlab-ci.yml".into())]
    }

    fn ci_includes<'a>(&self, text: &[u8], files: &'a [String]) -> Vec<&'a String> {
        ci_config::included(text, files)
    }
}
