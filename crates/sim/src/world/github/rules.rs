//! Which rules hold on a branch, and what they have against a pull request.

use crate::world::{Target, World, records::Check};
use crate::{MergeStrategy, PullRequestRule, Role, Rule, Ruleset, State, Status, Verdict, glob};

const FIRST_RULESET_ID: u64 = 9001;

impl World {
    pub fn rulesets(&self, project: usize) -> impl Iterator<Item = (u64, &Ruleset)> {
        (FIRST_RULESET_ID..).zip(&self.projects[project].settings.github.rulesets)
    }

    pub fn bypasses(&self, user: &str, project: usize, ruleset: &Ruleset) -> bool {
        self.app_of(user).is_none() && ruleset.bypass.is_some_and(|role| self.is_at_least(user, project, role))
    }

    /// The rulesets' rules with their rulesets' ids. With a user, only those that bind them.
    pub fn ruleset_rules(&self, user: Option<&str>, project: usize, branch: &str) -> Vec<(u64, Rule)> {
        let applies = |ruleset: &Ruleset| {
            glob::matches(&ruleset.branches, branch) && !user.is_some_and(|user| self.bypasses(user, project, ruleset))
        };
        let rulesets = self.rulesets(project).filter(|(_, ruleset)| applies(ruleset));
        rulesets.flat_map(|(id, ruleset)| ruleset.rules.iter().map(move |rule| (id, rule.clone()))).collect()
    }

    pub fn is_protected(&self, project: usize, branch: &str) -> bool {
        !self.protections(project, branch).is_empty() || !self.ruleset_rules(None, project, branch).is_empty()
    }

    /// A classic protection, put as rules. Of these, only the first two bind an administrator.
    pub fn classic_rules(&self, user: Option<&str>, project: usize, branch: &str) -> Vec<Rule> {
        let (protections, settings) = (self.protections(project, branch), &self.projects[project].settings);
        if protections.is_empty() {
            return Vec::new();
        }
        let binds = !user.is_some_and(|user| self.is_at_least(user, project, Role::Owner));
        let review = PullRequestRule {
            required_approving_review_count: settings.approvals_required,
            required_review_thread_resolution: settings.only_allow_merge_if_all_discussions_are_resolved,
            ..PullRequestRule::default()
        };
        let contexts = settings.github.required_checks.clone();
        let rules = [
            Some(Rule::Deletion),
            protections.iter().all(|it| !it.allow_force_push).then_some(Rule::NonFastForward),
            (binds && review != PullRequestRule::default()).then_some(Rule::PullRequest(review)),
            (binds && !contexts.is_empty()).then_some(Rule::RequiredStatusChecks { contexts, strict: false }),
        ];
        rules.into_iter().flatten().collect()
    }

    /// All rules of a pull request's base.
    pub fn rules_for(&self, user: Option<&str>, target: Target) -> Vec<Rule> {
        let (project, base) = (target.project, &self.mr(target).target_branch);
        let of_rulesets = self.ruleset_rules(user, project, base).into_iter().map(|(_, rule)| rule);
        of_rulesets.chain(self.classic_rules(user, project, base)).collect()
    }

    pub(super) fn pull_request_rules(&self, user: Option<&str>, target: Target) -> Vec<PullRequestRule> {
        let rules = self.rules_for(user, target).into_iter();
        rules.filter_map(|rule| if let Rule::PullRequest(rule) = rule { Some(rule) } else { None }).collect()
    }

    /// How the base's merge queue merges, if it has one.
    pub fn queue_strategy(&self, target: Target) -> Option<MergeStrategy> {
        let strategy = |rule| if let Rule::MergeQueue(strategy) = rule { Some(strategy) } else { None };
        self.rules_for(None, target).into_iter().find_map(strategy)
    }

    fn writers_who(&self, target: Target, verdict: Verdict) -> Vec<&String> {
        let reviews = self.last_verdicts(target).into_iter().filter(|review| review.verdict == verdict);
        reviews.map(|review| &review.text.author).filter(|user| self.writes(user, target.project)).collect()
    }

    /// There is none unless a rule asks for approvals.
    pub fn review_decision(&self, target: Target) -> Option<&'static str> {
        let rules = self.pull_request_rules(None, target);
        let needed = rules.iter().map(|rule| rule.required_approving_review_count).max().filter(|count| *count > 0)?;
        Some(match self.writers_who(target, Verdict::Approved).len() {
            _ if !self.writers_who(target, Verdict::ChangesRequested).is_empty() => "CHANGES_REQUESTED",
            approvals if approvals >= needed => "APPROVED",
            _ => "REVIEW_REQUIRED",
        })
    }

    /// What is wrong with the first required check that has not passed on a commit.
    pub(super) fn unmet_check(&self, project: usize, sha: &str, contexts: &[String]) -> Option<String> {
        contexts.iter().find_map(|context| {
            let state = match self.check_status(project, sha, context) {
                None => "expected",
                Some(Status::Success) => return None,
                Some(Status::Failed) => "failing",
                Some(_) => "in progress",
            };
            Some(format!("Required status check \"{context}\" is {state}."))
        })
    }

    /// What the rules have against merging it, apart from the merge queue and the merge method.
    pub fn violations(&self, user: Option<&str>, target: Target) -> Vec<String> {
        let mr = self.mr(target);
        let violation = |rule| match rule {
            Rule::Update => Some("Cannot update this protected ref.".into()),
            Rule::PullRequest(rule) => self.review_violation(target, &rule),
            Rule::RequiredStatusChecks { contexts, strict: true } if mr.check == Check::Behind => {
                Some(format!("Required status check \"{}\" is expected.", contexts.first()?))
            }
            Rule::RequiredStatusChecks { contexts, .. } => {
                self.unmet_check(target.project, mr.sha.as_deref()?, &contexts)
            }
            Rule::RequiredSignatures => {
                let repo = &self.projects[target.project].repo;
                let lacks_one = mr.versions.last()?.commits.iter().any(|commit| !repo.is_signed(&commit.sha));
                lacks_one.then(|| "Commits must have verified signatures.".into())
            }
            _ => None,
        };
        self.rules_for(user, target).into_iter().filter_map(violation).collect()
    }

    fn review_violation(&self, target: Target, rule: &PullRequestRule) -> Option<String> {
        let (mr, needed) = (self.mr(target), rule.required_approving_review_count);
        let pusher = mr.last_pusher.as_ref().unwrap_or(&mr.author);
        let approvers = self.writers_who(target, Verdict::Approved);
        let covers_last_push =
            |it: &crate::Approval| it.sha == mr.sha && it.user != *pusher && approvers.contains(&&it.user);
        if needed > 0 && !self.writers_who(target, Verdict::ChangesRequested).is_empty() {
            Some("1 review requesting changes by reviewers with write access.".into())
        } else if approvers.len() < needed {
            let reviews = if needed == 1 { "review is" } else { "reviews are" };
            Some(format!("At least {needed} approving {reviews} required by reviewers with write access."))
        } else if rule.require_last_push_approval && !mr.approvals.iter().any(covers_last_push) {
            Some("New changes require approval from someone other than the last pusher.".into())
        } else {
            (rule.required_review_thread_resolution && mr.has_unresolved_thread())
                .then(|| "A conversation must be resolved before this pull request can be merged.".into())
        }
    }

    /// REST's `mergeable_state`. Checks that no rule requires only make it `unstable`.
    pub fn mergeable_state(&self, target: Target) -> &'static str {
        let mr = self.mr(target);
        let is_strict = |rule: &Rule| matches!(rule, Rule::RequiredStatusChecks { strict: true, .. });
        let checks = || self.checks_on(target.project, mr.sha.as_deref().unwrap_or_default());
        match mr.check {
            _ if mr.state != State::Opened => "unknown",
            Check::Unchecked | Check::Checking => "unknown",
            Check::Conflict | Check::Empty => "dirty",
            _ if mr.is_draft() => "draft",
            Check::Behind if self.rules_for(None, target).iter().any(is_strict) => "behind",
            _ if !self.violations(None, target).is_empty() => "blocked",
            _ if checks().iter().any(|(_, status)| *status != Status::Success) => "unstable",
            _ => "clean",
        }
    }
}
