//! Looks for secrets in the commits that a push would send.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::PathBuf,
    sync::LazyLock,
};

use pinard_git::Mirror;
use pinard_types::{Checkout, TaskError, text::code};
use regex::bytes::{Regex, RegexBuilder};
use sha2::{Digest, Sha256};

use super::{Mask, Secret};

/// Tokens whose makers have given them a prefix, and the first lines of a private key. OpenSSH's all start alike.
const FORMATS: &str = r"(?x-u)
    \b gl(pat|dt|rt|ptt|oas|cbt|agent|soat|ft|imt|ffct)-[\w.-]{20,}
  | \b gh[pousr]_[A-Za-z0-9]{36,} | \b github_pat_\w{50,}
  | \b (AKIA|ASIA)[A-Z0-9]{16} \b
  | \b sk-(ant|proj|svcacct|admin|or)-[\w-]{20,} | \b sk-[A-Za-z0-9]{32,}
  | \b AIza[\w-]{35} | \b ya29\.[\w-]{50,}
  | \b xox[abeprs]-[\w-]{20,} | hooks\.slack\.com/services/T\w+/B\w+/\w{20,}
  | \b npm_[A-Za-z0-9]{36} | \b pypi-AgE[\w-]{50,} | \b rubygems_[0-9a-f]{48} | \b dckr_pat_[\w-]{27}
  | \b [sr]k_live_\w{20,} | \b hf_[A-Za-z0-9]{34} \b | \b SG\.[\w-]{22}\.[\w-]{43} | \b hvs\.[\w-]{24,}
  | -----BEGIN[\ A-Z]*\ PRIVATE\ KEY(\ BLOCK)?----- ( (\s|\\[rn])* [A-Za-z0-9+/]{20,} ){1,4}";
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static WELL_KNOWN: LazyLock<Regex> = LazyLock::new(|| Regex::new(FORMATS).unwrap());

const CHUNK: u64 = 8 << 20;
/// Longer than any secret, so that none is lost between two chunks.
const OVERLAP: usize = 16 << 10;
const LONGEST_POINTER: u64 = 1024;
const MOST_FINDINGS: usize = 20;
/// Each is looked up in the repository. Past that many, a file counts as having a new one.
const MOST_LOOKUPS: usize = 50;

/// The secrets found in one place, by what to call them.
type Findings = BTreeMap<String, BTreeSet<Vec<u8>>>;

/// A sentence for each place that has one, which does not repeat it. What the project has already does not count.
pub(crate) async fn scan(
    mirror: &Mirror,
    checkout: &Checkout,
    head: &str,
    secrets: &[Secret],
) -> Result<Vec<String>, TaskError> {
    let pushed: BTreeSet<_> = checkout.remote_branches.values().chain([&checkout.base]).cloned().collect();
    if pushed.contains(head) {
        return Ok(vec![]);
    }
    let mut file = tempfile::tempfile_in(mirror.path()).map_err(failed)?;
    mirror.write_new_objects(head, &pushed, file.try_clone().map_err(failed)?).await.map_err(failed)?;
    let tips = [&checkout.branch, &checkout.default_branch].map(|name| checkout.remote_branches.get(name));
    let tips = tips.into_iter().flatten().chain([&checkout.base]).cloned().collect();
    let mut own = secrets.to_vec();
    let sources: BTreeSet<_> = secrets.iter().filter(|it| it.is_certain).map(|it| &it.source).collect();
    own.extend(sources.into_iter().map(|it| Secret { text: format!("[{it}]"), source: it.clone(), is_certain: false }));
    let lfs = mirror.clone();
    let search = tokio::task::spawn_blocking(move || {
        file.rewind().and_then(|()| search(BufReader::new(file), &own, |blob| lfs.lfs_file_for(blob)))
    });
    let findings = search.await.map_err(failed)?.map_err(failed)?;

    let (mask, mut sentences) = (Mask::of(secrets), vec![]);
    for (mut sentence, texts) in findings {
        let mut is_new = texts.len() > MOST_LOOKUPS;
        for line in texts.iter().flat_map(|text| text.split(|byte| *byte == b'\n')).map(<[u8]>::trim_ascii) {
            is_new = is_new || (!line.is_empty() && !mirror.has_text(&tips, line).await.map_err(failed)?);
        }
        // An agent meets a mask in a file only if the project has the value itself.
        let masked: Vec<_> =
            secrets.iter().filter(|it| texts.contains(format!("[{}]", it.source).as_bytes())).collect();
        if is_new && !masked.is_empty() {
            is_new = false;
            for secret in masked.into_iter().filter(|it| !it.text.contains('\n')).take(MOST_LOOKUPS) {
                is_new = is_new || mirror.has_text(&tips, secret.text.as_bytes()).await.map_err(failed)?;
            }
        }
        // So that a person's answer holds for no other token. These are too random to be guessed from it.
        if texts.iter().all(|text| WELL_KNOWN.is_match(text)) {
            let digest = texts.iter().fold(Sha256::new(), Digest::chain_update).finalize();
            sentence = format!("{}, fingerprint {}.", sentence.trim_end_matches('.'), hex::encode(&digest[..4]));
        }
        // A file's name may be the secret.
        mask.text(&mut sentence);
        sentences.extend(
            is_new.then(|| String::from_utf8_lossy(&WELL_KNOWN.replace_all(sentence.as_bytes(), b"...")).into_owned()),
        );
        if sentences.len() == MOST_FINDINGS {
            break;
        }
    }
    Ok(sentences)
}

fn failed(error: impl std::fmt::Display) -> TaskError {
    TaskError::blocked(format!("could not look for secrets in the change: {error}"))
}

/// Reads what [`Mirror::write_new_objects`] has written. `content_of` finds the file that a Git LFS pointer stands for.
fn search(
    mut objects: impl BufRead,
    secrets: &[Secret],
    content_of: impl Fn(&[u8]) -> Option<PathBuf>,
) -> io::Result<Findings> {
    let pattern = secrets.iter().map(|secret| regex::escape(&secret.text)).collect::<Vec<_>>().join("|");
    let known = RegexBuilder::new(&pattern).size_limit(usize::MAX).build().map_err(|_| io::ErrorKind::InvalidInput)?;
    let (mut findings, mut header) = (Findings::new(), vec![]);
    while objects.read_until(b'\n', &mut header)? > 0 {
        let line = String::from_utf8_lossy(&std::mem::take(&mut header)).into_owned();
        let [kind, size, path] = line.trim_end_matches('\n').splitn(3, ' ').collect::<Vec<_>>()[..] else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let place = match kind {
            "blob" => code(path),
            "tree" => "A file's name".into(),
            _ => "A commit's message".into(),
        };
        let (mut object, mut chunk) = ((&mut objects).take(size.parse::<u64>().map_err(io::Error::other)? + 1), vec![]);
        let mut start = vec![];
        (&mut object).take(LONGEST_POINTER).read_to_end(&mut start)?;
        let pointed_at: Box<dyn Read> = match content_of(&start) {
            Some(file) => Box::new(File::open(file)?),
            None => Box::new(io::empty()),
        };
        let mut content = start.as_slice().chain(object).chain(pointed_at);
        while (&mut content).take(CHUNK).read_to_end(&mut chunk)? > 0 {
            let mut add = |what: String, text: &[u8]| {
                findings.entry(format!("{place} holds {what}.")).or_default().insert(text.into())
            };
            for found in (!secrets.is_empty()).then(|| known.find_iter(&chunk)).into_iter().flatten() {
                let secret = secrets.iter().find(|secret| secret.text.as_bytes() == found.as_bytes());
                let what = |secret: &Secret| match secret.text == format!("[{}]", secret.source) {
                    true => format!("{}, which is only what the agent saw in that secret's place", code(&secret.text)),
                    false => format!("a secret from {}", code(&secret.source)),
                };
                secret.map(|secret| add(what(secret), found.as_bytes()));
            }
            for found in
                WELL_KNOWN.find_iter(&chunk).map(|found| found.as_bytes()).filter(|text| !is_a_placeholder(text))
            {
                let start = String::from_utf8_lossy(&found[..4]);
                let what = if start == "----" { "a private key".into() } else { format!("a token (`{start}…`)") };
                add(format!("what looks like {what}"), found);
            }
            chunk.drain(..chunk.len().saturating_sub(OVERLAP));
        }
    }
    Ok(findings)
}

fn is_a_placeholder(token: &[u8]) -> bool {
    token.ends_with(b"EXAMPLE") || token.windows(12).any(|run| run.eq_ignore_ascii_case(b"xxxxxxxxxxxx"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(content: &str) -> Vec<String> {
        let secret = Secret { text: "made-up-value".into(), source: "MINE".into(), is_certain: true };
        let objects = format!("blob {} a b\n{content}\ncommit 2 \nhi\n", content.len());
        search(objects.as_bytes(), &[secret], |_| None).unwrap().into_keys().collect()
    }

    #[test]
    fn a_well_known_token_is_found_and_a_placeholder_or_a_long_name_is_not() {
        let random = "A1B2C3D4E5".repeat(6);
        for (prefix, length) in
            [("glpat-", 20), ("ghp_", 36), ("AKIA", 16), ("sk-ant-", 40), ("AIza", 35), ("npm_", 36), ("xoxb-", 30)]
        {
            let sentence = format!("`a b` holds what looks like a token (`{}…`).", &prefix[..4]);
            assert_eq!(found(&format!("key = '{prefix}{}'", &random[..length])), [sentence]);
        }
        let key = ["-----BEGIN RSA PRIVATE", " KEY-----"].concat();
        assert_eq!(found(&format!("{key}\r\n{random}\n")), ["`a b` holds what looks like a private key."]);
        for text in
            [&format!("glpat-{}", "x".repeat(20)), "AKIAIOSFODNN7EXAMPLE", "task-ant-and-a-rather-long-name-too", &key]
        {
            assert_eq!(found(text), [""; 0]);
        }
    }

    #[test]
    fn a_known_value_is_found_across_two_chunks() {
        assert_eq!(found(&("\0".repeat(CHUNK as usize - 5) + "made-up-value")), ["`a b` holds a secret from `MINE`."]);
    }
}
