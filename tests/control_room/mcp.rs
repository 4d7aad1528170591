//! `aoc mcp`, through the protocol's TypeScript SDK.

use serde_json::{Value, json};

use crate::{
    broker::assert_has,
    world::{RUN, World},
};

async fn client(world: &World, options: &[&str], calls: Value) -> Value {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/control_room/mcp-client.mjs");
    let (packages, calls) = (concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/mcp"), calls.to_string());
    let args = [&[script, packages, &calls, env!("CARGO_BIN_EXE_aoc"), "mcp"], options].concat();
    world.home.finish(world.home.program("node", &args)).await.succeeds().json()
}

#[tokio::test]
#[ignore = "needs Node and the MCP SDK"]
async fn an_mcp_client_lists_and_calls_the_conductors_actions_within_its_parcelle() {
    let world = World::new().await;
    world.owners_issue().await;
    let mr = world.green_mr().await;
    let schedule = json!({"name": "weekly", "project": "pricing", "cron": "0 6 * * MON", "prompt": "Tidy up"});
    let calls = json!([
        ["list_workers", {}],
        ["comment_mr", {"mr": 1, "body": "/merge"}],
        ["get_agent_events", {"run": RUN}],
        ["list_parcelles", {}],
        ["create_schedule", schedule],
        ["create_issue", {"title": "Next"}],
        ["update_issue", {"iid": 2, "labels": ["later"]}],
        ["get_spending", {"days": 2}],
        ["kill_worker", {"run": "nobody"}],
    ]);
    let seen = client(&world, &[], calls).await;
    let (tools, results) = (seen["tools"].to_string(), &seen["results"]);
    let promised = "spawn_agent list_workers send_message interrupt_worker kill_worker answer_breakpoint comment_mr \
                    list_parcelles create_cuvee open_cuvee_mr get_agent_events get_schedules create_schedule";
    promised.split(' ').for_each(|name| assert_has(&tools, name));
    assert!(!tools.contains("start_run"), "that one passes the owner gate");
    assert_eq!(
        [&results[0]["runs"][0]["id"], &results[2]["events"][0]["run"], &results[3]["parcelles"][0]["live_runs"][0]],
        [RUN; 3]
    );
    assert!(mr.view().comments()[0].body.starts_with("\\/merge"));
    assert_has(&world.home.read("schedules.yaml"), "Tidy up");
    assert_eq!(world.project.issue(2).unwrap().view().labels, ["later"]);
    assert_eq!(
        results[7]["days"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|day| day["by_vigne"]["pricing"].as_u64())
            .sum::<u64>(),
        results[0]["runs"][0]["tokens"]
    );
    assert_has(results[8].as_str().unwrap(), "there is no run nobody");

    let calls = json!([["list_workers", {}], ["get_agent_events", {}], ["kill_worker", {"run": RUN}], ["remove_schedule", {"name": "weekly"}], ["update_issue", {"iid": 1, "state": "closed"}], ["comment_mr", {"mr": 1, "body": "x"}]]);
    let results = &client(&world, &["--parcelle", "other"], calls).await["results"];
    assert_eq!([&results[0]["runs"], &results[1]["events"]], [&json!([]); 2]);
    [2, 3, 4, 5].iter().for_each(|&call| assert_has(results[call].as_str().unwrap(), "is not in the parcelle other"));
}
