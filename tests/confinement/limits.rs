//! Tasks that would take the machine. Each stops by itself at a few times its limit, should nothing else stop it.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::{
    broker::assert_has,
    world::{Plan, World},
};

const PROCESS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const task = defineTask('greedy', ({ command }) => ({ kind: 'shell', shell: { command } }));
export async function process(inputs, ctx) {
  await ctx.task(task, { command: 'echo Kept >earlier' });
  await ctx.task(task, inputs);
}";

/// Root is exempt from some limits, and could change the machine's cgroups.
async fn start_unprivileged(world: &mut World) {
    if !rustix::process::getuid().is_root() {
        return world.start().await;
    }
    let (built, program) = (env!("CARGO_BIN_EXE_aoc"), world.home.root().join("aoc"));
    fs::hard_link(built, &program).or_else(|_| fs::copy(built, &program).map(drop)).unwrap();
    fs::set_permissions(world.home.root(), fs::Permissions::from_mode(0o755)).unwrap();
    world.home.sh("chown -R 65534:65534 ~/work ~/.config").await;
    let args = ["--reuid=65534", "--regid=65534", "--clear-groups", program.to_str().unwrap(), "daemon"];
    world.start_as(world.home.program("setpriv", &args)).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_task_is_stopped_at_each_limit_and_another_run_goes_on() {
    let settings = "limits: {memory: 100MB, processes: 60, disk: 30MB}";
    let mut world = World::not_started(Plan { sandbox: "bubblewrap", settings, ..Plan::default() }).await;
    world.home.write("vignes/pricing/processes/greedy.js", PROCESS);
    start_unprivileged(&mut world).await;
    let cases = [
        (
            "{ head -c 400000000 /dev/zero; sleep 600; } | tail",
            "100.0 MB of memory. If it needs that much, raise limits.memory",
        ),
        (
            "for _ in $(seq 240); do sleep 600 & done; wait",
            "60 processes and threads. If it needs that much, raise limits.processes",
        ),
        ("echo Small >small; head -c 120000000 /dev/zero | tee -a README.md >junk; sleep 600", "raise limits.disk"),
    ];
    for (number, (command, _)) in cases.iter().enumerate() {
        let (id, args) = (format!("r{number}"), json!({"command": command}).to_string());
        world
            .aoc(&["spawn", "--project", "pricing", "--process", "greedy", "--run-id", &id, "--args", &args])
            .await
            .succeeds();
    }
    world.owners_issue().await;
    for (number, (_, said)) in cases.iter().enumerate() {
        let run = world.run_shows(&format!("r{number}"), "state", "failed").await;
        assert_has(run["waiting_for"].as_str().unwrap(), said);
    }
    world.green_mr().await;
    let left = world.home.sh("cd .state/worktrees/r2 && cat earlier small && find . -size +1M && ls README.md").await;
    assert_eq!(left, "Kept\nSmall\nREADME.md\n");
}
