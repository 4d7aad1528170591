//! Reading one YAML file: errors with their line, and warnings for keys that nothing reads.

use std::{fmt, path::Path};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::ConfigError;

/// A file's text, without a byte order mark, and with line feeds if it had only carriage returns.
pub(crate) fn read_text(file: &Path) -> Result<String, ConfigError> {
    let bytes = std::fs::read(file).map_err(|error| ConfigError::at(file, format!("cannot be read: {error}")))?;
    decode(file, bytes)
}

/// The same for the bytes of `file`.
pub(crate) fn decode(file: &Path, bytes: Vec<u8>) -> Result<String, ConfigError> {
    // UTF-16 with no mark passes for UTF-8, but for its zeros.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| ConfigError::at(file, "this is not UTF-8 text; save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(if text.contains('\n') { text.to_owned() } else { text.replace('\r', "\n") })
}

/// Parses the text of `file`. Unknown keys are added to `warnings`.
pub(crate) fn parse<T>(file: &Path, text: &str, warnings: &mut Vec<String>) -> Result<T, ConfigError>
where
    T: DeserializeOwned + JsonSchema + Default,
{
    let explain = |error| explain(file, &error);
    let keys: Keys = serde_saphyr::from_str(text).map_err(explain)?;
    let value: Option<T> = serde_saphyr::from_str(text).map_err(explain)?;
    let schema =
        SchemaSettings::draft07().with(|it| it.inline_subschemas = true).into_generator().into_root_schema_for::<T>();
    keys.warn_of_unknown(schema.as_value(), file, warnings);
    Ok(value.unwrap_or_default())
}

/// `file:line:column: problem`, without the parser's excerpt: a line of credentials.yaml may hold a secret.
fn explain(file: &Path, error: &serde_saphyr::Error) -> ConfigError {
    let text = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let problem = text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem);
    let problem =
        problem.replace("unknown variant", "unknown value").replace("invalid boolean", "expected true or false");
    let whole = "expected a whole number, with no quotes";
    let problem = problem.replace("invalid u64", whole).replace("invalid usize", whole);
    let hint = if problem.contains('@') { "; put a name that starts with @ in quotes, or leave the @ out" } else { "" };
    let place = error.location().map(|at| format!(":{}:{}", at.line(), at.column())).unwrap_or_default();
    ConfigError(format!("{}{place}: {problem}{hint}", file.display()))
}

/// A document's keys with their places, and nothing of its values.
#[derive(Default)]
struct Keys(Vec<(Spanned<String>, Keys)>);

impl Keys {
    fn warn_of_unknown(&self, schema: &Value, file: &Path, warnings: &mut Vec<String>) {
        let Some(object) = object_form(schema) else { return };
        for (key, below) in &self.0 {
            let name = &key.value;
            if let Some(schema) = object["properties"].get(name).or(object.get("additionalProperties")) {
                below.warn_of_unknown(schema, file, warnings);
                continue;
            }
            let known = object["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
            let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(known, &name.to_lowercase()));
            let hint = nearest.map(|nearest| format!("; the nearest known key is `{nearest}`")).unwrap_or_default();
            let line = key.referenced.line();
            warnings.push(format!("{}:{line}: the unknown key `{name}` is ignored{hint}", file.display()));
        }
    }
}

/// Of the forms that a schema allows, the one that is a map.
fn object_form(schema: &Value) -> Option<&Value> {
    if schema.get("properties").or(schema.get("additionalProperties")).is_some() {
        return Some(schema);
    }
    schema["anyOf"].as_array().into_iter().flatten().chain(schema.get("items")).find_map(object_form)
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! has_no_keys {
    ($($method:ident($($value:ty)?))+) => {
        $(fn $method<E: de::Error>(self $(, _: $value)?) -> Result<Keys, E> { Ok(self) })+
    };
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    has_no_keys!(visit_unit() visit_none() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(keys)) = items.next_element()? {
            self.0.extend(keys);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
