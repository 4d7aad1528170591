//! A simulated GitLab, a scripted model and a vignoble, and how they come to have many waiting runs.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use pinard_sim::{GitLab, IssueRef, ModelServer, Options, Person, Project, Role, Script, Turn};
use pinard_types::{RunState, RunStatus, Status};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, time::sleep};

use crate::{Result, daemon::Daemon};

/// How far GitLab's clock is behind. The daemon looks more closely at what has just changed, and with this a restart
/// finds runs that have waited for an hour.
pub const AGE: SignedDuration = SignedDuration::from_hours(1);
/// The vigne with the large repository and the built-in process.
pub const LARGE: &str = "large";
const SECOND: Duration = Duration::from_secs(1);

pub struct World {
    pub gitlab: GitLab,
    pub model: ModelServer,
    pub owner: Person,
    /// The project of the vigne `v0`, then of `v1`, and so on.
    pub projects: Vec<Project>,
    pub large: Project,
    /// How many wait for an approval.
    pub runs: usize,
    bot: Person,
    aoc: PathBuf,
    home: TempDir,
}

impl World {
    pub async fn new(aoc: &Path, vignes: usize, files: usize) -> Result<Self> {
        let home = tempfile::Builder::new().prefix("pinard-scale.").tempdir()?;
        let now = Arc::new(|| Timestamp::now() - AGE);
        let gitlab = GitLab::start(Options { now, ..Options::new(home.path().join("gitlab")) }).await?;
        let nothing_to_do = Turn::submit(json!({"outcome": "no_change", "summary": "It works as it is."}));
        let model = ModelServer::start(Script::new().task("analyze-work", [nothing_to_do])).await?;
        let [owner, bot] = ["alice", "pinard"].map(|name| gitlab.add_user(name));
        gitlab.add_group_member("g", &owner, Role::Maintainer);
        gitlab.add_group_member("g", &bot, Role::Developer);
        let mut projects = vec![];
        for number in 0..vignes {
            let files = [(".gitlab-ci.yml", "test: {script: ':'}")];
            projects.push(gitlab.add_project(&format!("g/v{number}"), &files).await?);
        }
        let large = gitlab.add_project(&format!("g/{LARGE}"), &[]).await?;
        let world = Self { gitlab, model, owner, projects, large, runs: 0, bot, aoc: aoc.into(), home };

        let credentials = json!({"owner": world.owner.username(), "gitlab": {"host": world.gitlab.url()}});
        write(&world.home().join(".config/pinard/credentials.yaml"), &credentials.to_string())?;
        for number in 0..vignes {
            write(&world.vignoble().join(format!("vignes/v{number}/processes/adopt.js")), include_str!("adopt.js"))?;
        }
        world.fill_large(files).await?;
        // A first run makes its mirror.
        world.configure(None)?;
        let issue = world.assign_issue(&world.large).await?;
        world.work_until("a first run to end", |status| status.runs.iter().any(|run| run.ending.is_some())).await?;
        world.owner.closes(&issue).await?;
        Ok(world)
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn vignoble(&self) -> PathBuf {
        self.home().join("vignoble")
    }

    pub fn aoc(&self, subcommand: &str) -> Command {
        let mut command = self.command(&self.aoc);
        command.arg(subcommand).current_dir(self.vignoble());
        command.envs([("PINARD_GITLAB_TOKEN", self.bot.token()), ("MODEL_KEY", self.model.api_key())]);
        command
    }

    pub async fn assign_issue(&self, project: &Project) -> Result<IssueRef> {
        let issue =
            self.owner.opens_issue(project, "Round the prices", &"They have three decimals. ".repeat(20)).await?;
        self.owner.assigns(&issue, &self.bot).await?;
        Ok(issue)
    }

    /// Adds runs, spread evenly over the vignes, and leaves no daemon running.
    pub async fn grow_to(&mut self, runs: usize) -> Result<()> {
        self.configure(Some("5s"))?;
        let mut issues = BTreeMap::new();
        for number in (self.runs..runs).map(|run| run % self.projects.len()) {
            let project = &self.projects[number];
            let issue = self.assign_issue(project).await?;
            issues.insert((format!("v{number}"), Some(issue.iid())), (project, issue));
        }
        // A run's branch must not exist before the run does.
        let all_wait = |status: &Status| live(status).map(|run| run.state).eq(vec![RunState::Waiting; runs]);
        for run in self.work_until("the runs to start", all_wait).await?.runs {
            let Some((project, issue)) = issues.get(&(run.project, run.issue)) else { continue };
            self.bot.pushes_to(project, &run.branch, &[("work.txt", &run.branch)], "Round the prices").await?;
            self.bot.opens_mr(project, &run.branch, "main", "Round the prices").await?;
            self.owner.comments_on(issue, "@pinard it is pushed").await?;
        }
        self.gitlab.idle().await;
        self.work_until("the runs to wait for approvals", |status| tended(status) == runs).await?;
        self.runs = runs;
        self.configure(None)
    }

    /// Runs a daemon until it `is_there`, and has no more to write to GitLab.
    async fn work_until(&self, what: &str, is_there: impl Fn(&Status) -> bool) -> Result<Status> {
        let mut daemon = Daemon::start(self)?;
        let status = daemon.until(what, 2 * SECOND, |_, status| Some(status).filter(&is_there)).await?;
        let writes = || self.gitlab.requests().iter().filter(|request| request.method != "GET").count();
        let mut before = None;
        while before.replace(writes()) != before {
            sleep(SECOND).await;
        }
        daemon.stop().await?;
        Ok(status)
    }

    fn configure(&self, poll_interval: Option<&str>) -> Result<()> {
        let vigne = |number| (format!("v{number}"), json!({"repo": format!("g/v{number}"), "process": "adopt"}));
        let mut vignes: BTreeMap<_, Value> = (0..self.projects.len()).map(vigne).collect();
        vignes.insert(LARGE.into(), json!({"repo": self.large.path()}));
        let models = json!({
            "provider": "openai", "worker": {"id": "scripted"}, "api_key_env": "MODEL_KEY", "base_url": self.model.base_url()
        });
        let mut settings = json!({"auto_merge": true, "sandbox": "bubblewrap", "models": models, "vignes": vignes});
        if let Some(interval) = poll_interval {
            settings["poll_interval"] = interval.into();
        }
        write(&self.vignoble().join("vignes.yaml"), &settings.to_string())
    }

    /// Pushes that many files of about 4 kB, fifty to a folder.
    async fn fill_large(&self, files: usize) -> Result<()> {
        let (checkout, mut random) = (self.home().join("checkout"), fastrand::Rng::with_seed(1));
        for file in 0..files {
            let lines = (0..100).map(|line| format!("export const price{line} = {};\n", random.u64(..) >> 10));
            write(&checkout.join(format!("src/{}/{file}.js", file / 50)), &lines.collect::<String>())?;
        }
        let url = self.large.http_url().replace("://", &format!("://oauth2:{}@", self.owner.token()));
        let script = "git init -q && git add . && git -c user.name=Alice -c user.email=alice@example.com commit -qm Start \
                      && git push -q \"$0\" HEAD:refs/heads/main";
        let pushed = self.command(Path::new("sh")).args(["-c", script, &url]).current_dir(checkout).status().await?;
        if pushed.success() { Ok(()) } else { Err("the large repository could not be pushed".into()) }
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.home()).env("PATH", env::var_os("PATH").unwrap_or_default());
        command.stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
        command
    }
}

pub fn live(status: &Status) -> impl Iterator<Item = &RunStatus> {
    status.runs.iter().filter(|run| run.ending.is_none())
}

/// How many runs wait in the built-in `tend`, with a merge request that lacks only an approval.
pub fn tended(status: &Status) -> usize {
    let in_tend = live(status).filter(|run| run.step.as_deref() == Some("Tend the MR"));
    in_tend.filter(|run| run.waiting_for.as_deref() == Some("an approval")).count()
}

fn write(path: &Path, text: &str) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(path, text)?)
}
