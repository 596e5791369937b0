//! Running the IR.
