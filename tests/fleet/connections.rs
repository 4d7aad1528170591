//! The ways to reach NATS, and what is said when one does not work.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use nkeys::KeyPair;
use serde_json::{Value, json};

use super::away;
use crate::world::{
    Home, World,
    fleet::{Machine, Nats},
};

const ECHO: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const echo = defineTask('echo', () => ({ kind: 'shell', shell: { command: 'printf there' } }));
export const process = async (inputs, ctx) => (await ctx.task(echo)).stdout;";

fn home_with(nats: &str) -> Home {
    let home = Home::new();
    home.write("../.config/pinard/credentials.yaml", &format!("nats: {{{nats}}}"));
    home
}

async fn refusal(home: &Home) -> String {
    home.aoc(&["worker", "--vignoble-name", "work"]).await.fails_with(2)
}

/// A token in the form that NATS's `nsc` writes.
fn token(subject: &KeyPair, issuer: &KeyPair, kind: &str, mut claims: Value) -> String {
    (claims["type"], claims["version"]) = (kind.into(), 2.into());
    let claims =
        json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "name": kind, "nats": claims});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// A server's settings for a made-up operator, and the creds file of its one user.
fn operator() -> (String, String) {
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let (system, account) = (KeyPair::new_account(), KeyPair::new_account());
    let unlimited = |names: &str| Value::from_iter(names.split(' ').map(|name| (name, -1)));
    let preload = |account: &KeyPair, limits| {
        format!(
            "{}: \"{}\"",
            account.public_key(),
            token(account, &operator, "account", json!({"limits": unlimited(limits)}))
        )
    };
    let settings = format!(
        "operator: \"{}\"\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{\n{}\n{}\n}}",
        token(&operator, &operator, "operator", json!({})),
        system.public_key(),
        preload(&system, "subs data payload conn"),
        preload(&account, "subs data payload conn mem_storage disk_storage streams consumer"),
    );
    let block = |name: &str, text: &str| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    let jwt = token(&user, &account, "user", unlimited("subs data payload"));
    (settings, block("NATS USER JWT", &jwt) + &block("USER NKEY SEED", &user.seed().unwrap()))
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_task_travels_over_tls_and_wss_with_a_creds_file_and_an_unknown_authority_is_refused() {
    let (files, (accounts, creds)) = (Home::new(), operator());
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    files.write("server.pem", &certified.cert.pem());
    files.write("server.key", &certified.signing_key.serialize_pem());
    files.write("user.creds", &creds);
    let [cert, key, creds] = ["server.pem", "server.key", "user.creds"].map(|it| files.path(it).display().to_string());
    let tls = format!("tls {{ cert_file: \"{cert}\", key_file: \"{key}\" }}");
    let rest = format!("jetstream {{ store_dir: store }}\nwebsocket {{ host: \"127.0.0.1\", port: -1, {tls} }}");
    let nats = Nats::start_with(&format!("{tls}\n{rest}\n{accounts}")).await;
    let (secure, websocket) = (nats.url(), nats.websocket_url());
    assert!(secure.starts_with("tls://127.0.0.1:") && websocket.starts_with("wss://127.0.0.1:"));

    let mut world = World::not_started(away(World::script())).await;
    world.use_nats(&format!("url: '{secure}', credentials: {creds}, ca_file: {cert}"));
    world.start().await;
    let home = home_with(&format!("url: '{websocket}', credentials: {creds}, ca_file: {cert}"));
    let _worker = Machine::start(home, "worker --vignoble-name work");
    world.spawn_own(ECHO).await;
    assert_eq!(world.own_result().await, "there");

    for url in [secure, websocket] {
        let said = refusal(&home_with(&format!("url: '{url}', credentials: {creds}"))).await;
        assert!(said.contains("nats.ca_file"), "{said}");
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_wrong_password_and_a_second_worker_in_one_folder_are_refused_with_the_remedy() {
    let nats = Nats::start().await;
    let mut home = nats.home_of("worker");
    home.set("PINARD_NATS_PASSWORD", "a-wrong-one");
    let said = refusal(&home).await;
    assert!(said.contains("check nats.user and the password") && !said.contains("a-wrong-one"), "{said}");

    let lonely = Machine::start(nats.home_of("worker"), "worker --vignoble-name work");
    lonely.says("waiting for the daemon").await;
    assert!(refusal(&lonely.home).await.contains("give this one its own --dir"));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_server_without_jetstream_is_reported_by_the_status_and_the_doctor() {
    let nats = Nats::start_with("").await;
    let world = World::on(&nats, away(World::script()), "").await;
    let problem = async || world.status().await["problems"][0].as_str().map(str::to_owned);
    assert!(world.until("the problem", problem).await.ends_with("has no JetStream; start nats-server with -js"));
    let doctor = world.aoc(&["doctor"]).await;
    assert!(doctor.code == 1 && doctor.stdout.contains("has no JetStream"), "{doctor:#?}");
}

#[tokio::test]
async fn wrong_nats_settings_get_their_cause_and_remedy() {
    assert!(refusal(&Home::new()).await.contains("no NATS server is named; write `nats: {url:"));
    for (section, said) in [
        ("user: alice", "no NATS server is named"),
        ("url: 'nats://me:hunter2@127.0.0.1:1'", "nats.url must hold no user or password"),
        ("url: 'http://127.0.0.1:1'", "with nats://, tls://, ws:// or wss://"),
        ("url: '127.0.0.1:1', password_env: 'hunter2!'", "must be the name of a variable"),
        ("url: '127.0.0.1:1', password_env: UNSET", "the NATS password is missing: set UNSET"),
        ("url: '127.0.0.1:1', credentials: gone.creds", "gone.creds does not exist"),
        ("url: '127.0.0.1:1', credentials: credentials.yaml", "it has to be a .creds file"),
    ] {
        let refusal = refusal(&home_with(section)).await;
        assert!(refusal.contains(said) && !refusal.contains("hunter2"), "{refusal}");
    }
}
