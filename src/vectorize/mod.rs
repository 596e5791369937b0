//! Packing independent like operations into vector operations.

use crate::ir::{Function, Node, Slot};
use crate::target::Model;

/// What packing is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The fewest machine instructions, on a target with vec4 or packed 16-bit arithmetic.
    Speed,
    /// The fewest SPIR-V words, without changing what a scalarizing driver makes of them.
    Size,
}

/// Says whether two like operations may become lanes of one.
pub type Filter = dyn Fn(&Node, &Node) -> bool + Send + Sync;

/// Packs what `slots` compute. Other operands of the skeleton keep their values.
pub fn vectorize(_function: &mut Function, _model: &Model, _goal: Goal, _slots: &[Slot], _filter: Option<&Filter>) {}
