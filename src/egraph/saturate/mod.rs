//! Equality saturation: expressions go into an e-graph, and rules add what else each could be.
//!
//! ```text
//! before:  {a*b}  {-(a*b)}
//! after:   {a*b}  {-(a*b), -a*b, a*-b}
//! ```
//!
//! Every budget is a count, so the result never depends on the machine or its load.

mod analysis;
mod associate;
mod builder;
mod chains;
mod classes;
mod factor;
mod grouper;
mod index;
mod matcher;
mod regroup;
mod runner;
mod translation;

use std::time::Duration;

use egg::Id;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

pub use analysis::{Analyses, ClassData, ProgramPoint, Surroundings};
pub(crate) use analysis::{is_row_major, is_uniform_register};
pub(crate) use builder::sorted;
pub(crate) use classes::Classes;
pub use index::{Phase, RuleIndex};
pub use regroup::Regrouping;
pub use runner::Budget;

use crate::ir::{Graph, Node, Op, Value};
use builder::ClassBuilder;

/// egg's e-graph, over our nodes and analyses.
pub type EGraph = egg::EGraph<Node, Analyses>;

/// The reason that proofs give for folding constants.
const CONSTANT_FOLDING: &str = "constant-folding";
/// The reason that proofs give for swapping the operands of a commutative operation.
pub const COMMUTING: &str = "commute";

/// What one rule did in one e-graph.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleActivity {
    /// How often its left side and its guard held.
    pub matches: u64,
    /// How often that united two classes.
    pub unions: u64,
    /// How many nodes it added.
    pub nodes: u64,
    /// Time spent matching and applying it.
    pub time: Duration,
}

/// Counts the rewrites of a whole shader, and stops them at a limit, so that they can be bisected.
#[derive(Clone, Debug, Default)]
pub struct RewriteCount {
    /// How many rewrites united two classes.
    pub applied: usize,
    /// No more than this many may.
    pub limit: Option<usize>,
    /// The last one's rule, as an index into the rule set.
    pub last: Option<usize>,
}

/// An e-graph, and its ties to the expressions that it was loaded from.
pub struct Saturation {
    /// The e-graph.
    pub egraph: EGraph,
    /// Whether a budget ended saturation early.
    pub exhausted: bool,
    /// For each rule of the set, what it did. Empty unless explanations are on.
    pub activity: Vec<RuleActivity>,
    loaded: IndexMap<Value, Id, FxBuildHasher>,
    /// The input's nodes, with their operands in the source's order.
    pub(crate) inputs: Vec<(Id, Node)>,
    /// Values that are computed anyway, and from when.
    pub(crate) given: Vec<(Id, Value, ProgramPoint)>,
    /// The nodes of regrouped chains.
    pub(crate) proposals: Vec<(Id, Node)>,
    /// The round in which each phase last matched.
    matched_in: [u32; Phase::ALL.len()],
}

impl Saturation {
    /// An empty e-graph. Explanations make it several times slower.
    pub fn new(surroundings: std::rc::Rc<Surroundings>, explain: bool) -> Self {
        let egraph = EGraph::new(Analyses::new(surroundings));
        Self {
            egraph: if explain { egraph.with_explanations_enabled() } else { egraph },
            exhausted: false,
            activity: Vec::new(),
            loaded: IndexMap::default(),
            inputs: Vec::new(),
            given: Vec::new(),
            proposals: Vec::new(),
            matched_in: [0; Phase::ALL.len()],
        }
    }

    /// Adds expressions. With explanations on, each id stands for just that term, not for its class.
    pub fn load(&mut self, graph: &Graph, roots: &[Value]) -> Vec<Id> {
        for value in graph.reachable(roots.iter().copied()) {
            if !self.loaded.contains_key(&value) {
                let node = graph[value].map(|arg| self.loaded[&arg]);
                let id = ClassBuilder::new(&mut self.egraph).add_folded(node);
                self.loaded.insert(value, id);
                self.inputs.push((id, node));
            }
        }
        roots.iter().map(|root| self.loaded[root]).collect()
    }

    /// Adds expressions that are computed whatever extraction chooses, so that it can use their parts for free.
    pub fn load_given(&mut self, graph: &Graph, roots: &[Value]) {
        self.load(graph, roots);
        for value in graph.reachable(roots.iter().copied()) {
            let id = self.loaded[&value];
            let data = &self.egraph[id].data;
            if !graph[value].op.is_leaf() && data.shape.op != Op::Const {
                self.given.push((id, value, data.moment));
            }
        }
    }

    /// Each value that was loaded, with its class.
    pub fn loaded(&self) -> impl Iterator<Item = (Value, Id)> {
        self.loaded.iter().map(|(&value, &id)| (value, self.egraph.find(id)))
    }

    /// The input's nodes, as their classes now hold them.
    pub(crate) fn written(&self) -> FxHashSet<Node> {
        self.inputs.iter().map(|(_, node)| sorted(&self.egraph, node.map(|arg| self.egraph.find(arg)))).collect()
    }

    /// Whether rules made two different constants equal. Float rules are not equalities, so they can; nothing
    /// may then be extracted.
    pub fn is_inconsistent(&self) -> bool {
        self.egraph.analysis.clash
    }
}
