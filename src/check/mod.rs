//! Testing and proving rules.
