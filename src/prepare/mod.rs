//! Variable promotion and inlining.
