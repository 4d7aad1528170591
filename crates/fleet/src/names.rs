//! What things are called in NATS. Users write permissions and subscriptions against these, so they never change.

use pinard_types::Event;

/// One vignoble's subjects, streams and buckets.
#[derive(Debug, Clone)]
pub(crate) struct Names {
    root: String,
    stem: String,
}

/// A part of the work queue, with a consumer of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Partition {
    Any,
    Label(String),
    Worker(String),
}

impl Partition {
    pub fn consumer(&self) -> String {
        self.parts().join("-")
    }

    fn parts(&self) -> Vec<String> {
        match self {
            Self::Any => vec!["any".into()],
            Self::Label(label) => vec!["label".into(), token(label)],
            Self::Worker(id) => vec!["worker".into(), token(id)],
        }
    }
}

impl Names {
    pub fn of(vignoble: &str) -> Self {
        let name = token(vignoble);
        // A bucket's name takes fewer characters than a subject.
        let plain =
            |c: char| if c.is_ascii_alphanumeric() || "_-".contains(c) { c.into() } else { format!("_{:x}", c as u32) };
        Self { root: format!("pinard.{name}"), stem: format!("pinard-{}", name.chars().map(plain).collect::<String>()) }
    }

    /// A subject of the vignoble's.
    pub fn subject(&self, rest: &str) -> String {
        format!("{}.{rest}", self.root)
    }

    /// Where workers call the daemon.
    pub fn daemon(&self) -> String {
        self.subject("daemon")
    }

    /// Where the daemon nudges a worker.
    pub fn worker(&self, id: &str) -> String {
        self.subject(&format!("workers.{}", token(id)))
    }

    /// Where a funder calls the daemon.
    pub fn pledges(&self, funder: &str) -> String {
        self.subject(&format!("pledges.{}", token(funder)))
    }

    /// Where the daemon calls a funder.
    pub fn funder(&self, funder: &str, pledge: &str) -> String {
        self.subject(&format!("funders.{}.{}", token(funder), token(pledge)))
    }

    pub fn partition(&self, partition: &Partition) -> String {
        self.subject(&format!("tasks.{}", partition.parts().join(".")))
    }

    pub fn event(&self, parcelle: Option<&str>, event: &Event) -> String {
        let kind = event.kind.name();
        self.subject(&match parcelle.zip(event.run.as_ref()) {
            Some((parcelle, run)) => {
                format!("parcelles.{}.agents.{}.events.{kind}", token(parcelle), token(run.as_str()))
            }
            None => format!("issues.{kind}"),
        })
    }

    pub fn task_stream(&self) -> String {
        format!("{}-tasks", self.stem)
    }

    pub fn event_stream(&self) -> String {
        format!("{}-events", self.stem)
    }

    /// The key-value bucket with a key for each live worker.
    pub fn presence(&self) -> String {
        format!("{}-workers", self.stem)
    }

    /// The subject that writes a key of that bucket.
    pub fn presence_key(&self, key: &str) -> String {
        format!("$KV.{}.{key}", self.presence())
    }

    /// The object store's bucket.
    pub fn packs(&self) -> String {
        format!("{}-packs", self.stem)
    }
}

/// A name as one part of a subject.
fn token(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c.is_control() || ".*>".contains(c), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_add_a_part_to_a_subject_or_spoil_a_buckets_name() {
        let names = Names::of("château 2.0");
        assert_eq!(names.funder("a.>", "*"), "pinard.château_2_0.funders.a__._");
        assert_eq!(names.packs(), "pinard-ch_e2teau_2_0-packs");
    }
}
