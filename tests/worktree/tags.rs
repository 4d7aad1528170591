//! The project's tags.

use pinard_sim::{Latch, Turn};

use crate::{
    broker::{assert_has, implementing, told},
    world::{Plan, World, fleet::Nats},
};

fn plan(released: &Latch) -> Plan {
    let script = implementing([
        Turn::bash("git describe; git tag"),
        Turn::bash("git fetch -q && git describe origin/main && git show v2:CHANGES").held_by(released),
        Turn::bash("touch new; git add new; git commit -qm New; git tag -m Mine mine; git push --follow-tags"),
        Turn::bash("git push --tags"),
    ]);
    Plan { script, ..Plan::default() }
}

async fn tags_come_in_and_none_goes_out(world: &World, released: &Latch) {
    let aside = "git tag aside $(git commit-tree -m Aside HEAD^{tree})";
    world.owner_commits(&format!("git tag -m One v1; {aside}; git push -q --tags")).await;
    world.owners_issue().await;
    world.reaches(released).await;
    world.owner_commits("echo Released >CHANGES").await;
    world.home.sh("cd ~/alice && git tag -m Two v2 && git push -q origin v2").await;
    released.release();
    world.green_mr().await;

    let told = told(world, "implement");
    assert!(told[0].starts_with("v1-1-g") && told[0].ends_with("\naside\nv1\n"), "{told:?}");
    assert_eq!(told[1], "v2\nReleased\n");
    told[2..].iter().for_each(|text| assert_has(text, "mine -> mine (a task can neither push tags"));
    assert_eq!(world.home.sh("cd ~/alice && git fetch -q --tags && git tag").await, "aside\nv1\nv2\n");
}

#[tokio::test]
async fn a_task_has_the_projects_tags_and_pushes_none() {
    let released = Latch::new();
    tags_come_in_and_none_goes_out(&World::with(plan(&released)).await, &released).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn so_has_a_task_on_another_machine() {
    let (nats, released) = (Nats::start().await, Latch::new());
    let world = World::on(&nats, Plan { settings: "limits: {workers: 0}", ..plan(&released) }, "").await;
    let _worker = nats.worker(&world, "first", "").await;
    tags_come_in_and_none_goes_out(&world, &released).await;
}
