//! Bringing a graph down to operations that are one instruction each, as a driver would.
//!
//! ```text
//! fmatmul m, v.xy      =>      ffma m[0], v.x, (fmul m[1], v.y)
//! ```

use crate::ir::{Function, expand_compounds};
use crate::target::Level;
use crate::target::Model;
use crate::target::fuse::fuse;

pub(super) fn lower(function: &Function, model: &Model) -> Function {
    let mut function = function.clone();
    expand_compounds(&mut function, &|node| model.is_instruction(node.op));
    let slots = function.live_slots(&function.definitions()).0;
    let roots = function.values(&slots);
    let lowered = crate::target::lower(&mut function, &roots, &[], model, Level::Machine);
    function.assign(&slots, &lowered);
    fuse(&mut function, &slots, model, &|_, _| true);
    function
}
