//! Clamping a function's input, where the source selects the value that it has at that bound.
//!
//! ```text
//! before   x >= 1 ? 0 : (1 - x) * (1 - x)
//! after    m = min(x, 1);  (1 - m) * (1 - m)
//! ```
//!
//! No rule can say this, since the function may be any expression of `x` alone. It must reach the constant without
//! rounding, so that no way of fusing it gives another.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::number_values::position_values;
use crate::ir::{Builder, Editor, Freedoms, Function, Globals, Graph, Node, Op, Properties, Type, Value, rebuild};

/// The most operations in a function, which bounds the time and the recursion.
const MAX_OPERATIONS: usize = 48;

/// Gives whether any select went.
pub fn clamp_inputs(function: &mut Function, globals: &mut Globals) -> bool {
    let graph = &function.graph;
    let is_candidate = |&value: &Value| {
        let has_constant = || graph[value].args()[1..].iter().any(|&arm| graph.constants(arm).is_some());
        graph[value].op == Op::Bcsel && Test::of(graph, graph[value].args()[0]).is_some() && has_constant()
    };
    let mut selects: Vec<Value> = (0..graph.len()).map(Value::from).filter(is_candidate).collect();
    if selects.is_empty() {
        return false;
    }
    let position = position_values(function);
    selects.retain(|select| !position.contains(select));
    let mut by_condition: IndexMap<Value, Vec<Value>, FxBuildHasher> = IndexMap::default();
    selects.into_iter().for_each(|select| by_condition.entry(graph[select].args()[0]).or_default().push(select));
    let mut editor = Editor::new(function, globals);
    for (condition, selects) in by_condition {
        _ = (0..2).any(|flat| clamp(&mut editor, condition, &selects, flat).is_some());
    }
    editor.finish()
}

/// A comparison of a float with a constant.
#[derive(Clone, Copy)]
struct Test {
    input: Value,
    bound: Value,
    holds_above: bool,
}

impl Test {
    fn of(graph: &Graph, condition: Value) -> Option<Self> {
        let node = &graph[condition];
        let (&[a, b], Op::Flt | Op::Fge) = (node.args(), node.op) else { return None };
        (graph.ty(a) == Type::F32 && node.mode.usable.contains(Freedoms::NNAN | Freedoms::NSZ)).then_some(())?;
        match [a, b].map(|side| graph[side].op == Op::Const) {
            [false, true] => Some(Self { input: a, bound: b, holds_above: node.op == Op::Fge }),
            [true, false] => Some(Self { input: b, bound: a, holds_above: node.op == Op::Flt }),
            _ => None,
        }
    }
}

/// Rewrites the selects whose arm number `flat` is the constant. All of them then read the clamped input, so that they
/// still share their work.
fn clamp(editor: &mut Editor<'_>, condition: Value, selects: &[Value], flat: usize) -> Option<()> {
    let graph = &mut editor.function.graph;
    let Test { input, bound, holds_above } = Test::of(graph, condition).filter(|it| !may_be_nan(graph, it.input))?;
    let op = if holds_above == (flat == 0) { Op::Fmin } else { Op::Fmax };
    let clamped = graph.op(op, &[input, bound], graph[condition].mode);
    // A test that holds at the bound itself may read the clamped input too, which then is all that needs the input.
    let may_follow = graph[condition].op == Op::Fge && flat == 0 || graph[condition].op == Op::Flt && flat == 1;
    let followed = graph[condition].map(|arg| if arg == input { clamped } else { arg });
    let test = if may_follow { graph.add(followed) } else { condition };
    let (mut results, mut any_went) = (Vec::new(), false);
    for &select in selects {
        let (node, mut lanes) = (editor.function.graph[select], Vec::new());
        for lane in 0..node.ty.lanes {
            let mut arms = [1, 2].map(|arm| editor.function.graph.lane(editor.replacement(node.args()[arm]), lane));
            let mut with = |new| Substitution { editor, input, new, done: FxHashMap::default() }.of(arms[1 - flat]);
            let (at_bound, curve) = (with(bound), with(clamped));
            let goes = at_bound == Some(arms[flat]) && curve.is_some();
            (arms[1 - flat], any_went) = (curve.unwrap_or(arms[1 - flat]), any_went || goes);
            let graph = &mut editor.function.graph;
            lanes.push(if goes { arms[1 - flat] } else { graph.op(Op::Bcsel, &[test, arms[0], arms[1]], node.mode) });
        }
        results.push((select, editor.function.graph.vec(&lanes)));
    }
    any_went.then(|| results.into_iter().for_each(|(select, result)| editor.replace(select, result)))
}

/// Whether ordinary values can make a NaN of a value, as far as its last operations tell. The select may be its guard.
fn may_be_nan(graph: &Graph, value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            let node = &graph[value];
            let is_plain_quotient = node.op == Op::Fdiv && graph.constants(node.args()[1]).is_some();
            if seen.len() > MAX_OPERATIONS
                || node.op == Op::Fnormalize
                || (node.op.can_make_nan() && !is_plain_quotient)
            {
                return true;
            }
            pending.extend(node.args());
        }
    }
    false
}

struct Substitution<'a, 'f> {
    editor: &'a mut Editor<'f>,
    input: Value,
    new: Value,
    done: FxHashMap<Value, Option<Value>>,
}

impl Substitution<'_, '_> {
    /// `value` with the input replaced. `None` if it depends on anything else, or if folding it would round.
    fn of(&mut self, value: Value) -> Option<Value> {
        let value = if value == self.input { return Some(self.new) } else { self.editor.replacement(value) };
        let mut node = self.editor.function.graph[value];
        match self.done.get(&value) {
            Some(&known) => return known,
            None if node.op == Op::Const => return Some(value),
            None if node.op.is_leaf() || self.done.len() == MAX_OPERATIONS => return None,
            None => self.done.insert(value, None),
        };
        for arg in node.args_mut() {
            *arg = self.of(*arg)?;
        }
        let graph = &mut self.editor.function.graph;
        let result = is_exact(graph, &node).then(|| rebuild(graph, node));
        self.done.insert(value, result);
        result
    }
}

/// Whether every GPU gives the same result for an operation, where its operands are constants.
fn is_exact(graph: &Graph, node: &Node) -> bool {
    use Op::{Bcsel, Fabs, Fadd, Fceil, Fdiv, Ffloor, Ffract, Fge, Flt, Fmax, Fmin, Fmodf, Fmul, Fneg, Fsat, Ftrunc};
    let constants: Option<Vec<_>> = node.args().iter().map(|&arg| graph.constants(arg)).collect();
    let all = |operand: usize, mask: u64| {
        constants.as_ref().is_none_or(|operands| operands[operand].iter().all(|lane| lane.bits & mask == 0))
    };
    // The bits that are clear in a zero, in a power of two, and in a float of twelve significant bits.
    let [zero, power, short] = [0x7fff_ffff, 0x7f_ffff, 0xfff];
    match node.op {
        Fmul => all(0, zero) || all(1, zero) || all(0, power) || all(1, power) || (all(0, short) && all(1, short)),
        Fdiv => all(0, zero) || all(1, power),
        Fadd | Fneg | Fabs | Fmin | Fmax | Fsat | Ffloor | Fceil | Ftrunc | Ffract | Fmodf | Flt | Fge | Bcsel => true,
        op => op.has(Properties::STRUCTURE),
    }
}
