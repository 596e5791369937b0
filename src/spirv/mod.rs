//! Reading and writing SPIR-V.
