//! `aoc process new` and `aoc process check`

use std::{fs, sync::Arc};

use console::style;
use pinard_config::Environment;
use pinard_engine::{Answers, Ending, Engine, NewRun, Progress, TYPE_DECLARATIONS};
use pinard_types::{Inputs, SystemClock, check_name};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::Context;
use crate::{
    builtins,
    failure::{Failure, Outcome},
    output, source,
};

const DECLARATIONS_FILE: &str = "babysitter-sdk.d.ts";

#[derive(clap::Subcommand)]
pub enum Args {
    /// Write pinard/NAME/process.js, with type declarations for your editor
    New {
        name: String,
        /// Start from a copy of this built-in process, such as swe
        #[arg(long, value_name = "NAME")]
        from: Option<String>,
    },
    /// Load processes and dry-run them
    Check {
        /// By default all in ./pinard/
        #[arg(value_name = "FILE|NAME")]
        processes: Vec<String>,
        /// Inputs, merged over made-up default ones
        #[arg(long, value_name = "JSON", value_parser = super::json_object)]
        args: Option<Map<String, Value>>,
    },
}

impl Args {
    pub(super) async fn run(self, context: Context<'_>) -> Outcome {
        match self {
            Self::New { name, from } => new(&name, from.as_deref(), context),
            Self::Check { processes, args } => check_all(processes, &args.unwrap_or_default(), context).await,
        }
    }
}

fn new(name: &str, from: Option<&str>, Context { environment, json }: Context) -> Outcome {
    check_name("process name", name).map_err(Failure::usage)?;
    let unknown =
        |from| Failure::usage(format!("there is no built-in process {from}; use one of: {}", builtins::names()));
    let text =
        from.map_or(Ok(builtins::STARTER), |from| builtins::file(&format!("{from}.js")).ok_or_else(|| unknown(from)))?;
    let folder = environment.current_dir.join("pinard").join(name);
    let (file, declarations) = (folder.join("process.js"), folder.join(DECLARATIONS_FILE));
    if file.exists() {
        return Err(Failure::usage(format!("{} exists; choose another name, or remove it", file.display())));
    }
    fs::create_dir_all(&folder).map_err(Failure::at(&folder))?;
    fs::write(&declarations, TYPE_DECLARATIONS).map_err(Failure::at(&declarations))?;
    let text = format!("// @ts-check\n/// <reference path=\"./{DECLARATIONS_FILE}\" />\n\n{text}");
    fs::write(&file, text).map_err(Failure::at(&file))?;
    output::report(
        json,
        &json!({"file": file, "declarations": declarations}),
        format!("Wrote pinard/{name}/process.js"),
    );
    output::tell(format!("\nNext:\n  aoc run {name} --dry-run\n  aoc run {name} --prompt \"...\""));
    Ok(())
}

async fn check_all(
    mut processes: Vec<String>,
    args: &Map<String, Value>,
    Context { environment, json }: Context<'_>,
) -> Outcome {
    if processes.is_empty() {
        let folders = fs::read_dir(environment.current_dir.join("pinard")).into_iter().flatten().flatten();
        let names =
            folders.filter(|folder| folder.path().join("process.js").is_file()).map(|folder| folder.file_name());
        processes = names.map(|name| format!("pinard/{}/process.js", name.display())).collect();
        processes.sort();
    }
    if processes.is_empty() {
        return Err(Failure::usage("there is no pinard/*/process.js here; name a file, or run `aoc process new NAME`"));
    }
    let (engine, mut failures) = (Engine::new(Arc::new(SystemClock)), 0);
    for process in &processes {
        match check(&engine, process, args, environment).await {
            Ok(steps) => {
                let line = format!("{} {process}: {steps} step(s)", style("✓").green());
                output::report(json, &json!({"process": process, "ok": true, "steps": steps}), line);
            }
            Err(failure) => {
                failures += 1;
                let line = format!("{} {process}: {}", style("✗").red(), output::printable(failure.message()));
                output::report(json, &json!({"process": process, "ok": false, "error": failure.message()}), line);
            }
        }
    }
    if failures == 0 { Ok(()) } else { Err(Failure::failed(format!("{failures} of {} did not pass", processes.len()))) }
}

/// Gives the number of steps. The inputs are those of a run on an issue, so that it goes the way it would there.
async fn check(engine: &Engine, process: &str, args: &Map<String, Value>, environment: &Environment) -> Outcome<usize> {
    let found = source::find(process, environment)?;
    let inputs = Inputs {
        project: "example".into(),
        host: "gitlab.example.com".into(),
        repo: "group/example".into(),
        encoded_repo: "group%2Fexample".into(),
        target_branch: "main".into(),
        session: "check".into(),
        assignee: "pinard".into(),
        reviewer: "owner".into(),
        requester: "owner".into(),
        auto_review: "true".into(),
        test_strategy: "local".into(),
        test_command: "make test".into(),
        issue_id: "1".into(),
        parcelle: "example".into(),
        run_id: "check".into(),
        prompt: "An example".into(),
    };
    let run = NewRun {
        id: inputs.run_id.parse().map_err(Failure::failed)?,
        process: found.name,
        source: found.source,
        inputs: inputs.under(args),
        env: Default::default(),
        dry_run: true,
    };
    let (warn, warnings) = std::sync::mpsc::channel();
    let watch = move |progress| {
        if let Progress::Warning { message } = progress {
            _ = warn.send(message);
        }
    };
    let summary = engine.dry_run(run, Answers::new(), watch, CancellationToken::new()).await?;
    // A process may catch the error of a task that can never work.
    let broken = summary.steps.iter().find_map(|step| Some((&step.task, step.result.as_ref()?.as_ref().err()?)));
    match (&summary.ending, broken) {
        (Some(Ending::Failed(cause)), _) => Err(Failure::failed(cause)),
        (_, Some((task, error))) => Err(Failure::failed(format!("task {task}: {error}"))),
        _ => warnings.try_recv().map_or(Ok(summary.steps.len()), |warning| Err(Failure::failed(warning))),
    }
}
