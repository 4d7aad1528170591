//! What accounts are called.
//!
//! An App's account is `name[bot]` in REST and `name` in GraphQL, and people write `@name`. Pinard's own App goes by
//! `name`, and every other by `name[bot]`, so that none passes for a person with the same name.

use pinard_forge::User;

use crate::wire;

#[derive(Debug, Clone, Default)]
pub(crate) struct Accounts {
    /// The bot, if it is an App.
    pub app: Option<User>,
    /// The label that stands for its being assigned.
    pub label: Option<String>,
}

impl Accounts {
    pub fn of(&self, user: Option<wire::User>) -> User {
        let Some(wire::User { id, login, kind, name }) = user else { return ghost() };
        User { name: name.unwrap_or_default(), ..self.named(&kind, id, &login) }
    }

    /// `kind` is as both APIs spell it.
    pub fn named(&self, kind: &str, id: u64, login: &str) -> User {
        let username = match (&self.app, kind) {
            (Some(app), "Bot") if app.id == id => app.username.clone(),
            (_, "Bot") => format!("{}[bot]", login.trim_end_matches("[bot]")),
            (Some(app), "User") if app.is(login) => format!("{login}[user]"),
            (_, "User") if login != "ghost" => login.to_owned(),
            // A mannequin stands for somebody on another server, under any name.
            _ => return ghost(),
        };
        User { id, username, is_bot: kind == "Bot", ..User::default() }
    }

    /// The bot, if that label assigns it.
    pub fn assigned_by(&self, label: &str) -> Option<&User> {
        self.app.as_ref().filter(|_| self.label.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(label)))
    }
}

/// Whoever has no account here any more, or never had one.
pub(crate) fn ghost() -> User {
    User { username: "ghost".into(), is_bot: true, ..User::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_passes_for_the_app_and_no_app_for_a_person() {
        let app = User { id: 7, username: "pinard".into(), ..User::default() };
        let accounts = Accounts { app: Some(app), label: None };
        let sent = [
            ("Bot", 7, "pinard[bot]"),
            ("Bot", 7, "pinard"),
            ("User", 8, "Pinard"),
            ("Bot", 9, "alice"),
            ("Mannequin", 3, "alice"),
        ];
        let names = sent.map(|(kind, id, login)| accounts.named(kind, id, login).username);
        assert_eq!(names, ["pinard", "pinard", "Pinard[user]", "alice[bot]", "ghost"]);
    }
}
