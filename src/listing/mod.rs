//! Coalescing, and the listing.
