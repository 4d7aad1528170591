//! Supervises runs: it drives their processes, finds their tasks a machine, and carries out their actions.
//!
//! It also has the [`Context`] that it shares with the rest of the daemon. The parts meet only there: one commits, and
//! the others hear of it.

pub mod disk;
pub mod memory;
pub mod messages;
pub mod outbox;
pub mod recovery;
pub mod usage;

mod actions;
mod background;
mod broker;
mod budgets;
mod context;
mod credentials;
mod error;
mod funding;
mod groups;
mod health;
mod lag;
mod placement;
mod plan;
mod processes;
mod repository;
mod services;
mod session;
mod settings;
mod slots;
mod step;
mod supervisor;
mod tasks;

pub use actions::{track, watch_within};
pub use context::{Context, Notice, Secret, live, no_such_run};
pub use error::{Error, Result};
pub use groups::{Coverage, knowing, projects_of};
pub use lag::UnderWay;
pub use plan::{Order, bind};
pub use processes::{Builtins, Processes};
pub use repository::Repository;
pub use services::Services;
pub use session::{Connect, OwnerTokenError, Session};
pub use settings::{InForce, Settings};
pub use supervisor::{Runner, TEND};
