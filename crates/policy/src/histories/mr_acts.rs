//! What can happen to a merge request, and how often.

use fastrand::Rng;
use pinard_forge::{
    PipelineStatus,
    PipelineStatus::{Cancelled, Failed, Passed, Running, Stopped},
};

use super::{notes::ANYONE, pick};
use crate::examples::TOKEN;

const STATUSES: &[PipelineStatus] = &[Passed, Passed, Failed, Cancelled, Stopped];

#[derive(Debug, Clone, Copy)]
pub enum Act {
    Push {
        rebase: bool,
        shown: bool,
    },
    CatchUp,
    Rewind(usize),
    Retarget,
    Approve(&'static str),
    /// A push whose time cannot be told from that of the approval before it, which so has no commit.
    ApproveAsAPushLands,
    /// Its note comes with the next approval, or when the forge gets to it.
    ApproveUnnoted(&'static str),
    WriteLateNotes,
    Unapprove(&'static str),
    RequestChanges(&'static str),
    Override(&'static str),
    Comment {
        by: &'static str,
        thread: bool,
        internal: bool,
    },
    Resolve,
    Draft(bool),
    Build {
        second_ref: bool,
        late: bool,
        status: PipelineStatus,
    },
    Finish {
        status: PipelineStatus,
        runner_broke: bool,
    },
    /// A failure that a poll sees before anything else happens, so that five can come in a row.
    FailInSight,
    Retry,
    Close,
    Merge,
    RunWorks {
        pushed: bool,
    },
    Wait,
}

impl Act {
    pub const KINDS: u8 = 23;

    pub fn invent(kind: u8, rng: &mut Rng) -> Self {
        let (by, status, rarely) = (pick(rng, ANYONE), pick(rng, STATUSES), rng.u8(..5) == 0);
        match kind {
            0 | 1 => Self::Push { rebase: rng.bool(), shown: !rarely },
            2 if rarely => Self::Rewind(rng.usize(..9)),
            2 => Self::CatchUp,
            3 => Self::Retarget,
            4 | 5 => Self::Approve(if rarely { TOKEN } else { by }),
            6 => Self::ApproveAsAPushLands,
            7 => Self::Unapprove(by),
            8 if rng.u8(..6) == 0 => Self::Comment { by: TOKEN, thread: false, internal: false },
            8 => Self::Comment { by, thread: rng.bool(), internal: rarely },
            9 => Self::Resolve,
            10 => Self::Draft(rarely),
            11 | 12 => Self::Build { second_ref: rng.bool(), late: rarely, status: Passed },
            13 if rng.bool() => Self::FailInSight,
            13 => Self::Build { second_ref: rarely, late: false, status: Failed },
            14 if rng.bool() => Self::Build { second_ref: rng.bool(), late: rarely, status: Running },
            14 => Self::Finish { status, runner_broke: rng.bool() },
            15 => pick(rng, &[Self::Retry, Self::Finish { status: Failed, runner_broke: true }]),
            16 if rarely => pick(rng, &[Self::Close, Self::Merge]),
            16 => Self::Wait,
            17 | 18 => pick(rng, &[Self::ApproveUnnoted(by), Self::WriteLateNotes]),
            19 => pick(rng, &[Self::RequestChanges(by), Self::RequestChanges(by), Self::Override(by)]),
            20 => Self::Build { second_ref: rng.bool(), late: rarely, status },
            _ => Self::RunWorks { pushed: !rarely },
        }
    }
}
