//! The `rules list`, `stats`, `ablate` and `graph` commands.

pub(super) mod show;

use super::{Error, Result};

/// The commands, which appear under `rules`.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the rules
    List,
}

/// Runs one.
pub fn run(_command: Command) -> Result {
    Err(Error::usage("not built yet"))
}
