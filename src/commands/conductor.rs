//! `aoc conductor`

use pinard_config::{Config, Vignoble};
use pinard_types::{SystemClock, check_name};

use super::Context;
use crate::{
    conductor::{self, History, Toolbox},
    failure::{Failure, Outcome},
    link, model,
};

#[derive(clap::Args)]
pub struct Args {
    /// Be this parcelle's maître, who sees and steers only its runs
    #[arg(long, value_name = "NAME")]
    parcelle: Option<String>,
    /// Forget the conversation so far
    #[arg(long)]
    new: bool,
}

impl Args {
    pub(super) async fn run(self, Context { environment, .. }: Context<'_>) -> Outcome {
        self.parcelle.as_deref().map(|name| check_name("parcelle", name)).transpose().map_err(Failure::usage)?;
        let vignoble = Vignoble::find(environment)?;
        let Config { models, conductor_model, .. } = Config::load(&vignoble, environment)?;
        model::require_key(&models, environment)?;
        let unchosen = || Failure::usage("no model is chosen; set `models: {conductor: {id: ...}}` in vignes.yaml");
        let name = conductor_model.or(models.worker.clone()).ok_or_else(unchosen)?;
        link::running(&vignoble).await?;
        let mut history = History::open(&vignoble, self.parcelle.as_deref())?;
        if self.new {
            history.messages.clear();
        }
        let toolbox = Toolbox::new(vignoble, self.parcelle);
        conductor::chat(&*model::connect(&models, environment)?, &SystemClock, name, &toolbox, history).await
    }
}
