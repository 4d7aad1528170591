//! `aoc mcp`

use std::sync::Arc;

use pinard_config::Vignoble;

use super::Context;
use crate::{
    conductor::Toolbox,
    failure::{Failure, Outcome},
};

#[derive(clap::Args)]
pub struct Args {
    /// Reach only this parcelle's runs
    #[arg(long, value_name = "NAME")]
    parcelle: Option<String>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, .. }: Context<'_>) -> Outcome {
        let toolbox = Arc::new(Toolbox::new(Vignoble::find(environment)?, self.parcelle));
        let tools = toolbox.tools();
        let call = move |name: String, args| {
            let toolbox = toolbox.clone();
            async move { toolbox.call(toolbox.prepare(&name, &args).await?).await.map(Into::into) }
        };
        pinard_agent::serve_mcp(tools, call, tokio::io::stdin(), tokio::io::stdout()).await.map_err(Failure::failed)
    }
}
