//! The parcelle.yaml files of a vignoble.

use pinard_policy::route::Parcelle;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{ConfigError, Vignoble, yaml};

#[derive(Debug, Default, Deserialize, JsonSchema)]
struct ParcelleFile {
    name: Option<String>,
    project: Option<String>,
    status: Option<Status>,
    target_branch: Option<String>,
    issues: Option<Vec<u64>>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Active,
    Archived,
}

/// Every parcelle that has a file, by name. Unknown keys are added to `warnings`.
pub fn read_parcelles(vignoble: &Vignoble, warnings: &mut Vec<String>) -> Result<Vec<Parcelle>, ConfigError> {
    let mut parcelles = vec![];
    for folder in std::fs::read_dir(vignoble.root.join("parcelles")).into_iter().flatten().flatten() {
        let path = folder.path().join("parcelle.yaml");
        if !path.is_file() {
            continue;
        }
        let file: ParcelleFile = yaml::parse(&path, &yaml::read_text(&path)?, warnings)?;
        let name = folder.file_name().to_string_lossy().into_owned();
        if let Some(other) = file.name.filter(|other| *other != name) {
            warnings.push(format!("{}: the parcelle is called {name} after its folder, not {other}", path.display()));
        }
        parcelles.push(Parcelle {
            name,
            project: file.project,
            archived: file.status == Some(Status::Archived),
            target_branch: file.target_branch,
            issues: file.issues.unwrap_or_default(),
        });
    }
    parcelles.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(parcelles)
}
