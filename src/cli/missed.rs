//! The `missed` command.

use super::{Error, Result};

/// Its arguments.
#[derive(Debug, clap::Args)]
pub struct Args {}

/// Runs it.
pub fn run(_args: Args) -> Result {
    Err(Error::usage("`missed` is not built yet"))
}
