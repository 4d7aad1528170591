//! The secrets that a task may be given or find.
//!
//! It gets some on purpose, such as a registry's token, and `env` would then put them in a log or a commit. Masking and
//! scanning guard against that accident. They do not stop a task that disguises one.

mod mask;
mod scan;

use std::{collections::BTreeMap, fs, path::Path, sync::LazyLock};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pinard_sandbox::has_login;
use pinard_types::{Harness, Task, Work};
use regex::Regex;

pub(crate) use self::{
    mask::{Mask, Masked, MaskedModel},
    scan::scan,
};
use crate::{home, settings::User};

/// How a word in a secret's name ends, as in `PGPASSWORD` and `_authToken`.
const SIGNS: &str = "TOKEN KEY SECRET PASSWORD PASSWD PASSPHRASE PASS PWD PAT AUTH CREDENTIALS";
/// These only look so. A project's key is often its name, which the agent has to be able to read.
const NO_SIGNS: [&str; 4] = ["PROJECT_KEY", "CACHE_KEY", "PUBLIC_KEY", "OLDPWD"];
/// A shorter value is likely a word, such as `postgres`, that results have to be able to hold.
const SHORTEST: usize = 12;
/// The same for one that is named like a secret and has both letters and digits.
const SHORTEST_MIXED: usize = 8;
/// Of those in `read_only`. A larger one is no file of settings.
const LARGEST_FILE: u64 = 64 << 10;

/// A name with its whole value, which may be in quotes.
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^["']?(?:[ \t]*[=:>][ \t]*|[ \t]+)(?:"([^"\n]*)"|'([^'\n]*)'|([^\s<]+))"#).unwrap());

/// One form of a value.
#[derive(Debug, Clone)]
pub(crate) struct Secret {
    text: String,
    /// The name of its variable or file.
    source: String,
    /// Otherwise it is only passed in. That is reason to ask before a push, and not to hide it from the agent.
    is_certain: bool,
}

/// All that the task may be given or find.
pub(crate) fn of(task: &Task, user: &User) -> Vec<Secret> {
    let (mut keys, mut passed) = (vec![], Vec::from_iter(&task.sandbox.env));
    let at_work = if let Work::Agent(work) = &task.work { Some(&work.agent) } else { None };
    for agent in at_work.into_iter().chain(task.checkout.iter().map(|checkout| &checkout.agent)) {
        keys.extend(&agent.service.key_variable);
        if let Harness::Custom { env, .. } = &agent.harness {
            passed.extend(env);
        }
    }
    let read = |name: &String| Some((name.clone(), fs::read_to_string(user.home_file(name)?.1).ok()?));
    let shown = task.sandbox.read_only.iter().filter_map(|name| {
        let path = user.absolute("sandbox.read_only", name).ok()?;
        path.metadata().ok().filter(|file| file.is_file() && file.len() < LARGEST_FILE)?;
        Some((name.clone(), fs::read_to_string(path).ok().filter(|text| has_login(text))?))
    });
    let files = task.sandbox.home_files.iter().filter_map(read).chain(shown).collect();
    let setup = task.checkout.iter().flat_map(|checkout| &checkout.setup).flat_map(|command| in_command(command));
    let of_setup = setup.map(|text| Secret { text, source: "the setup command".into(), is_certain: true });
    let settings = home::indexes(user, &task.sandbox).settings;
    let of_indexes = settings.iter().flat_map(|setting| in_paths(&setting.value));
    let of_indexes = of_indexes.map(|text| Secret { text, source: "an index's address".into(), is_certain: true });
    find(&user.variables, &keys, &passed, &files).into_iter().chain(of_setup).chain(of_indexes).collect()
}

/// `keys` are the variables that count as secret whatever their names, and `files` has texts by name.
fn find(
    variables: &BTreeMap<String, String>,
    keys: &[&String],
    passed: &[&String],
    files: &BTreeMap<String, String>,
) -> Vec<Secret> {
    let mut found = vec![];
    let mut add = |source: &String, texts: Vec<String>, is_certain| {
        found.extend(texts.into_iter().map(|text| Secret { text, source: source.clone(), is_certain }));
    };
    for (name, value) in variables {
        let (value, is_passed) = (value.trim(), passed.contains(&name));
        add(name, in_urls(value), true);
        if value.contains("://") || (Path::new(value).is_absolute() && Path::new(value).exists()) {
            add(name, in_file(value).into_iter().filter(|_| is_passed).collect(), true);
        } else if names_a_secret(name) || keys.contains(&name) {
            add(
                name,
                value.lines().chain([value]).filter(|line| !line.starts_with("-----")).flat_map(forms).collect(),
                true,
            );
        } else if is_passed && value.len() >= SHORTEST {
            add(name, forms(value), looks_random(value));
        }
    }
    for (name, text) in files {
        add(name, [in_urls(text), in_file(text)].concat(), true);
        let in_pgpass = text.lines().filter(|_| name.ends_with("pgpass")).filter_map(|line| line.splitn(5, ':').nth(4));
        add(name, in_pgpass.flat_map(forms).collect(), true);
    }
    found.sort_by(|a, b| (&a.text, !a.is_certain).cmp(&(&b.text, !b.is_certain)));
    found.dedup_by(|a, b| a.text == b.text);
    found
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_uppercase().replace(['-', '.'], "_");
    let is_plain = name == "PWD" || NO_SIGNS.iter().any(|end| name.ends_with(end));
    !is_plain && name.split('_').any(|word| SIGNS.split(' ').any(|sign| word.ends_with(sign)))
}

fn is_mixed(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.contains(|c: char| c.is_ascii_alphabetic())
}

/// Unlike `x86_64-unknown-linux-gnu` or `ap-southeast-2`.
fn looks_random(text: &str) -> bool {
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    !text.contains(char::is_whitespace) && runs.any(|run| run.len() >= SHORTEST && is_mixed(run))
}

/// The value, also as programs quote it and in Base64, unless it is too short to be told from a word.
fn forms(value: &str) -> Vec<String> {
    let value = value.trim();
    if value.len() < if is_mixed(value) { SHORTEST_MIXED } else { SHORTEST } {
        return vec![];
    }
    // Wherever it stands in what is encoded, one of these three is in the result.
    let aligned = (0..3).map(|start| &value.as_bytes()[start..]).map(|rest| &rest[..rest.len() / 3 * 3]);
    let encoded = aligned.map(|bytes| BASE64_STANDARD_NO_PAD.encode(bytes)).filter(|text| text.len() >= SHORTEST);
    let escaped = |special: &str| {
        String::from_iter(value.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])))
    };
    let unreserved = const { &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~') };
    // In JSON, in a shell's two kinds of quotes, and in a URL.
    let quoted = [
        escaped(r#"\""#),
        escaped(r#"\"$`"#),
        value.replace('\'', r"'\''"),
        utf8_percent_encode(value, unreserved).to_string(),
    ];
    encoded.chain(quoted.into_iter().filter(|it| it != value)).chain([value.to_owned()]).collect()
}

/// Of each `scheme://user:password@host`. A short password counts only in that place, and in a header.
fn in_urls(text: &str) -> Vec<String> {
    let logins = text.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ', '\n']).next()?.rsplit_once('@'));
    let of_login = |(login, _): (&str, &str)| {
        let Some((user, password)) = login.split_once(':').filter(|(_, password)| !password.is_empty()) else {
            return if looks_random(login.trim_end_matches(':')) { forms(login.trim_end_matches(':')) } else { vec![] };
        };
        // These are a test database's, and stand in any project that has one.
        if user == password || password == "password" || password.starts_with("${") {
            return vec![];
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let in_a_header = BASE64_STANDARD_NO_PAD.encode(decoded(login).as_bytes());
        [forms(password), forms(&decoded(password)), vec![format!(":{password}@"), in_a_header]].concat()
    };
    logins.flat_map(of_login).collect()
}

/// Some indexes take their token as a part of the path. A feed's UUID is none.
fn in_paths(text: &str) -> Vec<String> {
    let paths = text.split("://").skip(1).flat_map(|rest| rest.split_whitespace().next());
    let is_a_token = |part: &&str| part.split('-').any(|run| run.len() > SHORTEST && looks_random(run));
    paths.flat_map(|path| path.split('/').skip(1)).filter(is_a_token).flat_map(forms).collect()
}

/// The whole value after each name of a secret, unless it refers to a variable or a file.
fn named_in(text: &str) -> Vec<&str> {
    let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let mut start = 0;
    let values = text.split_inclusive(|c| !is_in_a_name(c)).filter_map(|piece| {
        let (name, at) = (piece.trim_end_matches(|c| !is_in_a_name(c)), start);
        start += piece.len();
        let found =
            ENTRY.captures(&text[at + name.len()..]).filter(|_| names_a_secret(name) && !text[..at].ends_with("</"))?;
        found.iter().skip(1).flatten().next().map(|value| value.as_str())
    });
    values.filter(|value| !value.starts_with(['$', '/', '~'])).collect()
}

/// Here a word that only looks random is more likely a checksum, and `cache-key package.json` has no secret.
fn in_command(command: &str) -> Vec<String> {
    let values = named_in(command).into_iter().map(|value| value.trim_end_matches([';', '"', '\'']));
    values.filter(|value| is_mixed(value)).flat_map(forms).chain(in_urls(command)).collect()
}

/// What follows a secret's name in a file of settings, whatever its syntax, and any word that looks random.
fn in_file(text: &str) -> Vec<String> {
    if text.contains("BEGIN CERTIFICATE") && !text.contains("PRIVATE KEY") && text.trim_start().starts_with("-----") {
        return vec![];
    }
    let is_gap = |c: char| c.is_whitespace() || "=:,\"'<>?&".contains(c);
    // In XML, a closing tag names nothing, and a header's `value` follows its name.
    let parts =
        text.split("</").enumerate().map(|(at, part)| part.split_once('>').filter(|_| at > 0).map_or(part, |it| it.1));
    let words: Vec<_> =
        parts.flat_map(|part| part.split(is_gap)).filter(|word| !["", "value"].contains(word)).collect();
    let named =
        words.windows(2).filter(|pair| names_a_secret(pair[0]) && !pair[1].starts_with("${")).map(|pair| pair[1]);
    // In a path, as of a webhook or a feed, only that part is the secret.
    let parts = words.iter().flat_map(|word| word.split(|c| c == '/' && word.starts_with('/')));
    let alone = words.first().copied().filter(|_| words.len() == 1);
    named
        .chain(parts.filter(|part| looks_random(part) && !part.contains('.')))
        .chain(alone)
        .chain(named_in(text))
        .flat_map(forms)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
        pairs.map(|(name, text)| (name.into(), text.into())).into()
    }

    fn masked(secrets: &[Secret], text: &str) -> String {
        let mut text = text.to_owned();
        Mask::of(secrets).text(&mut text);
        text
    }

    #[test]
    fn only_the_variables_that_look_like_secrets_are_masked() {
        let cases = [
            ("NPM_TOKEN", "npm_0123456789", "[NPM_TOKEN]"),
            ("PGPASSWORD", "correct horse", "[PGPASSWORD]"),
            ("DB_PASS", "hunter22", "[DB_PASS]"),
            ("AWS_SECRET_ACCESS_KEY", "/9x0123456789", "[AWS_SECRET_ACCESS_KEY]"),
            ("GATEWAY", "sk-0123456789", "[GATEWAY]"),
            ("HTTPS_PROXY", "http://me:0a1b2c3d4e5f@proxy:8080", "http://me:[HTTPS_PROXY]@proxy:8080"),
            ("HTTP_PROXY", "http://me:cat@proxy", "http://me:[HTTP_PROXY]@proxy"),
            ("LICENCE", "a1b2c3d4e5f6a7b8", "[LICENCE]"),
            ("HOOK", "https://chat.example/hooks/f6e5d4c3b2a1f0", "https://chat.example/hooks/[HOOK]"),
            ("TARGET", "x86_64-unknown-linux-gnu", "x86_64-unknown-linux-gnu"),
            ("DATABASE_URL", "postgres://postgres:postgres@db", "postgres://postgres:postgres@db"),
            ("db_password", "postgres", "postgres"),
            ("KEY_FILE", env!("CARGO_MANIFEST_DIR"), env!("CARGO_MANIFEST_DIR")),
            ("SONAR_PROJECT_KEY", "pricing-service", "pricing-service"),
            ("MYSQL_PWD", "battery staple", "[MYSQL_PWD]"),
            ("KEYBOARD_LAYOUT", "international-us", "international-us"),
        ];
        let passed = ["LICENCE", "HOOK", "TARGET"].map(String::from);
        let variables = texts(cases.map(|(name, value, _)| (name, value)));
        let secrets = find(&variables, &[&"GATEWAY".into()], &passed.each_ref(), &texts([]));
        cases.into_iter().for_each(|(_, value, shown)| assert_eq!(masked(&secrets, value), shown));
        assert_eq!(
            masked(&secrets, "a cat, and Proxy-Authorization: Basic bWU6Y2F0"),
            "a cat, and Proxy-Authorization: Basic [HTTP_PROXY]"
        );
        for before in ["", "a", "ab"] {
            assert!(
                masked(&secrets, &BASE64_STANDARD_NO_PAD.encode(format!("{before}npm_0123456789\n")))
                    .contains("[NPM_TOKEN]")
            );
        }
    }

    #[test]
    fn a_secret_is_masked_as_programs_quote_it_and_wherever_the_operator_has_put_it() {
        let files = texts([(".pgpass", "db:5432:app:app:Summer-2026-madeup\n")]);
        let secrets = find(&texts([("DB_PASSWORD", r#"made$up/pa"ss77"#)]), &[], &[], &files);
        for text in [r#"made\$up/pa\"ss77"#, r#"made$up/pa\"ss77"#, "made%24up%2Fpa%22ss77"] {
            assert_eq!(masked(&secrets, text), "[DB_PASSWORD]");
        }
        assert_eq!(masked(&secrets, "Summer-2026-madeup"), "[.pgpass]");
        let index =
            "https://a1b2c3d4e5f6g7.example/0f8fad5b-d9cb-469f-a165-70867728950e/Ab3dEf6hIj9lMn2p/python3/simple";
        assert_eq!(in_paths(index), forms("Ab3dEf6hIj9lMn2p"));
        let found = in_command(
            "A_TOKEN=$B_TOKEN_NAME x --password word1234; pip install -i https://me:other567@a/ b@0a1b2c3d4e5f6",
        );
        let is_found =
            ["word1234", "other567", "$B_TOKEN_NAME", "0a1b2c3d4e5f6"].map(|text| found.contains(&text.into()));
        assert_eq!(is_found, [true, true, false, false]);
    }

    #[test]
    fn a_secret_in_a_home_file_is_masked() {
        for (file, shown) in [
            ("//npm.example.com/:_authToken=abcdef0123456", "//npm.example.com/:_authToken=[f]"),
            ("machine git.example.com password abcdef0123456", "machine git.example.com password [f]"),
            (r#"{"access_token": "abcdef0123456"}"#, r#"{"access_token": "[f]"}"#),
            ("<password>abcdef0123456</password><configuration>", "<password>[f]</password><configuration>"),
            ("<name>Private-Token</name><value>abcd.01.efghij</value>", "<name>Private-Token</name><value>[f]</value>"),
            ("machine a login me password Xk3&pQ9?mZ2w,Lr7\n", "machine a login me password [f]\n"),
            ("password = \"two words, or three\"", "password = \"[f]\""),
            ("all-of-this-file\n", "[f]\n"),
            ("registry=https://npm.example.com/\nfund=false", "registry=https://npm.example.com/\nfund=false"),
        ] {
            assert_eq!(masked(&find(&texts([]), &[], &[], &texts([("f", file)])), file), shown);
        }
    }
}
