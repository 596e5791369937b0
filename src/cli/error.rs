//! Why a command failed, and the exit status that says so.

use std::fmt::Display;
use std::process::ExitCode;

use super::output;

/// What a command returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A failure. `?` makes one, with status 1, from any standard error.
#[derive(Debug)]
pub enum Error {
    /// Bad input, or a rule refuted: status 1.
    Failed(String),
    /// Wrong usage: status 2.
    Usage(String),
    /// Status 1, with the cause already printed.
    Reported,
}

impl Error {
    /// Bad input, or a rule refuted.
    pub fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    /// Bad input, as `name: message`.
    pub fn about(name: impl Display, message: impl Display) -> Self {
        Self::Failed(format!("{name}: {message}"))
    }

    /// Wrong usage.
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// Prints the cause on standard error, and gives the exit status.
    pub fn report(&self) -> ExitCode {
        if let Self::Failed(message) | Self::Usage(message) = self {
            output::note(format_args!("error: {message}"));
        }
        ExitCode::from(if matches!(self, Self::Usage(_)) { 2 } else { 1 })
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::failed(error)
    }
}

/// Prints each failure. Returns the successes, and the status with which to end once they are dealt with.
pub fn keep_going<T>(results: impl IntoIterator<Item = Result<T>>) -> (Vec<T>, Result) {
    let (mut successes, mut status) = (Vec::new(), Ok(()));
    for result in results {
        match result {
            Ok(success) => successes.push(success),
            Err(error) => {
                error.report();
                status = Err(Error::Reported);
            }
        }
    }
    (successes, status)
}
