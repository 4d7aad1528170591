//! The answers to earlier reads, for conditional requests. GitHub does not count one that it answers with a 304.

use std::sync::Arc;

use hashlink::LruCache;

const MOST_BYTES: usize = 16 << 20;

/// One answer, which may be a page of a list.
#[derive(Debug, Default)]
pub(crate) struct Page {
    pub body: Vec<u8>,
    pub etag: Option<String>,
    /// The query of the next page.
    pub next: Option<String>,
}

/// By whose token has asked, and for what.
type Key = (Option<String>, String);

pub(crate) struct Cache {
    pages: LruCache<Key, Arc<Page>>,
    bytes: usize,
}

impl Default for Cache {
    fn default() -> Self {
        Self { pages: LruCache::new_unbounded(), bytes: 0 }
    }
}

impl Cache {
    pub fn get(&mut self, key: &Key) -> Option<Arc<Page>> {
        self.pages.get(key).cloned()
    }

    pub fn put(&mut self, key: Key, page: Arc<Page>) {
        self.forget(&key);
        self.bytes += size(&key, &page);
        self.pages.insert(key, page);
        while self.bytes > MOST_BYTES
            && let Some((key, page)) = self.pages.remove_lru()
        {
            self.bytes -= size(&key, &page);
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.bytes -= self.pages.remove(key).map_or(0, |page| size(key, &page));
    }
}

fn size((_, route): &Key, page: &Page) -> usize {
    route.len() + page.body.len() + 256
}

/// The query of the next page in a `Link` header. The rest of the address is left, so that no token follows it.
pub(crate) fn next_query(link: &str) -> Option<String> {
    let (before, _) = link.split_once(">; rel=\"next\"")?;
    Some(before.rsplit_once('<')?.1.split_once('?')?.1.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_that_was_used_longest_ago_makes_room() {
        let (mut cache, key) = (Cache::default(), |route: &str| (None, route.to_owned()));
        let third = Arc::new(Page { body: vec![0; MOST_BYTES / 3], ..Page::default() });
        for route in ["a", "b", "b"] {
            cache.put(key(route), third.clone());
        }
        cache.get(&key("a"));
        cache.put(key("c"), third);
        assert_eq!(["a", "b", "c"].map(|route| cache.get(&key(route)).is_some()), [true, false, true]);
    }
}
