//! Moving work that all arms of a branch do to after the branch.
//!
//! ```text
//! before:  x = phi(smoothstep(0, w, a), smoothstep(0, w, b))
//! after:   t = phi(a, b);  x = smoothstep(0, w, t)
//! ```
//!
//! An e-graph cannot do this, since to it a phi is a leaf. The phi keeps its type, so the skeleton keeps its shape.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::ir::{BlockId, Builder, Cfg, Function, Graph, Node, Op, Properties, Slot, Value};

/// Each pass lifts work out of one more level of nested branches.
const MAX_PASSES: usize = 8;
/// Bounds the search at one phi; a longer tail goes in the next pass.
const MAX_STEPS: usize = 24;

/// One value from each arm.
type Tuple = SmallVec<[Value; 2]>;

/// What the arms of one phi have in common.
struct Tail {
    block: BlockId,
    phi: u32,
    /// The tuples that do the same, users first.
    steps: Vec<Tuple>,
    /// The one tuple in which they differ.
    source: Tuple,
}

/// Moves common work below each phi whose operands are all among `slots` and whose result only they use. Returns
/// whether any moved.
pub(super) fn share_common_tails(function: &mut Function, cfg: &Cfg, slots: &[Slot]) -> bool {
    let mut phis = phis_among(function, slots);
    phis.retain(|&(block, _)| cfg.loop_header(block) != Some(block));
    if phis.is_empty() {
        return false;
    }
    for pass in 0..MAX_PASSES {
        let roots = function.values(slots);
        let order = function.graph.reachable(roots.iter().copied());
        let uses = function.graph.use_counts(&order, &roots);
        let mut tails: Vec<Tail> =
            phis.iter().filter_map(|&(block, phi)| find_tail(function, block, phi, &uses)).collect();
        postpone_dependent(function, &order, &mut tails);
        if tails.is_empty() {
            return pass > 0;
        }
        let moved: FxHashMap<Value, Value> = tails.iter().map(|tail| tail.apply(function)).collect();
        // A phi that chooses something else now must not be shown for the variable that it was.
        let graph = &function.graph;
        function
            .watches
            .retain(|watch| moved.contains_key(&watch.value) || !moves_lanes_of(graph, watch.value, &moved));
        function.watches.iter_mut().for_each(|watch| watch.value = *moved.get(&watch.value).unwrap_or(&watch.value));
        let roots = function.substitute(&function.values(slots), &moved);
        function.assign(slots, &roots);
    }
    true
}

fn moves_lanes_of(graph: &Graph, value: Value, phis: &FxHashMap<Value, Value>) -> bool {
    let operands = if graph[value].op.has(Properties::STRUCTURE) { graph[value].args() } else { &[] };
    phis.contains_key(&value) || operands.iter().any(|&operand| moves_lanes_of(graph, operand, phis))
}

/// The phis of two or more operands that `slots` belong to, but for those that must keep their value.
fn phis_among(function: &Function, slots: &[Slot]) -> Vec<(BlockId, u32)> {
    let is_plain = |&(block, phi): &(BlockId, u32)| {
        function.leaf(function[block].phis[phi as usize].result).is_none_or(|leaf| !leaf.decorated && !leaf.relaxed)
    };
    let second = |slot: &Slot| if let Slot::Phi(block, phi, 1) = *slot { Some((block, phi)) } else { None };
    slots.iter().filter_map(second).filter(is_plain).collect()
}

/// Walks down all arms in step, and keeps the deepest point at which they differ in one value.
fn find_tail(function: &Function, block: BlockId, phi: u32, uses: &[u32]) -> Option<Tail> {
    let (graph, merged) = (&function.graph, &function[block].phis[phi as usize]);
    let mut frontier: Vec<(Tuple, u32)> = vec![(merged.incoming.iter().map(|edge| edge.1).collect(), 1)];
    let (mut steps, mut best) = (Vec::<Tuple>::new(), None);
    let mut private = vec![true; merged.incoming.len()];
    while let Some((tuple, inner_uses)) = frontier.pop().filter(|_| steps.len() < MAX_STEPS) {
        let first = graph[tuple[0]];
        private.iter_mut().zip(&tuple).for_each(|(private, &value)| *private &= uses[usize::from(value)] == inner_uses);
        let alike = tuple.iter().all(|&value| egg::Language::matches(&graph[value], &first));
        if !alike || first.op.is_leaf() || !private.contains(&true) {
            break;
        }
        for operand in differing_operands(graph, &tuple) {
            match frontier.iter_mut().find(|(known, _)| *known == operand) {
                Some((_, count)) => *count += 1,
                None => frontier.push((operand, 1)),
            }
        }
        frontier.sort();
        steps.push(tuple);
        if let [(source, _)] = &frontier[..]
            && source.iter().all(|&value| graph.ty(value) == graph.ty(merged.result) && !absorbs(&first, &graph[value]))
        {
            best = Some((steps.len(), source.clone()));
        }
    }
    let (length, source) = best?;
    steps.truncate(length);
    Some(Tail { block, phi, steps, source })
}

fn operand(graph: &Graph, tuple: &Tuple, at: usize) -> Tuple {
    tuple.iter().map(|&value| graph[value].args()[at]).collect()
}

fn differing_operands(graph: &Graph, tuple: &Tuple) -> impl Iterator<Item = Tuple> {
    let operands = (0..graph[tuple[0]].args().len()).map(|at| operand(graph, tuple, at));
    operands.filter(|operand| operand.iter().any(|&value| value != operand[0]))
}

/// Whether `user` costs nothing next to `operand`, so that a phi between them would be a loss.
fn absorbs(user: &Node, operand: &Node) -> bool {
    let is_free = user.op.has(Properties::STRUCTURE) || matches!(user.op, Op::Fsat | Op::Fmin | Op::Fmax | Op::Bitcast);
    is_free || operand.op == Op::Fneg || (user.op == Op::Fadd && operand.op == Op::Fmul) || operand.op == Op::Const
}

/// Leaves for the next pass each tail that uses a phi which this pass changes.
fn postpone_dependent(function: &Function, order: &[Value], tails: &mut Vec<Tail>) {
    let graph = &function.graph;
    let mut changing: FxHashSet<Value> =
        tails.iter().map(|tail| function[tail.block].phis[tail.phi as usize].result).collect();
    for &value in order.iter().filter(|_| tails.len() > 1) {
        if graph[value].args().iter().any(|arg| changing.contains(arg)) {
            changing.insert(value);
        }
    }
    tails.retain(|tail| {
        let mut operands =
            tail.steps.iter().flat_map(|step| (0..graph[step[0]].args().len()).map(|at| operand(graph, step, at)));
        !operands.any(|operand| operand.iter().all(|&value| value == operand[0]) && changing.contains(&operand[0]))
    });
}

impl Tail {
    /// Makes the phi choose the source. Returns its result, and what now stands for that.
    fn apply(&self, function: &mut Function) -> (Value, Value) {
        let phi = &mut function[self.block].phis[self.phi as usize];
        phi.incoming.iter_mut().zip(&self.source).for_each(|(edge, &source)| edge.1 = source);
        let result = phi.result;
        let mut shared: FxHashMap<Tuple, Value> = [(self.source.clone(), result)].into_iter().collect();
        for step in self.steps.iter().rev() {
            let mut node = function.graph[step[0]];
            for (at, arg) in node.args_mut().iter_mut().enumerate() {
                *arg = shared.get(&operand(&function.graph, step, at)).copied().unwrap_or(*arg);
            }
            shared.insert(step.clone(), function.graph.add(node));
        }
        (result, shared[&self.steps[0]])
    }
}
