//! Packing independent like operations into vector operations.
//!
//! ```text
//! a = fmul v.x, s                    t = fmul v.xy, s
//! b = fmul s, v.y           =>       store t
//! store vec2(a, b)
//! ```
//!
//! Every lane computes the very operation that it did, so no bit of a result changes. Packs grow up from
//! the places that want a vector, and down from operations that read the same vectors; a ledger of costs
//! then keeps those that pay. Every choice follows the order of [`Graph::reachable`](crate::ir::Graph), never
//! value numbers, so one expression is packed one way in any shader.

mod flow;
mod kin;
mod ledger;
mod order;
mod packs;
mod prices;
mod products;
mod rebuild;
mod reuse;
mod scope;
mod search;

use self::flow::Flow;
use self::prices::Prices;
use self::products::Pass;
use self::scope::Scope;
use crate::ir::{Function, Node, Slot};
use crate::target::Model;
use crate::target::fuse;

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

/// Packs what `slots` compute. What the skeleton's other operands need is reused, and stays as it is. If one of
/// `slots` writes a position, the result depends on their expressions and on nothing else.
///
/// Returns what that saves on the target, under the model's objective. For [`Goal::Size`] that is nothing.
pub fn vectorize(function: &mut Function, model: &Model, goal: Goal, slots: &[Slot], filter: Option<&Filter>) -> f64 {
    let Some(prices) = Prices::new(model, goal) else { return 0.0 };
    let values = function.graph.reachable(function.values(slots));
    if !values.iter().any(|&value| prices.can_pack(&function.graph, &function.graph[value])) {
        return 0.0;
    }
    let scope = Scope::new(function, slots);
    if goal == Goal::Size {
        products::reform(function, &scope, Pass::Natural, filter);
        pack(function, &scope, prices, filter);
        products::reform(function, &scope, Pass::Remaining, filter);
        return 0.0;
    }
    reuse::reuse_settled(function, &scope);
    let roots = function.values(slots);
    fuse::fuse(function, slots, model, &|value, node| {
        model.width(Some(node.op), node.ty) > 1 && !scope.is_settled(value)
    });
    let saved = pack(function, &scope, prices, filter);
    match saved {
        Some(_) => fuse::split(function, slots),
        None => function.assign(slots, &roots),
    }
    saved.unwrap_or_default()
}

/// What packing saved; `None` if nothing was packed.
fn pack(function: &mut Function, scope: &Scope<'_>, prices: Prices<'_>, filter: Option<&Filter>) -> Option<f64> {
    let flow = Flow::new(function, scope, prices);
    let (packs, order, saved) = search::find_packs(&flow, scope, prices, filter)?;
    rebuild::rebuild(function, scope.slots, &flow, &packs, &order);
    Some(saved as f64 / prices::PARTS)
}
