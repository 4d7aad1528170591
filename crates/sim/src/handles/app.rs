//! GitHub Apps.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Person, Project};
use crate::world::{World, github::tokens};
use crate::{Access, Result, error::Failure, observed::Observed};

/// What PKCS #8 puts before a 2,048-bit key in PKCS #1: two headers, a version and the algorithm's name.
const PKCS8_PREFIX_BYTES: usize = 26;

/// An App that is registered on the simulated GitHub.
#[derive(Clone)]
pub struct App {
    world: Observed<World>,
    index: usize,
    private_key: String,
}

impl App {
    pub(super) fn register(world: Observed<World>, slug: &str, permissions: &[(&str, Access)]) -> Result<Self> {
        let failed = |cause| Failure::internal(cause).during("making an App's key");
        let key = KeyPair::generate(KeySize::Rsa2048).map_err(failed)?;
        let encoded = BASE64_STANDARD.encode(&key.as_der().map_err(failed)?.as_ref()[PKCS8_PREFIX_BYTES..]);
        let lines: String =
            encoded.as_bytes().chunks(64).map(|line| format!("{}\n", String::from_utf8_lossy(line))).collect();
        let index = world.change(|world| {
            let app = tokens::App {
                id: world.next_id(),
                slug: slug.into(),
                public_key: key.public_key().as_ref().into(),
                permissions: permissions.iter().map(|(name, access)| (name.to_string(), *access)).collect(),
                installations: Vec::new(),
            };
            world.add_bot(&app.username());
            world.github.apps.push(app);
            world.github.apps.len() - 1
        });
        let label = "RSA PRIVATE KEY";
        Ok(Self { world, index, private_key: format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n") })
    }

    fn stored(&self) -> tokens::App {
        self.world.read(|world| world.github.apps[self.index].clone())
    }

    /// The numeric id. A JSON web token's issuer is this or the client id.
    pub fn id(&self) -> u64 {
        self.stored().id
    }

    /// The id that begins with `Iv`.
    pub fn client_id(&self) -> String {
        self.stored().client_id()
    }

    /// The key as GitHub hands it out: PKCS #1 in PEM.
    pub fn private_key(&self) -> &str {
        &self.private_key
    }

    /// Gives it a repository, and returns the id of its installation on that repository's owner.
    pub fn install(&self, project: &Project) -> u64 {
        self.world.change(|world| world.install_app(self.index, project.index))
    }

    /// Its user `SLUG[bot]`, with a new token for every repository that it has now. The token lasts an hour.
    pub fn bot(&self) -> Person {
        let app = self.stored();
        let projects = app.installations.iter().flat_map(|installation| installation.projects.clone()).collect();
        let (token, _) =
            self.world.change(|world| world.add_installation_token(&app.username(), app.permissions.clone(), projects));
        Person::with_secret(self.world.clone(), &app.username(), token)
    }
}
