//! `aoc capsule fund`

use pinard_config::{Models, Nats, parse_tokens};
use pinard_fleet::{Funder, Link, Role};
use pinard_types::action::{CapsuleId, Pledge, PledgeStanding, PledgeState, funder_name};
use serde_json::json;

use crate::{
    commands::{Context, daemon::log},
    failure::{Failure, Outcome},
    model, nats, output, signals,
};

#[derive(clap::Args)]
pub struct Args {
    /// As the owner's `aoc capsule offer` printed it
    id: CapsuleId,
    /// How many tokens to pay for, such as 500k or 2M
    #[arg(long, value_name = "COUNT", value_parser = parse_tokens)]
    tokens: u64,
    /// The model to pay for [default: the one that the owner would use]
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// Your name as a funder [default: nats.user]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        if self.tokens == 0 {
            return Err(Failure::usage("--tokens must be more than 0"));
        }
        log::to_standard_error(environment);
        let mut warnings = vec![];
        let settings = Nats::load(environment, &mut warnings)?;
        warnings.iter().for_each(output::warn);
        let name =
            self.name.as_ref().or(settings.user.as_ref()).map(|name| funder_name(name)).filter(|it| !it.is_empty());
        let name = name.ok_or_else(|| Failure::usage("say who you are, with --as NAME or with nats.user"))?;
        let link = Link::open(&nats::address(&settings), &self.id.vignoble, &Role::Funder(name.clone())).await?;

        let id = self.id.to_string();
        let capsule =
            Funder::inquire(&link, &id, &name).await.map_err(|why| Failure::failed(output::printable(&why)))?;
        if capsule.state.is_final() {
            return Err(Failure::failed(format!(
                "{id} takes no funds: its run has ended, or its owner has cancelled it"
            )));
        }
        // The key and its address come from this machine alone, so the owner cannot have it sent elsewhere.
        let model_id = self.model.unwrap_or(output::printable(&capsule.model));
        let models: Models = model::from_variables(Some(&model_id), environment)?;
        model::require_key(&models, environment)?;
        let funder = Funder::new(name, self.tokens, model::connect(&models, environment)?, model_id.clone());
        let (url, stop) = (output::printable(&capsule.url), signals::stop_on_signal()?);
        output::tell(format!("Pledging {} tokens of {model_id} to {url}. Ctrl-C withdraws the rest.", self.tokens));

        let mut reporter = Reporter { id: &id, spent: 0, accepted: None, spent_by_all: capsule.spent_by_all };
        let served = funder.serve(&link, &id, &stop, |pledge, standing| reporter.follow(pledge, standing)).await;
        let Pledge { funder, tokens, spent, state, .. } = funder.pledge();
        let by_all = reporter.spent_by_all.max(spent);
        let result = json!({"capsule": id, "funder": funder, "tokens": tokens, "spent": spent, "state": state, "spent_by_all": by_all});
        output::report(
            json,
            &result,
            format!("You paid for {spent} of {tokens} tokens, and all funders for {by_all}."),
        );
        served.map_err(Failure::failed)?;
        match state {
            PledgeState::Spent => Err(Failure::Waiting(format!(
                "what is left does not cover the run's next request; top it up with `aoc capsule fund {id} --tokens N`"
            ))),
            _ => Ok(()),
        }
    }
}

/// Says what has changed.
struct Reporter<'a> {
    id: &'a str,
    spent: u64,
    accepted: Option<bool>,
    spent_by_all: u64,
}

impl Reporter<'_> {
    fn follow(&mut self, pledge: &Pledge, standing: Option<&PledgeStanding>) {
        if let Some(standing) = standing {
            self.spent_by_all = standing.spent_by_all;
            match self.accepted.replace(standing.accepted) {
                None if !standing.accepted => {
                    output::tell(format!(
                        "Waiting for the owner's `aoc capsule accept {} {}`.",
                        self.id, pledge.funder
                    ));
                }
                None | Some(false) if standing.accepted => output::tell("The owner has accepted you."),
                _ => {}
            }
        }
        if std::mem::replace(&mut self.spent, pledge.spent) != pledge.spent {
            output::tell(format!("{} of {} tokens used", pledge.spent, pledge.tokens));
        }
    }
}
