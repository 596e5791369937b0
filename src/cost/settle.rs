//! What is left of a function once a driver has decided all that it can: specialization constants at their defaults,
//! constant branches taken, and short constant loops unrolled.
//!
//! ```text
//! before:   for (i = 0; i < 2; i++) { if (SHARP) x *= x; else x += i; }      with SHARP false by default
//! after:    x += 0; x += 1;
//! ```
//!
//! The result is for counting, not for running: all that remains is laid end to end in one block.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Estimate;
use crate::ir::{
    Block, BlockId, Builder, Cfg, Exit, Function, Hint, Inst, InstKind, Lanes, Merge, Node, Op, Phi, Properties,
    Terminator, Value, evaluate,
};
use crate::target::{CostKey, Model};

/// Mesa unrolls a loop of at most this many trips...
const MAX_TRIPS: usize = 32;
/// ...whose copies come to at most this many instructions.
const MAX_UNROLLED_SIZE: usize = 32 * 26;
/// A loop that asks for it is unrolled whatever its size, and is counted so up to this many trips.
const MAX_HINTED_TRIPS: usize = 1024;
/// Loops are followed by recursion, so a function with deeper ones is counted as it stands.
const MAX_LOOP_DEPTH: usize = 16;
/// Unrolling stops being tried after this many steps for each of the function's nodes and instructions, which keeps
/// the time linear.
const STEPS_PER_NODE: usize = 200;

/// A function for counting, and the cost of the branches and loops that it no longer shows.
pub(super) fn settle(function: &Function, model: &Model) -> (Function, Estimate) {
    let cfg = Cfg::of(function);
    let Some(members) = loop_members(function, &cfg) else { return (function.clone(), Estimate::default()) };
    let size = function.graph.len() + function.blocks.iter().map(|block| block.insts.len() + 1).sum::<usize>();
    let mut walk = Walk {
        old: function,
        cfg: &cfg,
        members: &members,
        new: Function::default(),
        made: Made::default(),
        copies: vec![None; function.graph.len()],
        trip: 0,
        bounded: FxHashSet::default(),
        steps_left: size * STEPS_PER_NODE,
    };
    walk.made.edges.push(Edge { to: BlockId(0), arguments: Vec::new() });
    walk.region(None);
    let Made { phis, insts, conditions, control_flow, .. } = walk.made;
    walk.new.blocks.push(Block {
        phis,
        insts,
        terminator: Terminator::Exit(Exit::Return, conditions),
        ..Block::default()
    });
    let mut counts = Estimate::default().counts;
    control_flow.into_iter().for_each(|(key, count)| counts[key.index()] += count as f64);
    (walk.new, Estimate::new(counts, model))
}

/// The blocks of each loop in order, without its header; an inner loop is there by its header alone.
type Members = FxHashMap<Option<BlockId>, Vec<BlockId>>;

/// A loop reaches to its merge block, so that an arm which breaks out is walked with its own trip's values.
fn loop_members(function: &Function, cfg: &Cfg) -> Option<Members> {
    let mut members = Members::default();
    // For each block, the headers of the loops that it is in, the innermost last.
    let mut nests = vec![SmallVec::<[BlockId; 4]>::new(); function.blocks.len()];
    for &block in &cfg.order {
        let mut nest = cfg.dominator(block).map(|above| nests[above.index()].clone()).unwrap_or_default();
        let ends_here = |&header: &BlockId| match function[header].merge {
            Some(Merge::Loop { exit, .. }) => exit == block,
            _ => cfg.loop_depth(block) < cfg.loop_depth(header),
        };
        nest.truncate(nest.iter().position(ends_here).unwrap_or(nest.len()));
        members.entry(nest.last().copied()).or_default().push(block);
        nest.extend(cfg.loop_header(block).filter(|&header| header == block));
        nests[block.index()] = Some(nest).filter(|nest| nest.len() <= MAX_LOOP_DEPTH)?;
    }
    Some(members)
}

/// A way into a block that has not been walked yet, with a value for each of its phis.
#[derive(Clone)]
struct Edge {
    to: BlockId,
    arguments: Vec<Value>,
}

/// All that an attempt to unroll adds to, and that is taken back if it fails.
#[derive(Default)]
struct Made {
    phis: Vec<Phi>,
    insts: Vec<Inst>,
    conditions: Vec<Value>,
    /// The result of each instruction that depends on its operands alone, by its old result and its new operands.
    shared: IndexMap<(Value, Vec<Value>), Value, FxBuildHasher>,
    edges: Vec<Edge>,
    control_flow: Vec<(CostKey, usize)>,
}

struct Walk<'f> {
    old: &'f Function,
    cfg: &'f Cfg,
    members: &'f Members,
    new: Function,
    made: Made,
    /// Each old value's latest copy, and the trip in which it was made. Only a leaf's outlives its trip.
    copies: Vec<Option<(Value, usize)>>,
    trip: usize,
    /// The loops in whose present trip a constant decided not to leave. Only those can be counted out.
    bounded: FxHashSet<BlockId>,
    steps_left: usize,
}

impl Walk<'_> {
    /// Walks the members of a loop, or of the function.
    fn region(&mut self, header: Option<BlockId>) {
        for &block in self.members.get(&header).into_iter().flatten() {
            let edges = self.take_edges(block);
            if edges.is_empty() {
                continue;
            }
            if self.cfg.loop_header(block) != Some(block) {
                self.block(block, &edges, false);
            } else if !self.unroll(block, &edges) {
                self.keep_loop(block, &edges);
            }
        }
    }

    fn take_edges(&mut self, block: BlockId) -> Vec<Edge> {
        self.made.edges.extract_if(.., |edge| edge.to == block).collect()
    }

    /// Walks a loop once, and returns its back edges.
    fn one_trip(&mut self, header: BlockId, edges: &[Edge], stays_a_loop: bool) -> Vec<Edge> {
        self.trip += 1;
        self.bounded.remove(&header);
        self.block(header, edges, stays_a_loop);
        self.region(Some(header));
        self.take_edges(header)
    }

    /// Walks trip after trip until none follows. If that does not come soon, nothing is made.
    fn unroll(&mut self, header: BlockId, entries: &[Edge]) -> bool {
        let Made { phis, insts, conditions, shared, edges, control_flow } = &self.made;
        let lengths = [phis.len(), insts.len(), conditions.len(), shared.len(), control_flow.len()];
        let (waiting, first_node) = (edges.clone(), self.new.graph.len());
        let mut edges = entries.to_vec();
        let hint = self.old[header].hint;
        let attempts = match hint {
            None => MAX_TRIPS + 1,
            Some(Hint::Dissolve) => MAX_HINTED_TRIPS + 1,
            Some(Hint::Keep) => 0,
        };
        for _ in 0..attempts {
            if self.steps_left == 0 || hint.is_none() && self.size_since(first_node) > MAX_UNROLLED_SIZE {
                break;
            }
            edges = self.one_trip(header, &edges, false);
            if edges.is_empty() {
                return true;
            }
            if !self.bounded.contains(&header) {
                break;
            }
        }
        let made = &mut self.made;
        made.phis.truncate(lengths[0]);
        made.insts.truncate(lengths[1]);
        made.conditions.truncate(lengths[2]);
        made.shared.truncate(lengths[3]);
        made.control_flow.truncate(lengths[4]);
        made.edges = waiting;
        false
    }

    /// Roughly the instructions among the nodes from `first` on. A leaf stands for the instruction that defines it.
    fn size_since(&self, first: usize) -> usize {
        let size = |node: &Node| match node.op {
            Op::Input => 1,
            op => usize::from(!op.has(Properties::STRUCTURE)) * node.ty.size(),
        };
        (first..self.new.graph.len()).map(|index| size(&self.new.graph[index.into()])).sum()
    }

    fn keep_loop(&mut self, header: BlockId, entries: &[Edge]) {
        let first_phi = self.made.phis.len();
        self.made.control_flow.push((CostKey::Loop, 1));
        for edge in self.one_trip(header, entries, true) {
            for (phi, argument) in self.made.phis[first_phi..].iter_mut().zip(edge.arguments) {
                phi.incoming.push((BlockId(0), argument));
            }
        }
    }

    fn block(&mut self, id: BlockId, edges: &[Edge], heads_loop: bool) {
        let block = &self.old[id];
        self.steps_left = self.steps_left.saturating_sub(1 + block.insts.len() + self.made.edges.len());
        for (index, phi) in block.phis.iter().enumerate() {
            let incoming: Vec<_> = edges.iter().map(|edge| (BlockId(0), edge.arguments[index])).collect();
            if heads_loop || incoming.iter().any(|&edge| edge != incoming[0]) {
                let result = self.define(phi.result);
                self.made.phis.push(Phi { result, incoming });
            } else {
                self.bind(phi.result, incoming[0].1);
            }
        }
        block.insts.iter().for_each(|inst| self.instruction(inst));
        for to in self.targets(id) {
            let from_here = |phi: &Phi| phi.incoming.iter().find(|edge| edge.0 == id).map_or(phi.result, |edge| edge.1);
            let arguments = self.old[to].phis.iter().map(|phi| self.copy(from_here(phi))).collect();
            self.made.edges.push(Edge { to, arguments });
        }
    }

    fn instruction(&mut self, inst: &Inst) {
        let args: Vec<Value> = inst.args.iter().map(|&arg| self.copy(arg)).collect();
        let key = inst.result.filter(|_| inst.removable && inst.reads.is_none()).map(|old| (old, args.clone()));
        if let Some((&(old, _), &earlier)) = key.as_ref().and_then(|key| self.made.shared.get_key_value(key)) {
            return self.bind(old, earlier);
        }
        let result = inst.result.map(|old| self.define(old));
        self.made.shared.extend(key.zip(result));
        self.made.insts.push(Inst { args, result, ..inst.clone() });
    }

    /// The blocks that can still follow.
    fn targets(&mut self, id: BlockId) -> Vec<BlockId> {
        let terminator = &self.old[id].terminator;
        let args: Vec<Value> = terminator.args().iter().map(|&arg| self.copy(arg)).collect();
        let known = args.first().and_then(|&arg| self.new.graph[arg].constant()).map(|constant| constant.bits);
        match (terminator, known) {
            (Terminator::Branch { targets, .. }, Some(bits)) => {
                let leaves_loop = self.cfg.loop_depth(targets[usize::from(bits != 0)]) < self.cfg.loop_depth(id);
                self.bounded.extend(self.cfg.loop_header(id).filter(|_| leaves_loop));
                return vec![targets[usize::from(bits == 0)]];
            }
            (Terminator::Switch { cases, default, .. }, Some(bits)) => {
                return vec![cases.iter().find(|case| case.0 == bits).map_or(*default, |case| case.1)];
            }
            (Terminator::Exit(Exit::Kill, _), _) => self.made.control_flow.push((CostKey::Other, 1)),
            _ => self.made.conditions.extend(args),
        }
        let mut targets = terminator.successors();
        let key = if self.skips_only_arithmetic(id) { CostKey::PureBranch } else { CostKey::Branch };
        self.made.control_flow.push((key, targets.len().saturating_sub(1)));
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn skips_only_arithmetic(&self, id: BlockId) -> bool {
        let Some(Merge::Selection(merge)) = self.old[id].merge else { return false };
        let is_light = |inst: &Inst| matches!(inst.kind, InstKind::Free | InstKind::LoadInput | InstKind::LoadUniform);
        let is_pure = |&arm: &BlockId| {
            let Block { insts, terminator, .. } = &self.old[arm];
            arm == merge || (insts.iter().all(is_light) && terminator.successors() == [merge])
        };
        self.old[id].terminator.successors().iter().all(is_pure)
    }

    fn bind(&mut self, old: Value, new: Value) {
        self.copies[usize::from(old)] = Some((new, self.trip));
    }

    /// A new leaf in the place of an old one, or the default of a specialization constant.
    fn define(&mut self, old: Value) -> Value {
        let leaf = self.old.leaf_index(old).map(|index| self.old.leaves[index].clone()).unwrap_or_default();
        let ty = self.old.graph.ty(old);
        let defaults: SmallVec<[Value; 4]> = leaf.default.iter().map(|&lane| self.new.graph.constant(lane)).collect();
        let new = if defaults.is_empty() { self.new.add_leaf(ty, leaf) } else { self.new.graph.gather(ty, &defaults) };
        self.bind(old, new);
        new
    }

    fn current(&self, old: Value) -> Option<Value> {
        let is_current = |&(_, trip): &(Value, usize)| trip == self.trip || self.old.graph[old].op.is_leaf();
        self.copies[usize::from(old)].filter(is_current).map(|copy| copy.0)
    }

    /// An old value over the present copies of its leaves.
    fn copy(&mut self, root: Value) -> Value {
        let mut pending = vec![root];
        while let Some(&old) = pending.last() {
            let node = self.old.graph[old];
            if self.current(old).is_some() {
                pending.pop();
            } else if let Some(&missing) = node.args().iter().find(|&&arg| self.current(arg).is_none()) {
                pending.push(missing);
            } else if node.op == Op::Input {
                self.define(old);
            } else {
                // There is one block now, so no operation waits for a guard.
                let imm = if node.op.has(Properties::GUARDED) { 0 } else { node.imm };
                let args: SmallVec<[Value; 4]> = node.args().iter().filter_map(|&arg| self.current(arg)).collect();
                let new = self.fold(Node::new(node.op, node.ty, &args, node.mode, imm));
                self.bind(old, new);
                self.steps_left = self.steps_left.saturating_sub(1);
            }
        }
        self.current(root).unwrap_or(root)
    }

    /// Adds a node, with the folding that can decide a branch. The clean-up rules do the rest.
    fn fold(&mut self, node: Node) -> Value {
        let (graph, args) = (&mut self.new.graph, node.args());
        let truth =
            |arg: &Value| graph[*arg].constant().filter(|_| graph.ty(*arg).is_bool()).map(|known| known.bits == 1);
        let decided = match node.op {
            Op::Bcsel => truth(&args[0]).map(|holds| args[if holds { 1 } else { 2 }]),
            Op::Iand | Op::Ior => args.iter().copied().find(|arg| truth(arg) == Some(node.op == Op::Ior)),
            _ => None,
        };
        if let Some(value) = decided {
            return graph.splat(value, node.ty.lanes);
        }
        let lanes = |&arg: &Value| Some(graph.constants(arg)?.into_iter().map(Some).collect());
        let known: Option<SmallVec<[Lanes; 3]>> = args.iter().map(lanes).collect();
        let Some(known) = known.filter(|_| !node.op.has(Properties::STRUCTURE)) else { return graph.add(node) };
        let operands: Vec<_> = args.iter().zip(&known).map(|(&arg, lanes)| (graph.ty(arg), &lanes[..])).collect();
        let result: Option<Vec<_>> =
            evaluate(&node, &operands).into_iter().map(|lane| Some(graph.constant(lane?))).collect();
        match result {
            Some(scalars) => graph.gather(node.ty, &scalars),
            None => graph.add(node),
        }
    }
}
