//! The Rust face of the simulated forge.

mod app;
mod person;
mod project;
mod refs;
mod server;

pub use app::App;
pub use person::Person;
pub use project::Project;
pub use refs::{Discussable, IssueRef, MrRef, ThreadRef};
pub use server::{GitLab, Server};

fn owned(files: &[(&str, &str)]) -> Vec<(String, String)> {
    files.iter().map(|(path, content)| (path.to_string(), content.to_string())).collect()
}
