//! Collecting the facts when a story ends.

use std::{collections::BTreeSet, fs, path::PathBuf};

use pinard_sim::{Change, Person, Role, State};
use serde_json::Value;

use super::{Facts, Item, Remains, Run, Standing, git::Repository, processes};
use crate::world::{Journal, World};

struct Inquiry<'a> {
    world: &'a World,
    /// Reads GitLab from the inside, where no fault is injected.
    reader: Person,
    facts: Facts,
}

impl World {
    /// Kills the daemon, and says what happened.
    pub async fn facts(&mut self) -> Facts {
        let reaped = self.reaped_runs().await;
        let worktrees = self.home.path(".state/worktrees");
        let mut survivors = vec![];
        for (id, _) in &reaped {
            survivors.push(processes::lasting_in(&worktrees.join(id)).await);
        }
        self.end_daemon().await;
        let facts = Facts {
            bot: self.pinard.username().into(),
            orphans: processes::lasting_in(&worktrees).await,
            history: self.gitlab.history(),
            polls: self.poll_times(),
            model_requests: self.model.requests().iter().map(|request| request.body.to_string()).collect(),
            spawned: self.home.options_given("spawn", "--issue").iter().filter_map(|it| it.parse().ok()).collect(),
            ..Facts::default()
        };
        let mut inquiry = Inquiry { world: self, reader: self.gitlab.add_user(&facts.bot), facts };
        inquiry.reader.set_blocked(false);
        inquiry.people().await;
        inquiry.merges().await;
        inquiry.forced_pushes();
        inquiry.facts.pushes = super::pushes::gather(&inquiry.facts, |project| inquiry.repository(project));
        inquiry.runs().await;
        let (merged, idle) = (inquiry.facts.merges().map(|it| it.1), inquiry.facts.idle.iter().map(|it| it.0));
        for mr in merged.chain(idle).collect::<BTreeSet<_>>() {
            inquiry.discussions(mr).await;
        }
        for ((id, status), processes) in reaped.iter().zip(survivors) {
            inquiry.remains(id, status, processes);
        }
        inquiry.facts
    }

    /// None, if the story has left the vignoble unreadable.
    async fn reaped_runs(&self) -> Vec<(String, Value)> {
        let status: Value = serde_json::from_str(&self.aoc(&["status", "--json"]).await.stdout).unwrap_or_default();
        let reaped = items(&status["runs"]).filter(|run| run["state"] == "completed" || run["state"] == "stopped");
        reaped.map(|run| (text(&run["id"]).into(), run.clone())).collect()
    }
}

impl Inquiry<'_> {
    async fn get(&self, path: String) -> Value {
        self.reader.api("GET", &path, Value::Null).await.1
    }

    fn repository(&self, project: u64) -> Repository {
        Repository(self.world.project.git_dir().with_file_name(format!("{project}.git")))
    }

    /// The history has no roles, so the sample's and the last ones stand for all that somebody had.
    async fn people(&mut self) {
        let (credentials, vignes) = (self.yaml("../.config/pinard/credentials.yaml"), self.yaml("vignes.yaml"));
        let scopes: Vec<_> = vignes["vignes"].as_object().into_iter().flat_map(|it| it.values()).collect();
        let setting = |key| scopes.iter().copied().chain([&vignes]).flat_map(move |scope| items(&scope[key]));
        let owner = credentials["owner"].as_str().unwrap_or(text(&credentials["nats"]["user"]));
        let approver_level = setting("approvers").filter_map(|it| level(&it["min_role"])).min();
        let trusted_levels: Vec<_> = setting("trusted_role").filter_map(level).collect();
        let developer = Role::Developer as u64;
        let global = level(&vignes["trusted_role"]).unwrap_or(developer);
        let lowest = trusted_levels.iter().copied().fold(global, u64::min);
        let highest = trusted_levels.iter().copied().fold(developer, u64::max);

        let graces = setting("post_merge_grace").filter_map(|it| text(it).parse().ok());
        self.facts.post_merge_grace = graces.min().filter(|_| setting("monitor_post_merge").all(|it| *it != false));

        let others = self.facts.history.iter().filter(|event| event.actor != self.facts.bot);
        for (project, name) in others.map(|event| (event.project, event.actor.clone())).collect::<BTreeSet<_>>() {
            let id = self.get(format!("/users?username={name}")).await[0]["id"].take();
            let last = self.get(format!("/projects/{project}/members/all/{id}")).await["access_level"].as_u64();
            let first = match name.as_str() {
                "alice" => Some(Role::Maintainer as u64),
                "bob" => Some(developer),
                _ => None,
            };
            let is = |other: &str| other.trim_start_matches('@').eq_ignore_ascii_case(&name);
            if self.get(format!("/users/{id}")).await["bot"] == true {
                let may_approve = setting("approvers").any(|it| is(text(it)));
                let is_named = may_approve || setting("trusted_bots").any(|it| is(text(it)));
                let standing = Standing { may_approve, always_trusted: is_named, never_trusted: !is_named };
                self.facts.other_bots.insert(name.clone());
                self.facts.people.insert((project, name), standing);
                continue;
            }
            let may_approve = is(owner)
                || setting("approvers").any(|it| is(text(it)))
                || approver_level.is_some_and(|needed| first.max(last) >= Some(needed));
            let standing = Standing {
                may_approve,
                always_trusted: is(owner) || first.min(last) >= Some(highest),
                never_trusted: !may_approve && first.max(last) < Some(lowest),
            };
            self.facts.people.insert((project, name), standing);
        }
    }

    fn yaml(&self, path: &str) -> Value {
        serde_saphyr::from_str(&fs::read_to_string(self.world.home.path(path)).unwrap_or_default()).unwrap_or_default()
    }

    async fn merges(&mut self) {
        for (index, (project, mr)) in self.facts.merges().collect::<Vec<_>>() {
            let history = &self.facts.history[..=index];
            let Change::Merged { sha: head, tip, .. } = &history[index].change else { continue };
            let target = history.iter().rev().find_map(|event| match &event.change {
                Change::Pushed { old, new: Some(new), .. } if new == tip => old.as_ref(),
                _ => None,
            });
            let approved = history.iter().filter_map(|event| match &event.change {
                Change::Approved { iid, sha } if (event.project, *iid) == (project, mr) => sha.as_ref(),
                _ => None,
            });
            let repository = self.repository(project);
            for sha in approved.filter(|sha| *sha != head).flat_map(|sha| [sha, head]) {
                self.facts
                    .patch_ids
                    .extend(target.and_then(|it| repository.patch_id(it, sha)).map(|it| (sha.clone(), it)));
            }
        }
    }

    /// A plain comment becomes a thread with its first reply, so only a thread with none is known to have begun as one.
    async fn discussions(&mut self, (project, mr): Item) {
        for page in 1.. {
            let discussions =
                self.get(format!("/projects/{project}/merge_requests/{mr}/discussions?page={page}")).await;
            if discussions.as_array().is_none_or(Vec::is_empty) {
                break;
            }
            let notes = items(&discussions).flat_map(|it| items(&it["notes"]));
            self.facts
                .internal_notes
                .extend(notes.filter(|it| it["internal"] == true).filter_map(|it| it["id"].as_u64()));
            let is_lone = |it: &&Value| items(&it["notes"]).filter(|note| note["resolvable"] == true).count() == 1;
            self.facts.threads.extend(items(&discussions).filter(is_lone).map(|it| text(&it["id"]).to_owned()));
        }
    }

    fn forced_pushes(&mut self) {
        let pushes = self.facts.by_the_bot().filter_map(|event| match &event.change {
            Change::Pushed { ref_name, old: Some(old), new: Some(new), forced: true } => {
                Some(self.repository(event.project).forced_push(ref_name, old, new))
            }
            _ => None,
        });
        self.facts.forced_pushes = pushes.collect();
    }

    async fn runs(&mut self) {
        let parcelles = children(self.world.home.path("parcelles"));
        for folder in parcelles.flat_map(|parcelle| children(parcelle.join("runs"))) {
            let journal = Journal::read(&folder.join("journal.jsonl"));
            let Some(start) = journal.0.first() else { continue };
            let (id, inputs) = (text(&start["run"]).to_owned(), &start["inputs"]);
            let project = self.project_id(text(&inputs["repo"])).await;
            self.facts.projects.extend(project);
            let can_listen = journal.records("rewound").count() == 0
                && !self.world.home.options_given("untrack-mr", "--session").contains(&id);
            for lull in self.world.lulls().iter().filter(|lull| lull.run == id && can_listen) {
                let mr = project.map(|project| (project, lull.mr)).filter(|mr| self.was_open(*mr, lull.changes));
                self.facts.idle.extend(mr.map(|mr| (mr, lull.changes)));
            }
            let (prompt, request) = (text(&inputs["prompt"]).to_owned(), inputs["request"]["note"].as_u64());
            let issue = project.zip(text(&inputs["issueId"]).parse().ok());
            let waited_at = self.world.waits.lock().unwrap().get(&id).cloned().unwrap_or_default();
            let had_an_operator = self.world.home.options_given("answer", "answer").contains(&id);
            self.facts.runs.push(Run {
                id,
                issue,
                prompt,
                request,
                journal,
                remains: None,
                waited_at,
                had_an_operator,
            });
        }
    }

    async fn project_id(&self, path: &str) -> Option<u64> {
        if path == pinard_sim::sample::PROJECT {
            return Some(self.world.project.id());
        }
        self.get(format!("/projects/{}", path.replace('/', "%2F"))).await["id"].as_u64()
    }

    fn was_open(&self, mr: Item, changes: usize) -> bool {
        !self.facts.history[..changes].iter().any(|event| match event.change {
            Change::Merged { iid, .. }
            | Change::StateChanged { kind: pinard_sim::Kind::MergeRequest, iid, state: State::Closed } => {
                (event.project, iid) == mr
            }
            _ => false,
        })
    }

    fn remains(&mut self, id: &str, status: &Value, processes: Vec<String>) {
        let Some(index) = self.facts.runs.iter().position(|run| run.id == id) else { return };
        let state = self.world.home.path(".state");
        let mirror = Repository(state.join(format!("mirrors/{}.git", text(&status["project"]))));
        let snapshots = self.facts.runs[index].journal.0.iter().rev();
        let snapshot = snapshots.filter_map(|record| record["snapshot"]["state"].as_str()).next();
        let is_in_gitlab = |tree: &String| {
            self.facts
                .projects
                .iter()
                .chain([&self.world.project.id()])
                .any(|it| self.repository(*it).tree(tree).is_some())
        };
        let branch = format!("refs/heads/{}", text(&status["branch"]));
        let folders = [format!("worktrees/{id}"), format!("worktrees/.{id}.old"), format!("homes/{id}")];
        let remains = Remains {
            unpushed: snapshot.map(|it| mirror.tree(it).unwrap_or(it.into())).filter(|it| !is_in_gitlab(it)),
            kept: mirror.trees(&[&format!("--glob=refs/pinard/{id}/*")]),
            has_pushed: (self.facts.by_the_bot())
                .any(|event| matches!(&event.change, Change::Pushed { ref_name, .. } if *ref_name == branch)),
            folders: folders.into_iter().filter(|folder| state.join(folder).exists()).collect(),
            processes,
        };
        self.facts.runs[index].remains = Some(remains);
    }
}

/// A list's items, or the one value that stands for a list.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn level(name: &Value) -> Option<u64> {
    let roles = [Role::Guest, Role::Planner, Role::Reporter, Role::Developer, Role::Maintainer, Role::Owner];
    roles.into_iter().find(|role| format!("{role:?}").eq_ignore_ascii_case(text(name))).map(|role| role as u64)
}

fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
