//! The file tools.

use pinard_sim::Turn;

use crate::{
    broker::{BRANCH, assert_has, implementing, told},
    world::{Plan, World},
};

#[tokio::test]
async fn what_is_pushed_differs_only_where_the_agent_changed_it() {
    let script = implementing([
        Turn::edit("dos.txt", "two", "two\nand a half"),
        Turn::edit("latin.txt", "black", "white"),
        Turn::write("mixed.txt", "one\ntwo\n3\nfour\n"),
        Turn::edit("wide.txt", "a", "b"),
    ]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let files = r"printf '\357\273\277one\r\ntwo\r\nthree' >dos.txt; printf 'caf\351: black\n' >latin.txt
        printf 'one\ntwo\r\nthree\r\nfour' >mixed.txt; printf '\377\376a\0' >wide.txt";
    world.owner_commits(files).await;
    world.owners_issue().await;
    world.green_mr().await;

    assert_has(&told(&world, "implement")[3], "wide.txt is unchanged: it is UTF-16 text");
    world.home.sh(&format!("cd ~/alice && git fetch -q && git checkout -q {BRANCH}")).await;
    let pushed =
        |name| std::fs::read(world.home.path(format!("../alice/{name}.txt"))).unwrap().escape_ascii().to_string();
    assert_eq!(
        ["dos", "latin", "mixed", "wide"].map(pushed),
        [
            r"\xef\xbb\xbfone\r\ntwo\r\nand a half\r\nthree",
            r"caf\xe9: white\n",
            r"one\ntwo\r\n3\r\nfour",
            r"\xff\xfea\x00"
        ]
    );
}

/// The worktrees have a small disk of their own, so that the daemon goes on.
#[tokio::test]
#[cfg(target_os = "linux")]
#[ignore = "needs user namespaces"]
async fn on_a_full_disk_a_file_stays_whole_and_nothing_is_left_beside_it() {
    let long = "A line that makes the file longer.\n".repeat(1000);
    let script = implementing([
        Turn::bash("seq 5000 >numbers; git add numbers; cat /dev/zero >filler"),
        Turn::edit("numbers", "\n2500\n", &format!("\n{long}")),
        Turn::write("numbers", &long),
        Turn::write("new", &long),
        Turn::bash("rm filler; git status --short; seq 5000 | cmp - numbers; find . -name '.pinard*'"),
    ]);
    let mut world = World::not_started(Plan { script, ..Plan::default() }).await;
    let mount = "mkdir -p .state/worktrees && mount -t tmpfs -o size=32m disk .state/worktrees && exec \"$0\" daemon";
    world.start_as(world.home.program("unshare", &["-rm", "sh", "-c", mount, env!("CARGO_BIN_EXE_aoc")])).await;
    world.owners_issue().await;
    world.green_mr().await;

    let told = told(&world, "implement");
    for refusal in &told[1..4] {
        assert_has(refusal, "is unchanged, since it cannot be written");
        assert_has(refusal, "No space left");
    }
    assert_eq!(told[4], "A  numbers\n");
}
