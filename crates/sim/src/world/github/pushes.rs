//! What GitHub refuses of a push. A refusal's `reason` is what git shows beside the ref.

use serde_json::json;

use crate::Rule;
use crate::ci::workflow::FOLDER;
use crate::error::{Failure, Outcome, require};
use crate::world::{World, access::Token, grants::Access};

fn declined(reason: &str, message: &str) -> Failure {
    Failure { status: 422, body: json!({ "message": message, "reason": reason }) }
}

impl World {
    pub fn check_may_push_to_github(&self, user: &str, project: usize) -> Outcome<()> {
        let state = &self.projects[project];
        require(self.writes(user, project), || {
            Failure::message(403, format!("Permission to {}.git denied to {user}.", state.path))
        })?;
        require(!state.settings.archived, || Failure::message(403, "This repository was archived so it is read-only."))
    }

    pub fn check_github_push(&self, user: &str, project: usize, name: &str, new: Option<&str>) -> Outcome<()> {
        self.check_may_push_to_github(user, project)?;
        let state = &self.projects[project];
        require(!name.starts_with("refs/pull/"), || declined("deny updating a hidden ref", ""))?;
        let Some(branch) = name.strip_prefix("refs/heads/") else {
            return require(name.starts_with("refs/tags/"), || {
                declined("the simulator has only branches and tags", "")
            });
        };
        require(new.is_some() || branch != state.settings.default_branch, || {
            declined(&format!("refusing to delete the current branch: {name}"), "")
        })?;
        let list = |rules: Vec<Rule>| -> Outcome<String> {
            let found = rules.iter().map(|rule| self.push_violation(project, branch, new, rule));
            Ok(found.collect::<Outcome<Vec<_>>>()?.into_iter().flatten().map(|it| format!("\n- {it}\n")).collect())
        };

        let mut classic = list(self.classic_rules(Some(user), project, branch))?;
        if classic.is_empty() && !self.may_push(user, project, branch) {
            classic = "\n- You're not authorized to push to this branch.\n".into();
        }
        let is_queued =
            |(target, _): &(_, _)| self.mr(*target).fork.is_none() && self.mr(*target).source_branch == branch;
        if self.cars(project).iter().any(is_queued) {
            classic += "\n- A pull request for this branch has been added to a merge queue. Branches that are queued \
                        for merging cannot be updated. To modify this branch, dequeue the associated pull request.\n";
        }
        require(classic.is_empty(), || {
            let message = format!("error: GH006: Protected branch update failed for {name}.\n{classic}");
            declined("protected branch hook declined", &message)
        })?;
        let found = list(self.ruleset_rules(Some(user), project, branch).into_iter().map(|(_, rule)| rule).collect())?;
        require(found.is_empty(), || {
            let page = format!("{}/rules?ref={}", self.project_url(project), name.replace('/', "%2F"));
            let message = format!(
                "error: GH013: Repository rule violations found for {name}.\n\
                 Review all repository rules at {page}\n{found}"
            );
            declined("push declined due to repository rule violations", &message)
        })
    }

    fn push_violation(&self, project: usize, branch: &str, new: Option<&str>, rule: &Rule) -> Outcome<Option<String>> {
        let (repo, old) = (&self.projects[project].repo, self.projects[project].branches.get(branch));
        let Some(new) = new else { return Ok((*rule == Rule::Deletion).then(|| "Cannot delete this branch".into())) };
        let offenders = |words: &str, offends: &dyn Fn(&crate::Commit) -> bool| {
            let added = repo.log(&[new, "--not", old.map_or("--branches", String::as_str)])?;
            let found: Vec<_> = added.into_iter().filter(offends).map(|commit| commit.sha).collect();
            let count = format!("{} violation{}", found.len(), if found.len() == 1 { "" } else { "s" });
            Ok((!found.is_empty()).then(|| format!("{words}\n  Found {count}:\n\n  {}", found.join("\n  "))))
        };
        let words = match (rule, old) {
            (Rule::RequiredSignatures, _) => {
                return offenders("Commits must have verified signatures.", &|it| !repo.is_signed(&it.sha));
            }
            (Rule::RequiredLinearHistory, _) => {
                return offenders("This branch must not contain merge commits.", &|it| it.parents.len() > 1);
            }
            (Rule::RequiredStatusChecks { contexts, .. }, _) => return Ok(self.unmet_check(project, new, contexts)),
            (Rule::Creation, None) => "Cannot create ref due to creations being restricted.",
            (Rule::Update, Some(_)) => "Cannot update this protected ref.",
            (Rule::NonFastForward, Some(old)) if !repo.is_ancestor(old, new) => "Cannot force-push to this branch",
            (Rule::PullRequest(_), Some(_)) => "Changes must be made through a pull request.",
            (Rule::MergeQueue(_), Some(_)) => "Changes must be made through the merge queue",
            _ => return Ok(None),
        };
        Ok(Some(words.into()))
    }

    /// A workflow's file needs a permission of its own, unless a branch already has it with the same content.
    pub fn check_workflow_changes(&self, token: &Token, project: usize, new: &str) -> Outcome<()> {
        let (who, what) = match &token.grant {
            None if token.has_any(&["workflow"]) => return Ok(()),
            Some(grant) if grant.allows(project, "workflows", Access::Write) => return Ok(()),
            Some(_) if token.is_installation() => ("a GitHub App", "`workflows` permission"),
            _ => ("a Personal Access Token", "`workflow` scope"),
        };
        let state = &self.projects[project];
        let touched =
            state.repo.git(&["log", "--name-only", "--format=", new, "--not", "--all", "--", FOLDER]).text()?;
        let is_new = |path: &&str| {
            let content = state.repo.file(new, path);
            !state.branches.values().any(|tip| state.repo.file(tip, path) == content)
        };
        touched.lines().filter(|line| !line.is_empty()).find(is_new).map_or(Ok(()), |path| {
            Err(declined(&format!("refusing to allow {who} to create or update workflow `{path}` without {what}"), ""))
        })
    }
}
