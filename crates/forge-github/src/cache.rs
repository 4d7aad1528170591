//! The answers to earlier reads, for conditional requests. GitHub does not count one that it answers with a 304.

use std::sync::Arc;

use hashlink::LruCache;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

pub(crate) const ACCEPT: &str = "application/vnd.github+json";
const MOST_BYTES: usize = 16 << 20;

/// One answer, which may be a page of a list.
#[derive(Debug, Default)]
pub(crate) struct Page {
    pub body: Vec<u8>,
    pub etag: Option<ETag>,
    /// The query of the next page.
    pub next: Option<String>,
}

/// A tag holds for one token only, and an App gets a new token every hour.
#[derive(Debug)]
pub(crate) enum ETag {
    Opaque(String),
    /// It was the digest of the token and the body, so that for another token can be worked out. GitHub does not
    /// promise this. A tag that is worked out wrongly only gets the whole answer, as the old one would.
    Digest,
}

impl ETag {
    pub fn of(given: String, token: &SecretString, body: &[u8]) -> Self {
        if given.trim_start_matches("W/") == digest(token, body) { Self::Digest } else { Self::Opaque(given) }
    }
}

impl Page {
    pub fn etag_for(&self, token: &SecretString) -> Option<String> {
        Some(match self.etag.as_ref()? {
            ETag::Opaque(given) => given.clone(),
            ETag::Digest => digest(token, &self.body),
        })
    }
}

fn digest(token: &SecretString, body: &[u8]) -> String {
    let headers = format!("{ACCEPT}:Bearer {}:", token.expose_secret());
    format!("\"{}\"", hex::encode(Sha256::new_with_prefix(headers).chain_update(body).finalize()))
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
    fn only_a_tag_that_was_the_digest_is_worked_out_for_the_next_token() {
        let next = |given: &str| {
            let etag = Some(ETag::of(given.into(), &"old".into(), b"[]"));
            Page { body: b"[]".into(), etag, next: None }.etag_for(&"new".into()).unwrap()
        };
        assert_eq!(
            next(r#"W/"ec720e7428125454680393e8b0f98861692589a147be0098dcaa0173df9db36e""#),
            r#""249c388c011e7764ac52665f81c073cb29e7ba32843f3d94c1f38f31ea223643""#
        );
        assert_eq!(next(r#"W/"abc""#), r#"W/"abc""#);
    }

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
