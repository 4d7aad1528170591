//! Ids and numbers.

use super::World;
use crate::Kind;

/// What GitHub counts apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Table {
    Item,
    Comment,
    Review,
    ReviewComment,
    Event,
    Run,
    /// Jobs and other check runs.
    Job,
    Status,
}

impl World {
    /// One counter serves every table, so a client that mixes up two kinds of id finds nothing.
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// On GitHub an id does not fit 32 bits, and says nothing about the order of records in different tables.
    pub fn new_id(&mut self, table: Table) -> u64 {
        if !self.is_github() {
            return self.next_id();
        }
        let first: u64 = match table {
            Table::ReviewComment => 4_400_000_000,
            Table::Item => 4_700_000_000,
            Table::Review => 5_100_000_000,
            Table::Comment => 5_600_000_000,
            Table::Run => 21_000_000_000,
            Table::Event => 23_000_000_000,
            Table::Status => 44_000_000_000,
            Table::Job => 61_000_000_000,
        };
        let last = self.github.last_ids.entry(table).or_insert(first);
        *last += 1;
        *last
    }

    /// GitHub numbers issues and pull requests together.
    pub fn next_number(&self, project: usize, kind: Kind) -> u64 {
        let (issues, mrs) = (self.projects[project].issues.len(), self.projects[project].mrs.len());
        let taken = match kind {
            _ if self.is_github() => issues + mrs,
            Kind::Issue => issues,
            Kind::MergeRequest => mrs,
        };
        taken as u64 + 1
    }
}
