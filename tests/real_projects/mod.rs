//! Third-party projects go from issue to merge in the default sandbox, with their own tests and linters.
//!
//! scripts/tools downloads them. Their installs, by the agent and in CI, are all that leaves this machine.

mod heck;
mod indexes;
mod inflection;
mod minimist;

use std::{collections::BTreeMap, path::Path, time::Duration};

use pinard_sim::{Script, Status, Turn, sample};
use serde_json::{Value, json};

use self::Step::{Edit, Run, Search, Write};
use crate::{
    broker::{assert_has, told},
    world::{Plan, RUN, World, eventually},
};

/// A project, and the work that is done on it.
struct Project {
    /// Its folder in target/tools/projects, which ends in its version.
    release: &'static str,
    /// Packages come without one. It leaves out what every worktree ignores by itself.
    gitignore: &'static str,
    /// The lines of its CI job. `$CACHE` is a folder that the runner keeps between jobs.
    ci: &'static [&'static str],
    test_command: &'static str,
    issue: &'static str,
    /// It passes the tests, and not the linter.
    implement: &'static [Step],
    /// What the linter says of that.
    complaint: &'static str,
    fix_pipeline: &'static [Step],
    /// The reviewer's comment: a file, how its line starts, and the words.
    review: (&'static str, &'static str, &'static str),
    address_review: &'static [Step],
    /// What the merge request says of the new tests.
    evidence: &'static str,
    /// What the tests print in the end.
    passed: &'static str,
}

/// One call of a tool.
#[derive(Clone, Copy)]
enum Step {
    /// A command that succeeds, and part of what it prints.
    Run(&'static str, &'static str),
    /// A pattern, and part of what is found.
    Search(&'static str, &'static str),
    Edit(&'static str, &'static str, &'static str),
    Write(&'static str, &'static str),
}

impl Project {
    fn tasks(&self) -> [(&str, &[Step]); 3] {
        [("implement", self.implement), ("fix-pipeline", self.fix_pipeline), ("address-review", self.address_review)]
    }

    fn script(&self) -> Script {
        let plan = Turn::submit(json!({"outcome": "change", "summary": self.issue}));
        let endings = [
            Turn::submit(json!({"title": self.issue, "summary": "With tests."})),
            Turn::submit(json!({"summary": "Satisfy the linter"})),
            Turn::with(|conversation| {
                let replies =
                    conversation.discussion_ids().into_iter().map(|id| json!({"discussion_id": id, "body": "Done."}));
                Turn::submit(json!({"summary": "Follow the review", "replies": replies.collect::<Value>()}))
            }),
        ];
        let turn = |step: &Step| match *step {
            Run(command, _) => Turn::bash(command),
            Search(pattern, _) => Turn::call("search", json!({"pattern": pattern})),
            Edit(path, old, new) => Turn::edit(path, old, new),
            Write(path, text) => Turn::write(path, text),
        };
        let script = Script::new().task("analyze-work", [Turn::bash("git describe"), plan]);
        let tasks = self.tasks().into_iter().zip(endings);
        tasks.fold(script, |script, ((id, steps), ending)| script.task(id, steps.iter().map(turn).chain([ending])))
    }

    /// The files that the steps change, as they should be in the end.
    fn intended(&self, original: impl Fn(&str) -> String) -> BTreeMap<&str, String> {
        let mut files = BTreeMap::new();
        for step in self.tasks().into_iter().flat_map(|(_, steps)| steps) {
            match *step {
                Edit(path, old, new) => {
                    let text = files.entry(path).or_insert_with(|| original(path));
                    *text = text.replace(old, new);
                }
                Write(path, text) => _ = files.insert(path, text.to_owned()),
                Run(..) | Search(..) => {}
            }
        }
        files
    }

    async fn goes_from_issue_to_merge(&self) {
        let gitlab = |options: &mut pinard_sim::Options| options.job_timeout = Duration::from_secs(600);
        let plan = Plan { script: self.script(), gitlab, poll_interval: "1s", ..Plan::default() };
        let mut world = World::not_started(plan).await;
        let vignes = world.home.read("vignes.yaml").replace("sandbox: none\n", "");
        assert!(!vignes.contains("sandbox"));
        world.home.write("vignes.yaml", &vignes.replace(sample::TEST_COMMAND, self.test_command));
        let ci_variables = indexes::pass_on(&mut world.home);
        let tag = import(&world, self.release, self.gitignore, self.ci, ci_variables).await;
        world.start().await;

        let (project, bob) = (&world.project, &world.reviewer);
        let issue = world.owner.opens_issue(project, self.issue, "With tests, please.").await.unwrap();
        world.owner.assigns(&issue, &world.pinard).await.unwrap();
        let mr = patiently(&world, || project.merge_requests().pop()).await;
        self.check_task(&world, 0);
        assert_has(&mr.view().description, self.evidence);
        let has_ended = |status| mr.current_pipeline().filter(|it| it.status == status).map(drop);
        patiently(&world, || world.model.tasks().contains(&"fix-pipeline".into()).then_some(())).await;
        patiently(&world, || has_ended(Status::Success)).await;
        self.check_task(&world, 1);

        let (file, start, words) = self.review;
        let text = project.file(&mr.view().source_branch, file).unwrap();
        let line = text.lines().position(|line| line.trim_start().starts_with(start)).unwrap() + 1;
        let thread = bob.comments_on_line(&mr, file, line.try_into().unwrap(), words).await.unwrap();
        patiently(&world, || thread.view().notes.into_iter().find(|it| it.author == "pinard" && !it.system)).await;
        self.check_task(&world, 2);
        world.green_mr().await;
        bob.resolves(&thread).await.unwrap();
        world.approve_and_finish(&mr, &issue).await;

        assert_eq!(world.model.tasks(), ["analyze-work", "implement", "fix-pipeline", "address-review"]);
        assert_eq!(told(&world, "analyze-work")[0].trim(), tag);
        assert_has(&world.model.conversations()[2].prompt, self.complaint);
        let journal = world.journal(RUN);
        let tested = journal.records("finished").find(|record| record["result"]["exitCode"].is_number()).unwrap();
        assert_eq!(tested["result"]["success"], true, "{tested}");
        assert_has(&last_log(&world).await, self.passed);

        let intended = self.intended(|path| project.file(&tag, path).unwrap());
        let changed =
            world.home.sh(&format!("cd ~/clone && git fetch -q && git diff --name-only {tag} origin/main")).await;
        assert_eq!(changed.lines().collect::<Vec<_>>(), intended.keys().copied().collect::<Vec<_>>());
        for (path, text) in intended {
            assert_eq!(project.file("main", path).unwrap(), text, "{path}");
        }
    }

    /// Compares what the tools told the agent with what the steps expect.
    fn check_task(&self, world: &World, index: usize) {
        let (id, steps) = self.tasks()[index];
        let told = told(world, id);
        assert_eq!(told.len(), steps.len(), "{told:#?}");
        for (step, text) in steps.iter().zip(&told) {
            assert!(
                !text.starts_with("Error: ") && !text.contains("[exit code") && !text.contains("[stopped"),
                "{text}"
            );
            if let Run(_, part) | Search(_, part) = step {
                assert_has(text, part);
            }
        }
    }
}

/// Puts a release in the place of the sample's files, and gives its tag.
async fn import(world: &World, name: &str, gitignore: &str, ci: &[&str], ci_variables: Value) -> String {
    let release = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/projects").join(name);
    assert!(release.is_dir(), "run scripts/tools, which downloads {}", name);
    // Jobs that overlap take turns with the cache.
    let script = [&["exec 9>\"$CACHE/lock\"", "flock 9"], ci].concat();
    let ci = json!({"test": {"variables": ci_variables, "script": script, "except": ["tags"]}});
    world.home.write("../import/.gitlab-ci.yml", &format!("{ci:#}\n"));
    world.home.write("../import/.gitignore", gitignore);
    let tag = format!("v{}", name.rsplit('-').next().unwrap());
    let (url, release) = (world.url_for(&world.owner), release.display());
    let import = format!(
        "git clone -q --no-checkout -c user.name=alice -c user.email=alice@example.com {url} ~/clone && cd ~/clone && \
             cp -R '{release}/.' ~/import/. . && git add -A && git commit -qm Import && git push -q && \
             git tag -m Release {tag} && git push -q origin {tag}"
    );
    world.home.sh(&import).await;
    tag
}

/// An install from an empty cache may outlast one wait. A second red pipeline ends the waiting.
async fn patiently<T>(world: &World, probe: impl Fn() -> Option<T>) -> T {
    let probe = || {
        assert!(world.model.tasks().len() <= 4 && !world.log().contains("attempt 2"), "{}", world.log());
        probe()
    };
    for _ in 0..2 {
        if let Some(found) = eventually(async || probe()).await {
            return found;
        }
    }
    world.until("the next stage", async || probe()).await
}

/// The log of the newest job, which has run on the merged commit.
async fn last_log(world: &World) -> String {
    let (project, pipeline) = (world.project.id(), world.project.pipelines().pop().unwrap());
    assert_eq!((Some(&pipeline.sha), pipeline.status), (world.project.tip("main").as_ref(), Status::Success));
    let (_, jobs) =
        world.owner.api("GET", &format!("/projects/{project}/pipelines/{}/jobs", pipeline.id), Value::Null).await;
    let url = format!("{}/api/v4/projects/{project}/jobs/{}/trace", world.gitlab.url(), jobs[0]["id"]);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.get(url).header("PRIVATE-TOKEN", world.owner.token()).send().await.unwrap().text().await.unwrap()
}
