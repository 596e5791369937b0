//! Packing lanes.
