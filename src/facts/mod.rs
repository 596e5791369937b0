//! What is known about a value.
