//! Pages of a list, with cursors.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Data, Execution, document::Field, leaf, record, refused};

const MAX_PAGE_SIZE: u64 = 100;

fn cursor(index: usize) -> String {
    BASE64_STANDARD.encode(format!("cursor:{index}"))
}

impl Execution<'_> {
    pub fn connection(&self, field: &Field, rows: impl IntoIterator<Item = Data>) -> Data {
        let rows: Vec<_> = rows.into_iter().collect();
        self.connection_of(field, rows.len(), rows)
    }

    /// A timeline's `totalCount` also counts what its filters leave out.
    pub fn connection_of(&self, field: &Field, total: usize, rows: Vec<Data>) -> Data {
        let (name, [first, last]) = (&field.name, ["first", "last"].map(|key| field.arguments[key].as_u64()));
        let reads_rows = field.fields.iter().any(|inner| ["nodes", "edges"].contains(&inner.name.as_str()));
        match first.xor(last) {
            None if reads_rows => {
                let why =
                    format!("You must provide a `first` or `last` value to properly paginate the `{name}` connection.");
                return refused("MISSING_PAGINATION_BOUNDARIES", why);
            }
            Some(size) if size > MAX_PAGE_SIZE => {
                let why =
                    format!("Requesting {size} records on the `{name}` connection exceeds the limit of 100 records.");
                return refused("EXCESSIVE_PAGINATION", why);
            }
            _ => {}
        }
        let place = |key: &str| {
            let given = field.arguments[key].as_str()?;
            (0..rows.len()).find(|index| cursor(*index) == given)
        };
        let mut start = place("after").map_or(0, |index| index + 1);
        let mut end = place("before").unwrap_or(rows.len()).max(start);
        let size = (first.or(last).unwrap_or(0) as usize).min(self.world.max_page_size);
        if last.is_some() {
            start = start.max(end.saturating_sub(size));
        } else {
            end = end.min(start + size);
        }
        let edge = |index: usize| record("Edge", [("cursor", leaf(cursor(index))), ("node", rows[index].clone())]);
        let info = [
            ("hasNextPage", leaf(end < rows.len())),
            ("hasPreviousPage", leaf(start > 0)),
            ("startCursor", leaf((start < end).then(|| cursor(start)))),
            ("endCursor", leaf((start < end).then(|| cursor(end - 1)))),
        ];
        let fields = [
            ("totalCount", leaf(total)),
            ("filteredCount", leaf(rows.len())),
            ("pageInfo", record("PageInfo", info)),
            ("edges", Data::List((start..end).map(edge).collect())),
            ("nodes", Data::List(rows[start..end].to_vec())),
        ];
        record("Connection", fields)
    }
}
