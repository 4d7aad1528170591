//! `sandbox.rootfs`

use pinard_sim::{Turn, sample};
use serde_json::json;

use crate::world::{Plan, RUN, World};

/// Copies a few of this machine's programs, with their libraries, and adds one that the machine lacks.
const MAKE: &str = r#"set -e
mkdir -p ../image/usr/bin ../image/etc ../image/opt/tools ../image/home/somebody && cd ../image
ln -s usr/bin bin
for name in sh bash git awk basename cat chmod comm cp cut dirname env find grep head ln ls mkdir mktemp mv rm sed sort tail tr wc xargs; do
    cp -L "$(PATH=/usr/bin:/bin command -v $name)" usr/bin/$name
done
ldd usr/bin/* "$AOC" | grep -o '[[:space:]]/[^ ]*' | sort -u | while read -r library; do
    mkdir -p ".${library%/*}" && cp -L "$library" ".$library"
done
printf '#!/bin/sh\necho "from the image, $VINTAGE"\n' >opt/tools/only-here && chmod +x opt/tools/only-here
printf 'PATH="/opt/tools:/usr/bin"\r\nVINTAGE=2019\n' >etc/environment"#;

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn tasks_have_the_programs_of_the_vignes_root_folder_and_none_of_the_machines() {
    let work =
        Turn::bash("only-here >NOTES.md; command -v du >>NOTES.md; echo x >/opt/tools/x || echo read-only >>NOTES.md");
    let script =
        sample::script().task("implement", [work, Turn::submit(json!({"title": "Add notes", "summary": "Notes"}))]);
    let mut world =
        World::with(Plan { script, sandbox: "bubblewrap", vigne: "sandbox: {rootfs: ~/image}", ..Plan::default() })
            .await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "sandbox.rootfs names ~/image, which is no folder").await;
    world.home.set("AOC", env!("CARGO_BIN_EXE_aoc"));
    world.home.sh(MAKE).await;
    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    let branch = world.green_mr().await.view().source_branch;
    assert_eq!(world.project.file(&branch, "NOTES.md").unwrap(), "from the image, 2019\nread-only\n");
}
