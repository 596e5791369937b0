//! The optimizer's stages in order.
