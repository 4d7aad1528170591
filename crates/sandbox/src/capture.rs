//! A stream's start and end, in bounded memory.

use std::collections::VecDeque;

/// What was kept of a stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Captured {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Captured {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), cut: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let room = self.limit / 2 - self.head.len();
        let (head, tail) = bytes.split_at(room.min(bytes.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit.div_ceil(2));
        self.tail.drain(..excess);
        self.cut += excess as u64;
    }

    /// How many bytes were dropped from the middle.
    pub fn cut(&self) -> u64 {
        self.cut
    }

    /// The exact bytes, unless some were cut.
    pub fn whole(&self) -> Option<Vec<u8>> {
        (self.cut == 0).then(|| self.head.iter().chain(&self.tail).copied().collect())
    }

    /// The stream as text, with a line in the middle that says how much was cut.
    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.cut > 0 {
            bytes.extend(format!("\n[... {} bytes cut ...]\n", self.cut).bytes());
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(limit: usize, text: &str, chunk: usize) -> Captured {
        let mut captured = Captured::new(limit);
        text.as_bytes().chunks(chunk).for_each(|bytes| captured.push(bytes));
        captured
    }

    #[test]
    fn a_long_stream_keeps_its_start_and_end_however_it_arrives() {
        for chunk in 1..12 {
            let captured = captured(5, "0123456789", chunk);
            assert_eq!(captured.text(), "01\n[... 5 bytes cut ...]\n789");
            assert_eq!(captured.whole(), None);
        }
    }

    #[test]
    fn a_stream_that_fits_is_whole_even_with_a_character_across_the_middle() {
        assert_eq!(captured(4, "aéb", 1).text(), "aéb");
    }
}
