//! The passes that change a function's shape, one a file.
//!
//! Each takes a function and its module's declarations, and says whether it changed anything. [`prepare`] runs those
//! that every driver runs too; they turn a front end's loads, stores and calls into arithmetic on values.

mod cells;
mod clamp_inputs;
mod decide_conditions;
mod describe;
mod drop_dead_stores;
mod drop_loop_guards;
mod float_uniforms;
mod fold_addresses;
mod fold_casts;
mod forward_aggregates;
mod growth;
mod hoist;
mod if_convert;
mod inline;
mod inline_tables;
mod join_accesses;
mod judge;
mod known_memory;
mod legality;
mod merge_arms;
mod merge_branches;
mod merge_returns;
mod nest_breaks;
mod normalize_loops;
mod number_values;
mod ownership;
mod promote;
mod propagate_copies;
mod reduce_strength;
mod repair_ssa;
mod reverse_bits;
mod select_elements;
mod shadow_variables;
mod simplify_cfg;
mod split_phis;
mod spread_clearing;
mod thread_jumps;
pub mod undef;
mod unify;
mod unroll;
pub mod vectorize;

pub use clamp_inputs::clamp_inputs;
pub use decide_conditions::decide_conditions;
pub use describe::describe;
pub use drop_dead_stores::drop_dead_stores;
pub use drop_loop_guards::drop_loop_guards;
pub use float_uniforms::float_uniforms;
pub use hoist::hoist;
pub use if_convert::{SMALL_ARMS, if_convert};
pub use inline::MAX_INLINED_SIZE;
pub use inline_tables::inline_tables;
pub use join_accesses::join_accesses;
pub use judge::Judge;
pub use legality::illegal_handle;
pub use merge_arms::merge_arms;
pub use merge_branches::merge_branches;
pub use nest_breaks::nest_breaks;
pub use number_values::number_values;
pub use ownership::Ownership;
pub use propagate_copies::propagate_copies;
pub use reduce_strength::reduce_strength;
pub use reverse_bits::reverse_bits;
pub use select_elements::select_elements;
pub use simplify_cfg::simplify_cfg;
pub use spread_clearing::spread_clearing;
pub use thread_jumps::thread_jumps;
pub use unroll::Loops;

use crate::ir::{Function, Globals, Linkage, Shader};
use forward_aggregates::forward_aggregates;

/// Promoting one variable can make another's index, or a branch, constant. Real code has one such step, seldom two.
const MAX_PROMOTION_ROUNDS: usize = 4;

/// How deep nested loops are unrolled.
const MAX_UNROLLED_DEPTH: usize = 4;

/// Unrolling may copy so many times a function's size, and so many instructions besides, which keeps the time linear.
const UNROLLING_GROWTH: usize = 16;
const UNROLLING_SLACK: usize = 20_000;

/// Which of [`prepare`]'s optional steps run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passes {
    /// Replace calls by the code that they call.
    pub inline: bool,
    /// Keep variables in values.
    pub promote: bool,
}

impl Default for Passes {
    fn default() -> Self {
        Self { inline: true, promote: true }
    }
}

/// Brings a shader as it was read to the form that a driver's optimizer starts from.
pub fn prepare(shader: &mut Shader, passes: Passes) {
    shader.needs_legalizing = legality::stores_handles(shader);
    let Shader { functions, globals, .. } = shader;
    functions.iter_mut().for_each(|function| normalize_loops::normalize_loops(function, globals));
    inline::inline(functions, globals, passes.inline);
    functions.iter_mut().for_each(|function| fold_addresses::fold_addresses(function, globals));
    for (index, ownership) in Ownership::of_each(functions, globals).into_iter().enumerate() {
        let function = &mut functions[index];
        if passes.promote {
            if matches!(function.linkage, Linkage::Entry { owns_outputs: true, .. }) {
                merge_returns::merge_returns(function, globals);
            }
            promote_variables(function, globals, &ownership);
            if globals.has_position() && shadow_variables::shadow_variables(function, globals, &ownership) {
                take_constants(function, globals, &ownership);
            }
            fold_casts::fold_casts(function, globals);
        }
    }
    describe(shader);
    describe::mark_position(shader);
    for function in &mut shader.functions {
        number_values(function, &mut shader.globals);
        if_convert(function, &mut shader.globals, 0);
    }
    describe(shader);
    shader.is_prepared = true;
}

/// Keeps variables in values, for as long as that uncovers more to keep there.
fn promote_variables(function: &mut Function, globals: &mut Globals, ownership: &Ownership) -> bool {
    let mut changed = promote::promote(function, globals, ownership);
    let ownership = Ownership { outputs: false, ..ownership.clone() };
    for _ in 1..MAX_PROMOTION_ROUNDS {
        let has_split = split_phis::split_phis(function, globals);
        changed |= forward_aggregates(function, globals) | simplify_cfg(function, globals);
        if !promote::promote(function, globals, &ownership) && !has_split {
            break;
        }
        changed = true;
    }
    changed
}

/// Takes the branches that have become constant, and promotes the variables whose indices have. Gives whether there
/// were any.
pub fn take_constants(function: &mut Function, globals: &mut Globals, ownership: &Ownership) -> bool {
    let ownership = Ownership { outputs: false, ..ownership.clone() };
    simplify_cfg(function, globals) | promote_variables(function, globals, &ownership)
}

/// Unrolls loops from the inside out, and simplifies what that uncovers. Gives whether there were any.
pub fn unroll_loops(function: &mut Function, globals: &mut Globals, ownership: &Ownership, which: Loops) -> bool {
    let mut budget = UNROLLING_GROWTH * (function.graph.len() + function.insts().count()) + UNROLLING_SLACK;
    let mut depth = 0;
    while depth < MAX_UNROLLED_DEPTH && unroll::unroll(function, globals, which, &mut budget) {
        take_constants(function, globals, ownership);
        depth += 1;
    }
    depth > 0
}
