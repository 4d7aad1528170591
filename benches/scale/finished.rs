//! What the runs that have finished cost those who only look at the daemon.

use std::time::{Duration, Instant};

use pinard_web::Address;
use rusqlite::Connection;

use crate::{Result, daemon::Daemon, measure, world::World};

pub const NAMES: [&str; 3] = ["aoc status, ms", "The first page, ms", "/healthz, ms"];

/// Copies of the first run, numbered from ?1 to ?2, each with its issue, its events, its writes and twenty model calls.
const COPIES: [&str; 6] = [
    "INSERT INTO runs (id, vigne, issue, reaped, ended, record)
     SELECT id || '-' || n, vigne, issue + n, 0, ended, json_set(record, '$.id', id || '-' || n) FROM numbers, runs WHERE seq = 1",
    "UPDATE runs SET reaped = 1 WHERE NOT reaped AND issue - 1 IN numbers",
    "INSERT INTO issues SELECT vigne, iid + n, json_set(record, '$.iid', iid + n) FROM numbers, issues WHERE iid = 1",
    "INSERT INTO events (id, record) SELECT n || ':' || id, json_set(record, '$.run', (record ->> 'run') || '-' || n)
     FROM numbers CROSS JOIN (SELECT * FROM events WHERE id NOT GLOB '[0-9]*' AND record ->> 'run' NOT NULL)",
    "INSERT INTO outbox (key, vigne, record, pending) SELECT n || ':' || key, vigne, record, 0
     FROM numbers CROSS JOIN (SELECT * FROM outbox WHERE key NOT GLOB '[0-9]*')",
    "INSERT INTO model_calls SELECT n || ':' || call, at, vigne, run || '-' || n, step, attempt, funder, model, estimated,
         uncached_input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost
     FROM numbers, (SELECT n - ?1 AS call FROM numbers LIMIT 20), (SELECT * FROM model_calls LIMIT 1)",
];

/// The times of [`NAMES`] with each of those numbers of finished runs. The world must have just one.
pub async fn costs(world: &World, counts: [usize; 2]) -> Result<[[Duration; 3]; 2]> {
    let (mut costs, mut have) = ([[Duration::ZERO; 3]; 2], 1);
    for (costs, count) in costs.iter_mut().zip(counts) {
        let db = Connection::open(world.vignoble().join(".state/state.db"))?;
        for statement in COPIES {
            let numbers = "WITH RECURSIVE numbers (n) AS (SELECT ?1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?2)";
            db.execute(&format!("{numbers} {statement}"), [i64::try_from(have)?, i64::try_from(count - 1)?])?;
        }
        drop(db);
        have = count;

        let mut daemon = Daemon::start(world)?;
        let listed = daemon
            .until("the first poll", Duration::from_millis(500), |_, status| {
                status.polled_at.map(|_| status.runs.len())
            })
            .await?;
        if listed != count {
            return Err(format!("the status lists {listed} runs, and not {count}").into());
        }
        let address =
            Address::read(&world.vignoble().join(".state/control.json")).ok_or("the daemon has no address")?;
        *costs = [measure::status(world).await?, get(&address, "/view/").await?, get(&address, "/healthz").await?];
        daemon.stop().await?;
    }
    Ok(costs)
}

/// The median time of a request.
async fn get(address: &Address, path: &str) -> Result<Duration> {
    let (http, mut times) = (reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, vec![]);
    for _ in 0..201 {
        let (request, began) = (http.get(format!("{}{path}", address.url)), Instant::now());
        request.bearer_auth(&address.tokens.dashboard).send().await?.error_for_status()?.bytes().await?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}
