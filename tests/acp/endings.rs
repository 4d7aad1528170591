//! However its task ends, an agent's processes end with it.

use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

use super::{FAKE_AGENT, prefer_tools};
use crate::world::{Plan, RUN, World};

/// A world whose agent is at work and heeds nothing. The agent and a grandchild in a session of its own each hold
/// one of the connections for as long as they live.
async fn at_work(limits: &str) -> (World, Vec<TcpStream>) {
    let settings = format!("agent: {{command: ['{FAKE_AGENT}', linger], env: [PULSE]}}\nlimits: {{{limits}}}").leak();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // Through the proxy, a connection would end with the task even if its process were left.
    let mut world = World::not_started(Plan { sandbox: "{network: true}", settings, ..Plan::default() }).await;
    world.home.set("PULSE", &listener.local_addr().unwrap().port().to_string());
    prefer_tools(&mut world.home);
    world.home.offer_more_actions();
    world.start().await;
    world.owners_issue().await;
    let mut pulses = vec![];
    for _ in 0..2 {
        pulses.push(world.until("a pulse", async || listener.accept().await.ok()).await.0);
    }
    (world, pulses)
}

async fn all_stop(world: &World, pulses: Vec<TcpStream>) {
    for mut pulse in pulses {
        let ended = crate::world::eventually(async || (pulse.read(&mut [0]).await.unwrap_or(0) == 0).then_some(()));
        assert!(ended.await.is_some(), "a process of the agent is left\n{}", world.log());
    }
}

#[tokio::test]
#[ignore = "needs Node and bubblewrap"]
async fn a_timeout_leaves_no_process() {
    let (world, pulses) = at_work("task_timeout: 10s").await;
    all_stop(&world, pulses).await;
    world.run_shows(RUN, "waiting_for", "analyze-work timed out").await;
}

#[tokio::test]
#[ignore = "needs Node and bubblewrap"]
async fn a_stop_leaves_no_process() {
    let (world, pulses) = at_work("").await;
    world.aoc(&["stop", RUN]).await.succeeds();
    all_stop(&world, pulses).await;
    world.run_shows(RUN, "state", "stopped").await;
    let notices = world.events_of("notification").await;
    assert!(notices.iter().any(|event| event.to_string().contains("Hello over MCP")), "{notices:?}");
}

#[tokio::test]
#[ignore = "needs Node and bubblewrap"]
async fn a_kill_of_the_daemon_leaves_no_process() {
    let (mut world, pulses) = at_work("").await;
    world.kill().await;
    all_stop(&world, pulses).await;
}
