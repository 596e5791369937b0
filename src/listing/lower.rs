//! Bringing a graph down to operations that are one instruction each, as a driver would.
//!
//! ```text
//! fmatmul m, v.xy      =>      ffma m[0], v.x, (fmul m[1], v.y)
//! ```

use crate::cost::{self, Level};
use crate::interpret::expand_compounds;
use crate::ir::{Function, Op, Value};
use crate::target::Model;
use crate::vectorize::fuse;

pub(super) fn lower(function: &Function, model: &Model) -> Function {
    let mut function = function.clone();
    let is_native = |op: Op| model.has(op) && (op == Op::Flrp || (op == Op::Fdot && model.features.vec4));
    expand_compounds(&mut function, &|node| is_native(node.op));
    let slots = function.live_slots(&function.definitions()).0;
    let roots: Vec<Value> = slots.iter().map(|&slot| function[slot]).collect();
    let lowered = cost::lower(&mut function, &roots, &[], model, Level::Machine);
    slots.iter().zip(lowered).for_each(|(&slot, root)| function[slot] = root);
    if model.has(Op::Ffma) {
        fuse(&mut function, &slots, &|_, _| true);
    }
    function
}
