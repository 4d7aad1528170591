//! What people do in GitLab, with no regard for the agent.

use std::collections::BTreeMap;

use super::{History, insert, text};
use crate::history::{self, Commit};

type Files = BTreeMap<String, Vec<String>>;

impl History {
    pub(super) fn person_acts(&mut self) {
        self.is_fetched = false;
        let Some(tip) = self.tip.clone().filter(|_| self.dice.u32(..5) > 0) else {
            let main = self.main.clone();
            let (files, line) = self.changed(&main, "main");
            self.main = self.commit(&[&main], &files, None, &line);
            return;
        };
        let own = history::only_in(&self.repo.git(), &tip, &[&self.main]).unwrap();
        let last = own.last().and_then(|last| Some((last, last.parent()?)));
        let new = match (self.dice.u32(..10), last) {
            (0..2, Some((last, parent))) => {
                self.note("amends");
                let (files, _) = self.changed(&tip, "bob");
                self.commit(&[parent], &files, Some(last), &last.subject)
            }
            (2, Some((last, parent))) => {
                self.note("amends that replace a change");
                let (files, _) = self.changed(parent, "bob");
                self.commit(&[parent], &files, Some(last), &last.subject)
            }
            (3..5, Some((_, parent))) => {
                self.note("removals");
                parent.clone()
            }
            (5, Some((last, parent)))
                if let Some(below) = own.iter().find(|it| it.id == *parent).and_then(Commit::parent) =>
            {
                self.note("removals below the tip");
                let (unwanted, older) = (self.changes(Some(parent)), self.changes(Some(below)));
                let mut files = self.files(Some(&tip));
                files
                    .values_mut()
                    .for_each(|lines| lines.retain(|line| !unwanted.contains_key(line) || older.contains_key(line)));
                self.commit(&[below], &files, Some(last), &last.subject)
            }
            (6..8, _) if !history::contains(&self.git, &tip, &self.main).unwrap() => self.merge_the_target(&tip),
            _ => {
                let (files, line) = self.changed(&tip, "bob");
                self.commit(&[&tip], &files, None, &line)
            }
        };
        let (before, after) = (self.changes(Some(&tip)), self.changes(Some(&new)));
        self.removed.extend(before.into_keys().filter(|line| !line.starts_with("main")));
        self.removed.retain(|line| !after.contains_key(line));
        self.story.push(format!("# the branch is at {}, with {:?}", &new[..8], Vec::from_iter(after.keys())));
        self.tip = Some(new);
    }

    /// As GitLab's conflict editor does, which lets a person write a line of their own in the merge.
    fn merge_the_target(&mut self, tip: &str) -> String {
        self.note("people's merges");
        let main = self.main.clone();
        let shared = history::merge_base(&self.git, tip, &main).unwrap();
        let (old, present) = (self.changes(shared.as_deref()), self.changes(Some(tip)));
        let (files, own) = self.dice.bool().then(|| self.changed(tip, "bob")).unzip();
        let mut files = files.unwrap_or_else(|| self.files(Some(tip)));
        self.in_merges.extend(own);
        for (line, file) in self.changes(Some(&main)) {
            if !old.contains_key(&line) && !present.contains_key(&line) {
                insert(files.entry(file).or_default(), &line, &self.places[&line]);
            }
        }
        self.commit(&[tip, &main], &files, None, "Merge main")
    }

    /// The files of a commit with one more change, and its line.
    fn changed(&mut self, commit: &str, who: &str) -> (Files, String) {
        let (mut files, (line, file, after)) = (self.files(Some(commit)), self.invent(who));
        self.story.push(format!("# {line} in {file} after {after}"));
        insert(files.entry(file).or_default(), &line, &after);
        (files, line)
    }

    /// A commit by bob. One that takes the place of `amended` keeps its author and date, as git would have it.
    fn commit(&mut self, parents: &[&str], files: &Files, amended: Option<&Commit>, subject: &str) -> String {
        self.count += 1;
        let bob = format!("bob <bob@example.com> {} +0000", 1_600_000_000 + self.count);
        let author = amended.map_or(bob.clone(), |old| format!("{} <{}> {}", old.author, old.email, old.date));
        let data = |text: &str| format!("data {}\n{text}\n", text.len());
        let file = |(name, lines): (&String, &Vec<String>)| format!("M 100644 inline {name}\n{}", data(&text(lines)));
        let files: String = files.iter().filter(|(_, lines)| !lines.is_empty()).map(file).collect();
        let parents = parents.join("\nmerge ");
        let stream = format!(
            "commit refs/people\nmark :1\nauthor {author}\ncommitter {bob}\n{}from {parents}\ndeleteall\n{files}\nget-mark :1\n",
            data(subject)
        );
        self.repo.git().call(["fast-import", "--quiet", "--force"]).input(stream).text().unwrap()
    }
}
