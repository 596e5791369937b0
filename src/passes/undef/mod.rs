//! Choosing values for undefs.
//!
//! ```text
//! before:  store(vec2(fmul(a, undef), undef), xy)    store(bcsel(c, undef, b))
//! after:   store(vec2(fmul(a, NaN),   undef), x)     store(b)
//! ```
//!
//! An undef is a choice, not an equality, so it is made here, before any e-graph sees it. The rules then
//! fold what the choice allows. An undef that a store, a phi or a branch uses stays undef.

mod hashes;
mod lanes;

use std::fmt;
use std::str::FromStr;

pub use hashes::Hashes;

use crate::ir::{Builder, Function, Graph, InstKind, Op, Properties, Scalar, Slot, Type, Value};

/// How many undefs of one call are priced, at two saturations each. Any others become zero.
const MAX_PRICED: usize = u32::BITS as usize;
/// Pricing may saturate this many times the nodes that there are, so that time stays linear...
const PRICED_NODES_PER_NODE: usize = 4;
/// ...and this many more, so that a small shader has all its undefs priced.
const PRICED_NODES: usize = 4096;

/// What an undef becomes when only arithmetic uses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Policy {
    /// Zero, which is kindest to shaders that read uninitialized variables.
    #[default]
    Zero,
    /// NaN where a float operation uses it, and zero elsewhere.
    Nan,
    /// Whichever of zero and NaN gives the cheaper code, undef by undef. A tie goes to zero.
    Cheapest,
    /// Nothing: all undefs, selects and write masks stay as they are.
    Keep,
}

impl Policy {
    /// Every policy.
    pub const ALL: [Self; 4] = [Self::Zero, Self::Nan, Self::Cheapest, Self::Keep];

    /// The name that `--undef` takes.
    pub const fn name(self) -> &'static str {
        ["zero", "nan", "cheapest", "keep"][self as usize]
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is no [`Policy`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not one of zero, nan, cheapest and keep")]
pub struct UnknownPolicy(String);

impl FromStr for Policy {
    type Err = UnknownPolicy;

    fn from_str(name: &str) -> Result<Self, UnknownPolicy> {
        Self::ALL.into_iter().find(|policy| policy.name() == name).ok_or_else(|| UnknownPolicy(name.to_owned()))
    }
}

/// The most that [`resolve`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolved {
    /// No operand changed.
    Nothing,
    /// A select lost an arm that was undef.
    Dropped,
    /// An undef got a value.
    Chosen,
}

/// Resolves the undefs behind `slots`, looking at no other code.
///
/// `price` gives the cost of some roots once they are optimized. Only [`Policy::Cheapest`] calls it, and only
/// if `nan_allowed` and a float operation uses an undef.
pub fn resolve(
    function: &mut Function,
    slots: &[Slot],
    policy: Policy,
    nan_allowed: bool,
    price: &mut dyn FnMut(&mut Function, &[Value]) -> f64,
) -> Resolved {
    if policy == Policy::Keep || !(0..function.graph.len()).any(|index| function.graph[index.into()].op == Op::Undef) {
        return Resolved::Nothing;
    }
    let before = function.values(slots);
    lanes::drop_select_arms(function, slots);
    lanes::narrow_write_masks(function, slots);
    let mut choices = free_undefs(function, slots);
    match policy {
        Policy::Nan if nan_allowed => choices.iter_mut().for_each(|choice| choice.nan = choice.feeds_float),
        Policy::Cheapest if nan_allowed => choose_cheapest(function, slots, &mut choices, price),
        _ => {}
    }
    let chosen = substitute(function, &function.values(slots), &choices);
    function.assign(slots, &chosen);
    match () {
        () if !choices.is_empty() => Resolved::Chosen,
        () if before != chosen => Resolved::Dropped,
        () => Resolved::Nothing,
    }
}

/// An undef that only arithmetic uses, and what it becomes.
struct Choice {
    undef: Value,
    feeds_float: bool,
    nan: bool,
}

/// Whether an operation hands its operands on unchanged. NIR has no types, so there a bit cast is a move.
fn only_moves(op: Op) -> bool {
    op.has(Properties::STRUCTURE) || op == Op::Bitcast
}

/// The undefs that only arithmetic uses, each set to zero.
fn free_undefs(function: &Function, slots: &[Slot]) -> Vec<Choice> {
    let graph = &function.graph;
    let (mut pinned, mut feeds_float) = (vec![false; graph.len()], vec![false; graph.len()]);
    for &slot in slots {
        let value = function[slot];
        if matches!(slot, Slot::Inst(block, at, _) if function[block].insts[at as usize].kind == InstKind::Arithmetic) {
            feeds_float[usize::from(value)] |= graph.ty(value).is_float();
        } else {
            pinned[usize::from(value)] = true;
        }
    }
    let order = graph.reachable(function.values(slots));
    for &value in order.iter().rev() {
        let (node, index) = (&graph[value], usize::from(value));
        for &arg in node.args() {
            let moves = only_moves(node.op);
            pinned[usize::from(arg)] |= moves && pinned[index];
            feeds_float[usize::from(arg)] |= if moves { feeds_float[index] } else { graph.ty(arg).is_float() };
        }
    }
    let is_number = |ty: Type| ty != Type::OPAQUE && ty.lanes <= Type::MAX_LANES;
    let is_free =
        |&value: &Value| graph[value].op == Op::Undef && !pinned[usize::from(value)] && is_number(graph.ty(value));
    let choice = |undef: Value| Choice { undef, feeds_float: feeds_float[usize::from(undef)], nan: false };
    order.into_iter().filter(is_free).map(choice).collect()
}

/// Tries NaN for each undef in turn, on just the roots that it reaches, and keeps it where it is cheaper.
fn choose_cheapest(
    function: &mut Function,
    slots: &[Slot],
    choices: &mut [Choice],
    price: &mut dyn FnMut(&mut Function, &[Value]) -> f64,
) {
    let roots = function.values(slots);
    let order = function.graph.reachable(roots.iter().copied());
    let priced: Vec<usize> = (0..choices.len()).filter(|&index| choices[index].feeds_float).take(MAX_PRICED).collect();
    // For each value, one bit for each priced undef that reaches it.
    let mut reached = vec![0u32; function.graph.len()];
    priced.iter().enumerate().for_each(|(bit, &index)| reached[usize::from(choices[index].undef)] = 1 << bit);
    for &value in &order {
        for &arg in function.graph[value].args() {
            reached[usize::from(value)] |= reached[usize::from(arg)];
        }
    }
    let mut budget = PRICED_NODES + PRICED_NODES_PER_NODE * order.len();
    for (bit, index) in priced.into_iter().enumerate() {
        let affected: Vec<Value> =
            roots.iter().copied().filter(|&root| reached[usize::from(root)] >> bit & 1 == 1).collect();
        let Some(left) = budget.checked_sub(2 * function.graph.reachable(affected.iter().copied()).len()) else {
            continue;
        };
        budget = left;
        let [with_zero, with_nan] = [false, true].map(|nan| {
            choices[index].nan = nan;
            let roots = substitute(function, &affected, choices);
            price(function, &roots)
        });
        choices[index].nan = with_nan < with_zero;
    }
}

/// Rebuilds `roots` with a constant for each choice, and returns the new ones.
fn substitute(function: &mut Function, roots: &[Value], choices: &[Choice]) -> Vec<Value> {
    let mut chosen = vec![None; function.graph.len()];
    choices.iter().for_each(|choice| chosen[usize::from(choice.undef)] = Some(choice.nan));
    function.rewrite_roots(roots, |graph: &mut Graph, old, node| {
        let Some(nan) = chosen[usize::from(old)] else { return graph.add(node) };
        let bits = if nan { Scalar::from_float(Type::float(node.ty.bits), f64::NAN).bits } else { 0 };
        let lane = graph.constant(Scalar::new(node.ty, bits));
        graph.gather(node.ty, &vec![lane; node.ty.size()])
    })
}
