//! Counting the small expressions of shaders.
//!
//! before: `%3 = fmul %1, %2   %4 = fadd %3, 1.0`
//! after:  one each of `a * b`, `a + 1.0` and `a * b + 1.0`
//!
//! If something else uses `%3`, the last of these has the product as a shared part, which no rewrite can free.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::midway::Midway;
use super::range::Range;
use super::term::{Term, VECTOR_LANES, is_modifier};
use crate::analysis::facts::Facts;
use crate::ir::{Builder, Freedoms, Function, Graph, Node, Op, Scalar, Shader, Stage, Type, Value};
use crate::pipeline::{Options, Reader, Scope, rewrite_shader};
use crate::target::{Level, Target, lower};

/// The most parts of any sort, which bounds chains of modifiers and of squares.
const MAX_PARTS: usize = 24;
/// The most expressions that end at one value, the smallest first.
const MAX_CUTS: usize = 24;
/// Past this many expressions, the rarer half is forgotten.
const MAX_SITES: usize = 600_000;

/// An expression, and what else decides how it can be improved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub term: Term,
    /// What all of its operations grant.
    pub granted: Freedoms,
    /// Stages whose hardware is alike count as one.
    pub stage: Stage,
    /// A bit for each of the term's parts, set if that is computed anyway.
    pub shared: u32,
    /// By variable.
    pub ranges: SmallVec<[Range; 2]>,
}

impl Site {
    /// The operations that are computed anyway.
    pub fn shared_parts(&self) -> Vec<&Term> {
        self.term.parts().zip(0..).filter(|(_, place)| self.shared >> place & 1 == 1).map(|(part, _)| part).collect()
    }
}

/// How often a site occurs, and in which shaders.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub count: usize,
    /// In order.
    pub shaders: Vec<u32>,
}

pub(crate) type Sites = IndexMap<Site, Tally, FxBuildHasher>;

/// The small expressions of some shaders.
#[derive(Clone, Debug, Default)]
pub struct Census {
    pub(crate) sites: Sites,
    /// Those of the e-graphs, whether or not a result has them. Each counts once in a shader.
    pub(crate) midway: Sites,
    /// Every operation that occurs.
    pub(crate) ops: FxHashSet<Op>,
    pub(crate) shaders: u32,
}

/// Which expressions are counted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Those that one of Mesa's rules could match: up to four operations, none of them shared, and nothing known.
    Plain,
    /// Up to five lane-wise operations, with shared ones counted twice, and with what is known of their variables.
    Lanes,
    /// The same, of vectors, around a dot product.
    Vectors,
}

impl Kind {
    fn admits(self, operations: usize, shared: usize) -> bool {
        if self == Self::Plain { operations <= 4 && shared == 0 } else { operations + shared <= 5 }
    }
}

impl Census {
    /// The census of a driver's finished code.
    pub fn of(shader: &Shader, target: &Target) -> Self {
        let mut census = Self { shaders: 1, ..Self::default() };
        for function in &shader.functions {
            census.count(function, &live_roots(function), target, Kind::Plain);
        }
        census
    }

    /// The census of what the optimizer leaves of a shader. It takes dot products apart, so those are the source's.
    pub fn after_optimizing(shader: &Shader, options: &Options) -> Self {
        let (mut census, mut optimized) = (Self { shaders: 1, ..Self::default() }, shader.clone());
        let variant = Scope::Everything.into();
        let stage_of = |stage| like_stage(&options.target, stage);
        let mut midway = Midway::new(&stage_of);
        rewrite_shader(
            &mut optimized,
            &Options { reader: Reader::Driver, variant, ..options.clone() },
            Some(&mut midway),
        );
        census.midway.extend(midway.sites.into_iter().map(|site| (site, Tally { count: 1, shaders: vec![0] })));
        for (functions, level, kind) in [
            (optimized.functions, Level::Machine, Kind::Lanes),
            (shader.functions.clone(), Level::Vectors, Kind::Vectors),
        ] {
            for mut function in functions {
                let (roots, model) = (live_roots(&function), options.target.model(function.stage));
                let roots = lower(&mut function, &roots, &[], model, level);
                census.count(&function, &roots, &options.target, kind);
            }
        }
        census
    }

    /// Adds the census of further shaders.
    pub fn merge(&mut self, other: Self) {
        for (sites, others) in [(&mut self.sites, other.sites), (&mut self.midway, other.midway)] {
            for (site, more) in others {
                let tally = sites.entry(site).or_default();
                tally.count += more.count;
                tally.shaders.extend(more.shaders.iter().map(|shader| shader + self.shaders));
            }
            if sites.len() > MAX_SITES {
                sites.sort_by_cached_key(|_, tally| std::cmp::Reverse((tally.shaders.len(), tally.count)));
                sites.truncate(MAX_SITES / 2);
            }
        }
        self.ops.extend(other.ops);
        self.shaders += other.shaders;
    }

    fn count(&mut self, function: &Function, roots: &[Value], target: &Target, kind: Kind) {
        let stage = like_stage(target, function.stage);
        let (graph, order) = (&function.graph, function.graph.reachable(roots.iter().copied()));
        let cutter = Cutter::new(graph, &order, roots, kind);
        let (mut cuts, mut is_fixed) = (vec![Vec::new(); graph.len()], vec![false; graph.len()]);
        for value in order {
            let node = &graph[value];
            self.ops.insert(node.op);
            // The driver folds what depends on specialization constants alone.
            is_fixed[usize::from(value)] = match function.leaf_index(value) {
                Some(leaf) => function.leaves[leaf].specialized,
                None => node.args().iter().all(|&arg| is_fixed[usize::from(arg)]),
            };
            let is_term = node.op.is_lanewise() || (node.op == Op::Fdot && kind == Kind::Vectors);
            let is_term = is_term && !(kind == Kind::Plain && adds_zero(graph, value));
            if !is_term || node.op == Op::Bitcast || node.ty.is_matrix() || is_fixed[usize::from(value)] {
                continue;
            }
            let own = cutter.ending_at(value, &cuts);
            let is_counted = |cut: &&Cut| match kind {
                Kind::Plain => !is_modifier(node.op),
                Kind::Lanes => true,
                Kind::Vectors => cut.iter().any(|&member| graph[member].op == Op::Fdot),
            };
            for site in own.iter().filter(is_counted).filter_map(|cut| cutter.site(cut, stage)) {
                self.sites.entry(site).or_insert_with(|| Tally { count: 0, shaders: vec![0] }).count += 1;
            }
            cuts[usize::from(value)] = own;
        }
    }
}

fn like_stage(target: &Target, stage: Stage) -> Stage {
    let is_alike = |other: &Stage| target.model(*other).features == target.model(stage).features;
    [Stage::Compute, Stage::Fragment].into_iter().find(is_alike).unwrap_or(stage)
}

/// A driver knows that adding zero does nothing. Where its finished code still does, that is its spelling of a move, or
/// of a negation: we read `0 - a` as `0 + -a`.
fn adds_zero(graph: &Graph, value: Value) -> bool {
    let op = graph[value].op;
    let operands = || graph[value].args().iter().map(|&arg| &graph[graph.unsplat(arg)]);
    let is_zero = |constant: Scalar| if constant.ty.is_float() { constant.float() == 0.0 } else { constant.bits == 0 };
    let may_be_spelling = op == Op::Iadd || (op == Op::Fadd && operands().any(|operand| operand.op == Op::Fneg));
    may_be_spelling && operands().filter_map(Node::constant).any(is_zero)
}

fn live_roots(function: &Function) -> Vec<Value> {
    function.values(&function.live_slots(&function.definitions()).0)
}

fn distinct(values: &[Value]) -> impl Iterator<Item = Value> {
    values.iter().enumerate().filter(|&(index, value)| !values[..index].contains(value)).map(|(_, &value)| value)
}

/// The nodes of an expression, each before its operands.
type Cut = SmallVec<[Value; 8]>;

/// Cuts expressions out of a graph.
struct Cutter<'a> {
    graph: &'a Graph,
    kind: Kind,
    /// By value: how many nodes and roots use it, and what is known of it.
    users: Vec<usize>,
    ranges: Vec<Range>,
}

impl<'a> Cutter<'a> {
    fn new(graph: &'a Graph, order: &[Value], roots: &[Value], kind: Kind) -> Self {
        let (mut users, mut ranges) = (vec![0; graph.len()], vec![Range::default(); graph.len()]);
        let operands = order.iter().flat_map(|&value| distinct(graph[value].args()));
        operands.chain(roots.iter().copied()).for_each(|value| users[usize::from(value)] += 1);
        let mut facts = vec![Facts::unknown(Type::BOOL); graph.len()];
        for &value in order.iter().filter(|_| kind != Kind::Plain) {
            let node = &graph[value];
            let operands: Vec<_> = node.args().iter().map(|&arg| (graph.ty(arg), &facts[usize::from(arg)])).collect();
            let known = Facts::of(node, &operands);
            if node.ty != Type::OPAQUE {
                ranges[usize::from(value)] = Range::of(&known, node.ty);
            }
            facts[usize::from(value)] = known;
        }
        Self { graph, kind, users, ranges }
    }

    /// Every way to extend a node by the cuts of its operands.
    fn ending_at(&self, value: Value, cuts: &[Vec<Cut>]) -> Vec<Cut> {
        let operations = |cut: &Cut| cut.iter().filter(|&&member| !is_modifier(self.graph[member].op)).count();
        let mut all: Vec<Cut> = vec![smallvec![value]];
        for arg in distinct(self.graph[value].args()) {
            let pairs = all.iter().flat_map(|outer| cuts[usize::from(arg)].iter().map(move |inner| (outer, inner)));
            let joined = pairs.map(|(outer, inner)| {
                let mut cut: Cut = outer.iter().chain(inner).copied().collect();
                cut.sort_unstable_by(|a, b| b.cmp(a));
                cut.dedup();
                cut
            });
            let joined: Vec<Cut> = joined.filter(|cut| self.kind.admits(operations(cut), 0)).collect();
            all.extend(joined);
        }
        all.retain(|cut| cut.len() <= MAX_PARTS && self.kind.admits(operations(cut), operations(&self.shared(cut))));
        all.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        all.dedup();
        all.truncate(MAX_CUTS);
        all
    }

    /// The members that something outside the cut needs.
    fn shared(&self, cut: &Cut) -> Cut {
        let mut shared = Cut::new();
        for &member in &cut[1..] {
            let freed = cut.iter().filter(|&user| self.graph[*user].args().contains(&member) && !shared.contains(user));
            if freed.count() < self.users[usize::from(member)] {
                shared.push(member);
            }
        }
        shared
    }

    fn site(&self, cut: &Cut, stage: Stage) -> Option<Site> {
        let term = self.term(cut[0], cut, &mut { MAX_PARTS })?.sorted();
        let kept: Vec<Term> = (self.shared(cut).iter().filter(|_| self.kind != Kind::Plain))
            .filter_map(|&member| Some(self.term(member, cut, &mut { MAX_PARTS })?.sorted()))
            .collect();
        let shared = term.parts().zip(0..).map(|(part, place)| u32::from(kept.contains(part)) << place).sum();
        let modes = cut.iter().map(|&member| self.graph[member].mode);
        let freedoms = modes.map(|mode| if self.kind == Kind::Plain { mode.granted } else { mode.usable });
        let values = term.distinct_variables();
        let ranges = values.iter().map(|&value| self.ranges[value as usize]).collect();
        let granted = freedoms.fold(Freedoms::all(), |all, own| all & own);
        Some(Site { term: term.renumbered(&values), granted, stage, shared, ranges })
    }

    /// Its variables are numbered by their values.
    fn term(&self, value: Value, cut: &Cut, budget: &mut usize) -> Option<Term> {
        *budget = budget.checked_sub(1)?;
        let node = &self.graph[value];
        let is_vector = self.kind == Kind::Vectors && !node.ty.is_scalar();
        let ty = node.ty.scalar().with_lanes(if is_vector { VECTOR_LANES } else { 1 });
        if cut.contains(&value) {
            let operands = node.args().iter().map(|&arg| self.term(arg, cut, budget));
            return Some(Term::Op(node.op, ty, operands.collect::<Option<_>>()?));
        }
        let constant = self.graph[self.graph.unsplat(value)].constant().filter(|_| !is_vector);
        Some(constant.map_or(Term::Variable(ty, usize::from(value) as u32), Term::from))
    }
}
