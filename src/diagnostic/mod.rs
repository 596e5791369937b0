//! Errors that point into a text.
