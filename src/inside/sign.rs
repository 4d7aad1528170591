//! `aoc sign`, by which Pinard's own git work in the sandbox has a commit signed.

use std::{io::Read, path::Path};

use pinard_types::BrokerRequest;

use crate::{
    failure::{Failure, Outcome},
    output,
};

/// Reads the commit from standard input, and prints its signature.
pub async fn run(sockets: &Path) -> Outcome {
    let mut commit = vec![];
    std::io::stdin().read_to_end(&mut commit).map_err(Failure::failed)?;
    output::print(super::request::<String>(sockets, BrokerRequest::Sign { commit }).await?);
    Ok(())
}
