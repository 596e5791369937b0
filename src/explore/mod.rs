//! Exploring rules.
