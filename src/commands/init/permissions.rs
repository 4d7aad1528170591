//! Tells a new user what the bot's token may not do, on a forge whose tokens have permissions of their own.

use std::{path::Path, sync::Arc, time::Duration};

use pinard_config::{Config, Credentials, Environment, Provider, Vignoble};
use pinard_forge::{Finding, Requirements};
use pinard_runner::{Error, Repository, Session};
use pinard_types::SystemClock;

use crate::{forges, output};

const PATIENCE: Duration = Duration::from_secs(15);

/// Without a token or a repository to ask about, it lists all that is needed.
pub(super) async fn explain(forge: Provider, root: &Path, environment: &Environment) {
    let Some(permissions) = forge.permissions() else { return };
    let mut environment = Environment { current_dir: root.to_owned(), ..environment.clone() };
    environment.variables.remove("AOC_CONFIG");
    match tokio::time::timeout(PATIENCE, Box::pin(examine(forge, &environment))).await {
        Ok(Some(Finding::Ok(_))) => {}
        Ok(Some(Finding::Warning(lack) | Finding::Failed(lack))) => output::warn(lack),
        Ok(None) | Err(_) => output::tell(format!(
            "\nA classic token needs {}. A fine-grained one needs {permissions}. An App needs those, and read access to Checks.",
            forge.api_scopes()
        )),
    }
}

/// None if the forge cannot be asked. The doctor, which is the next step, says why.
async fn examine(forge: Provider, environment: &Environment) -> Option<Finding> {
    let mut config = Config::load(&Vignoble::find(environment).ok()?, environment).ok()?;
    let account = Credentials::load(environment, Some(&config)).ok()?.accounts.remove(&forge)?;
    config.locate(forge, &account.url);
    let vigne = config.vignes.values().find(|vigne| vigne.provider == forge && vigne.group().is_none())?;
    let session = Session::open(&account, forges::connect, Arc::new(SystemClock)).await.ok()?;
    let repository = Repository::new(vigne, session.into(), "".as_ref());
    let requirements = Requirements { auto_merge: vigne.auto_merge, highest_role: repository.people.trusted_role };
    match repository.api().await {
        Err(Error::Setup(problem)) => Some(Finding::Failed(problem)),
        api => api.ok()?.check_role(requirements).await.ok(),
    }
}
