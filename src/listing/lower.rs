//! Bringing a graph down to operations that are one instruction each, as a driver would.
//!
//! ```text
//! fmatmul m, v.xy      =>      ffma m[0], v.x, (fmul m[1], v.y)
//! ```

use crate::cost::{self, Level};
use crate::interpret::expand_compounds;
use crate::ir::{Builder, Freedoms, Function, Graph, Node, Op, Value};
use crate::target::Model;

pub(super) fn lower(function: &Function, model: &Model) -> Function {
    let mut function = function.clone();
    let is_native = |op: Op| model.has(op) && (op == Op::Flrp || (op == Op::Fdot && model.features.vec4));
    expand_compounds(&mut function, &|node| is_native(node.op));
    let slots = function.live_slots(&function.definitions()).0;
    let roots = |function: &Function| slots.iter().map(|&slot| function[slot]).collect::<Vec<Value>>();
    let original = roots(&function);
    let lowered = cost::lower(&mut function, &original, &[], model, Level::Machine);
    slots.iter().zip(lowered).for_each(|(&slot, root)| function[slot] = root);
    if model.has(Op::Ffma) {
        let renamed = fuse(roots(&function), &mut function.graph);
        function.rename(&slots, &renamed);
    }
    function
}

/// Makes an `ffma` of each sum with a product that nothing else uses, where the modes of both allow it.
fn fuse(roots: Vec<Value>, graph: &mut Graph) -> Vec<Value> {
    let mut uses = vec![0_u32; graph.len()];
    let values = graph.reachable(roots.iter().copied());
    values.iter().flat_map(|&value| graph[value].args()).chain(&roots).for_each(|&used| uses[usize::from(used)] += 1);
    let contracts = |node: &Node, op: Op| node.op == op && node.mode.usable.contains(Freedoms::CONTRACT);
    graph.rewrite(roots, |graph, old, sum| {
        for side in (0..2).filter(|_| contracts(&sum, Op::Fadd)) {
            let (mut term, mut product) = (graph[old].args()[side], graph[sum.args()[side]]);
            let is_negated = graph[term].op == Op::Fneg && product.op == Op::Fneg && uses[usize::from(term)] == 1;
            if is_negated {
                (term, product) = (graph[term].args()[0], graph[product.args()[0]]);
            }
            if uses[usize::from(term)] == 1 && contracts(&product, Op::Fmul) {
                let (left, right) = (product.args()[0], product.args()[1]);
                let left = if is_negated { graph.op(Op::Fneg, &[left], sum.mode) } else { left };
                return graph.op(Op::Ffma, &[left, right, sum.args()[1 - side]], sum.mode);
            }
        }
        graph.add(sum)
    })
}
