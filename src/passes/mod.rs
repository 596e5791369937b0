//! The passes that change a function's shape, one a file.
//!
//! Each takes a function and its module's declarations, and says whether it changed anything. [`prepare`] runs those
//! that every driver runs too; they turn a front end's loads, stores and calls into arithmetic on values.

mod cells;
mod describe;
mod fold_addresses;
mod fold_casts;
mod forward_aggregates;
mod growth;
mod if_convert;
mod inline;
mod known_memory;
mod legality;
mod merge_returns;
mod normalize_loops;
mod number_values;
mod ownership;
mod promote;
mod repair_ssa;
mod simplify_cfg;

pub use describe::describe;
pub use if_convert::{SMALL_ARMS, if_convert};
pub use inline::MAX_INLINED_SIZE;
pub use legality::illegal_handle;
pub use number_values::number_values;
pub use simplify_cfg::simplify_cfg;

use crate::ir::{Function, Globals, Linkage, Shader};
use forward_aggregates::forward_aggregates;
use ownership::Ownership;

/// Promoting one variable can make another's index, or a branch, constant. Real code has one such step, seldom two.
const MAX_PROMOTION_ROUNDS: usize = 4;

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
    for (index, mut ownership) in Ownership::of_each(functions, globals).into_iter().enumerate() {
        let function = &mut functions[index];
        if passes.promote {
            if matches!(function.linkage, Linkage::Entry { owns_outputs: true, .. }) {
                merge_returns::merge_returns(function, globals);
            }
            promote_variables(function, globals, &mut ownership);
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
}

/// Keeps variables in values, for as long as that uncovers more to keep there.
fn promote_variables(function: &mut Function, globals: &mut Globals, ownership: &mut Ownership) {
    for round in 0..MAX_PROMOTION_ROUNDS {
        if !promote::promote(function, globals, ownership) && round > 0 {
            break;
        }
        ownership.outputs = false;
        forward_aggregates(function, globals);
        simplify_cfg(function, globals);
    }
}
