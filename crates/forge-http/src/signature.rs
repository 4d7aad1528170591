//! Signatures of webhooks.

use hmac::{Hmac, Mac};
use pinard_types::Delivery;
use sha2::Sha256;

/// Whether `signature` is the body's HMAC-SHA256, in hexadecimal.
pub fn is_signed(delivery: &Delivery, signature: &str, secret: &str) -> bool {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok();
    let is_right =
        |(mac, signature): (Hmac<Sha256>, Vec<u8>)| mac.chain_update(&delivery.body).verify_slice(&signature);
    mac.zip(hex::decode(signature).ok()).is_some_and(|both| is_right(both).is_ok())
}
