//! Local arrays and structures that have stayed variables.
//!
//! A driver keeps one in registers if every index is a constant by the time it has unrolled loops. With a variable
//! index, a small one still takes registers, and a large one goes to scratch memory. A table of constants does neither.

use indexmap::IndexMap;

use crate::ir::{Action, Builder, DataType, Function, Global, Globals, Length, TypeId, Types, VariableId};

/// AMD's driver keeps an array of up to 256 bytes in registers, however it is indexed.
const SMALL_WORDS: f64 = 64.0;

/// The 32-bit words of a function's local variables.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arrays {
    /// Those that take a register.
    pub in_registers: f64,
    /// Those that are reached through a variable index.
    pub indexed: f64,
    /// Those in registers that a store with a variable index may write, once for each such store.
    pub overwritten: f64,
}

#[derive(Default)]
struct Usage {
    is_read: bool,
    is_computed: bool,
    is_indexed: bool,
    indexed_stores: f64,
}

impl Arrays {
    /// Of a function whose loops are unrolled as a driver would. `live` is by value.
    pub fn of(function: &Function, globals: &Globals, live: &[bool]) -> Self {
        let mut usages = IndexMap::<VariableId, Usage>::new();
        for inst in function.insts().filter(|inst| inst.is_needed(live)) {
            let Some(&[pointer, ref indices @ ..]) = inst.address() else { continue };
            let Some(Global::Variable(variable)) = function.leaf(pointer).and_then(|leaf| leaf.global) else {
                continue;
            };
            let usage = usages.entry(variable).or_default();
            let is_constant = |value| {
                function.graph.constants(value).is_some()
                    || function.leaf(value).is_some_and(|leaf| leaf.global.is_some())
            };
            usage.is_read |= matches!(inst.action, Action::Load | Action::Address);
            usage.is_computed |=
                inst.action == Action::Address || (inst.action == Action::Store && !is_constant(inst.args[0]));
            let is_indexed = indices.iter().any(|&index| function.constant_index(index).is_none());
            usage.is_indexed |= is_indexed;
            usage.indexed_stores += f64::from(u8::from(is_indexed && inst.action == Action::Store));
        }
        let mut arrays = Self::default();
        for (&variable, usage) in &usages {
            if globals[variable].space.is_local() && usage.is_read && usage.is_computed {
                let words = words(&globals.types, globals[variable].ty);
                arrays.indexed += if usage.is_indexed { words } else { 0.0 };
                arrays.overwritten += if words <= SMALL_WORDS { words * usage.indexed_stores } else { 0.0 };
                arrays.in_registers += if !usage.is_indexed || words <= SMALL_WORDS { words } else { 0.0 };
            }
        }
        arrays
    }
}

/// A scalar counts as a word. An array whose length is a specialization constant has its default.
fn words(types: &Types, mut ty: TypeId) -> f64 {
    let mut count = 1.0;
    while let DataType::Array { element, length: Length::Fixed(length) | Length::Specialized(Some(length)), .. } =
        types[ty]
    {
        (ty, count) = (element, (count * f64::from(length)).min(u32::MAX.into()));
    }
    count * f64::from(types.scalars(ty).unwrap_or(0))
}
