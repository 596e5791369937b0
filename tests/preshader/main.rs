//! Preshaders: what moves to the host, and that it computes the same there.

#[path = "../common/mod.rs"]
mod common;
mod host;
