//! The rules for `git` and `glab` in the sandbox.

use pinard_api::Errand;
use serde_json::Value;

use crate::{
    error::{Error, Result},
    runs::Step,
};

pub(crate) async fn serve(_step: &Step, _errand: Errand) -> Result<Value> {
    Err(Error::refused("no"))
}
