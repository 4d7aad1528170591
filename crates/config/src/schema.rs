//! The JSON Schema of vignes.yaml, for editors.

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};

use crate::vignes_file::VignesFile;

/// The name of the schema's copy in a vignoble, to which a new vignes.yaml points.
pub const SCHEMA_FILE: &str = "vignes.schema.json";

/// The schema, as the text of a file.
pub fn vignes_schema() -> String {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(refuse_unknown_keys));
    let mut schema = settings.into_generator().into_root_schema_for::<VignesFile>();
    schema.insert("title".into(), "Pinard's vignes.yaml".into());
    format!("{:#}\n", schema.as_value())
}

/// Pinard only warns of an unknown key, and an editor should do no less.
fn refuse_unknown_keys(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
}
