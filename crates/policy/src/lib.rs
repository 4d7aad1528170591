//! Decides, with no I/O and no clock: the owner gate, routing, watching and merging.
