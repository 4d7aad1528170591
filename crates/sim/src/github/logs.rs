//! The other host, which serves the logs of jobs to whoever has a signed address.

use axum::{
    Router,
    http::{HeaderMap, Uri},
};
use sha2::{Digest, Sha256};

use crate::{LogDownload, observed::Observed, wire::Reply, world::World};

const LIFE_SECONDS: i64 = 60;

fn signed_path(world: &World, job: u64, expiry: i64) -> String {
    let signature = hex::encode(Sha256::digest(format!("{job} {expiry} {}", world.github.log_secret)));
    format!("/logs/{job}?se={expiry}&sig={signature}")
}

pub(super) fn address(world: &World, job: u64) -> String {
    format!("{}{}", world.github.log_origin, signed_path(world, job, world.now().as_second() + LIFE_SECONDS))
}

fn log(world: &World, uri: &Uri) -> Option<Vec<u8>> {
    let id = uri.path().strip_prefix("/logs/")?.parse().ok()?;
    let expiry = uri.query()?.strip_prefix("se=")?.split('&').next()?.parse().ok()?;
    let is_valid = uri.path_and_query()?.as_str() == signed_path(world, id, expiry) && world.now().as_second() < expiry;
    let mut jobs = world.projects.iter().flat_map(|project| &project.pipelines).flat_map(|run| &run.jobs);
    jobs.find(|job| is_valid && job.id == id).map(|job| job.log.to_vec())
}

pub(crate) fn router(world: Observed<World>) -> Router {
    Router::new().fallback(move |uri: Uri, headers: HeaderMap| async move {
        let had_credentials = headers.contains_key("authorization");
        let answer = |world: &mut World| {
            let reply = match log(world, &uri) {
                // The storage takes a token for one of its own, and finds it invalid.
                _ if had_credentials => Reply::text(401, "InvalidAuthenticationInfo"),
                Some(log) => Reply::text(200, log),
                None => Reply::text(403, "AuthenticationFailed"),
            };
            world.github.log_downloads.push(LogDownload { had_credentials, status: reply.status });
            reply
        };
        world.change(answer).into_http()
    })
}
