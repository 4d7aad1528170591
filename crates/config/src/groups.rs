//! A vigne whose `repo` is `group/*`. It stands for one vigne for each of the group's projects.

use std::collections::BTreeMap;

use pinard_types::{VigneName, check_name};
use wildmatch::WildMatch;

use crate::{Config, Vigne};

/// The longest name of a covered project's vigne, which leaves room for the rest of a run's id.
const LONGEST_NAME: usize = 120;

/// A project of a group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub id: u64,
    pub path: String,
}

impl Vigne {
    /// The group, if `repo` is `group/*`.
    pub fn group(&self) -> Option<&str> {
        self.repo.strip_suffix("/*")
    }

    /// The path below the group, if that project is in it and not excluded.
    pub fn covers<'a>(&self, path: &'a str) -> Option<&'a str> {
        let below = below(self.group()?, path)?;
        let is_excluded = |pattern: &String| {
            let pattern = pattern.trim().trim_matches('/');
            let pattern = WildMatch::new_case_insensitive(
                self.group().and_then(|it| self::below(it, pattern)).unwrap_or(pattern),
            );
            // A subgroup is excluded with all that is in it.
            below.match_indices('/').map(|(end, _)| &below[..end]).chain([below]).any(|it| pattern.matches(it))
        };
        (!self.exclude.iter().any(is_excluded)).then_some(below)
    }
}

fn below<'a>(group: &str, path: &'a str) -> Option<&'a str> {
    let (start, rest) = path.split_at_checked(group.len())?;
    rest.strip_prefix('/').filter(|_| start.eq_ignore_ascii_case(group))
}

impl Config {
    /// The settings with a vigne for each of `members`, which are by the name of their group's vigne, in that one's place.
    ///
    /// `bound` has the names that stand for a project, by its forge's key and its id. A project keeps such a name.
    pub fn covering(
        &self,
        members: &BTreeMap<VigneName, Vec<Member>>,
        bound: &BTreeMap<VigneName, (String, u64)>,
    ) -> Self {
        let (mut groups, own): (Vec<_>, Vec<_>) = self.vignes.values().partition(|vigne| vigne.group().is_some());
        let mut vignes: BTreeMap<_, _> = own.into_iter().map(|vigne| (vigne.name.to_string(), vigne.clone())).collect();
        // A subgroup's settings come before its group's.
        groups.sort_by_key(|group| std::cmp::Reverse(group.repo.len()));
        for group in groups {
            for Member { id, path } in members.get(&group.name).into_iter().flatten() {
                let own_name = bound
                    .iter()
                    .find(|(_, it)| (it.0.as_str(), it.1) == (group.provider.key(), *id))
                    .map(|it| it.0.to_string());
                let is_it = |other: &Vigne| other.provider == group.provider && other.repo.eq_ignore_ascii_case(path);
                if vignes.values().any(is_it) || own_name.as_ref().is_some_and(|name| vignes.contains_key(name)) {
                    continue;
                }
                let usual = format!(
                    "{}-{}",
                    group.name,
                    group.group().and_then(|it| below(it, path)).unwrap_or(path).replace('/', "-")
                );
                let is_free = !vignes.contains_key(&usual) && !bound.contains_key(usual.as_str());
                let is_fit = is_free && usual.len() <= LONGEST_NAME && check_name("vigne name", &usual).is_ok();
                let name = own_name.unwrap_or(if is_fit { usual } else { format!("{}-{id}", group.name) });
                vignes.insert(name.clone(), group.for_member(name.into(), path));
            }
        }
        Self { vignes, ..self.clone() }
    }

    /// Whether there is such a vigne, or one of the groups may have it.
    pub fn may_have(&self, name: &str) -> bool {
        let is_it = |vigne: &Vigne| match vigne.group() {
            Some(_) => name.strip_prefix(vigne.name.as_str()).is_some_and(|rest| rest.starts_with('-')),
            None => *vigne.name == *name,
        };
        self.vignes.values().any(is_it)
    }

    /// The same, with a vigne for each project of a group that has had runs, by its vigne, its forge's key and its path.
    ///
    /// It needs no forge, and knows the names that projects have kept from before their group.
    pub fn knowing<'a>(mut self, bound: impl IntoIterator<Item = (&'a VigneName, &'a str, &'a str)>) -> Self {
        for (name, forge, path) in bound {
            let has_it =
                |it: &&Vigne| it.provider.key() == forge && it.group().and_then(|it| below(it, path)).is_some();
            if let Some(group) = self.vignes.values().filter(has_it).max_by_key(|group| group.repo.len()) {
                let member = group.for_member(name.clone(), path);
                self.vignes.entry(name.to_string()).or_insert(member);
            }
        }
        self
    }

    /// The name under which vignes.yaml has the settings of that vigne: its own, or else its group's.
    pub fn written_as<'a>(&'a self, name: &'a str) -> &'a str {
        if let Some(vigne) = self.vignes.get(name) {
            return vigne.covered_by.as_ref().map_or(name, VigneName::as_str);
        }
        let is_its = |group: &&Vigne| group.group().is_some() && name.starts_with(&format!("{}-", group.name));
        self.vignes
            .values()
            .filter(is_its)
            .max_by_key(|group| group.name.len())
            .map_or(name, |group| group.name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Environment;

    fn config(vignes: &str) -> Result<Config, String> {
        Config::parse("vignes.yaml".as_ref(), &format!("vignes: {vignes}"), &Environment::default()).map_err(|it| it.0)
    }

    #[test]
    fn an_exclusion_is_a_project_a_subgroup_or_a_pattern_with_or_without_the_group() {
        let config = config("{g: {repo: Acme/*, exclude: [old, acme/Infra/, '*-docs']}}").unwrap();
        let paths = ["acme/api", "acme/a/b", "acme/older", "acme/old", "acme/infra/x", "acme/api-docs", "acme2/api"];
        assert_eq!(
            paths.map(|path| config.vignes["g"].covers(path).unwrap_or("")),
            ["api", "a/b", "older", "", "", "", ""]
        );
    }

    #[test]
    fn a_project_keeps_its_name_and_its_own_settings_and_takes_no_others_name() {
        let config = config("{g: {repo: acme/*}, own: {repo: acme/own}}").unwrap();
        let paths = ["acme/own", "acme/a/b", "acme/a-b", "acme/renamed", "acme/first"];
        let members = (1..).zip(paths).map(|(id, path)| Member { id, path: path.into() }).collect();
        let covered =
            config.covering(&[("g".into(), members)].into(), &[("g-first".into(), ("gitlab".into(), 4))].into());
        let vignes: Vec<_> = covered.vignes.values().map(|it| format!("{} {}", it.name, it.repo)).collect();
        assert_eq!(
            vignes,
            ["g-3 acme/a-b", "g-5 acme/first", "g-a-b acme/a/b", "g-first acme/renamed", "own acme/own"]
        );
    }

    #[test]
    fn a_name_from_before_the_group_is_known_as_the_groups() {
        let names = ["api", "own", "far"].map(VigneName::from);
        let bound = names.iter().zip(["acme/api", "acme/own", "other/far"]).map(|(name, path)| (name, "gitlab", path));
        let config = config("{g: {repo: acme/*}, own: {repo: acme/own}}").unwrap().knowing(bound);
        assert_eq!(["api", "own", "far", "g-new"].map(|name| config.written_as(name)), ["g", "own", "far", "g"]);
    }

    #[test]
    fn a_star_elsewhere_and_an_exclusion_with_no_group_are_refused() {
        assert!(config("{g: {repo: acme/api-*}}").unwrap_err().contains("write `group/*`"));
        assert!(config("{g: {repo: acme/api, exclude: [x]}}").unwrap_err().contains("`exclude` needs"));
    }
}
