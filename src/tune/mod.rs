//! Fitting cost models.
