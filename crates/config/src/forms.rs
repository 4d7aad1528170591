//! Values that people write in more than one way.

use std::{borrow::Cow, fmt, marker::PhantomData, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, de,
    de::{IntoDeserializer, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};

/// A length of time, such as `30s` or `1h 30m`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Span(#[schemars(with = "String")] pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let span = humantime::parse_duration(text.trim()).map(Self);
        span.map_err(|_| format!("{text:?} is not a duration; give a number with its unit, such as 200ms, 30s or 5m"))
    }
}

/// A length of time, or `forever`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Retention(#[schemars(with = "String")] pub Option<Duration>);

impl TryFrom<String> for Retention {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("forever") {
            return Ok(Self(None));
        }
        Span::try_from(text).map(|span| Self(Some(span.0))).map_err(|problem| format!("{problem}, or say forever"))
    }
}

/// A setting that has a short form, a word, and a long form, a map.
pub(crate) trait HasShortForm: Sized {
    /// The setting for a word.
    fn from_word(word: &str) -> Result<Self, String>;
}

/// One or a list of settings, each in its short or long form.
#[derive(Debug, Clone)]
pub(crate) struct Forms<T>(pub Vec<T>);

impl<'de, T: HasShortForm + Deserialize<'de>> Deserialize<'de> for Forms<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FormsVisitor(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for Forms<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Forms_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (short, long) = (json_schema!({"type": "string"}), generator.subschema_for::<T>());
        json_schema!({"anyOf": [short, long, {"type": "array", "items": {"anyOf": [short, long]}}]})
    }
}

struct FormsVisitor<T>(PhantomData<T>);

impl<'de, T: HasShortForm + Deserialize<'de>> Visitor<'de> for FormsVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a word or a map")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::from_word(word.trim()).map_err(E::custom)?])
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut all = vec![];
        while let Some(Forms(forms)) = items.next_element()? {
            all.extend(forms);
        }
        Ok(all)
    }
}

/// Reads a word as one of an enum's variants, in any letter case.
pub(crate) fn variant<'de, T: Deserialize<'de>>(word: &str) -> Result<T, String> {
    T::deserialize(word.to_lowercase().into_deserializer()).map_err(|error: de::value::Error| error.to_string())
}

/// A username, with or without its `@`.
pub(crate) fn username(name: &str) -> Option<String> {
    Some(name.trim().trim_start_matches('@').to_owned()).filter(|name| !name.is_empty())
}

/// A project's path, from the path itself or from an address copied out of a browser or a clone box.
pub(crate) fn repo_path(repo: &str, group: Option<&str>) -> Result<String, String> {
    let repo = repo.trim();
    let path = match (repo.split_once("://"), repo.split_once(':')) {
        (Some((_, rest)), _) => rest.split_once('/').map_or("", |(_, path)| path),
        (None, Some((_, path))) => path,
        (None, None) => repo,
    };
    let path = path.split(['?', '#']).next().unwrap_or_default().split("/-/").next().unwrap_or_default();
    let path = path.trim_matches('/').trim_end_matches(".git");
    let path = match group {
        Some(group) if !path.contains('/') => format!("{}/{path}", group.trim_matches('/')),
        _ => path.to_owned(),
    };
    if path.contains('/') && !path.contains(char::is_whitespace) && !path.split('/').any(str::is_empty) {
        Ok(path)
    } else {
        Err(format!("{repo:?} is not a project's path; write it as group/project"))
    }
}
