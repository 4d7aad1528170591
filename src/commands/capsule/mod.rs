//! `aoc capsule`

mod fund;

use pinard_types::action::{
    AcceptFunder, Action, CancelCapsule, CapsuleId, CapsuleStatus, Capsules, ListCapsules, OfferCapsule, Pledge,
    PledgeState,
};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Offer an issue for colleagues to fund; your own key no longer pays for it
    Offer {
        /// Needed if there are several
        #[arg(long, value_name = "VIGNE")]
        project: Option<String>,
        #[arg(long, value_name = "NUMBER")]
        issue: u64,
    },
    /// Pay for a capsule with your own model key, for as long as this command runs
    Fund(fund::Args),
    /// Let a funder pay for a capsule, and so see and answer its agent's requests
    Accept { id: CapsuleId, funder: String },
    /// Take an offer back, so that your own key pays again
    Cancel { id: CapsuleId },
    /// List the capsules, with what each funder has pledged and paid
    List,
}

impl Args {
    pub(super) async fn run(self, context: Context<'_>) -> Outcome {
        let Context { environment, json } = context;
        let act = async |action| link::act::<CapsuleStatus>(environment, action).await;
        match self {
            Self::Fund(args) => args.run(context).await?,
            Self::Offer { project, issue } => {
                let capsule = act(Action::OfferCapsule(OfferCapsule { project, issue })).await?;
                output::report(json, &capsule, &capsule.id);
                output::tell(format!(
                    "A colleague funds it with `aoc capsule fund {0} --tokens N`, and you accept them with `aoc capsule \
                     accept {0} NAME`.\nThe issue is assigned to the bot, and needs approval like any other.",
                    capsule.id
                ));
            }
            Self::Accept { id, funder } => {
                let capsule = act(Action::AcceptFunder(AcceptFunder { capsule: id.to_string(), funder })).await?;
                output::report(json, &capsule, format!("Accepted for {id}: {}", capsule.accepted.join(", ")));
            }
            Self::Cancel { id } => {
                let capsule = act(Action::CancelCapsule(CancelCapsule { capsule: id.to_string() })).await?;
                output::report(
                    json,
                    &capsule,
                    format!("{id} is cancelled. Your own key pays for its issue from now on."),
                );
            }
            Self::List => {
                let Capsules { capsules } = link::act(environment, Action::ListCapsules(ListCapsules {})).await?;
                if json || capsules.is_empty() {
                    output::report(json, &capsules, "There is no capsule. `aoc capsule offer --issue N` makes one.");
                } else {
                    let rows = capsules.iter().flat_map(rows).collect();
                    output::table(["CAPSULE", "STATE", "FUNDER", "PLEDGED", "PAID", "PLEDGE"], rows);
                }
            }
        }
        Ok(())
    }
}

/// One for each pledge.
fn rows(capsule: &CapsuleStatus) -> Vec<[String; 6]> {
    let (id, state) = (&capsule.id, capsule.state.replace('_', " "));
    let row = |Pledge { funder, tokens, spent, state: standing, .. }: &Pledge| {
        let standing = match standing {
            PledgeState::Open if !capsule.accepted.contains(funder) => "not yet accepted",
            PledgeState::Open => "open",
            PledgeState::Silent => "its machine does not answer",
            PledgeState::Spent => "spent",
            PledgeState::Withdrawn => "withdrawn",
            PledgeState::Released => "no longer needed",
        };
        [id.clone(), state.clone(), output::printable(funder), tokens.to_string(), spent.to_string(), standing.into()]
    };
    if capsule.pledges.is_empty() {
        return vec![[id, &state, "-", "0", "0", "-"].map(String::from)];
    }
    capsule.pledges.iter().map(row).collect()
}
