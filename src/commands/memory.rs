//! `aoc memory`

use pinard_config::{Config, Environment, Vignoble};
use pinard_daemon::Offline;
use pinard_types::action::{Action, Done, Forget, MemSave, Memory, Recall, Recalled, Scope};
use serde::de::DeserializeOwned;

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    link, output,
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the entries, the newest first
    List(Filter),
    /// Show the entries that have any of the words, the best match first
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Add an entry, or replace the one with that title
    Add {
        /// One line, which agents see in their prompt
        title: String,
        /// The details, which they can recall
        content: Option<String>,
        /// For this vigne's runs; the default if there is only one
        #[arg(long, value_name = "VIGNE", group = "scope")]
        project: Option<String>,
        /// For this parcelle's runs
        #[arg(long, value_name = "NAME", group = "scope")]
        parcelle: Option<String>,
        /// For all runs
        #[arg(long, group = "scope")]
        vignoble: bool,
    },
    /// Remove an entry
    Forget {
        /// The entry's number
        id: u64,
    },
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only this vigne's entries, and the vignoble's
    #[arg(long, value_name = "VIGNE")]
    project: Option<String>,
    /// Only this parcelle's entries, and the vignoble's
    #[arg(long, value_name = "NAME")]
    parcelle: Option<String>,
    /// The most entries to show
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        match self {
            Self::List(filter) => {
                let entries = filter.recall(None, environment).await?;
                if json || entries.is_empty() {
                    output::report(json, &entries, "Nothing is saved. Runs add entries, and so does `aoc memory add`.");
                } else {
                    output::table(["ID", "FOR", "BY", "SAVED", "TITLE"], entries.iter().map(row).collect());
                }
            }
            Self::Search { words, filter } => {
                let entries = filter.recall(Some(words.join(" ")), environment).await?;
                let shown: Vec<_> = entries.iter().map(in_full).collect();
                let text =
                    if shown.is_empty() { "No entry has any of those words.".into() } else { shown.join("\n\n") };
                output::report(json, &entries, text);
            }
            Self::Add { title, content, project, parcelle, vignoble } => {
                let scope = match parcelle {
                    Some(_) => Scope::Parcelle,
                    None if vignoble => Scope::Vignoble,
                    None => Scope::Vigne,
                };
                let entry = MemSave { title, content: content.unwrap_or_default(), scope, project, parcelle };
                let saved: Memory = act(environment, Action::MemSave(entry)).await?;
                output::report(json, &saved, format!("Saved entry {} for {}", saved.id, readers(&saved)));
            }
            Self::Forget { id } => {
                let done: Done = act(environment, Action::Forget(Forget { id })).await?;
                output::report(json, &done, format!("Forgot entry {id}"));
            }
        }
        Ok(())
    }
}

impl Filter {
    async fn recall(self, query: Option<String>, environment: &Environment) -> Outcome<Vec<Memory>> {
        let Self { project, parcelle, limit } = self;
        let wanted = Recall { query, id: None, limit, project, parcelle };
        act(environment, Action::Recall(wanted)).await.map(|Recalled { entries }| entries)
    }
}

async fn act<T: DeserializeOwned>(environment: &Environment, action: Action) -> Outcome<T> {
    let vignoble = Vignoble::find(environment)?;
    if pinard_daemon::is_running(&vignoble) {
        return link::act_in(&vignoble, action).await;
    }
    let result =
        Offline::memory(&vignoble, &Offline::open(&vignoble)?.knowing(Config::load(&vignoble, environment)?)?, action)
            .await?;
    serde_json::from_value(result).map_err(Failure::failed)
}

fn readers(entry: &Memory) -> String {
    match entry.scope {
        Scope::Vigne => format!("vigne {}", entry.name),
        Scope::Parcelle => format!("parcelle {}", output::printable(&entry.name)),
        Scope::Vignoble => "the vignoble".into(),
    }
}

fn row(entry: &Memory) -> [String; 5] {
    let author = entry.run.as_ref().map_or("a person".into(), ToString::to_string);
    [entry.id.to_string(), readers(entry), author, output::local_time(entry.saved_at), output::brief(&entry.title, 70)]
}

fn in_full(entry: &Memory) -> String {
    let [id, readers, author, saved, _] = row(entry);
    let content: String = entry.content.lines().map(|line| format!("\n  {line}")).collect();
    output::printable(&format!("{id}: {}\n  For {readers}, by {author}, {saved}{content}", entry.title))
}
