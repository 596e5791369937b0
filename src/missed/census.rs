//! Counting the small expressions of shaders.
//!
//! before: `%3 = fmul %1, %2   %4 = fadd %3, 1.0`, where nothing else uses `%3`
//! after:  one each of `a * b`, `a + 1.0` and `a * b + 1.0`
//!
//! Only what has a single user is part of a larger expression, so that a rewrite really frees it.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::term::{Term, is_modifier};
use crate::ir::{Builder, Freedoms, Function, Graph, Op, Shader, Stage, Value};
use crate::target::Target;

/// The most operations in an expression, modifiers aside. Few of Mesa's own patterns have more.
const MAX_OPERATIONS: usize = 4;
/// The most parts of any sort, which bounds chains of modifiers and of squares.
const MAX_PARTS: usize = 24;

/// An expression, and what else decides how it can be improved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub term: Term,
    /// What all of its operations grant.
    pub granted: Freedoms,
    /// Stages whose hardware is alike count as one.
    pub stage: Stage,
}

/// How often a site occurs, and in which shaders.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub count: usize,
    /// In order.
    pub shaders: Vec<u32>,
}

/// The small expressions of some shaders.
#[derive(Clone, Debug, Default)]
pub struct Census {
    pub(super) sites: IndexMap<Site, Tally, FxBuildHasher>,
    /// Every operation that occurs.
    pub(super) ops: FxHashSet<Op>,
    pub(super) shaders: u32,
}

/// An expression that ends at some value. Its variables are numbered by their values.
#[derive(Clone)]
struct Cut {
    term: Term,
    granted: Freedoms,
    operations: usize,
}

impl Census {
    /// The census of one shader.
    pub fn of(shader: &Shader, target: &Target) -> Self {
        let mut census = Self { shaders: 1, ..Self::default() };
        for function in &shader.functions {
            let is_alike = |stage: &Stage| target.model(*stage).features == target.model(function.stage).features;
            let stage = [Stage::Compute, Stage::Fragment].into_iter().find(is_alike).unwrap_or(function.stage);
            census.count(function, stage);
        }
        census
    }

    /// Adds the census of further shaders.
    pub fn merge(&mut self, other: Self) {
        for (site, more) in other.sites {
            let tally = self.sites.entry(site).or_default();
            tally.count += more.count;
            tally.shaders.extend(more.shaders.iter().map(|shader| shader + self.shaders));
        }
        self.ops.extend(other.ops);
        self.shaders += other.shaders;
    }

    fn count(&mut self, function: &Function, stage: Stage) {
        let (graph, (slots, _)) = (&function.graph, function.live_slots(&function.definitions()));
        let roots = function.values(&slots);
        let (order, mut users) = (graph.reachable(roots.iter().copied()), vec![0; graph.len()]);
        let operands = order.iter().flat_map(|&value| distinct(graph[value].args()));
        operands.chain(roots).for_each(|value| users[usize::from(value)] += 1);
        let mut cuts: Vec<Vec<Cut>> = vec![Vec::new(); graph.len()];
        for value in order {
            let node = &graph[value];
            self.ops.insert(node.op);
            if !node.op.is_lanewise() || node.op == Op::Bitcast || node.ty.is_matrix() {
                continue;
            }
            let mut own = ending_at(graph, value, &cuts);
            for cut in own.iter().filter(|_| !is_modifier(node.op)) {
                let site = Site { term: cut.term.canonical(), granted: cut.granted, stage };
                self.sites.entry(site).or_insert_with(|| Tally { count: 0, shaders: vec![0] }).count += 1;
            }
            if users[usize::from(value)] > 1 {
                own.retain(|cut| cut.operations == 0);
            }
            cuts[usize::from(value)] = own;
        }
    }
}

fn distinct(values: &[Value]) -> impl Iterator<Item = Value> {
    values.iter().enumerate().filter(|&(index, value)| !values[..index].contains(value)).map(|(_, &value)| value)
}

/// Every way to extend a node by the cuts of its operands.
fn ending_at(graph: &Graph, value: Value, cuts: &[Vec<Cut>]) -> Vec<Cut> {
    let node = &graph[value];
    let variables = node.args().iter().map(|&arg| leaf(graph, arg)).collect();
    let term = Term::Op(node.op, node.ty.scalar(), variables);
    let mut all = vec![Cut { term, granted: node.mode.granted, operations: usize::from(!is_modifier(node.op)) }];
    for arg in distinct(node.args()) {
        let (variable, inner) = (leaf(graph, arg), &cuts[usize::from(arg)]);
        let extended = all.iter().flat_map(|outer| inner.iter().map(move |inner| (outer, inner)));
        let extended = extended.filter(|(outer, inner)| outer.operations + inner.operations <= MAX_OPERATIONS);
        let extended = extended.map(|(outer, inner)| Cut {
            term: outer.term.replacing(&mut |part| (*part == variable).then(|| inner.term.clone())),
            granted: outer.granted & inner.granted,
            operations: outer.operations + inner.operations,
        });
        let extended: Vec<Cut> = extended.filter(|cut| cut.term.parts().count() <= MAX_PARTS).collect();
        all.extend(extended);
    }
    all
}

fn leaf(graph: &Graph, value: Value) -> Term {
    let ty = graph.ty(value).scalar();
    match graph[graph.unsplat(value)].constant() {
        Some(constant) => Term::Constant(ty, constant.bits),
        None => Term::Variable(ty, usize::from(value) as u32),
    }
}
