//! What a compiler missed.
