//! Reading and writing NIR text.
