//! The schemas of agents' results.

mod fix;
mod sample;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use jsonschema::Validator;
pub use sample::sample;
use serde_json::{Value, json};

/// A valid schema, as near to the written one as can be.
pub struct Schema {
    pub value: Value,
    validator: Option<Validator>,
    sample: OnceLock<Value>,
}

impl Schema {
    fn new(written: &Value) -> Self {
        if !written.is_object() {
            // Processes read fields off a result, so an agent is asked for an object. Anything is accepted, though.
            return Self { value: json!({"type": "object"}), validator: None, sample: OnceLock::new() };
        }
        let fixed = fix::fix(written);
        let validator = jsonschema::validator_for(&fixed).ok();
        Self { value: if validator.is_some() { fixed } else { json!({}) }, validator, sample: OnceLock::new() }
    }

    /// Says what is wrong with a result.
    pub fn check(&self, result: &Value) -> Result<(), String> {
        let Some(validator) = self.validator.as_ref().filter(|it| !it.is_valid(result)) else { return Ok(()) };
        let faults = validator.iter_errors(result).take(5);
        let faults: Vec<_> =
            faults.map(|it| format!("result{}: {:.300}", it.instance_path(), it.to_string())).collect();
        Err(format!("its result does not fit its outputSchema: {}", faults.join("; ")))
    }

    /// The result that a dry run gives.
    pub fn sample(&self) -> &Value {
        self.sample.get_or_init(|| sample(&self.value))
    }
}

/// Compiles a schema once for all the steps of a loop.
#[derive(Default)]
pub struct Schemas(HashMap<String, Arc<Schema>>);

impl Schemas {
    pub fn get(&mut self, written: &Value) -> Arc<Schema> {
        const MOST: usize = 64;
        if self.0.len() > MOST {
            self.0.clear();
        }
        self.0.entry(written.to_string()).or_insert_with(|| Arc::new(Schema::new(written))).clone()
    }
}
