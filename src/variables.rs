//! Which value a variable has if it is both exported and in the `env` file.
//!
//! The exported one wins, but nothing could renew that without a restart. So the file's takes its place once its line is
//! edited, or once the exported one is refused.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use pinard_config::{Config, Credentials, Environment, Vignoble, env_file_variables};
use pinard_runner::{Error, Session};
use pinard_types::SystemClock;

use crate::{failure::Outcome, forges};

pub struct Variables {
    /// Without what the `env` file adds.
    pub inherited: Environment,
    /// As it was last read.
    file: BTreeMap<String, String>,
    replaced: BTreeSet<String>,
}

impl Variables {
    /// It asks a forge only about a token that has two values.
    pub async fn new(vignoble: &Vignoble, inherited: &Environment) -> Outcome<Self> {
        let mut variables =
            Self { inherited: inherited.clone(), file: env_file_variables(inherited)?, replaced: BTreeSet::new() };
        let environment = variables.read()?;
        let credentials =
            Config::load(vignoble, &environment).and_then(|config| Credentials::load(&environment, Some(&config)));
        for account in credentials.iter().flat_map(|it| it.accounts.values()) {
            if variables.has_another(&account.token_env)
                && let Err(Error::Setup(_)) = Session::open(account, forges::connect, Arc::new(SystemClock)).await
            {
                variables.give_up_exported(&account.token_env);
            }
        }
        Ok(variables)
    }

    /// With the file as it is now.
    pub fn read(&mut self) -> Outcome<Environment> {
        let (file, mut environment) = (env_file_variables(&self.inherited)?, self.inherited.clone());
        for (name, value) in &file {
            if self.file.get(name) != Some(value) {
                self.replaced.insert(name.clone());
            }
            if self.replaced.contains(name) || !environment.variables.contains_key(name) {
                environment.variables.insert(name.clone(), value.clone());
            }
        }
        self.file = file;
        Ok(environment)
    }

    /// Says whether that changes the variable.
    pub fn give_up_exported(&mut self, name: &str) -> bool {
        self.has_another(name) && self.replaced.insert(name.into())
    }

    fn has_another(&self, name: &str) -> bool {
        self.file.get(name).zip(self.inherited.variables.get(name)).is_some_and(|(saved, exported)| saved != exported)
    }
}
