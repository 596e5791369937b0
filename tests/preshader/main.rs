//! Preshaders: what moves to the host, and that it computes the same there.

mod command;
#[path = "../common/mod.rs"]
mod common;
mod division;
mod host;
mod moving;
mod position;
mod random;
