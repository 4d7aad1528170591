//! Whose word counts for what.

use jiff::Timestamp;
use pinard_forge::{Edit, Note, Role, Roles, User};
use serde::{Deserialize, Serialize};

/// The people of one vigne.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct People {
    /// The account that the token belongs to.
    pub bot: String,
    pub owner: Option<String>,
    pub approvers: Vec<String>,
    /// Members from this role up are approvers too.
    pub approver_role: Option<Role>,
    pub trusted_role: Role,
    /// Other bots are trusted only by name, since a role is what lets a token post a coverage report.
    pub trusted_bots: Vec<String>,
    /// Who has asked for the work of [the run](crate::Run::people) that these people are seen from.
    pub requester: Option<Requester>,
    /// The id and the time of that run's request. What was written or edited later is not authorised by it.
    pub shown_until: Option<(u64, Timestamp)>,
}

/// The person who has asked for a run's work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requester {
    pub name: String,
    /// They can answer a gate.
    pub is_approver: bool,
}

impl People {
    /// Why nothing may start by itself, if that is so.
    pub fn no_automatic_work(&self) -> Option<&'static str> {
        owner_of_work(self.owner.as_deref(), &self.bot).err()
    }

    /// Whether this is the bot's own account.
    pub fn is_bot(&self, user: &User) -> bool {
        user.is(&self.bot)
    }

    /// Whether this is a person's account, as far as is known. Only a person approves a merge request.
    pub fn is_person(&self, user: &User) -> bool {
        !self.is_bot(user) && !user.is_bot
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
        let was_shown = |(id, time)| note.id <= id && (note.edit == Edit::Never || note.updated_at <= time);
        !note.internal
            && self.shown_until.is_none_or(was_shown)
            && self.is_trusted(&note.author, roles)
            && self.trusts_editor(note, roles)
    }

    /// `user`, as the one who asks for some work.
    pub fn as_requester(&self, user: &User, roles: &Roles) -> Requester {
        Requester { name: user.username.clone(), is_approver: self.is_approver(user, roles) }
    }

    /// Whether a comment is its author's own text, or that of somebody trusted.
    pub fn trusts_editor(&self, note: &Note, roles: &Roles) -> bool {
        match &note.edit {
            Edit::By(editor) => editor.id == note.author.id || self.is_trusted(editor, roles),
            Edit::Never => true,
            Edit::Unknown(editors) => self.trusts_all_from(*editors),
        }
    }

    /// Whether everybody from that role up is trusted, so that it does not matter which of them has edited a text.
    pub fn trusts_all_from(&self, role: Role) -> bool {
        self.trusted_role <= role
    }

    /// Whether the name alone does not settle who `user` is, so that their role has to be looked up.
    pub fn needs_role(&self, user: &User) -> bool {
        self.is_person(user) && !self.is_approver(user, &Roles::new())
    }
}

fn holds(user: &User, role: Role, roles: &Roles) -> bool {
    !user.is_bot && roles.get(&user.id).is_some_and(|held| *held >= role)
}

/// The owner whose word starts work, or why there is none.
pub fn owner_of_work<'a>(owner: Option<&'a str>, bot: &str) -> Result<&'a str, &'static str> {
    match owner {
        None => Err("no owner is set, so only `aoc spawn` starts work; set `owner` in credentials.yaml"),
        // Whatever the bot wrote would pass for the owner's word.
        Some(owner) if owner.eq_ignore_ascii_case(bot) => {
            Err("the token is the owner's own, so only `aoc spawn` starts work; give the bot its own account")
        }
        Some(owner) => Ok(owner),
    }
}
