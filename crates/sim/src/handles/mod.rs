//! The Rust face of the simulated GitLab.

mod gitlab;
mod person;
mod project;
mod refs;

pub use gitlab::GitLab;
pub use person::Person;
pub use project::Project;
pub use refs::{Discussable, IssueRef, MrRef, ThreadRef};

fn owned(files: &[(&str, &str)]) -> Vec<(String, String)> {
    files.iter().map(|(path, content)| (path.to_string(), content.to_string())).collect()
}
