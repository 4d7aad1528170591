//! `aoc sim`

use std::{
    fs, io,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use pinard_sim::{ModelServer, Options, Server, sample};
use pinard_types::Isolation;
use serde_json::json;

use crate::{
    failure::{Failure, Outcome},
    output, signals,
};

#[derive(clap::Args)]
pub struct Args {
    /// Where its repositories go
    #[arg(long, value_name = "FOLDER")]
    dir: PathBuf,
    /// The port on 127.0.0.1; by default a free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Which forge to simulate
    #[arg(long, default_value = "gitlab")]
    forge: Forge,
    /// On GitLab, whose approval rules to follow
    #[arg(long, default_value = "ce")]
    edition: Edition,
    /// Begin with an issue that the owner has assigned to the bot, and that the scripted model can solve
    #[arg(long)]
    issue: bool,
}

/// A forge that the simulator has.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum Forge {
    GitLab,
    GitHub,
}

impl Forge {
    pub fn name(self) -> &'static str {
        if self == Self::GitLab { "GitLab" } else { "GitHub" }
    }

    pub fn token_variable(self) -> String {
        format!("PINARD_{}_TOKEN", self.name().to_uppercase())
    }

    pub fn options(self, dir: &Path) -> Options {
        if self == Self::GitLab { Options::new(dir) } else { Options::github(dir) }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Edition {
    Ce,
    Ee,
}

impl Args {
    pub(super) async fn run(self) -> Outcome {
        let stop = signals::stop_on_signal()?;
        let edition = match self.edition {
            Edition::Ce => pinard_sim::Edition::Ce,
            Edition::Ee => pinard_sim::Edition::Ee,
        };
        // A trial may use a real model, whose code the pipelines then run.
        let sandbox = pinard_worker::probe(Isolation::Bubblewrap).await;
        let options =
            Options { port: self.port, edition, confine_jobs: sandbox.is_ok(), ..self.forge.options(&self.dir) };
        let server = Server::start(options).await?;
        let sample::Sample { project, owner, reviewer, stranger, pinard } = sample::install(&server).await?;
        if self.issue {
            let issue = owner.opens_issue(&project, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await?;
            owner.assigns(&issue, &pinard).await?;
        }
        let model = ModelServer::start(sample::script()).await?;
        let exports = self.dir.join("exports");
        write_exports(&exports, self.forge, server.url(), pinard.token(), &model).map_err(Failure::at(&exports))?;

        let tokens = json!({"owner": owner.token(), "reviewer": reviewer.token(), "stranger": stranger.token(), "pinard": pinard.token()});
        let scripted = json!({"base_url": model.base_url(), "api_key": model.api_key()});
        output::print_json(
            &json!({"url": server.url(), "project": sample::PROJECT, "tokens": tokens, "model": scripted}),
        );
        if let Err(error) = sandbox {
            output::warn(format!("pipelines run whatever is pushed with no sandbox: {error}"));
        }
        output::tell(format!(
            "Serving a simulated {} and a scripted model; Ctrl-C ends them. `. {}` points another shell at both.",
            self.forge.name(),
            exports.display()
        ));
        stop.cancelled().await;
        Ok(())
    }
}

/// A shell file that leads `aoc` here, and away from the user's real vignoble and credentials.
fn write_exports(file: &Path, forge: Forge, url: &str, token: &str, model: &ModelServer) -> io::Result<()> {
    let credentials = std::path::absolute(file.with_file_name("credentials.yaml"))?;
    let variables = [
        (if forge == Forge::GitLab { "SIM_GITLAB" } else { "SIM_GITHUB" }, url),
        ("SIM_MODEL", &model.base_url()),
        ("PINARD_CREDENTIALS", &credentials.to_string_lossy()),
        (&forge.token_variable(), token),
        ("ANTHROPIC_API_KEY", model.api_key()),
    ]
    .map(|(name, value)| shlex::try_quote(value).map(|value| format!("export {name}={value}\n")));
    let variables: String = variables.into_iter().collect::<Result<_, _>>().map_err(io::Error::other)?;
    let no_proxy = r#"export NO_PROXY="127.0.0.1,${NO_PROXY:-${no_proxy:-}}""#;
    let mut file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(file)?;
    writeln!(file, "unset AOC_CONFIG\n{variables}{no_proxy}")
}
