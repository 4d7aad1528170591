//! Writing configuration: starter files, and edits that keep the user's comments.

use std::path::Path;

use pinard_types::Isolation;

use crate::{
    Config, ConfigError, Environment, Provider, SCHEMA_FILE, Vignoble, default_model, forms::repo_path,
    section::Section, yaml,
};

/// A vigne to register.
#[derive(Debug, Clone, Default)]
pub struct NewVigne {
    pub name: String,
    pub repo: String,
    /// With none, the one at the top.
    pub forge: Option<Provider>,
    pub path: Option<String>,
    pub test_command: Option<String>,
    pub auto_merge: bool,
    pub exclude: Vec<String>,
}

impl NewVigne {
    /// The vigne for a repository, under the last part of its path.
    pub fn named_after(repo: &str, group: Option<&str>) -> Result<Self, String> {
        let repo = repo_path(repo, group)?;
        let name = repo
            .trim_end_matches("/*")
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Ok(Self { name: name.trim_matches('-').to_owned(), repo, ..Self::default() })
    }
}

/// The choices for a new vignoble.
#[derive(Debug, Clone, Copy)]
pub struct Starter<'a> {
    pub forge: Provider,
    pub host: Option<&'a str>,
    pub group: Option<&'a str>,
    pub sandbox: Isolation,
    pub provider: &'a str,
    /// With none, the provider's default.
    pub model: Option<&'a str>,
    pub base_url: Option<&'a str>,
    /// The first vigne's.
    pub repo: Option<&'a str>,
    pub test_command: Option<&'a str>,
}

impl Starter<'_> {
    /// The checked text of its vignes.yaml, which is to be saved as `file`.
    pub fn text(&self, file: &Path, environment: &Environment) -> Result<String, ConfigError> {
        let provider = self.provider.trim().to_lowercase();
        let unnamed = || ConfigError(format!("{provider} has no default model; name one with --model"));
        // An ACP agent is given any model that is named, in place of its own choice.
        let worker = match self.model {
            Some(id) => format!("worker:\n    id: {}", scalar(id)),
            None => format!("# worker: {{id: {}}}", default_model(&provider).ok_or_else(unnamed)?),
        };
        let text = format!(
            "{}\
{:<24} # with none, only the environment is cleared

models:
  {:<22} # openai with a base_url is any server that speaks chat completions
  {worker}
  {}

# Add one with: aoc add vigne NAME --repo GROUP/PROJECT
vignes:
",
            starter_vignes(self.forge, self.host, self.group),
            if self.sandbox == Isolation::None { "sandbox: none" } else { "sandbox: bubblewrap" },
            format!("provider: {}", scalar(&provider)),
            self.base_url
                .map_or("# base_url: http://127.0.0.1:8080/v1".into(), |it| format!("base_url: {}", scalar(it))),
        );
        let Some(repo) = self.repo else { return Ok(text) };
        let located = self.host.and_then(|host| self.forge.repo_at(repo, &self.forge.url(host).ok()?));
        let vigne = NewVigne::named_after(located.as_deref().unwrap_or(repo), self.group).map_err(ConfigError)?;
        add_to(file, &text, &NewVigne { test_command: self.test_command.map(str::to_owned), ..vigne }, environment)
    }
}

/// A text as a YAML value: plain where that is safe, and else quoted.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
        && serde_saphyr::from_str::<serde_json::Value>(text).is_ok_and(|value| value == text);
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

/// What every new vignes.yaml begins with.
pub fn starter_vignes(forge: Provider, host: Option<&str>, group: Option<&str>) -> String {
    let line =
        |key: &str, value: Option<&str>| value.map(|value| format!("{key}: {}\n", scalar(value))).unwrap_or_default();
    let place = match forge {
        Provider::GitLab => line("gitlab_host", host) + &line("gitlab_group", group),
        _ => format!("pressoir:\n  provider: {}\n{}{}", forge.key(), line("  host", host), line("  org", group)),
    };
    format!(
        "\
# yaml-language-server: $schema={SCHEMA_FILE}
{place}\
auto_merge: false        # true: merge once approved and green
poll_interval: 30s
",
    )
}

/// A new credentials.yaml.
pub fn starter_credentials(forge: Provider, host: &str, owner: Option<&str>) -> String {
    let owner = owner.map_or("# owner: your-username".into(), |owner| format!("owner: {}", scalar(owner)));
    format!(
        "\
# Only the owner's word starts work. With no owner, only `aoc spawn` does.
{owner}
{}:
  host: {}
  token_env: {}   # the variable that holds the bot account's token
",
        forge.key(),
        scalar(host),
        forge.token_variable()
    )
}

/// The text of the vignoble's vignes.yaml with one more vigne.
pub fn add_vigne(vignoble: &Vignoble, vigne: &NewVigne, environment: &Environment) -> Result<String, ConfigError> {
    add_to(&vignoble.file, &yaml::read_text(&vignoble.file)?, vigne, environment)
}

/// The text of the vignoble's vignes.yaml without that vigne.
pub fn remove_vigne(vignoble: &Vignoble, name: &str, environment: &Environment) -> Result<String, ConfigError> {
    let (file, text) = (&vignoble.file, yaml::read_text(&vignoble.file)?);
    let before = Config::parse(file, &text, environment)?;
    if !before.vignes.contains_key(name) {
        return Err(ConfigError::at(
            file,
            match before.written_as(name) {
                group if group != name => {
                    format!("{name} can only be one of the group {group}'s; add its project to that vigne's `exclude`")
                }
                _ => format!(
                    "there is no vigne {name} (there are: {})",
                    Vec::from_iter(before.vignes.keys().cloned()).join(", ")
                ),
            },
        ));
    }
    let edited = Section::find(&text, "vignes").and_then(|section| section.without(0, name));
    let has_the_others = |after: Config| after.vignes.keys().eq(before.vignes.keys().filter(|it| *it != name));
    edited.filter(|edited| Config::parse(file, edited, environment).is_ok_and(has_the_others)).ok_or_else(|| {
        ConfigError::at(file, format!("`vignes` is not written as a plain indented block; remove {name} by hand"))
    })
}

fn add_to(file: &Path, text: &str, vigne: &NewVigne, environment: &Environment) -> Result<String, ConfigError> {
    let (name, before) = (&vigne.name, Config::parse(file, text, environment)?);
    if before.vignes.contains_key(name) {
        return Err(ConfigError::at(
            file,
            format!("there is already a vigne {name}; edit it there, or choose another name"),
        ));
    }
    let by_hand = || ConfigError::at(file, format!("`vignes` is not written as an indented block; add {name} by hand"));
    let edited = with_vigne(text, vigne).ok_or_else(by_hand)?;
    let after = Config::parse(file, &edited, environment)?;
    if after.vignes.len() == before.vignes.len() + 1 { Ok(edited) } else { Err(by_hand()) }
}

fn with_vigne(text: &str, vigne: &NewVigne) -> Option<String> {
    let section = Section::find(text, "vignes")?;
    let indent = section.form().map_or("  ", |(indent, _)| indent);
    let settings = [
        Some(format!("repo: {}", scalar(&vigne.repo))),
        (!vigne.exclude.is_empty())
            .then(|| format!("exclude: [{}]", Vec::from_iter(vigne.exclude.iter().map(|it| scalar(it))).join(", "))),
        vigne.forge.map(|forge| format!("pressoir: {{provider: {}}}", forge.key())),
        vigne.path.as_deref().map(|path| format!("path: {}", scalar(path))),
        vigne.test_command.as_deref().map(|command| format!("tests: {{command: {}}}", scalar(command))),
        vigne.auto_merge.then(|| "auto_merge: true".to_owned()),
    ];
    let settings = settings.into_iter().flatten().map(|setting| format!("{indent}{indent}{setting}"));
    Some(section.with(std::iter::once(format!("{indent}{}:", scalar(&vigne.name))).chain(settings)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_starter_names_a_model_only_if_the_user_did() {
        for model in [None, Some("claude-sonnet-5-5")] {
            let (file, environment) = (Path::new("vignes.yaml"), Environment::default());
            let starter = Starter {
                forge: Provider::GitLab,
                host: Some("127.0.0.1:1"),
                group: None,
                sandbox: Isolation::None,
                provider: "anthropic",
                model,
                base_url: None,
                repo: Some("g/api"),
                test_command: None,
            };
            let config = Config::parse(file, &starter.text(file, &environment).unwrap(), &environment).unwrap();
            let vigne = &config.vignes["api"];
            assert_eq!((vigne.agent.named_model.as_deref(), &*vigne.model), (model, "claude-sonnet-5-5"));
        }
    }
}
