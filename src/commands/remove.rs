//! `aoc remove vigne`

use pinard_config::{Config, ScheduleFile, Vignoble, remove_vigne, replace_file};
use pinard_daemon::Offline;
use serde_json::json;

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    output,
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Stop watching a repository or a group; its finished runs, its memory and its mirror stay
    Vigne {
        /// Its name in vignes.yaml
        name: String,
    },
}

impl Args {
    pub(super) fn run(self, Context { environment, json }: Context) -> Outcome {
        let (Self::Vigne { name }, vignoble) = (self, Vignoble::find(environment)?);
        let (edited, state) = (remove_vigne(&vignoble, &name, environment)?, Offline::open(&vignoble)?);
        let config = state.knowing(Config::load(&vignoble, environment)?)?;
        let is_its = |vigne: &str| config.written_as(vigne) == name;
        if let Some(run) = state.live_runs()?.iter().find(|run| is_its(run.vigne())) {
            return Err(Failure::failed(format!(
                "{name} stays, since its run {0} has not ended; wait for that, or use `aoc stop {0}`",
                run.id()
            )));
        }
        if let Some((schedule, _)) = ScheduleFile::read(&vignoble)?.schedules.iter().find(|(it, _)| is_its(&it.project))
        {
            return Err(Failure::failed(format!(
                "{name} stays, since a schedule works in it; first use `aoc schedule remove {}`",
                schedule.name
            )));
        }
        replace_file(&vignoble.file, &edited)?;
        output::report(
            json,
            &json!({"name": name, "file": vignoble.file}),
            format!("Removed {name} from {}", vignoble.file.display()),
        );
        Ok(())
    }
}
