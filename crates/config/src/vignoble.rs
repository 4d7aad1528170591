//! A vignoble's folder and its checked settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use pinard_forge::Role;
use pinard_policy::{People, budget::Budgets, prices::Prices, route};
use pinard_types::{
    AgentChoice, BranchName, Harness, Isolation, ModelService, ModelSettings, RunId, SandboxSettings, VigneName,
    check_branch, check_name, worker_label,
};

use crate::{
    Account, ConfigError, Dashboard, Environment, Limits, MrSettings, Provider, Tests, WebhookSettings, agent,
    forms::{Forms, repo_path, username},
    vignes_file::{ModelChoice, ModelsSection, VigneSection, VignesFile},
    webhooks::WebhooksSection,
    yaml,
};

/// Where one daemon's files are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Vignoble {
    /// The folder, as an absolute path.
    pub root: PathBuf,
    /// Its vignes.yaml.
    pub file: PathBuf,
}

impl Vignoble {
    /// The one that `$AOC_CONFIG` names, or else the nearest from the current folder upwards.
    pub fn find(environment: &Environment) -> Result<Self, ConfigError> {
        let here = &environment.current_dir;
        let file = match environment.get("AOC_CONFIG").map(|path| environment.path(path, here)) {
            Some(path) if path.is_dir() => path.join("vignes.yaml"),
            Some(path) => path,
            None => here.ancestors().map(|dir| dir.join("vignes.yaml")).find(|file| file.is_file()).ok_or_else(|| {
                ConfigError(format!(
                    "there is no vignes.yaml in {} or above it; run `aoc init` to make one, or set AOC_CONFIG to its path",
                    here.display()
                ))
            })?,
        };
        let root = file.parent().filter(|_| file.is_file()).and_then(|root| root.canonicalize().ok());
        let missing = || {
            ConfigError::at(&file, "AOC_CONFIG names it, but it does not exist; fix the variable, or run `aoc init`")
        };
        let root = root.ok_or_else(missing)?;
        Ok(Self { file: root.join(file.file_name().unwrap_or_default()), root })
    }

    /// The folder's name, less a leading `vignoble-`.
    pub fn name(&self) -> String {
        let folder = self.root.file_name().unwrap_or_default().to_string_lossy();
        folder.strip_prefix("vignoble-").unwrap_or(&folder).to_owned()
    }

    /// A file or folder of the daemon's own.
    pub fn state(&self, name: &str) -> PathBuf {
        self.root.join(".state").join(name)
    }

    /// The folder of one parcelle's runs.
    pub fn runs_dir(&self, parcelle: &str) -> PathBuf {
        self.root.join("parcelles").join(parcelle).join("runs")
    }

    /// The folder of one run.
    pub fn run_dir(&self, parcelle: &str, run: &RunId) -> PathBuf {
        self.runs_dir(parcelle).join(run.as_str())
    }

    /// The folders that hold runs, one for each parcelle.
    pub fn runs_dirs(&self) -> Vec<PathBuf> {
        let parcelles = std::fs::read_dir(self.root.join("parcelles")).into_iter().flatten().flatten();
        parcelles.map(|parcelle| parcelle.path().join("runs")).collect()
    }

    /// The vigne's VIGNE.md; empty if there is none.
    pub fn instructions(&self, vigne: &Vigne) -> Result<String, ConfigError> {
        let file = vigne.folders().map(|name| self.vigne_dir(name).join("VIGNE.md")).find(|file| file.exists());
        file.map_or(Ok(String::new()), |file| Ok(yaml::read_text(&file)?.replace("\r\n", "\n")))
    }

    /// The folder of one vigne's instructions and processes.
    pub fn vigne_dir(&self, vigne: &str) -> PathBuf {
        self.root.join("vignes").join(vigne)
    }
}

/// vignes.yaml, checked, with every default filled in.
#[derive(Debug, Clone)]
pub struct Config {
    /// The forge of a vigne that names none.
    pub default_provider: Provider,
    /// These two are used where credentials.yaml names none.
    pub hosts: BTreeMap<Provider, String>,
    pub token_variables: BTreeMap<Provider, String>,
    pub poll_interval: Duration,
    /// How long the files of a run that has ended are kept; none for ever.
    pub retention: Option<Duration>,
    pub limits: Limits,
    /// Whether each run has a tmux session.
    pub tmux: bool,
    /// The conductor's model, if it is not the workers'.
    pub conductor_model: Option<String>,
    /// A shell command that gets each event that needs a person.
    pub notify: Option<String>,
    pub dashboard: Dashboard,
    pub webhooks: Option<WebhookSettings>,
    pub models: Models,
    /// The agent of every vigne that names none of its own.
    pub agent: Harness,
    /// What every vigne's own is laid over.
    pub sandbox: SandboxSettings,
    pub vignes: BTreeMap<String, Vigne>,
    pub warnings: Vec<String>,
}

/// Which model service to use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Models {
    pub provider: String,
    /// The model of every vigne that names none of its own.
    pub worker: Option<String>,
    /// Whether the user chose `worker`, and not [`default_model`].
    pub is_worker_named: bool,
    /// With none, the provider's usual variable.
    pub api_key_env: Option<String>,
    pub base_url: Option<String>,
    pub settings: ModelSettings,
    pub prices: Prices,
}

impl Models {
    /// `harness`, with this service to use.
    pub fn serving(&self, harness: Harness) -> AgentChoice {
        let Self { provider, api_key_env, base_url, settings, .. } = self.clone();
        let service = ModelService { provider, key_variable: api_key_env, base_url, settings };
        AgentChoice { harness, service, named_model: self.worker.clone().filter(|_| self.is_worker_named) }
    }
}

/// One registered repository.
#[derive(Debug, Clone)]
pub struct Vigne {
    pub name: VigneName,
    pub provider: Provider,
    pub repo: String,
    pub process: String,
    pub default_branch: Option<BranchName>,
    /// A local checkout that speeds up the first clone.
    pub path: Option<PathBuf>,
    pub setup: Option<String>,
    pub tests: Tests,
    pub agent: AgentChoice,
    pub model: String,
    pub mr: MrSettings,
    pub auto_merge: bool,
    pub auto_review: bool,
    pub budgets: Budgets,
    /// None when the pipelines after a merge are not followed.
    pub post_merge_grace: Option<Duration>,
    pub sandbox: SandboxSettings,
    /// The label that a worker needs for its tasks, unless a task names another.
    pub label: Option<String>,
    /// The vigne in vignes.yaml whose `group/*` covers it.
    pub covered_by: Option<VigneName>,
    /// Its group no longer covers it, and it stays only for its live runs.
    pub is_leaving: bool,
    pub(crate) exclude: Vec<String>,
    /// `repo` as it was written.
    address: String,
    reviewers: Option<Vec<String>>,
    branch: String,
    commit_message: String,
    approvers: Vec<String>,
    approver_role: Option<Role>,
    trusted_role: Role,
    trusted_bots: Vec<String>,
}

/// The model to use when only a provider is known.
pub fn default_model(provider: &str) -> Option<&'static str> {
    match provider {
        "anthropic" => Some("claude-sonnet-5-5"),
        "openai" | "openai_resp" => Some("gpt-6.2-sol"),
        "gemini" => Some("gemini-3.8-flash"),
        _ => None,
    }
}

impl Config {
    /// Reads the vignoble's vignes.yaml.
    pub fn load(vignoble: &Vignoble, environment: &Environment) -> Result<Self, ConfigError> {
        Self::parse(&vignoble.file, &yaml::read_text(&vignoble.file)?, environment)
    }

    /// The forges that its vignes are on; with no vigne yet, the one that they would be on.
    pub fn providers(&self) -> BTreeSet<Provider> {
        let unused = self.vignes.is_empty().then_some(self.default_provider);
        self.vignes.values().map(|vigne| vigne.provider).chain(unused).collect()
    }

    /// Reads each `repo` that is an address on this forge anew, since only that tells its path prefix from a group.
    pub fn locate(&mut self, provider: Provider, url: &str) {
        for vigne in self.vignes.values_mut().filter(|vigne| vigne.provider == provider) {
            if let Some(repo) = provider.repo_at(&vigne.address, url) {
                vigne.repo = repo;
            }
        }
    }

    /// Reads `text` as if it were the file at `path`.
    pub fn parse(path: &Path, text: &str, environment: &Environment) -> Result<Self, ConfigError> {
        let mut warnings = vec![];
        let mut file: VignesFile = yaml::parse(path, text, &mut warnings)?;
        let section = file.models.take().unwrap_or_default();
        let settings = section.settings().map_err(|problem| ConfigError::at(path, problem))?;
        let ModelsSection { provider, worker, conductor, api_key_env, base_url, prices, .. } = section;
        let prices = prices.into_iter().flatten().map(|(model, price)| (model, price.rates())).collect();
        let provider = provider.map_or("anthropic".into(), |name| name.trim().to_lowercase());
        let named = model_id(worker);
        let (is_worker_named, worker) = (named.is_some(), named.or(default_model(&provider).map(str::to_owned)));
        let models = Models { provider, worker, is_worker_named, api_key_env, base_url, settings, prices };
        let dashboard =
            file.dashboard.take().unwrap_or_default().check().map_err(|problem| ConfigError::at(path, problem))?;
        let webhooks = file
            .webhooks
            .take()
            .map(WebhooksSection::check)
            .transpose()
            .map_err(|problem| ConfigError::at(path, problem))?;
        let agent = agent::harness(file.agent.as_ref()).map_err(|problem| ConfigError::at(path, problem))?;

        let limits =
            file.limits.take().unwrap_or_default().check().map_err(|problem| ConfigError::at(path, problem))?;
        let bare = SandboxSettings { limits: limits.resources, ..SandboxSettings::default() };
        let sandbox = file.sandbox.iter().flat_map(|forms| &forms.0).fold(bare, |below, sandbox| sandbox.over(below));

        let (default_provider, usual) = file.pressoir_for(None);
        let mut hosts = BTreeMap::from_iter(usual.host.map(|host| (default_provider, host)));
        let mut token_variables = BTreeMap::from_iter(usual.token_env.map(|name| (default_provider, name)));
        let mut vignes = BTreeMap::<String, Vigne>::new();
        for (name, section) in file.vignes.take().unwrap_or_default() {
            let wrong = |problem| ConfigError::at(path, format!("vigne {name}: {problem}"));
            let local = |checkout: &String| environment.path(checkout, path.parent().unwrap_or(path));
            let checkout = section.path.as_ref().map(local);
            let (provider, pressoir) = file.pressoir_for(section.pressoir.as_ref());
            if let Some(host) = pressoir.host
                && *hosts.entry(provider).or_insert(host.clone()) != host
            {
                return Err(wrong(format!(
                    "a vignoble has one {}; give {host} a vignoble of its own",
                    provider.name()
                )));
            }
            if let Some(variable) = pressoir.token_env
                && *token_variables.entry(provider).or_insert(variable.clone()) != variable
            {
                let forge = provider.name();
                return Err(wrong(format!(
                    "a vignoble has one bot on {forge}; give its vignes one `pressoir.token_env`"
                )));
            }
            let vigne =
                Vigne::new(&name, section, &file, &models, (&sandbox, limits.budgets), checkout).map_err(wrong)?;
            if let Some(twin) =
                vignes.values().find(|other| other.provider == provider && other.repo.eq_ignore_ascii_case(&vigne.repo))
            {
                return Err(wrong(format!("{} is already the repo of {}; remove one of them", vigne.repo, twin.name)));
            }
            vignes.insert(name, vigne);
        }

        if token_variables.values().any(|variable| !Environment::is_name(variable)) {
            return Err(ConfigError::at(
                path,
                "pressoir.token_env must be the name of a variable, not the token itself",
            ));
        }

        let poll_interval = file.poll_interval.map_or(Duration::from_secs(30), |span| span.0);
        let retention = file.retention.map_or(Some(Duration::from_hours(90 * 24)), |it| it.0);
        if poll_interval.is_zero() {
            return Err(ConfigError::at(path, "poll_interval must be more than 0"));
        }
        let notify = file.notify.map(|notify| notify.command);
        Ok(Self {
            default_provider,
            hosts,
            token_variables,
            poll_interval,
            retention,
            limits,
            tmux: file.tmux.unwrap_or(false),
            conductor_model: model_id(conductor),
            notify,
            dashboard,
            webhooks,
            models,
            agent,
            sandbox,
            vignes,
            warnings,
        })
    }
}

fn model_id(choice: Option<Forms<ModelChoice>>) -> Option<String> {
    choice?.0.pop()?.id
}

impl Vigne {
    fn new(
        name: &str,
        own: VigneSection,
        file: &VignesFile,
        models: &Models,
        (sandbox, budgets): (&SandboxSettings, Budgets),
        path: Option<PathBuf>,
    ) -> Result<Self, String> {
        let (provider, pressoir) = file.pressoir_for(own.pressoir.as_ref());
        let process = own.process.unwrap_or("swe".into());
        check_name("vigne name", name).and(check_name("process name", &process)).map_err(|error| error.to_string())?;
        own.default_branch.as_deref().map(check_branch).transpose().map_err(|error| error.to_string())?;
        let approvers = own.approvers.or(file.approvers.clone()).map(|forms| forms.0).unwrap_or_default();
        let sandboxes = own.sandbox.iter().flat_map(|forms| &forms.0);
        let grace = own.post_merge_grace.or(file.post_merge_grace).map_or(Duration::from_mins(5), |span| span.0);
        let agent = models.serving(agent::harness(own.agent.as_ref().or(file.agent.as_ref()))?);
        let agent = AgentChoice { named_model: model_id(own.model).or(agent.named_model), ..agent };
        let model = agent.named_model.clone().or(models.worker.clone());
        let vigne = Self {
            name: name.into(),
            provider,
            repo: repo_path(&own.repo, pressoir.org.as_deref())?,
            address: own.repo,
            covered_by: None,
            is_leaving: false,
            exclude: own.exclude.unwrap_or_default(),
            process,
            default_branch: own.default_branch.map(Into::into),
            path,
            setup: own.setup,
            tests: own.tests.unwrap_or_default(),
            agent,
            model: model.ok_or("no model is chosen; set `models: {worker: {id: ...}}`")?,
            mr: own.mr.unwrap_or_default(),
            budgets: own.limits.unwrap_or_default().over(budgets)?,
            auto_merge: own.auto_merge.or(file.auto_merge).unwrap_or(false),
            auto_review: own.auto_review.or(file.auto_review).unwrap_or(true),
            reviewers: own
                .reviewers
                .or(file.reviewers.clone())
                .map(|names| names.iter().filter_map(|name| username(name)).collect()),
            post_merge_grace: own.monitor_post_merge.unwrap_or(true).then_some(grace),
            sandbox: sandboxes.fold(sandbox.clone(), |below, sandbox| sandbox.over(below)),
            label: own.worker.and_then(|worker| worker.label).as_deref().map(worker_label).transpose()?,
            branch: own.branch.unwrap_or("pinard/{run}".into()),
            commit_message: own.commit_message.unwrap_or("{title}".into()),
            approver_role: approvers.iter().filter_map(|approver| approver.min_role).min(),
            approvers: approvers.into_iter().filter_map(|approver| approver.name).collect(),
            trusted_role: own.trusted_role.or(file.trusted_role).unwrap_or(Role::Developer),
            trusted_bots: (own.trusted_bots.as_ref().or(file.trusted_bots.as_ref()).into_iter().flatten())
                .map(|name| name.trim().trim_start_matches('@').to_owned())
                .collect(),
        };
        let Budgets { cost_per_run, cost_per_day, vignes_cost_per_day, .. } = vigne.budgets;
        if cost_per_run.or(cost_per_day).or(vignes_cost_per_day).is_some() && !models.prices.has(&vigne.model) {
            return Err(format!(
                "{} has no price, so no limit of cost would hold; give it one in models.prices",
                vigne.model
            ));
        }
        if vigne.group().unwrap_or(&vigne.repo).contains('*') {
            return Err("`repo` has a * within it; write `group/*`, and leave projects out with `exclude`".into());
        } else if vigne.group().is_none() && !vigne.exclude.is_empty() {
            return Err("`exclude` needs a `repo` such as `group/*`; remove it".into());
        } else if vigne.group().is_some() && vigne.path.is_some() {
            return Err("`path` is one project's checkout; remove it, or give that project a vigne of its own".into());
        } else if vigne.sandbox.rootfs.is_some() && vigne.sandbox.kind == Isolation::None {
            return Err("`sandbox.rootfs` needs the sandbox; remove it, or say `kind: bubblewrap`".into());
        }
        if !vigne.branch.contains("{run}") {
            return Err("`branch` must contain {run}, so that no two runs share a branch".into());
        }
        check_branch(&route::fill(&vigne.branch, &[("run", "x")])).map_err(|error| error.to_string())?;
        Ok(vigne)
    }

    /// One of the vignes that this group's stands for.
    pub(crate) fn for_member(&self, name: VigneName, path: &str) -> Self {
        Self {
            name,
            repo: path.into(),
            address: path.into(),
            covered_by: Some(self.name.clone()),
            is_leaving: self.covers(path).is_none(),
            exclude: vec![],
            ..self.clone()
        }
    }

    /// The names of the folders in `vignes/` that may have its instructions and processes. The first that has them counts.
    pub fn folders(&self) -> impl Iterator<Item = &VigneName> {
        [&self.name].into_iter().chain(&self.covered_by)
    }

    /// This vigne's people, given the bot's account and the owner.
    pub fn people(&self, bot: &str, owner: Option<&str>) -> People {
        People {
            bot: bot.to_owned(),
            owner: owner.map(str::to_owned),
            approvers: self.approvers.clone(),
            approver_role: self.approver_role,
            trusted_role: self.trusted_role,
            trusted_bots: self.trusted_bots.clone(),
            requester: None,
            shown_until: None,
        }
    }

    /// Who is asked to review a merge request that `requester` has asked for.
    pub fn reviewers(&self, account: &Account, requester: Option<&str>) -> Vec<String> {
        let usual = || account.reviewer.as_deref().or(requester).or(account.owner.as_deref()).map(str::to_owned);
        self.reviewers.clone().unwrap_or_else(|| Vec::from_iter(usual()))
    }

    /// The branch of a run.
    pub fn branch(&self, run: &RunId, issue: Option<u64>) -> BranchName {
        self.fill(&self.branch, run, issue, "").into()
    }

    /// The message of a commit that Pinard makes.
    pub fn commit_message(&self, run: &RunId, issue: Option<u64>, title: &str) -> String {
        self.fill(&self.commit_message, run, issue, title)
    }

    fn fill(&self, template: &str, run: &RunId, issue: Option<u64>, title: &str) -> String {
        let issue = issue.unwrap_or(0).to_string();
        route::fill(template, &[("run", run.as_str()), ("issue", &issue), ("vigne", &self.name), ("title", title)])
    }
}
