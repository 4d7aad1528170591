//! A GitHub App, which signs in with its private key.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use pinard_forge::{Error, ErrorKind, Result};
use rustls::{
    SignatureScheme,
    crypto::aws_lc_rs::sign::any_supported_type,
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::Signer,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

pub(crate) struct App {
    id: String,
    key: Box<dyn Signer>,
    /// By the account's name in lower case.
    pub installations: parking_lot::Mutex<BTreeMap<String, u64>>,
    /// By installation. Held while one is asked for, so that it is asked for once.
    pub tokens: tokio::sync::Mutex<HashMap<u64, InstallationToken>>,
}

pub(crate) struct InstallationToken {
    pub token: SecretString,
    /// By our clock.
    pub good: std::ops::Range<Timestamp>,
}

impl App {
    pub fn new(id: &str, key: &SecretString) -> Result<Self> {
        let key = PrivateKeyDer::from_pem_slice(key.expose_secret().as_bytes()).ok();
        let key =
            key.and_then(|key| any_supported_type(&key).ok()?.choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256]));
        let remedy =
            "`github.app_key` holds no RSA key; name the .pem file that the App's settings give under Private keys";
        let (key, (installations, tokens)) = (key.ok_or(Error::new(ErrorKind::Setup, remedy))?, Default::default());
        Ok(Self { id: id.into(), key, installations, tokens })
    }

    /// It is dated back, for a clock that is ahead of GitHub's, and may last ten minutes at most.
    pub fn web_token(&self, now: Timestamp) -> Result<SecretString> {
        let claims = json!({"iat": now.as_second() - 60, "exp": now.as_second() + 480, "iss": self.id});
        let signed =
            [json!({"alg": "RS256", "typ": "JWT"}), claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
        let signed = signed.join(".");
        let signature = self.key.sign(signed.as_bytes()).map_err(|error| Error::new(ErrorKind::Setup, error))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
    }

    pub async fn forget_tokens(&self) {
        self.tokens.lock().await.clear();
    }
}
