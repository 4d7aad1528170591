//! What one run saves and another is shown.
