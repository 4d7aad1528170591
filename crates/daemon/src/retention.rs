//! Removing what old runs have left.

use std::sync::Arc;

use pinard_api::action::{Collect, Collected};

use crate::{error::Result, estate::Estate};

pub(crate) async fn forever(_estate: &Arc<Estate>) {}

pub(crate) async fn collect(_estate: &Arc<Estate>, _args: Collect) -> Result<Collected> {
    Ok(Collected::default())
}
