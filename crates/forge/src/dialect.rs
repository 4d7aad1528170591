//! What differs between forges and needs no request: their Markdown, their files, and their words.

use regex::Regex;

use crate::{Project, Role};

/// A forge's conventions.
pub trait Dialect: Send + Sync {
    /// Such as "GitLab".
    fn name(&self) -> &'static str;

    /// What to make the bot in a project, so that it has at least that role, such as "a Developer".
    fn membership(&self, role: Role) -> &'static str;

    /// How to let the bot merge into a protected branch.
    fn how_to_allow_merges(&self) -> &'static str;

    /// Where a webhook is added, and which events it needs.
    fn how_to_add_a_webhook(&self) -> &'static str;

    /// Why jobs cannot be run again through the API, if they cannot.
    fn why_no_retries(&self) -> Option<&'static str>;

    /// The text with all made harmless that the forge or its usual bots would run as a command, and with `!3` as the
    /// forge writes it.
    fn escape_commands(&self, text: String) -> String;

    /// What follows the fence of a change that a reader can apply to the commented line and to so many `below` it.
    /// None if the forge has no suggestions.
    fn suggestion(&self, below: u64) -> Option<String>;

    /// The ref of a merge request's head in the target's repository.
    fn head_ref(&self, mr: u64) -> String;

    /// The starts of a title that make a draft. The first is the one to use. None if a flag makes it.
    fn draft_marks(&self) -> &'static [&'static str];

    /// Where to look for the merge request template of that name, or for the default one.
    fn template_paths(&self, name: Option<&str>) -> Vec<String>;

    fn links(&self) -> &'static LinkSyntax;

    /// Whether a file is part of the CI configuration by its name alone.
    fn is_ci_file(&self, path: &str, project: &Project) -> bool;

    /// Those of the repository's `files` that CI starts from.
    fn ci_entries(&self, files: &[String], project: &Project) -> Vec<String>;

    /// Those of the repository's `files` that a CI file brings in. If it cannot be read, any may be.
    fn ci_includes<'a>(&self, text: &[u8], files: &'a [String]) -> Vec<&'a String>;
}

/// How a text refers to issues and attached files.
pub struct LinkSyntax {
    issue: Regex,
    upload: Regex,
}

/// A link to an issue.
pub struct IssueLinkText<'a> {
    /// What stands before the number: a project's path or address, or anything else.
    pub project: &'a str,
    /// It is an address, and not a `#`.
    pub is_url: bool,
    pub iid: u64,
}

/// An attached file. It cannot be changed afterwards.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UploadLink {
    /// The part of its address that cannot be guessed.
    pub secret: String,
    /// As it is written, perhaps percent-encoded.
    pub name: String,
}

impl LinkSyntax {
    /// `issue_path` matches what lies between a project's address and an issue's number. `upload` has the group
    /// `secret`, and perhaps `name`.
    #[expect(clippy::unwrap_used, reason = "the patterns are an adapter's constants")]
    pub fn new(issue_path: &str, upload: &str) -> Self {
        let issue = format!(r"(?<project>[A-Za-z0-9_./:-]*?)(?<sign>#|{issue_path})(?<iid>[0-9]+)(?-u:\b)");
        Self { issue: Regex::new(&issue).unwrap(), upload: Regex::new(upload).unwrap() }
    }

    pub fn issues<'a>(&self, text: &'a str) -> impl Iterator<Item = IssueLinkText<'a>> {
        self.issue.captures_iter(text).filter_map(|found| {
            let (project, iid) = (found.name("project")?.as_str(), found["iid"].parse().ok()?);
            Some(IssueLinkText { project, is_url: &found["sign"] != "#", iid })
        })
    }

    pub fn uploads(&self, text: &str) -> impl Iterator<Item = UploadLink> {
        self.upload.captures_iter(text).map(|found| {
            let name = found.name("name").map_or(&found["secret"], |name| name.as_str());
            UploadLink { name: name.into(), secret: found["secret"].into() }
        })
    }
}

/// Whether a file can be part of a CI configuration at all.
pub fn is_yaml(path: &str) -> bool {
    [".yml", ".yaml"].iter().any(|end| path.to_lowercase().ends_with(end))
}

/// Whether `name` fits a pattern in which `*` stands for anything.
pub fn fits_wildcards(pattern: &str, name: &str) -> bool {
    let parts: Vec<_> = pattern.split('*').map(regex::escape).collect();
    Regex::new(&format!("(?s)^{}$", parts.join(".*"))).is_ok_and(|pattern| pattern.is_match(name))
}
