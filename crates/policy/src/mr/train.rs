//! Merge trains. The forge merges a car whatever is said meanwhile, so Pinard takes its own off when a condition fails.

use jiff::SignedDuration;
use pinard_forge::{Car, Change, Mergeability, Note, Review};

use super::{Decision, Failure, MergeEvidence, MergePermit, Observation};
use crate::{
    Effect, MrWatch, Origin, People, Urgency, Write,
    state::{Ride, Train},
    texts,
};

/// How long a car may be gone before the forge's note says who took it off, or why.
const NOTE_PATIENCE: SignedDuration = SignedDuration::from_mins(5);

impl Train {
    /// Whether the forge has let it on, and has not been seen to take it off.
    pub(super) fn is_riding(&self) -> bool {
        self.ride.as_ref().is_some_and(|ride| ride.has_joined)
    }

    /// A green head does not undo them, or a change that fails only on the train would go round for ever.
    pub(super) fn failures(&self) -> u32 {
        u32::try_from(self.failed_heads.len()).unwrap_or(u32::MAX)
    }
}

impl MrWatch {
    /// Whether Pinard has asked for a place on the train, and not seen it lost.
    pub fn may_be_on_train(&self) -> bool {
        self.is_open() && self.train.ride.is_some()
    }

    /// The watch to store before a place is asked for, so that neither a lost reply nor a crash leaves a car unwatched.
    pub fn joining(&self, permit: &MergePermit) -> Self {
        Self { train: Train { ride: Some(Ride::new(permit, false)), ..self.train.clone() }, ..self.clone() }
    }

    /// Takes it off the train as its run ends.
    pub fn abandon_train(&self, origin: &Origin) -> Option<Effect> {
        self.may_be_on_train().then(|| origin.write(format!("leave/{}", self.iid), Write::LeaveTrain { mr: self.iid }))
    }

    /// What keeps it from joining again, if a person took it off the train or Pinard has given up on it.
    pub(super) fn kept_off_train(
        &self,
        observed: &Observation,
        evidence: &MergeEvidence,
        people: &People,
    ) -> Option<String> {
        let approved_at = evidence.approved_by.iter().map(|approval| approval.note).max().unwrap_or(0);
        // The note of an approval may come late.
        let is_unanswered = |removal: &Note| {
            let is_older = |approval: &Review| approval.given_at.is_some_and(|at| at < removal.created_at);
            removal.id > approved_at || evidence.approved_by.iter().all(is_older)
        };
        let by_a_person = |note: &&Note| note.records(&Change::LeftTrain(None)) && !people.is_bot(&note.author);
        if let Some(note) = observed.view.notes().filter(by_a_person).find(|note| is_unanswered(note)) {
            return Some(format!("a new approval, since {} took it off the merge train", note.author.username));
        }
        let given_up =
            self.train.given_up.as_ref().filter(|(sha, note)| *sha == observed.view.mr.sha && *note >= approved_at);
        given_up.map(|_| "a new commit or a new approval, since the merge train's pipeline has failed".into())
    }
}

impl Ride {
    fn new(permit: &MergePermit, has_joined: bool) -> Self {
        Self {
            sha: permit.sha().clone(),
            after_note: permit.last_note,
            has_joined,
            is_leaving: false,
            unseen_since: None,
        }
    }

    /// Each ride leaves a note, so no two have the same.
    fn key(&self) -> String {
        format!("{}.{}", self.sha, self.after_note)
    }
}

impl Decision {
    /// Records that what was permitted is on the train.
    pub fn joined_train(&mut self, permit: &MergePermit) {
        self.watch.train.ride = Some(Ride::new(permit, true));
        self.stop_waiting();
        self.wait("the merge train", Urgency::EveryPoll);
    }

    /// Stays on the train while the merge `is_earned`. A car that a person has put there is theirs to take off.
    pub(super) fn ride(&mut self, car: Option<&Car>, is_earned: bool, people: &People) {
        let leaves = !is_earned && car.is_none_or(|car| people.is_bot(&car.user));
        let mut which = car.map(|car| car.id.to_string());
        if let Some(ride) = &mut self.watch.train.ride {
            (ride.has_joined, ride.is_leaving) = (true, ride.is_leaving || leaves);
            ride.unseen_since = car.is_none().then(|| ride.unseen_since.unwrap_or(self.origin.now));
            which.get_or_insert_with(|| ride.key());
        }
        let leave = |which| self.origin.write(format!("leave/{which}"), Write::LeaveTrain { mr: self.watch.iid });
        self.effects.extend(which.filter(|_| leaves).map(leave));
        self.wait("the merge train", Urgency::EveryPoll);
    }

    /// A train's pipeline that did not pass stays the head's, and a project that wants green ones then lets no car on.
    pub(super) fn renew_pipeline(&mut self, observed: &Observation) {
        let is_barred = observed.view.mr.mergeability == Mergeability::NoGreenPipeline;
        if let Some(ride) = self.watch.train.ended.as_ref().filter(|ride| is_barred && ride.sha == observed.view.mr.sha)
        {
            let write = Write::RunPipeline { mr: self.watch.iid };
            self.effects.push(self.origin.write(format!("pipeline/{}", ride.key()), write));
        }
    }

    /// Goes on from a place on the train that is gone.
    pub(super) fn notice_drop(&mut self, observed: &Observation, people: &People) {
        let is_gone = observed.view.car.is_none() && observed.view.hidden.is_none();
        let Some(ride) = self.watch.train.ride.clone().filter(|_| is_gone) else { return };
        let removals =
            observed.view.notes().filter(|note| note.id > ride.after_note).filter_map(|note| match &note.change {
                Some(Change::LeftTrain(reason)) => Some((note.id, reason.as_deref())),
                _ => None,
            });
        let removal = removals.max().map(|(_, reason)| reason);
        let failure = observed.train_failure.as_ref().filter(|it| self.watch.is_new(it));
        let is_explained =
            removal.is_some() || failure.is_some() || ride.sha != observed.view.mr.sha || !ride.has_joined;
        if !is_explained && ride.unseen_since.is_none_or(|at| self.origin.now.duration_since(at) < NOTE_PATIENCE) {
            return;
        }
        self.watch.train.ended = self.watch.train.ride.take();
        // Whoever took it off, or pushed, knows why.
        if ride.sha != observed.view.mr.sha || removal == Some(None) {
            return;
        }
        self.watch.handled_failures.extend(failure.map(Failure::key));
        match failure {
            // A train's pipeline cannot be retried, but joining again makes a new one.
            Some(failure) if !failure.is_infrastructure() => self.train_failed(failure, observed, people),
            _ if ride.is_leaving || (!ride.has_joined && removal.is_none()) => {}
            _ => {
                let why = removal.flatten().map(|reason| format!(" because {reason}")).unwrap_or_default();
                self.count_refusal(&ride.sha, &format!("it was dropped from the merge train{why}"), people);
            }
        }
    }

    /// An agent gets one look at each commit. If it changes nothing, the commit gets one more ride.
    fn train_failed(&mut self, failure: &Failure, observed: &Observation, people: &People) {
        let (iid, head) = (self.watch.iid, &observed.view.mr.sha);
        let then = "Once that is fixed, approve it again, or put it on the merge train yourself.";
        if self.leaves_to_people(failure, then, people) {
            self.watch.train.given_up = Some((head.clone(), observed.view.last_note()));
        } else if self.watch.train.failed_heads.contains(head) {
            self.watch.train.given_up = Some((head.clone(), observed.view.last_note()));
            let message = format!("The merge train's pipeline of !{iid} keeps failing");
            self.tell(format!("train/{}", failure.key()), texts::train_keeps_failing(iid, people), message);
        } else {
            self.watch.train.failed_heads.push(head.clone());
            self.failed(failure, true, people);
        }
    }
}
