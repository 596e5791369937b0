//! Float freedoms that are unsafe to use.
