//! Multiply-adds as a driver will form them, so that packing counts them as one instruction.
//!
//! ```text
//! fadd (fneg (fmul a, b)), c      =>      ffma (fneg a), b, c
//! ```

use crate::ir::{Builder, Freedoms, Function, Graph, Node, Op, Slot, Value};
use crate::target::Model;

/// In `imm` of an `ffma` that [`fuse`] made, so that [`split`] leaves the source's own alone.
const WEAK: u64 = 1;

/// Makes an `ffma` of each sum of a product that only such sums use, if the target fuses them, contracting them is
/// safe, and `may_change` both.
pub(crate) fn fuse(function: &mut Function, slots: &[Slot], model: &Model, may_change: &dyn Fn(Value, &Node) -> bool) {
    let roots = function.values(slots);
    let (graph, values) = (&function.graph, function.graph.reachable(roots.iter().copied()));
    let contracts = |value: Value, op: Op| {
        let node = &graph[value];
        node.op == op
            && node.mode.usable.contains(Freedoms::CONTRACT)
            && !node.ty.is_matrix()
            && may_change(value, node)
    };
    // For a product, and for what only negates or swizzles one: that product.
    let (mut products, mut needed) = (vec![None; graph.len()], vec![false; graph.len()]);
    for &value in &values {
        let node = &graph[value];
        let passes_on = matches!(node.op, Op::Fneg | Op::Swizzle);
        let product = |arg: &Value| products[usize::from(*arg)];
        for (index, made) in node.args().iter().filter_map(product).enumerate() {
            let absorbs = index == 0
                && contracts(value, Op::Fadd)
                && model.fuses(node.op, &graph[made])
                && graph[made].mode == node.mode;
            needed[usize::from(made)] |= !passes_on && !absorbs;
        }
        let inherited = node.args().first().filter(|_| passes_on).and_then(product);
        products[usize::from(value)] = if contracts(value, Op::Fmul) { Some(value) } else { inherited };
    }
    roots.iter().filter_map(|&root| products[usize::from(root)]).for_each(|made| needed[usize::from(made)] = true);
    function.rewrite(slots, |graph, old, node| {
        let is_absorbed = |&arg: &Value| products[usize::from(arg)].is_some_and(|made| !needed[usize::from(made)]);
        let side = graph[old].args().iter().position(is_absorbed).filter(|_| node.op == Op::Fadd);
        match side.and_then(|side| Some((factors(graph, node.args()[side])?, node.args()[1 - side]))) {
            Some(([left, right], addend)) => {
                let mut fused = Node::new(Op::Ffma, node.ty, &[left, right, addend], node.mode, WEAK);
                fused.copy = node.copy;
                graph.add(fused)
            }
            None => graph.add(node),
        }
    });
}

/// The factors of a product, with the negations and swizzles around it moved onto them.
fn factors(graph: &mut Graph, term: Value) -> Option<[Value; 2]> {
    let (mut wrappers, mut node) = (Vec::new(), graph[term]);
    while matches!(node.op, Op::Fneg | Op::Swizzle) {
        wrappers.push(node);
        node = graph[node.args()[0]];
    }
    let mut factors: [Value; 2] = node.args().try_into().ok().filter(|_| node.op == Op::Fmul)?;
    for wrapper in wrappers.iter().rev() {
        factors = match wrapper.swizzle() {
            Some(lanes) => {
                factors.map(|factor| if graph.ty(factor).is_scalar() { factor } else { graph.swizzle(factor, &lanes) })
            }
            None => [graph.op(Op::Fneg, &factors[..1], node.mode), factors[1]],
        };
    }
    Some(factors)
}

/// The operations that a node stands for: the product and the sum if [`fuse`] made it, or else itself.
pub(crate) fn halves(node: Node) -> impl Iterator<Item = Node> {
    let half = |op: Op, first: usize| Node::new(op, node.ty, &node.args()[first..first + 2], node.mode, 0);
    let is_weak = (node.op, node.imm) == (Op::Ffma, WEAK);
    let (first, second) = if is_weak { (half(Op::Fmul, 0), Some(half(Op::Fadd, 1))) } else { (node, None) };
    std::iter::once(first).chain(second)
}

/// Undoes [`fuse`], which leaves the choice to the driver again.
pub(crate) fn split(function: &mut Function, slots: &[Slot]) {
    function.rewrite(slots, |graph, _, node| {
        if (node.op, node.imm) != (Op::Ffma, WEAK) {
            return graph.add(node);
        }
        let product = graph.op(Op::Fmul, &node.args()[..2], node.mode);
        graph.op(Op::Fadd, &[product, node.args()[2]], node.mode)
    });
}
