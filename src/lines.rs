//! What the user types, as something to wait for beside other things.

use std::{io, thread};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// The lines of standard input. It closes at the input's end.
pub fn typed() -> UnboundedReceiver<String> {
    let (sender, lines) = unbounded_channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    lines
}
