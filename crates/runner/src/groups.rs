//! Finding the projects that each `group/*` covers.

use std::collections::BTreeMap;

use pinard_config::{Config, Member, Provider, Vigne};
use pinard_forge::Project;
use pinard_policy::Run;
use pinard_store::Binding;
use pinard_types::VigneName;

use crate::{Error, Result, Session};

/// What the forges have said of the groups.
#[derive(Clone, Default)]
pub struct Coverage {
    members: BTreeMap<VigneName, Vec<Member>>,
    bound: BTreeMap<VigneName, (String, u64)>,
    pub(crate) projects: BTreeMap<(Provider, String), Project>,
    /// Of the groups that the bot cannot see, a sentence each.
    pub problems: Vec<String>,
}

impl Coverage {
    /// A project that is archived, excluded or gone stays covered for as long as one of `runs` is in it.
    pub async fn find<'a>(
        config: &Config,
        session_of: impl Fn(Provider) -> Option<&'a Session>,
        bindings: &[Binding],
        runs: &[Run],
    ) -> Result<Self> {
        let bound = bindings.iter().map(|it| (it.vigne.clone(), (it.forge.clone(), it.project))).collect();
        let mut coverage = Self { bound, ..Self::default() };
        let known = knowing(config.clone(), bindings);
        for group in config.vignes.values().filter(|vigne| vigne.group().is_some()) {
            let Some(session) = session_of(group.provider) else { continue };
            let mut projects = match projects_of(group, session).await {
                Err(Error::Setup(problem)) => {
                    coverage.problems.push(problem);
                    vec![]
                }
                projects => projects?,
            };
            let is_at_work =
                |it: &&Binding| it.forge == group.provider.key() && runs.iter().any(|run| *run.vigne() == it.vigne);
            let at_work: Vec<_> = bindings.iter().filter(is_at_work).collect();
            projects.retain(|project| {
                at_work.iter().any(|it| it.project == project.id)
                    || (!project.is_archived && group.covers(&project.path).is_some())
            });
            let is_gone = |it: &&&Binding| {
                known.written_as(&it.vigne) == &*group.name && projects.iter().all(|project| project.id != it.project)
            };
            let gone = at_work.iter().filter(is_gone).map(|it| Member { id: it.project, path: it.repo.clone() });
            let members = projects.iter().map(|it| Member { id: it.id, path: it.path.clone() }).chain(gone).collect();
            coverage.members.insert(group.name.clone(), members);
            coverage.projects.extend(projects.into_iter().map(|it| ((group.provider, it.path.clone()), it)));
        }
        Ok(coverage)
    }

    /// The settings with a vigne for each covered project, and none for a group.
    pub fn apply(&self, written: &Config) -> Config {
        written.covering(&self.members, &self.bound)
    }
}

/// The settings, with a vigne too for each project of a group that has had runs.
pub fn knowing(config: Config, bindings: &[Binding]) -> Config {
    config.knowing(bindings.iter().map(|it| (&it.vigne, it.forge.as_str(), it.repo.as_str())))
}

/// All projects in the vigne's group, covered or not.
pub async fn projects_of(vigne: &Vigne, session: &Session) -> Result<Vec<Project>> {
    let group = vigne.group().unwrap_or(&vigne.repo);
    session.forge.projects_in(group).await?.ok_or_else(|| {
        Error::Setup(format!(
            "{} cannot see a group {group}; check `repo` of the vigne {} in vignes.yaml, and add the bot to the group",
            session.bot.username, vigne.name
        ))
    })
}
