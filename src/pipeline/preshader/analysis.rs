//! Finding the values of a function that the host can compute, each as a term.
//!
//! Those are loads from uniform blocks, arithmetic on them, and the phis of branches and loops that they decide.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::control::{self, Fate, Paths};
use super::layout::Layout;
use super::reads::{self, lane_suffix};
use super::terms::{Loop, LoopId, Source, Term, Terms, Variable, is_host_type};
use crate::ir::{
    Action, BlockId, Builder, Cfg, Freedoms, Function, Global, Globals, Inst, Linkage, Node, Op, Phi, Structure, Value,
};

/// Each round finds the loop variables that depend on those which the last one gave up.
const MAX_ROUNDS: usize = 6;

/// What the host can compute of one function.
pub struct Analysis {
    /// By value: its term, or that it has none. The outer `None` is a value that nothing uses.
    terms: Vec<Option<Option<Term>>>,
    /// By block, the outermost loop around it, if the host can run that.
    loops: Vec<Option<LoopId>>,
    /// What the source calls each load.
    pub names: FxHashMap<Value, String>,
}

/// What an analysis needs besides the function.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    pub globals: &'a Globals,
    /// What the preshader's block already holds.
    pub layout: &'a Layout,
    /// Whether there is one entry point. With several, a block that one of them reads may hold anything while another
    /// runs, and a loop over it need not end.
    pub has_one_entry: bool,
}

impl Analysis {
    /// Assumes that the host can follow every loop variable, and gives up those that prove otherwise.
    pub fn of(function: &Function, module: Module<'_>, terms: &mut Terms) -> Self {
        let (cfg, structure) = (Cfg::of(function), Structure::of(function));
        let runs_loops = module.has_one_entry && matches!(function.linkage, Linkage::Entry { .. });
        let headers = cfg.order.iter().filter(|&&block| runs_loops && cfg.loop_header(block) == Some(block));
        let mut assumed: FxHashSet<Value> =
            headers.flat_map(|&header| &function[header].phis).map(|phi| phi.result).collect();
        for round in 1.. {
            let analysis = Self {
                terms: vec![None; function.graph.len()],
                loops: vec![None; function.blocks.len()],
                names: FxHashMap::default(),
            };
            let mut walk = Walk { function, module, cfg: &cfg, terms, analysis, loops: Vec::new() };
            walk.visit_blocks(&structure, &assumed);
            let refuted = walk.close_loops();
            if refuted.is_empty() {
                function.roots().into_iter().for_each(|root| _ = walk.term(root));
                return walk.analysis;
            }
            assumed.retain(|phi| round < MAX_ROUNDS && !refuted.contains(phi));
        }
        unreachable!("with nothing assumed, nothing is refuted")
    }

    pub fn term(&self, value: Value) -> Option<Term> {
        *self.terms.get(usize::from(value))?.as_ref()?
    }

    /// The outermost loop around a block, if the host can run it.
    pub fn loop_around(&self, block: BlockId) -> Option<LoopId> {
        self.loops[block.index()]
    }

    /// A value's term, unless it changes from trip to trip of the loop that it is used `within`.
    pub fn steady_term(&self, value: Value, within: Option<LoopId>, terms: &Terms) -> Option<Term> {
        self.term(value).filter(|&term| within.is_none() || terms.traits(term).last_loop != within)
    }
}

/// One round of the analysis.
struct Walk<'a> {
    function: &'a Function,
    module: Module<'a>,
    cfg: &'a Cfg,
    terms: &'a mut Terms,
    analysis: Analysis,
    loops: Vec<Opened<'a>>,
}

/// A loop whose variables have been assumed.
struct Opened<'a> {
    id: LoopId,
    header: BlockId,
    /// The header of the loop around it.
    parent: Option<BlockId>,
    phis: Vec<&'a Phi>,
}

impl<'a> Walk<'a> {
    fn visit_blocks(&mut self, structure: &Structure, assumed: &FxHashSet<Value>) {
        let (function, cfg) = (self.function, self.cfg);
        // By block, the header of the innermost loop around it, and that loop's id if it was opened.
        let mut around: Vec<Option<(BlockId, Option<LoopId>)>> = vec![None; function.blocks.len()];
        for &id in structure.order.iter().filter(|&&id| cfg.rank(id).is_some()) {
            let mut innermost = structure.header(id).and_then(|header| around[header.index()]);
            if cfg.loop_header(id) == Some(id) {
                innermost = Some((id, self.open_loop(id, innermost, assumed)));
            } else {
                function[id].phis.iter().for_each(|phi| self.visit_phi(id, phi));
            }
            around[id.index()] = innermost;
            self.analysis.loops[id.index()] = match innermost {
                Some((_, Some(opened))) => Some(self.terms.loops[opened].outermost),
                _ => structure.header(id).and_then(|header| self.analysis.loops[header.index()]),
            };
            for inst in &function[id].insts {
                if let (Action::Load, Some(result)) = (inst.action, inst.result) {
                    let term = self.load(inst, result);
                    self.define(result, term);
                }
            }
        }
    }

    fn define(&mut self, leaf: Value, term: Option<Term>) {
        let is_replaceable = self.function.leaf(leaf).is_some_and(|leaf| !leaf.decorated);
        self.analysis.terms[usize::from(leaf)] = Some(term.filter(|_| is_replaceable));
    }

    fn load(&mut self, inst: &Inst, result: Value) -> Option<Term> {
        let ((&root, path), Module { globals, layout, .. }) = (inst.args.split_first()?, self.module);
        let Global::Variable(variable) = self.function.leaf(root)?.global? else { return None };
        let index = |&index: &Value| self.term(index).filter(|_| self.function.graph.ty(index).bits == 32);
        let path: Vec<Term> = path.iter().map(index).collect::<Option<_>>()?;
        if layout.variable == Some(variable) {
            return layout.read(self.terms, &path);
        }
        let (term, name) = reads::read(self.terms, &globals.types, &globals[variable], &path)?;
        self.analysis.names.insert(result, name);
        Some(term)
    }

    /// The phi after a branch becomes selects.
    fn visit_phi(&mut self, block: BlockId, phi: &Phi) {
        let function = self.function;
        let arrival = |&(from, value): &(BlockId, Value)| match function.graph[value].op {
            Op::Undef => Some((from, Fate::Any)),
            _ => Some((from, Fate::Is(self.term(value)?))),
        };
        let arrivals: Option<Vec<_>> = phi.incoming.iter().map(arrival).collect();
        let term = arrivals.zip(self.cfg.dominator(block)).and_then(|(arrivals, from)| {
            self.follow(&Paths { from, to: block, arrivals: &arrivals, elsewhere: Fate::Any })
        });
        self.define(phi.result, term);
    }

    fn follow(&mut self, paths: &Paths<'_>) -> Option<Term> {
        let (function, blocks) = (self.function, paths.blocks(self.cfg)?);
        let tested = |&block: &BlockId| function[block].terminator.args().first().and_then(|&value| self.term(value));
        let tested: Vec<Option<Term>> = blocks.iter().map(tested).collect();
        control::follow(paths, function, self.cfg, blocks.into_iter().zip(tested), self.terms)
    }

    /// Makes variables of the assumed phis of a header. A loop inside one that the host cannot run has none.
    fn open_loop(
        &mut self,
        header: BlockId,
        around: Option<(BlockId, Option<LoopId>)>,
        assumed: &FxHashSet<Value>,
    ) -> Option<LoopId> {
        let (function, id) = (self.function, self.terms.loops.len());
        let parent = around.map_or(Some(None), |(_, parent)| parent.map(Some))?;
        let is_followed = |phi: &&Phi| assumed.contains(&phi.result) && is_host_type(function.graph.ty(phi.result));
        let phis: Vec<&Phi> = function[header].phis.iter().filter(is_followed).collect();
        phis.first()?;
        let outermost = parent.map_or(id, |parent| self.terms.loops[parent].outermost);
        self.terms.loops.push(Loop { parent, outermost, continues: None, variables: Vec::new() });
        let mut index = 0;
        for phi in &phis {
            let ty = function.graph.ty(phi.result);
            let name = function.leaf(phi.result).and_then(|leaf| leaf.name.as_deref()).unwrap_or("variable");
            let lanes = (0..ty.size()).map(|lane| {
                let term = self.terms.leaf(ty.scalar(), Source::Variable { of: id, index: index + lane });
                self.terms.leaf_names.insert(term, format!("loop({name}){}", lane_suffix(ty, lane)));
                term
            });
            let lanes: Vec<Term> = lanes.collect();
            index += lanes.len();
            let term = self.terms.gather(ty, &lanes);
            self.define(phi.result, Some(term));
        }
        self.loops.push(Opened { id, header, parent: around.map(|around| around.0), phis });
        Some(id)
    }

    /// Completes each loop, and gives the phis that the host cannot follow after all.
    fn close_loops(&mut self) -> FxHashSet<Value> {
        let (mut refuted, mut reached) = (FxHashSet::default(), FxHashMap::default());
        // The outermost loops that read a block. Any other is a constant, which the driver can find for itself.
        let mut reading = FxHashSet::default();
        let loops = std::mem::take(&mut self.loops);
        for opened in &loops {
            let continues = self.continues(opened, &mut reached);
            let mut variables = Vec::new();
            for phi in &opened.phis {
                match continues.and_then(|_| self.variables(opened.header, phi)) {
                    Some(lanes) => variables.extend(lanes),
                    None => _ = refuted.insert(phi.result),
                }
            }
            let mut parts = variables.iter().flat_map(|variable| [variable.first, variable.next]).chain(continues);
            if parts.any(|term| self.terms.traits(term).reads) {
                reading.insert(self.terms.loops[opened.id].outermost);
            }
            (self.terms.loops[opened.id].continues, self.terms.loops[opened.id].variables) = (continues, variables);
        }
        let constant = loops.iter().filter(|opened| !reading.contains(&self.terms.loops[opened.id].outermost));
        refuted.extend(constant.flat_map(|opened| &opened.phis).map(|phi| phi.result));
        refuted
    }

    /// Whether a trip is followed by another. A loop that the shader would not enter need not end, so the host must
    /// know whether it is `reached`, and then makes one trip only.
    fn continues(&mut self, opened: &Opened<'_>, reached: &mut FxHashMap<BlockId, Term>) -> Option<Term> {
        let (header, cfg) = (opened.header, self.cfg);
        let (yes, no) = (self.terms.truth(true), self.terms.truth(false));
        let mut goes = |from: BlockId| {
            let edges =
                cfg.predecessors(header).iter().filter(|&&edge| cfg.dominates(header, edge) == (from == header));
            let arrivals: Vec<_> = edges.map(|&edge| (edge, Fate::Is(yes))).collect();
            self.follow(&Paths { from, to: header, arrivals: &arrivals, elsewhere: Fate::Is(no) })
        };
        let (enters, repeats) = (goes(opened.parent.unwrap_or_default())?, goes(header)?);
        let outer = opened.parent.map_or(Some(yes), |parent| reached.get(&parent).copied())?;
        let mut both = |a: Term, b: Term| if a == yes { b } else { self.terms.select(a, b, no) };
        let is_reached = both(outer, enters);
        reached.insert(header, is_reached);
        Some(both(is_reached, repeats))
    }

    fn variables(&mut self, header: BlockId, phi: &Phi) -> Option<Vec<Variable>> {
        let &[a, b] = &phi.incoming[..] else { return None };
        let (first, next) = if self.cfg.dominates(header, b.0) { (a.1, b.1) } else { (b.1, a.1) };
        let (first, next) = (self.term(first)?, self.term(next)?);
        let lanes = self.terms.scalars(first).into_iter().zip(self.terms.scalars(next));
        Some(lanes.map(|(first, next)| Variable { first, next }).collect())
    }

    /// The term of a value whose leaves have been visited.
    fn term(&mut self, root: Value) -> Option<Term> {
        let (graph, known) = (&self.function.graph, &mut self.analysis.terms);
        let mut pending: SmallVec<[Value; 16]> = SmallVec::from_elem(root, 1);
        while let Some(&value) = pending.last() {
            let node = graph[value];
            if known[usize::from(value)].is_some() {
                pending.pop();
            } else if let Some(&missing) = node.args().iter().find(|&&arg| known[usize::from(arg)].is_none()) {
                pending.push(missing);
            } else {
                let of = |arg: Value| known[usize::from(arg)].flatten();
                let is_known =
                    may_move(&node) && is_host_type(node.ty) && node.args().iter().all(|&arg| of(arg).is_some());
                let term = is_known.then(|| self.terms.translate(node.map(|arg| of(arg).unwrap_or(arg)))).flatten();
                known[usize::from(value)] = Some(term);
            }
        }
        known[usize::from(root)].flatten()
    }
}

/// Whether the host may compute a node. Precise and protected arithmetic must round as the shader does, so it has lost
/// the freedom to contract. An operation that does not round gives the same anywhere, unless its very bits are seen.
fn may_move(node: &Node) -> bool {
    use Op::*;
    let needs = match node.op {
        Input | Undef => return false,
        Fneg | Fabs | Fsign | Fsat | Fmin | Fmax | Bcsel | Flt | Fge | Feq | Fneu | Fstep => Freedoms::NSZ,
        Ffloor | Fceil | Ftrunc | FroundEven | F2i32 | F2u32 => Freedoms::NSZ,
        _ => Freedoms::CONTRACT,
    };
    node.mode.usable.contains(needs)
}
