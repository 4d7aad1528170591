//! Whose word counts for what.

use std::collections::BTreeMap;

use pinard_types::gitlab::{Edit, Note, User};
use serde::Deserialize;

/// A role in a GitLab project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum AccessLevel {
    Guest = 10,
    Planner = 15,
    Reporter = 20,
    Developer = 30,
    Maintainer = 40,
    Owner = 50,
}

impl TryFrom<String> for AccessLevel {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Ok(match name.trim().to_lowercase().as_str() {
            "guest" => Self::Guest,
            "planner" => Self::Planner,
            "reporter" => Self::Reporter,
            "developer" => Self::Developer,
            "maintainer" => Self::Maintainer,
            "owner" => Self::Owner,
            _ => {
                return Err(format!(
                    "{name:?} is not a role; use guest, planner, reporter, developer, maintainer or owner"
                ));
            }
        })
    }
}

/// GitLab's access levels in one project, by user id. Whoever is missing has none, or is a bot.
pub type Roles = BTreeMap<u64, u32>;

/// The people of one vigne.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct People {
    /// The account that the token belongs to.
    pub bot: String,
    pub owner: Option<String>,
    pub approvers: Vec<String>,
    /// Members from this role up are approvers too.
    pub approver_role: Option<AccessLevel>,
    pub trusted_role: AccessLevel,
    /// Other bots are trusted only by name, since a role is what lets a token post a coverage report.
    pub trusted_bots: Vec<String>,
}

impl People {
    /// Why nothing may start by itself, if that is so.
    pub fn no_automatic_work(&self) -> Option<&'static str> {
        match &self.owner {
            None => Some("no owner is set, so only `aoc spawn` starts work; set `owner` in credentials.yaml"),
            // Whatever the bot wrote would pass for the owner's word.
            Some(owner) if owner.eq_ignore_ascii_case(&self.bot) => Some(
                "the GitLab token is the owner's own, so only `aoc spawn` starts work; give the bot its own account",
            ),
            Some(_) => None,
        }
    }

    /// Whether this is the bot's own account.
    pub fn is_bot(&self, user: &User) -> bool {
        user.is(&self.bot)
    }

    /// Whether this is a person's account, as far as is known. Only a person approves a merge request.
    pub fn is_person(&self, user: &User) -> bool {
        !self.is_bot(user) && !user.is_automated()
    }

    /// Whether `user` may authorise work.
    pub fn is_approver(&self, user: &User, roles: &Roles) -> bool {
        let named = self.owner.iter().chain(&self.approvers).any(|name| user.is(name));
        !self.is_bot(user) && (named || self.approver_role.is_some_and(|role| holds(user, role, roles)))
    }

    /// Whether what `user` writes may reach an agent.
    pub fn is_trusted(&self, user: &User, roles: &Roles) -> bool {
        let is_named = self.trusted_bots.iter().any(|name| user.is(name));
        self.is_approver(user, roles) || (!self.is_bot(user) && (is_named || holds(user, self.trusted_role, roles)))
    }

    /// Whether a comment may reach an agent. An internal one may not, since what the agent writes is public.
    pub fn may_show(&self, note: &Note, roles: &Roles) -> bool {
        !note.internal && self.is_trusted(&note.author, roles) && self.trusts_editor(note, roles)
    }

    /// Whether a comment is its author's own text, or that of somebody trusted.
    pub fn trusts_editor(&self, note: &Note, roles: &Roles) -> bool {
        match &note.edit {
            Edit::By(editor) => editor.id == note.author.id || self.is_trusted(editor, roles),
            // It takes a Maintainer to edit another's comment.
            _ => note.is_unedited() || self.trusted_role <= AccessLevel::Maintainer,
        }
    }

    /// Whether the name alone does not settle who `user` is, so that their role has to be looked up.
    pub fn needs_role(&self, user: &User) -> bool {
        self.is_person(user) && !self.is_approver(user, &Roles::new())
    }
}

fn holds(user: &User, role: AccessLevel, roles: &Roles) -> bool {
    !user.is_automated() && roles.get(&user.id).is_some_and(|&level| level >= role as u32)
}
