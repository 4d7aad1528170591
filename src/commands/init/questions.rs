//! What `aoc init` asks on a terminal: whatever neither a flag nor an existing file has settled.

use std::io;

use console::{Term, style};
use pinard_agent::default_key_variable;
use pinard_config::{Environment, NewVigne, Provider, default_model};

use super::{Args, Missing, USUAL_PROVIDER};
use crate::{
    failure::{Failure, Outcome},
    output,
};

/// Fills in `args`, and gives the secrets that were typed, each with its variable.
pub(super) fn ask(
    args: &mut Args,
    missing: Missing,
    environment: &Environment,
) -> Outcome<Vec<(&'static str, String)>> {
    let mut wanted = vec![];
    if missing.credentials {
        let forge = ask_for_forge(args)?;
        fill(&mut args.owner, "Your own username there, whose word starts work", None, one_word)?;
        let question = format!("The bot account's token, with the scopes {}", forge.scopes_in_words());
        wanted.push((forge.token_variable(), question));
    }
    if missing.vignes {
        let group = args.gitlab_group.as_deref();
        let is_repo = |repo: &str| NewVigne::named_after(repo, group).map(drop);
        fill(&mut args.repo, "The first repository, as group/project (Enter for none yet)", None, is_repo)?;
        let is_provider = |name: &str| default_key_variable(name).map(drop).map_err(|error| error.to_string());
        fill(&mut args.provider, "The model's provider", Some(USUAL_PROVIDER), is_provider)?;
        let key_variable = default_key_variable(args.provider()).map_err(Failure::usage)?;
        while args.model.is_none() && default_model(&args.provider().to_lowercase()).is_none() {
            fill(&mut args.model, "The model's id", None, one_word)?;
        }
        wanted.extend(key_variable.map(|variable| (variable, "The provider's API key".into())));
    }

    wanted.retain(|(variable, _)| !environment.variables.contains_key(*variable));
    if !wanted.is_empty() {
        output::tell(format!(
            "\nSecrets are not shown as you type, and go to {}, which only you can read. Enter skips one.",
            environment.credentials_path().with_file_name("env").display()
        ));
    }
    let mut secrets = vec![];
    for (variable, question) in wanted {
        let typed = answer(&format!("{question} ({variable})"), || Term::stderr().read_secure_line(), one_word)?;
        secrets.extend(typed.map(|secret| (variable, secret)));
    }
    Ok(secrets)
}

fn ask_for_forge(args: &mut Args) -> Outcome<Provider> {
    let (forge, host) = args.forge();
    let mut kind = (host.is_some() || args.gitlab_group.is_some()).then(|| forge.key().to_owned());
    fill(&mut kind, "Your forge, gitlab, github or gitea", Some("gitlab"), |it| {
        Provider::try_from(it.to_owned()).map(drop)
    })?;
    let forge = Provider::try_from(kind.unwrap_or_default()).map_err(Failure::usage)?;
    let host = match forge {
        Provider::GitLab => &mut args.gitlab_host,
        Provider::Gitea => &mut args.gitea_host,
        Provider::GitHub => &mut args.github_host,
    };
    while host.is_none() {
        fill(host, &format!("{}'s host name or URL", forge.name()), forge.usual_host(), |it| forge.url(it).map(drop))?;
    }
    Ok(forge)
}

fn fill(
    value: &mut Option<String>,
    question: &str,
    default: Option<&str>,
    check: impl Fn(&str) -> Result<(), String>,
) -> Outcome {
    if value.is_none() {
        let question = default.map_or(question.to_owned(), |default| format!("{question} [{default}]"));
        let line = || io::stdin().lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
        *value = answer(&question, line, check)?.or(default.map(str::to_owned));
    }
    Ok(())
}

/// Asks until the answer passes `check`. None for an empty one.
fn answer(
    question: &str,
    read: impl Fn() -> io::Result<String>,
    check: impl Fn(&str) -> Result<(), String>,
) -> Outcome<Option<String>> {
    loop {
        let asked = Term::stderr().write_str(&format!("{}: ", style(question).for_stderr().bold()));
        let line = asked.and_then(|()| read()).map_err(|_| Failure::Interrupted("nothing was written".into()))?;
        match Some(line.trim()).filter(|line| !line.is_empty()).map(|line| (line, check(line))) {
            Some((_, Err(problem))) => output::warn(problem),
            accepted => return Ok(accepted.map(|(line, _)| line.to_owned())),
        }
    }
}

/// It never quotes the text, which may be a secret.
fn one_word(text: &str) -> Result<(), String> {
    if text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\'') {
        return Err("that has a space or a quote in it; give the value alone".into());
    }
    Ok(())
}
