//! What an agent believes that it has learned. It is worth keeping only once the pipeline agrees.

use pinard_types::Sha;

use crate::{Ci, Lesson, Run};

impl Run {
    /// Has a lesson wait for the commit that was pushed last. Those of earlier commits were never borne out.
    pub(crate) fn learn(&mut self, title: String) {
        let Some(sha) = self.published.clone() else { return };
        self.lessons.retain(|lesson| lesson.sha == sha && lesson.title != title);
        self.lessons.push(Lesson { sha, title });
    }

    /// The lessons that are borne out by a merge request at `head`. With no pipeline, its merge is the only check.
    pub(crate) fn proven_lessons(&self, head: &Sha, ci: Option<Ci>, is_merged: bool) -> Vec<Lesson> {
        let has_passed = ci == Some(Ci::Green) || (is_merged && ci == Some(Ci::Absent));
        self.lessons.iter().filter(|lesson| has_passed && lesson.sha == *head).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lesson_of_the_commit_that_passed_is_proven() {
        let mut run = crate::examples::run();
        for (sha, title) in [("a", "Wrong"), ("b", "Right")] {
            run.published = Some(sha.into());
            run.learn(title.into());
        }
        let proven =
            |head: &str, ci, is_merged| run.proven_lessons(&head.into(), Some(ci), is_merged).pop().map(|it| it.title);
        assert_eq!(proven("b", Ci::Green, false).as_deref(), Some("Right"));
        assert_eq!(proven("b", Ci::Absent, true).as_deref(), Some("Right"));
        for unproven in
            [("a", Ci::Green, false), ("b", Ci::Running, true), ("b", Ci::Failed, true), ("b", Ci::Absent, false)]
        {
            assert_eq!(proven(unproven.0, unproven.1, unproven.2), None, "{unproven:?}");
        }
    }
}
