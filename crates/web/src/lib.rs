//! The control API over HTTP: its routes and its client.
