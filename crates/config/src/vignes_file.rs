//! vignes.yaml as it is written. Editors show the comments on its fields, through the schema.

use std::collections::BTreeMap;

use pinard_forge::Role;
use pinard_types::{ModelSettings, ReasoningEffort};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Provider,
    agent::Agent,
    dashboard::DashboardSection,
    forms::{Forms, HasShortForm, Retention, Span},
    limits::{LimitsSection, Tokens, VigneLimits},
    money::Price,
    sandbox::Sandbox,
    webhooks::WebhooksSection,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct VignesFile {
    /// Used when credentials.yaml names no host.
    pub gitlab_host: Option<String>,
    /// The group of a `repo` that names none.
    pub gitlab_group: Option<String>,
    /// The forge of every vigne that names none; by default GitLab.
    pub pressoir: Option<Forms<Pressoir>>,
    /// Merge once approved and green.
    pub auto_merge: Option<bool>,
    /// Have a second agent review each change before its merge request opens. True unless set.
    pub auto_review: Option<bool>,
    /// The usernames that are asked to review. By default, whoever asked for the work.
    pub reviewers: Option<Vec<String>>,
    /// How often the forge is asked for news.
    pub poll_interval: Option<Span>,
    /// Give each run a tmux session that shows it.
    pub tmux: Option<bool>,
    /// How long the files of a run are kept after its end.
    pub retention: Option<Retention>,
    /// How long to wait for a pipeline or a tag to appear after a merge.
    pub post_merge_grace: Option<Span>,
    /// Who may authorise work besides the owner: usernames, or `{min_role: maintainer}`.
    pub approvers: Option<Forms<Approver>>,
    /// The lowest role whose comments reach an agent, such as `developer`.
    #[schemars(with = "Option<String>")]
    pub trusted_role: Option<Role>,
    /// The usernames of bots whose comments reach an agent. No other bot's do, whatever its role.
    pub trusted_bots: Option<Vec<String>>,
    /// `bubblewrap`, `none`, or a map.
    pub sandbox: Option<Forms<Sandbox>>,
    /// `builtin`, `claude`, `codex`, `gemini`, `opencode`, or a map for any ACP agent.
    pub agent: Option<Forms<Agent>>,
    pub limits: Option<LimitsSection>,
    pub notify: Option<NotifySection>,
    pub dashboard: Option<DashboardSection>,
    pub webhooks: Option<WebhooksSection>,
    pub models: Option<ModelsSection>,
    /// The repositories, each under a short name.
    pub vignes: Option<BTreeMap<String, VigneSection>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct VigneSection {
    /// The project's path, such as `group/api`. `group/*` stands for each project in that group or below it.
    pub repo: String,
    /// With `group/*`: the projects and subgroups to leave out. A `*` in them stands for anything.
    pub exclude: Option<Vec<String>>,
    /// The forge that it is on.
    pub pressoir: Option<Forms<Pressoir>>,
    /// What an assigned issue runs; by default `swe`.
    pub process: Option<String>,
    pub default_branch: Option<String>,
    /// A local checkout that speeds up the first clone.
    pub path: Option<String>,
    /// A command to run once in each new worktree.
    pub setup: Option<String>,
    pub tests: Option<Tests>,
    pub model: Option<Forms<ModelChoice>>,
    /// A template with `{run}`, and perhaps `{issue}` and `{vigne}`.
    pub branch: Option<String>,
    /// A template for Pinard's own commits; by default `{title}`.
    pub commit_message: Option<String>,
    pub mr: Option<MrSettings>,
    pub limits: Option<VigneLimits>,
    /// Which workers take its tasks.
    pub worker: Option<WorkerSection>,
    /// Follow the pipelines on the merged commit.
    pub monitor_post_merge: Option<bool>,
    /// Merge once approved and green.
    pub auto_merge: Option<bool>,
    /// Have a second agent review each change before its merge request opens. True unless set.
    pub auto_review: Option<bool>,
    /// The usernames that are asked to review. By default, whoever asked for the work.
    pub reviewers: Option<Vec<String>>,
    /// How long to wait for a pipeline or a tag to appear after a merge.
    pub post_merge_grace: Option<Span>,
    /// Who may authorise work besides the owner: usernames, or `{min_role: maintainer}`.
    pub approvers: Option<Forms<Approver>>,
    /// The lowest role whose comments reach an agent, such as `developer`.
    #[schemars(with = "Option<String>")]
    pub trusted_role: Option<Role>,
    /// The usernames of bots whose comments reach an agent. No other bot's do, whatever its role.
    pub trusted_bots: Option<Vec<String>>,
    /// `bubblewrap`, `none`, or a map.
    pub sandbox: Option<Forms<Sandbox>>,
    /// `builtin`, `claude`, `codex`, `gemini`, `opencode`, or a map for any ACP agent.
    pub agent: Option<Forms<Agent>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Pressoir {
    /// `gitlab`, `github` or `gitea`.
    #[schemars(with = "Option<String>")]
    pub provider: Option<Provider>,
    /// Used when credentials.yaml names no host for that provider.
    pub host: Option<String>,
    /// The group or organisation of a `repo` that names none.
    pub org: Option<String>,
    /// The variable with the bot's token, when credentials.yaml names none for that provider.
    pub token_env: Option<String>,
}

impl HasShortForm for Pressoir {
    fn from_word(word: &str) -> Result<Self, String> {
        Ok(Self { provider: Some(word.to_owned().try_into()?), ..Self::default() })
    }
}

impl VignesFile {
    /// The forge of a vigne that says `own`. What is said at the top holds only for the provider that it is said of.
    pub fn pressoir_for(&self, own: Option<&Forms<Pressoir>>) -> (Provider, Pressoir) {
        let said =
            |forms: Option<&Forms<Pressoir>>| forms.and_then(|forms| forms.0.last().cloned()).unwrap_or_default();
        let (own, top) = (said(own), said(self.pressoir.as_ref()));
        let provider = own.provider.or(top.provider).unwrap_or_default();
        let gitlab = Pressoir { host: self.gitlab_host.clone(), org: self.gitlab_group.clone(), ..Pressoir::default() };
        let below = [top, gitlab].into_iter().filter(|it| it.provider.unwrap_or_default() == provider);
        (
            provider,
            below.fold(own, |above, it| Pressoir {
                host: above.host.or(it.host),
                org: above.org.or(it.org),
                token_env: above.token_env.or(it.token_env),
                ..above
            }),
        )
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct WorkerSection {
    /// Only those that were started with this `--label`.
    pub label: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct NotifySection {
    /// A shell command that gets each event that needs a person, as JSON on standard input.
    pub command: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct ModelsSection {
    /// Such as `anthropic` or `gemini`. With a `base_url`, `openai` is chat completions and `openai_resp` Responses.
    pub provider: Option<String>,
    pub worker: Option<Forms<ModelChoice>>,
    pub conductor: Option<Forms<ModelChoice>>,
    /// The name of the variable with the key; by default the provider's usual one.
    pub api_key_env: Option<String>,
    pub base_url: Option<String>,
    /// By a model's id. They come before those that Pinard knows.
    pub prices: Option<BTreeMap<String, Price>>,
    /// The tokens of a request and its reply together. Older turns are summarised to stay within it.
    context_window: Option<Tokens>,
    /// The most tokens of one reply, its reasoning included.
    max_output_tokens: Option<Tokens>,
    reasoning_effort: Option<ReasoningEffort>,
    /// How long the provider may send nothing before it is asked again, such as `10m`.
    idle_timeout: Option<Span>,
}

impl ModelsSection {
    pub fn settings(&self) -> Result<ModelSettings, String> {
        let [context_window, max_output_tokens] = [self.context_window, self.max_output_tokens].map(|it| Some(it?.0));
        let (reasoning_effort, idle_timeout) = (self.reasoning_effort, self.idle_timeout.map(|span| span.0));
        if idle_timeout.is_some_and(|it| it.is_zero()) {
            return Err("models.idle_timeout must be more than 0".into());
        }
        let settings = ModelSettings { context_window, max_output_tokens, reasoning_effort, idle_timeout };
        settings
            .check()
            .map_err(|problem| format!("{problem}; change models.context_window or models.max_output_tokens"))
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub(crate) struct ModelChoice {
    pub id: Option<String>,
    /// Files written for the original Pinard have it. It chooses nothing here.
    #[serde(rename = "tier")]
    _tier: Option<String>,
}

impl HasShortForm for ModelChoice {
    fn from_word(id: &str) -> Result<Self, String> {
        Ok(Self { id: Some(id.to_owned()), _tier: None })
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub(crate) struct Approver {
    #[serde(skip)]
    pub name: Option<String>,
    #[schemars(with = "Option<String>")]
    pub min_role: Option<Role>,
}

impl HasShortForm for Approver {
    fn from_word(name: &str) -> Result<Self, String> {
        if name.contains([',', ' ']) {
            return Err(format!("{name:?} is not one username; write several as a list, such as [alice, bob]"));
        }
        Ok(Self { name: crate::forms::username(name), min_role: None })
    }
}

/// How a change is tested before it is pushed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tests {
    pub strategy: TestStrategy,
    /// With none, the plan names one.
    pub command: Option<String>,
}

/// Whether tests run before the push.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestStrategy {
    #[default]
    Local,
    None,
}

/// How merge requests are opened.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MrSettings {
    /// A path, or on GitLab a name in `.gitlab/merge_request_templates/`. With none, the repository's default one.
    pub template: Option<String>,
    pub labels: Vec<String>,
    pub draft: bool,
    /// With none, the project's setting holds.
    pub squash: Option<bool>,
    /// True unless set.
    pub remove_source_branch: Option<bool>,
}
