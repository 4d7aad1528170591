//! The helper that opens the proxy's ports in a sandbox's own network.

use std::env;

use pinard_sandbox::ports;

use crate::failure::{Failure, Outcome};

/// None if this process was started for anything else.
pub fn serve() -> Option<Outcome> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|command| command == ports::COMMAND)?;
    Some(ports::hand_over(args.filter_map(|address| address.to_str()?.parse().ok())).map_err(Failure::failed))
}
