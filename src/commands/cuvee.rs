//! `aoc cuvee`

use pinard_types::action::{Action, CreateCuvee, Cuvee, Cuvees, ListCuvees, MrLink, OpenCuveeMr};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make the branch cuvee/NAME from the default branch
    Create {
        name: String,
        /// Needed if there are several
        #[arg(long, value_name = "VIGNE")]
        project: Option<String>,
    },
    /// Open the merge request from a cuvée to the default branch, for a person to merge
    Open {
        name: String,
        /// Needed if there are several
        #[arg(long, value_name = "VIGNE")]
        project: Option<String>,
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
    },
    /// List the cuvées, with the merge requests into and from each
    List {
        /// By default all
        #[arg(long, value_name = "VIGNE")]
        project: Option<String>,
    },
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        match self {
            Self::Create { name, project } => {
                let cuvee: Cuvee = link::act(environment, Action::CreateCuvee(CreateCuvee { project, name })).await?;
                output::report(json, &cuvee, &cuvee.branch);
                output::tell(format!("Issues with the label target:{} are merged into it.", cuvee.branch));
            }
            Self::Open { name, project, title } => {
                let mr: MrLink =
                    link::act(environment, Action::OpenCuveeMr(OpenCuveeMr { project, name, title })).await?;
                output::report(json, &mr, &mr.url);
            }
            Self::List { project } => {
                let Cuvees { cuvees } = link::act(environment, Action::ListCuvees(ListCuvees { project })).await?;
                if json || cuvees.is_empty() {
                    output::report(json, &cuvees, "There is no cuvée. `aoc cuvee create NAME` makes one.");
                } else {
                    output::table(
                        ["VIGNE", "CUVÉE", "MERGED", "OPEN", "ITS MR"],
                        cuvees.into_iter().map(row).collect(),
                    );
                }
            }
        }
        Ok(())
    }
}

fn row(cuvee: Cuvee) -> [String; 5] {
    let numbers = |iids: &[u64]| {
        if iids.is_empty() {
            "-".into()
        } else {
            iids.iter().map(|iid| format!("!{iid}")).collect::<Vec<_>>().join(" ")
        }
    };
    [
        cuvee.project,
        cuvee.branch,
        numbers(&cuvee.merged),
        numbers(&cuvee.open),
        numbers(cuvee.mr.map(|mr| mr.iid).as_slice()),
    ]
}
