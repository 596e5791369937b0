//! Choosing which values the shader should load, and what each saves.
//!
//! ```text
//! x * -(a / b) + c * d      loads a / b. The negation is free, and so is the product inside its multiply-add
//! ```
//!
//! The choice follows from the given operands alone, so that other code cannot change it for a position.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::analysis::Analysis;
use super::terms::{LoopId, Source, Term, Terms};
use super::{divide, postorder};
use crate::ir::{Builder, Definition, Function, Graph, InstKind, Node, Op, Properties, Slot, Stage, Value, scalarize};
use crate::pipeline::Options;
use crate::target::{CostKey, Model};

/// What one lane of the block costs, as a share of a move. Drivers load many lanes at once.
const LANE: f64 = 0.25;

/// What a loop's result saves at least, in moves: its counter and its test, and the work on the value itself.
const LOOP_RESULT: f64 = 4.0;

/// Something that the block could hold.
pub struct Candidate {
    pub what: What,
    /// Its scalars. Each group must lie in one row.
    pub groups: Vec<Vec<Term>>,
    /// The shader's work that goes, less the price of the lanes.
    pub saving: f64,
}

/// What the shader does with a candidate's scalars.
pub enum What {
    /// Takes them for this value.
    Value(Value),
    /// Replaces these divisions by one divisor. Each has its constants among them.
    Divisions(Term, Vec<(Value, Vec<Term>)>),
}

/// The candidates for the code behind `slots`, in the order in which that code needs them.
pub fn candidates(
    function: &Function,
    slots: &[Slot],
    analysis: &Analysis,
    terms: &mut Terms,
    options: &Options,
) -> Vec<Candidate> {
    let mut selector = Selector {
        function,
        definitions: function.definitions(),
        slots: slots.iter().copied().collect(),
        analysis,
        terms,
        model: options.target.model(function.stage),
        // GLSL ES 3.00 has no wide multiply, and only compute shaders are sure to be past it.
        divides: !options.is_portable() || function.stage == Stage::Compute,
        fused: FxHashSet::default(),
    };
    selector.find_fused_products(slots);
    let (frontier, divisions) = selector.frontier(slots);
    let mut candidates = selector.values(&frontier);
    candidates.extend(selector.divisors(&divisions));
    candidates
}

struct Selector<'a> {
    function: &'a Function,
    definitions: Vec<Definition>,
    slots: FxHashSet<Slot>,
    analysis: &'a Analysis,
    terms: &'a mut Terms,
    model: &'a Model,
    /// Whether divisions may be replaced.
    divides: bool,
    /// The products that cost nothing, since an addition absorbs them.
    fused: FxHashSet<Value>,
}

impl Selector<'_> {
    fn price(&self, key: CostKey) -> f64 {
        self.model.price(key).under(self.model.objective)
    }

    fn find_fused_products(&mut self, slots: &[Slot]) {
        let (graph, roots) = (&self.function.graph, self.function.values(slots));
        let order = graph.reachable(roots.iter().copied());
        let uses = graph.use_counts(&order, &roots);
        for sum in order.into_iter().filter(|&value| graph[value].op == Op::Fadd && self.model.has(Op::Ffma)) {
            let terms =
                graph[sum].args().iter().map(|&arg| if graph[arg].op == Op::Fneg { graph[arg].args()[0] } else { arg });
            let products = terms.filter(|&term| graph[term].op == Op::Fmul && uses[usize::from(term)] == 1);
            self.fused.extend(products.min_by_key(|&product| self.analysis.term(product).is_some()));
        }
    }

    /// The operands, among ours, of the phi or the instruction that defines a leaf.
    fn slots_of(&self, value: Value) -> Vec<Slot> {
        let mut slots: Vec<Slot> = match self.function.leaf_index(value).map(|leaf| self.definitions[leaf]) {
            Some(Definition::Phi(block, at)) => {
                let edges = self.function[block].phis[at as usize].incoming.len() as u32;
                (0..edges).map(|edge| Slot::Phi(block, at, edge)).collect()
            }
            Some(Definition::Inst(block, at)) => {
                let operands = self.function[block].insts[at as usize].args.len() as u32;
                (0..operands).map(|operand| Slot::Inst(block, at, operand)).collect()
            }
            _ => Vec::new(),
        };
        slots.retain(|slot| self.slots.contains(slot));
        slots
    }

    /// The loops that the host can run and that have an effect. Any other goes once its results are loaded.
    fn loops_that_stay(&self) -> FxHashSet<LoopId> {
        let blocks =
            self.function.numbered_blocks().filter(|(_, block)| block.insts.iter().any(|inst| !inst.removable));
        blocks.filter_map(|(id, _)| self.analysis.loop_around(id)).collect()
    }

    /// The values of the host's that the shader's own work needs, and the divisions by such values.
    fn frontier(&self, slots: &[Slot]) -> (Vec<Value>, Vec<Value>) {
        let (function, staying) = (self.function, self.loops_that_stay());
        let used = |slot: Slot| (function[slot], self.analysis.loop_around(function.use_block(slot)));
        let is_root = |slot: &Slot| match *slot {
            Slot::Phi(..) => false,
            Slot::Inst(block, at, _) => {
                let inst = &function[block].insts[at as usize];
                !inst.removable && inst.kind != InstKind::Free
            }
            Slot::Terminator(block, _) => self.analysis.loop_around(block).is_none_or(|id| staying.contains(&id)),
        };
        let (mut frontier, mut divisions) = (Vec::new(), Vec::new());
        postorder(slots.iter().copied().filter(is_root).map(used), |(value, within)| {
            let node = &function.graph[value];
            let mut args = node.args();
            if self.analysis.steady_term(value, within, self.terms).is_some() {
                frontier.push(value);
                return SmallVec::new();
            }
            if self.divides && divide::is_division(node) && self.is_uniform_divisor(args[1]) {
                divisions.push(value);
                args = &args[..1 + usize::from(divide::needs_divisor(node.op))];
            }
            args.iter().map(|&arg| (arg, within)).chain(self.slots_of(value).into_iter().map(used)).collect()
        });
        (frontier, divisions)
    }

    fn is_uniform_divisor(&self, divisor: Value) -> bool {
        let traits = self.analysis.term(divisor).map(|term| self.terms.traits(term));
        traits.is_some_and(|traits| traits.reads && traits.last_loop.is_none())
    }

    fn is_loop_variable(&self, value: Value) -> bool {
        let Some(mut term) = self.analysis.term(value) else { return false };
        while let Some(&first) = self.terms.graph[term].args().first().filter(|_| !self.terms.ty(term).is_scalar()) {
            term = first;
        }
        let is_phi =
            self.function.leaf_index(value).is_some_and(|leaf| matches!(self.definitions[leaf], Definition::Phi(..)));
        is_phi && matches!(self.terms.source(term), Some(Source::Variable { .. }))
    }

    /// What the shader needs to compute a value that the host could.
    fn operands(&self, value: Value) -> SmallVec<[Value; 4]> {
        let incoming =
            if self.is_loop_variable(value) { Vec::new() } else { self.function.values(&self.slots_of(value)) };
        let operands = self.function.graph[value].args().iter().copied().chain(incoming);
        operands.filter(|&operand| self.analysis.term(operand).is_some()).collect()
    }

    /// Loads each value that costs more to compute than to load, where each user bears an equal share of an operand.
    fn values(&mut self, frontier: &[Value]) -> Vec<Candidate> {
        let order = postorder(frontier.iter().copied(), |value| self.operands(value));
        let mut users: FxHashMap<Value, f64> = frontier.iter().map(|&value| (value, 1.0)).collect();
        order
            .iter()
            .flat_map(|&value| self.operands(value))
            .for_each(|operand| *users.entry(operand).or_default() += 1.0);
        // The least that each value can cost, and whether that is by loading it.
        let mut best: FxHashMap<Value, (f64, bool)> = FxHashMap::default();
        for &value in &order {
            let operands: f64 = self.operands(value).iter().map(|operand| best[operand].0 / users[operand]).sum();
            let (computed, loaded) = (self.cost(value) + operands, self.load_price(value));
            best.insert(value, (computed.min(loaded), loaded < computed));
        }
        let mut stays = FxHashSet::default();
        let needed = postorder(frontier.iter().copied(), |value| {
            stays.insert(value);
            if best[&value].1 { SmallVec::new() } else { self.operands(value) }
        });
        let mut work: FxHashMap<Value, f64> = FxHashMap::default();
        for &value in &order {
            let operands = self.operands(value).into_iter().filter(|operand| !stays.contains(operand));
            work.insert(
                value,
                self.cost(value) + operands.map(|operand| work[&operand] / users[&operand]).sum::<f64>(),
            );
        }
        let candidate = |value: Value| {
            let (term, ty) = (self.analysis.term(value)?, self.function.graph.ty(value));
            let width = if self.model.features.vec4 { ty.lanes.into() } else { 1 };
            let groups = self.terms.scalars(term).chunks(width).map(<[Term]>::to_vec).collect();
            Some(Candidate { what: What::Value(value), groups, saving: work[&value] - self.load_price(value) })
        };
        needed.into_iter().filter(|value| best[value].1).filter_map(candidate).collect()
    }

    /// How many instructions an operation on a value takes.
    fn instructions(&self, value: Value) -> f64 {
        let ty = self.function.graph.ty(value);
        if self.model.features.vec4 { ty.columns.into() } else { ty.size() as f64 }
    }

    /// What it costs to have a value from the block. A condition needs a comparison, and a constant has no place there.
    fn load_price(&self, value: Value) -> f64 {
        let traits = self.analysis.term(value).map(|term| self.terms.traits(term));
        let test = if self.function.graph.ty(value).is_bool() { self.price(CostKey::Op(Op::Ine)) } else { 0.0 };
        match traits.is_some_and(|traits| traits.reads || traits.last_loop.is_some()) {
            true => self.instructions(value) * (LANE * self.price(CostKey::Move) + test),
            false => f64::INFINITY,
        }
    }

    /// What the shader pays for a value, given its operands.
    fn cost(&self, value: Value) -> f64 {
        let (node, count) = (&self.function.graph[value], self.instructions(value));
        let slots = self.slots_of(value);
        let is_constant = |&slot: &Slot| self.function.graph[self.function[slot]].constant().is_some();
        match (node.op, slots.first()) {
            _ if self.load_price(value).is_infinite() || self.fused.contains(&value) => 0.0,
            (_, Some(Slot::Phi(..))) if self.is_loop_variable(value) => count * LOOP_RESULT * self.price(CostKey::Move),
            (_, Some(Slot::Phi(..))) => count * self.price(CostKey::Op(Op::Bcsel)),
            // A load at a computed address.
            (_, Some(_)) if !slots[1..].iter().all(is_constant) => (count + 1.0) * self.price(CostKey::Move),
            (Op::Vec, _) if self.model.features.vec4 => self.price(CostKey::Move),
            (op, _) if op.has(Properties::STRUCTURE) || self.model.is_modifier(op) => 0.0,
            (Op::Bitcast | Op::Fdirection | Op::Ftranspose, _) => 0.0,
            (op, _) if op.is_compound() && !self.model.is_instruction(op) => self.expanded_cost(node),
            (op, _) => count * self.price(CostKey::Op(op)),
        }
    }

    /// The price of a compound's scalar operations, if each addition absorbs a product.
    fn expanded_cost(&self, node: &Node) -> f64 {
        let mut graph = Graph::default();
        let node = node.map(|arg| graph.input(self.function.graph.ty(arg), arg.into()));
        let root = scalarize(&mut graph, node, &|_| false);
        let ops = graph.reachable([root]).into_iter().map(|value| graph[value].op);
        let priced = ops.filter(|&op| !op.has(Properties::STRUCTURE) && !matches!(op, Op::Fadd | Op::Fneg));
        priced.map(|op| self.price(CostKey::Op(op))).sum()
    }

    /// One candidate for each divisor.
    fn divisors(&mut self, divisions: &[Value]) -> Vec<Candidate> {
        let mut by_divisor: IndexMap<Term, Vec<(Value, Vec<Term>)>> = IndexMap::new();
        for &division in divisions {
            let node = self.function.graph[division];
            let Some(divisor) = self.analysis.term(node.args()[1]) else { continue };
            by_divisor.entry(divisor).or_default().push((division, divide::constants(self.terms, node.op, divisor)));
        }
        let candidate = |(divisor, divisions): (Term, Vec<(Value, Vec<Term>)>)| {
            let lanes = postorder(divisions.iter().flat_map(|division| division.1.clone()), |_| SmallVec::new());
            let ops = divisions.iter().map(|division| self.function.graph[division.0].op);
            let saved: f64 =
                ops.map(|op| self.price(CostKey::Op(op)) - divide::length(op) * self.price(CostKey::Move)).sum();
            let saving = saved - lanes.len() as f64 * LANE * self.price(CostKey::Move);
            Candidate {
                what: What::Divisions(divisor, divisions),
                groups: lanes.into_iter().map(|lane| vec![lane]).collect(),
                saving,
            }
        };
        by_divisor.into_iter().map(candidate).filter(|candidate| candidate.saving > 0.0).collect()
    }
}
