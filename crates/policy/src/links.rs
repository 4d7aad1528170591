//! What a text links to in its own project, and whether a run may read a linked issue.

use std::sync::LazyLock;

use jiff::Timestamp;
use pinard_forge::{Change, EditHistory, Issue, IssueLinkText, LinkSyntax, Note, Role, Roles, UploadLink, User};
use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};
use regex::Regex;

use crate::People;

#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)<!--.*?(-->|$)").unwrap());

/// The links that a reader of some Markdown can see. Those in code or in an HTML comment are none.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub issues: Vec<u64>,
    /// The issues of other projects, each with that project's path or address.
    pub foreign_issues: Vec<(String, u64)>,
    pub uploads: Vec<UploadLink>,
}

impl Links {
    /// The links of a text that was written in the project with that path.
    pub fn of(markdown: &str, repo: &str, syntax: &LinkSyntax) -> Self {
        let text = visible(markdown);
        let mut links = Self { uploads: syntax.uploads(&text).collect(), ..Self::default() };
        for IssueLinkText { project, is_url, iid } in syntax.issues(&text) {
            let is_own = match is_url {
                false if project.contains("://") => false,
                // What ends in a mark, as in "see:#7" or "#7/#8", names no project.
                false => !project.ends_with(|c: char| c.is_alphanumeric() || c == '_') || ends_in(repo, project),
                true => ends_in(project, repo),
            };
            if is_own {
                links.issues.push(iid);
            } else {
                links.foreign_issues.push((project.to_owned(), iid));
            }
        }
        links
    }

    /// Whether the text links to that issue of another project.
    pub fn has_foreign(&self, project: &str, iid: u64) -> bool {
        self.foreign_issues.iter().any(|(written, number)| *number == iid && ends_in(written, project))
    }
}

/// Whether the last whole parts of `path` are `end`.
pub fn ends_in(path: &str, end: &str) -> bool {
    format!("/{}", path.to_lowercase()).ends_with(&format!("/{}", end.to_lowercase()))
}

fn visible(markdown: &str) -> String {
    let (mut text, mut is_code) = (String::new(), false);
    for event in TextMergeStream::new(Parser::new(markdown)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(part) | Event::Html(part) | Event::InlineHtml(part) if !is_code => text += &part,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => text += &format!(" {dest_url}"),
            _ => {}
        }
        text.push(' ');
    }
    HIDDEN.replace_all(&text, " ").into_owned()
}

/// An issue that a run's texts link to.
pub struct LinkedIssue<'a> {
    pub issue: &'a Issue,
    pub notes: &'a [Note],
    /// When the link was approved, or written by a trusted person. Its text counts as it was then.
    pub linked_at: Timestamp,
    /// The run's own issue as it is now, where the agent's words will be read.
    pub own: Option<&'a Issue>,
}

impl LinkedIssue<'_> {
    /// Whose roles [`Self::refusal`] needs.
    pub fn people_who_matter(&self) -> Vec<User> {
        let authors = self.notes.iter().flat_map(Note::writers).chain([&self.issue.author]);
        authors.chain(self.own.into_iter().flat_map(participants)).cloned().collect()
    }

    /// Why the run may not read it, as a clause.
    pub fn refusal(&self, people: &People, roles: &Roles) -> Option<&'static str> {
        let is_approver = |user: &User| people.is_approver(user, roles);
        let may_see_it = |user: &User| {
            people.is_bot(user)
                || is_approver(user)
                || roles.get(&user.id).is_some_and(|role| *role >= Role::Planner)
                || participants(self.issue).any(|it| it.id == user.id)
        };
        let is_late_edit = |note: &Note| {
            note.records(&Change::Edited) && note.created_at >= self.linked_at && !is_approver(&note.author)
        };
        if self.issue.confidential && !self.own.is_some_and(|own| own.confidential && participants(own).all(may_see_it))
        {
            Some("it is confidential, and what I write can be read by people who may not see it")
        } else if self.issue.created_at > self.linked_at && !is_approver(&self.issue.author) {
            Some("it was opened after the link to it was approved")
        } else if self.notes.iter().any(is_late_edit) {
            Some("it was edited after the link to it was approved")
        } else if self.may_have_a_hidden_edit(people, roles) {
            Some("it has changed since the link to it was approved, and its text may have been edited")
        } else {
            None
        }
    }

    /// Where edits leave no trace, a later one is harmless only if all who could have made it are trusted.
    fn may_have_a_hidden_edit(&self, people: &People, roles: &Roles) -> bool {
        let EditHistory::Unknown(editors) = self.issue.edit_history else { return false };
        self.issue.updated_at > self.linked_at
            && !(people.trusts_all_from(editors) && people.is_trusted(&self.issue.author, roles))
    }
}

/// Who sees a confidential issue whatever their role.
fn participants(issue: &Issue) -> impl Iterator<Item = &User> {
    issue.assignees.iter().chain([&issue.author])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::people;

    fn links_of(text: &str) -> Links {
        let upload = r"uploads/(?<secret>[0-9a-f]{10,32})/(?<name>[\w.%+-]*[\w+-])";
        Links::of(text, "shop/api", &LinkSyntax::new("/-/issues/|/-/work_items/", upload))
    }

    const SECRET: &str = "0123456789abcdef0123456789abcdef";

    #[test]
    fn an_issue_of_the_same_project_is_found_however_it_is_written() {
        let text = "#1, (#2) api#3 Shop/API#4 [it](https://git.example/shop/api/-/issues/5#note_9)\n\
                    https://git.example/gl/shop/api/-/work_items/6 **#7** 详见#8 see:#9/#10-#11\n\n\
                    web#20 other/api#21 https://git.example/shop/my-api/-/issues/22 #23a https://example.com/#24";
        let links = links_of(text);
        assert_eq!(links.issues, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
        assert!(links.has_foreign("web", 20) && links.has_foreign("shop/my-api", 22) && !links.has_foreign("web", 21));
    }

    #[test]
    fn what_a_reader_does_not_see_as_a_link_is_none() {
        let text = format!("`#1` <!-- #2 -->\n\n<!--\n#3 /uploads/{SECRET}/a.png\n-->\n\n```\n#4\n```\n\n[//]: # (#5)");
        assert_eq!(links_of(&text), Links::default());
    }

    #[test]
    fn an_upload_is_found_in_markdown_in_html_and_bare() {
        let text = format!(
            "![x](/uploads/{SECRET}/my_shot.png){{width=5}} <img src=\"/-/project/7/uploads/{SECRET}/b%C3%A9.jpg\"> \
             https://git.example/shop/api/uploads/{SECRET}/run.log. /uploads/{SECRET}/.."
        );
        let names: Vec<_> = links_of(&text).uploads.into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["my_shot.png", "b%C3%A9.jpg", "run.log"]);
    }

    fn user(id: u64, name: &str) -> User {
        User { id, username: name.into(), ..User::default() }
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_linked_issue_counts_as_its_approver_could_see_it() {
        let (alice, mallory) = (user(1, "alice"), user(2, "mallory"));
        let refusal = |created, edits: &[(&User, i64)]| {
            let issue = Issue {
                author: mallory.clone(),
                created_at: at(created),
                edit_history: EditHistory::Known,
                ..Issue::default()
            };
            let edit = |(author, time): &(&User, i64)| Note {
                change: Some(Change::Edited),
                author: (*author).clone(),
                created_at: at(*time),
                ..Note::default()
            };
            let notes: Vec<_> = edits.iter().map(edit).collect();
            LinkedIssue { issue: &issue, notes: &notes, linked_at: at(10), own: None }.refusal(&people(), &Roles::new())
        };
        assert_eq!(refusal(1, &[(&mallory, 9), (&alice, 11)]), None);
        assert!(refusal(1, &[(&mallory, 11), (&alice, 12)]).unwrap().contains("edited after"));
        assert!(refusal(11, &[]).unwrap().contains("opened after"));
    }

    #[test]
    fn with_no_history_of_edits_a_strangers_issue_counts_only_if_it_has_not_changed_since_the_link() {
        for (author, changed, counts) in [("mallory", 10, true), ("mallory", 11, false), ("alice", 11, true)] {
            let edit_history = EditHistory::Unknown(Role::Developer);
            let issue = Issue { author: user(1, author), updated_at: at(changed), edit_history, ..Issue::default() };
            let linked = LinkedIssue { issue: &issue, notes: &[], linked_at: at(10), own: None };
            assert_eq!(linked.refusal(&people(), &Roles::new()).is_none(), counts, "{author} {changed}");
        }
    }

    #[test]
    fn a_confidential_issue_is_read_only_for_those_who_may_see_it() {
        let secret = Issue { confidential: true, author: user(3, "carol"), ..Issue::default() };
        let may_read = |confidential, author: User| {
            let own = Issue { confidential, author, assignees: vec![user(9, "pinard")], ..Issue::default() };
            let linked = LinkedIssue { issue: &secret, notes: &[], linked_at: at(10), own: Some(&own) };
            linked.refusal(&people(), &[(4, Role::Reporter), (5, Role::Guest)].into()).is_none()
        };
        assert!(may_read(true, user(1, "alice")) && may_read(true, user(3, "carol")) && may_read(true, user(4, "dan")));
        assert!(!may_read(false, user(1, "alice")) && !may_read(true, user(5, "guest")));
    }
}
