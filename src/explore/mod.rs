//! Explaining rewrites, and exploring how rules interact.

pub mod page;
