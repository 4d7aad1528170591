//! What a task finds in its worktree: tags, programs, instructions, and files that the tools leave whole.

mod baseline;
mod files;
mod instructions;
mod programs;
mod tags;

use crate::world::World;

impl World {
    /// The owner changes `main` with a shell script, which can write any bytes.
    async fn owner_commits(&self, script: &str) {
        let clone =
            format!("git clone -q -c user.name=alice -c user.email=alice@example.com {}", self.url_for(&self.owner));
        let commit = "git add -A && git commit -q --allow-empty -m Change && git push -q";
        self.home.sh(&format!("set -e; rm -rf ~/alice; {clone} ~/alice; cd ~/alice; {script}\n{commit}")).await;
    }
}
