//! Takes the runner's timestamps off a log.
//!
//! With them, each line starts like `2026-05-14T11:19:20.000001Z 01O `: the time, a stream, and a space or `+`. The
//! runner breaks a line at a carriage return and after 8 KiB, and `+` says that this one goes on from its stream's last.

/// `0` stands for a digit, and `?` for what is checked apart.
const SHAPE: &[u8] = b"0000-00-00T00:00:00.000000Z ????";

/// Turns a log's bytes into those that the job wrote.
#[derive(Default)]
pub(super) struct Stamps {
    /// The start of a line, for as long as it may be a stamp.
    start: Vec<u8>,
    is_past_the_start: bool,
    /// The stream of the last line, whose end is held back until the next shows whether it was one.
    stream: Option<[u8; 3]>,
}

impl Stamps {
    pub fn feed(&mut self, byte: u8, give: &mut impl FnMut(u8)) {
        if !self.is_past_the_start {
            let fits = match SHAPE.get(self.start.len()) {
                Some(b'0') => byte.is_ascii_digit(),
                Some(b'?') => byte != b'\n',
                expected => expected == Some(&byte),
            };
            if fits {
                self.start.push(byte);
                if self.start.len() == SHAPE.len() {
                    self.finish(give);
                }
                return;
            }
            self.finish(give);
        }
        self.is_past_the_start = byte != b'\n';
        if byte != b'\n' || self.stream.is_none() {
            give(byte);
        }
    }

    /// Settles what the line's start was.
    pub fn finish(&mut self, give: &mut impl FnMut(u8)) {
        if self.is_past_the_start {
            return;
        }
        let (stream, goes_on) = match self.start.get(SHAPE.len() - 4..) {
            Some(&[high, low, kind @ (b'O' | b'E'), mark @ (b' ' | b'+')]) => (Some([high, low, kind]), mark == b'+'),
            _ => (None, false),
        };
        if self.stream.is_some() && !(goes_on && self.stream == stream) {
            give(b'\n');
        }
        self.start.drain(..).filter(|_| stream.is_none()).for_each(give);
        (self.stream, self.is_past_the_start) = (stream, true);
    }
}
