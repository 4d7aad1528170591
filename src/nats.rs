//! From the `nats` settings to a connection.

use pinard_config::Nats;
use pinard_fleet::{Address, LinkError};

use crate::failure::Failure;

pub fn address(nats: &Nats) -> Address {
    let Nats { url, user, password, credentials, ca_file, .. } = nats.clone();
    Address { url, login: user.zip(password), credentials, ca_file }
}

impl From<LinkError> for Failure {
    fn from(error: LinkError) -> Self {
        match error {
            LinkError::Misconfigured(message) => Self::Usage(message),
            LinkError::Unreachable(message) => Self::Failed(message),
        }
    }
}
