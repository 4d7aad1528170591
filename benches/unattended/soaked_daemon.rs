//! A daemon on a simulated clock, in a process of its own so that its memory can be read.

use std::time::Duration;

use jiff::Timestamp;
use pinard_config::Environment;
use pinard_types::{Clock, ManualClock, RunState};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::world::{Clocked, eventually};

pub const COMMAND: &str = "soaked-daemon";

/// One run in this many has a merge request.
pub const ONE_IN: usize = 20;

/// Most runs only answer and close their issue. The others have a worktree, an agent, a merge request and `tend`.
const WORK: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const step = defineTask('step', (definition) => definition);
export async function process(inputs, ctx) {
  const act = (name, args) => ctx.task(step, { kind: 'action', action: { name, args } });
  if (Number(inputs.issueId) % 20) return act('update_issue', { comment: 'That is so already.', state: 'closed' });
  await ctx.task(step, { kind: 'agent', agent: { prompt: 'Work.', outputSchema: { type: 'object' } } });
  await act('open_mr', { title: 'Work' });
}";

/// Each line of its input is `advance SECONDS` or `token TOKEN`. It answers with the number of live runs once it rests.
pub async fn serve(now: Timestamp) -> bool {
    let (mut environment, clock) = (Environment::of_process(), ManualClock::new(now));
    let builtins = |file: &str| Some(if file == "tend.js" { include_str!("../../processes/tend.js") } else { WORK });
    let daemon = Clocked::start_in(&environment, &clock, builtins).await;
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        let overview = || daemon.control.act(pinard_types::action::Action::GetOverview(Default::default()));
        let rests = async || {
            let status: pinard_types::Status =
                serde_json::from_value(overview().await.unwrap()["status"].take()).unwrap();
            let is_done = status.polled_at == Some(clock.now()) && status.items_due == 0;
            (is_done && status.runs.iter().all(|run| run.state != RunState::Running)).then_some(status.runs.len())
        };
        match eventually(rests).await {
            Some(live) => println!("{live}"),
            None => panic!("{:#}", overview().await.unwrap()),
        }
        match lines.next_line().await.unwrap().as_ref().and_then(|line| line.split_once(' ')) {
            Some(("advance", seconds)) => clock.advance(Duration::from_secs(seconds.parse().unwrap())),
            Some((_, token)) => {
                environment.variables.insert("PINARD_GITLAB_TOKEN".into(), token.into());
                daemon.reload(&environment, &clock).await;
            }
            None => break,
        }
    }
    daemon.stop().await;
    true
}
