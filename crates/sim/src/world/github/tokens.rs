//! Classic and fine-grained tokens, Apps and their installations, and what each reaches.

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::Value;

use crate::error::{Failure, Outcome, require};
use crate::world::{
    World,
    access::{Token, unique_hex},
    grants::{Access, Grant, Permissions},
};
use crate::{Role, Visibility};

const MAX_JWT_SECONDS: i64 = 600;

#[derive(Clone)]
pub(crate) struct App {
    pub id: u64,
    pub slug: String,
    pub public_key: Vec<u8>,
    pub permissions: Permissions,
    pub installations: Vec<Installation>,
}

/// An App on some repositories of one owner.
#[derive(Clone)]
pub(crate) struct Installation {
    pub id: u64,
    pub owner: String,
    pub projects: Vec<usize>,
}

impl App {
    pub fn username(&self) -> String {
        format!("{}[bot]", self.slug)
    }

    pub fn client_id(&self) -> String {
        format!("Iv23li{:014}", self.id)
    }

    pub fn installation_on(&self, project: usize) -> Option<&Installation> {
        self.installations.iter().find(|installation| installation.projects.contains(&project))
    }
}

impl Token {
    pub fn is_installation(&self) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.installation_until.is_some())
    }

    pub fn expiry(&self) -> Option<Timestamp> {
        let day = || Some(self.expires_at?.to_zoned(TimeZone::UTC).ok()?.timestamp());
        self.grant.as_ref().and_then(|grant| grant.installation_until).or_else(day)
    }

    /// The refusal of what its permissions do not cover.
    pub fn not_accessible(&self) -> Failure {
        let kind = if self.is_installation() { "integration" } else { "personal access token" };
        Failure::message(403, format!("Resource not accessible by {kind}"))
    }
}

impl World {
    pub fn add_bot(&mut self, username: &str) {
        let user = self.add_user(username);
        self.users.entry(user.username).and_modify(|user| user.bot = true);
    }

    pub fn app_of(&self, user: &str) -> Option<&App> {
        let slug = user.strip_suffix("[bot]")?;
        self.github.apps.iter().find(|app| app.slug == slug)
    }

    /// Its user acts as a writer there, as far as its permissions go.
    pub fn install_app(&mut self, app: usize, project: usize) -> u64 {
        let (id, owner) = (self.next_id(), self.projects[project].owner().to_owned());
        let app = &mut self.github.apps[app];
        self.projects[project].members.insert(app.username(), Role::Developer);
        if let Some(installation) = app.installations.iter_mut().find(|it| it.owner == owner) {
            installation.projects.push(project);
            return installation.id;
        }
        app.installations.push(Installation { id, owner, projects: vec![project] });
        id
    }

    pub fn add_granted_token(&mut self, user: &str, grant: Grant, expires_at: Option<jiff::civil::Date>) -> String {
        let id = self.next_id();
        let prefix = if grant.installation_until.is_some() { "ghs_" } else { "github_pat_" };
        let secret = format!("{prefix}{}", &unique_hex(id)[..36]);
        let token = Token { id, user: user.into(), scopes: Vec::new(), expires_at, revoked: false, grant: Some(grant) };
        self.tokens.insert(secret.clone(), token);
        secret
    }

    /// Gives the token and its expiry.
    pub fn add_installation_token(
        &mut self,
        user: &str,
        permissions: Permissions,
        projects: Vec<usize>,
    ) -> (String, Timestamp) {
        let until = self.now() + SignedDuration::from_hours(1);
        (self.add_granted_token(user, Grant { permissions, projects, installation_until: Some(until) }, None), until)
    }

    /// A token that has expired or been revoked is refused in the same words as one that never was.
    pub fn authenticate_on_github(&self, secret: Option<&str>) -> Outcome<Token> {
        let secret = secret.ok_or_else(|| Failure::message(401, "Requires authentication"))?;
        let is_live = |token: &&Token| !token.revoked && token.expiry().is_none_or(|end| self.now() < end);
        let token = self.tokens.get(secret).filter(is_live).ok_or_else(|| Failure::message(401, "Bad credentials"))?;
        require(!self.users[&token.user].blocked, || Failure::message(403, "Sorry. Your account was suspended."))?;
        Ok(token.clone())
    }

    /// The App that has signed this JSON web token.
    pub fn authenticate_app(&self, jwt: Option<&str>) -> Outcome<App> {
        let refuse = |message: &str| Failure::message(401, message);
        let undecodable = || refuse("A JSON web token could not be decoded");
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let parse = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
        let (signed, signature) = jwt.and_then(|jwt| jwt.rsplit_once('.')).ok_or_else(undecodable)?;
        let parts = signed.split_once('.').and_then(|(header, claims)| parse(header).zip(parse(claims)));
        let ((header, claims), signature) = parts.zip(decode(signature)).ok_or_else(undecodable)?;

        let issuer = claims["iss"].as_str().map_or_else(|| claims["iss"].to_string(), str::to_owned);
        let app = self.github.apps.iter().find(|app| issuer == app.id.to_string() || issuer == app.client_id());
        let app = app.ok_or_else(|| Failure::message(404, "Integration not found"))?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &app.public_key);
        require(header["alg"] == "RS256" && key.verify(signed.as_bytes(), &signature).is_ok(), undecodable)?;

        let now = self.now().as_second();
        require(claims["iat"].as_i64().is_some_and(|issued| issued <= now), || {
            refuse("'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued")
        })?;
        let expiry = claims["exp"].as_i64().filter(|expiry| *expiry > now).ok_or_else(|| {
            refuse(
                "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the \
                 assertion expires",
            )
        })?;
        require(expiry <= now + MAX_JWT_SECONDS, || {
            refuse("'Expiration time' claim ('exp') is too far in the future")
        })?;
        Ok(app.clone())
    }

    pub fn is_public(&self, project: usize) -> bool {
        self.projects[project].settings.visibility == Visibility::Public
    }

    pub fn token_sees(&self, token: &Token, project: usize) -> bool {
        let is_covered = token.grant.as_ref().map_or(token.has_any(&["repo"]), |it| it.projects.contains(&project));
        self.is_public(project) || (is_covered && self.sees_project(&token.user, project))
    }

    /// Whether the token itself allows it, whatever its user's role. Any token reads what is public.
    pub fn token_allows(&self, token: &Token, project: usize, permission: &str, access: Access) -> bool {
        let is_public = self.is_public(project);
        (is_public && access == Access::Read)
            || match &token.grant {
                // Only Apps can be given the permission for checks.
                Some(_) if permission == "checks" && !token.is_installation() => false,
                Some(grant) => grant.allows(project, permission, access),
                None => token.has_any(&["repo"]) || (is_public && token.has_any(&["public_repo"])),
            }
    }
}
