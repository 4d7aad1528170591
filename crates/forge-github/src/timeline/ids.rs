//! Ids that rise within an issue or a pull request, which GitHub's own do not: each kind of thing has its own series.
//!
//! An id is made of the second, the kind, and the end of GitHub's id. It is the same at every reading, and has at most
//! 53 bits, so that a process can hold it.

use jiff::Timestamp;

/// The start of 2008, when GitHub began.
const EPOCH: i64 = 1_199_145_600;
const SERIAL_BITS: u32 = 19;
const BELOW_THE_SECOND: u32 = SERIAL_BITS + 3;

/// Within one second, the order is not known. So what can make an approval void comes after what can be one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Event,
    Comment,
    OnALine,
    Review,
    VoidingEvent,
    Edit,
    Push,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct NoteId(pub u64);

impl NoteId {
    /// `serial` is GitHub's id, or else the place among those of that kind and that second.
    pub fn new(time: Timestamp, kind: Kind, serial: u64) -> Self {
        let second = (time.as_second() - EPOCH).max(1).cast_unsigned();
        Self(second << BELOW_THE_SECOND | (kind as u64) << SERIAL_BITS | (serial % (1 << SERIAL_BITS)))
    }

    pub fn is(self, kind: Kind) -> bool {
        (self.0 >> SERIAL_BITS) % 8 == kind as u64
    }

    /// The seconds between the two, if they can be the same comment's. One on a line is published a moment after it is made.
    pub fn distance(self, other: Self) -> Option<u64> {
        let seconds = (self.0 >> BELOW_THE_SECOND).abs_diff(other.0 >> BELOW_THE_SECOND);
        ((self.0 ^ other.0).trailing_zeros() >= BELOW_THE_SECOND && seconds < 60).then_some(seconds)
    }
}
