//! Shell tasks, and `node` tasks that name a script.

use pinard_types::ShellSpec;
use serde_json::Value;

use super::{
    Job,
    fields::{Fields, word},
};
use crate::StepWork;

pub fn command(fields: &Fields) -> Job {
    let bare = fields.0[0].as_str().map(String::from);
    let list = fields.get(&["commands"]).as_array().map(|list| list.iter().map(word).collect::<Vec<_>>().join(" && "));
    let command = bare.or_else(|| fields.text(&["command", "script"])).or(list).unwrap_or_default();
    // An empty list gives no arguments, so the command may well be a whole line.
    job(fields, command, Some(args(fields)).filter(|args| !args.is_empty()))
}

pub fn node(fields: &Fields) -> Job {
    job(fields, "node".into(), Some(fields.text(&["entry"]).into_iter().chain(args(fields)).collect()))
}

fn args(fields: &Fields) -> Vec<String> {
    match fields.get(&["args"]) {
        Value::Array(args) => args.iter().filter(|arg| !arg.is_null()).map(word).collect(),
        Value::Null => vec![],
        other => vec![word(other)],
    }
}

fn job(fields: &Fields, command: String, args: Option<Vec<String>>) -> Job {
    let (timeout, flaw) = fields.work_timeout();
    let flaw = flaw.or_else(|| command.trim().is_empty().then(|| "it has no command; give `shell: {command}`".into()));
    let env = fields.get(&["env"]).as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let spec = ShellSpec {
        command,
        args,
        cwd: fields.text(&["cwd"]),
        env: env.map(|(name, value)| (name.clone(), word(value))).collect(),
        timeout,
        expected_exit_code: fields.text(&["expectedExitCode"]).and_then(|code| code.parse().ok()).unwrap_or(0),
    };
    Job { work: StepWork::Shell(spec), schema: None, label: None, flaw }
}
