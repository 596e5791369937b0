//! What a pass asks before it keeps a change of shape.

use crate::ir::{Function, Value};
use crate::target::Model;

/// Prices code as it will be once the e-graph has simplified it.
pub trait Judge {
    /// The cost model.
    fn model(&self) -> &Model;

    /// What `roots` cost. A value for which `is_inside` does not hold is computed anyway, and is free.
    fn price(&mut self, function: &Function, roots: &[Value], is_inside: &dyn Fn(Value) -> bool) -> f64;
}
