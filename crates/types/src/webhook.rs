//! What a forge sends when something has happened there.

use std::collections::BTreeMap;

use crate::ActionError;

/// One request of a webhook's.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// Takes a delivery for the kind of forge with that key.
pub type Webhooks = dyn Fn(&str, &Delivery) -> Result<(), ActionError> + Send + Sync;
