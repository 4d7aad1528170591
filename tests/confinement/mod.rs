//! What an agent cannot see, do or leave behind.
