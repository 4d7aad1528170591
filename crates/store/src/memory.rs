//! What runs have saved for later ones.
