//! Choosing values for undefs.
