//! Preshaders: the part of a shader that depends only on uniforms, run once on the CPU.
//!
//! ```text
//! before:  gl_Position = proj * view * p
//! after:   gl_Position = m * p                 and on the host: m = proj * view
//! ```
//!
//! The optimizer first runs under a model in which such work is free and each loaded lane has a price, so it regroups
//! to make more of the shader uniform. That work is then cut out, and what is left is optimized as usual. The position
//! is cut first and alone, so that two shaders that share it still do.

mod advice;
mod analysis;
mod control;
mod divide;
mod draft;
pub mod host;
mod idle_loops;
mod layout;
mod names;
mod place;
mod plan;
mod reads;
mod select;
mod steps;
mod terms;
mod verify;

use std::hash::Hash;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub use advice::{Advice, UniformWork};
pub use host::{Block, Input, Member, Output, Preshader, PreshaderError};
pub use place::PreshaderOptions;
pub use plan::{advise, optimize};
pub use verify::executable;

/// All that `roots` reach, each once and after its operands. `operands` is asked once for each.
fn postorder<T: Copy + Eq + Hash>(
    roots: impl IntoIterator<Item = T>,
    mut operands: impl FnMut(T) -> SmallVec<[T; 4]>,
) -> Vec<T> {
    let (mut seen, mut order, mut stack) = (FxHashSet::default(), Vec::new(), Vec::new());
    for root in roots {
        stack.push((root, false));
        while let Some((item, operands_done)) = stack.pop() {
            if operands_done {
                order.push(item);
            } else if seen.insert(item) {
                stack.push((item, true));
                stack.extend(operands(item).into_iter().rev().map(|operand| (operand, false)));
            }
        }
    }
    order
}
