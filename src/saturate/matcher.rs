//! Finding a rule's left side in an e-graph.
//!
//! This differs from egg's own matcher in what it knows: operands commute without a rule, literals match at any
//! size, all float nodes of a match have one mode, and a match that was found in an earlier round is skipped.

use egg::{EClass, Id};
use smallvec::SmallVec;

use super::analysis::op_bit;
use super::{ClassData, EGraph};
use crate::facts::Facts;
use crate::ir::{Freedoms, Mode, Node, Op, Properties, Type};
use crate::rules::{Pattern, Rule};

/// A place where a rule's left side and guard hold.
pub(super) struct Match {
    pub rule: usize,
    pub class: Id,
    /// The node at the top of the left side.
    pub root: Node,
    pub bindings: SmallVec<[Id; 6]>,
    pub mode: Mode,
    pub guard: u64,
    /// With explanations on: the left side's nodes in preorder, each with whether its operands were swapped.
    pub nodes: Vec<(Node, bool)>,
}

/// The classes of a rebuilt e-graph by id, with how recently anything near each changed.
pub(super) struct Classes<'a> {
    by_id: Vec<Option<&'a EClass<Node, ClassData>>>,
}

impl<'a> Classes<'a> {
    pub fn new(egraph: &'a EGraph) -> Self {
        let mut by_id = vec![None; egraph.nodes().len()];
        egraph.classes().for_each(|class| by_id[usize::from(class.id)] = Some(class));
        Self { by_id }
    }

    pub fn get(&self, id: Id) -> &'a EClass<Node, ClassData> {
        self.by_id[usize::from(id)].expect("a rebuilt e-graph's operands are canonical")
    }

    /// Oldest first, whatever order egg keeps them in.
    pub fn iter(&self) -> impl Iterator<Item = &'a EClass<Node, ClassData>> {
        self.by_id.iter().flatten().copied()
    }

    /// By id, whether a class, or one up to `depth` levels below it, changed in round `since` or later.
    pub fn changed_below(&self, since: u32, depth: usize) -> Vec<bool> {
        let mut changed: Vec<bool> =
            self.by_id.iter().map(|class| class.is_some_and(|class| class.data.changed_in >= since)).collect();
        for _ in 0..depth {
            // Newest first, so that one sweep climbs about one level.
            for class in self.by_id.iter().rev().flatten() {
                let mut operands = class.nodes.iter().flat_map(Node::args);
                changed[usize::from(class.id)] =
                    changed[usize::from(class.id)] || operands.any(|&arg| changed[usize::from(arg)]);
            }
        }
        changed
    }
}

/// The operations that a pattern may find in a class. A vector of constants counts as a constant.
pub(super) fn visible_ops(data: &ClassData) -> u128 {
    data.ops | if data.facts.is_constant() { op_bit(Op::Const) } else { 0 }
}

/// A backtracking search for one rule at one node.
pub(super) struct Matcher<'a> {
    pub classes: &'a Classes<'a>,
    pub egraph: &'a EGraph,
    pub found: Vec<Match>,
    /// Matches wholly in classes older than this round were found before.
    pub since: u32,
    pending: Vec<(&'a Pattern, Id)>,
    bindings: Vec<Option<Id>>,
    path: Vec<(&'a Node, bool)>,
}

/// What stays the same through one search.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    pub number: usize,
    pub rule: &'a Rule,
    pub class: Id,

    pub avoids_poles: bool,
    pub avoids_holes: bool,
}

/// What a partial match has seen.
#[derive(Clone, Copy)]
struct Progress {
    mode: Option<Mode>,
    is_new: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(classes: &'a Classes<'a>, egraph: &'a EGraph) -> Self {
        Self {
            classes,
            egraph,
            found: Vec::new(),
            since: 0,
            pending: Vec::new(),
            bindings: Vec::new(),
            path: Vec::new(),
        }
    }

    /// Records every match whose root is `node`.
    pub fn search(&mut self, goal: Goal<'a>, node: &'a Node) {
        let Pattern::Op(_, operands) = &goal.rule.lhs else { return };
        self.bindings.clear();
        self.bindings.resize(goal.rule.variables.len(), None);
        let data = &self.classes.get(goal.class).data;
        if !(goal.rule.needs.contains(Freedoms::NNAN) && data.facts.is_nan()) {
            self.enter(goal, node, operands, Progress { mode: None, is_new: data.changed_in >= self.since });
        }
    }

    fn enter(&mut self, goal: Goal<'a>, node: &'a Node, operands: &'a [Pattern], mut progress: Progress) {
        let args = node.args();
        let commutes = node.op.has(Properties::COMMUTATIVE);
        if args.len() != operands.len() || (commutes && args[0] > args[1]) {
            return;
        }
        if node.op.has(Properties::MODE)
            && (*progress.mode.get_or_insert(node.mode) != node.mode || !node.mode.usable.contains(goal.rule.needs))
        {
            return;
        }
        let height = self.pending.len();
        for swapped in [false, true].into_iter().take(1 + usize::from(commutes && args[0] != args[1])) {
            let arg = |at: usize| args[if swapped && at < 2 { 1 - at } else { at }];
            self.pending.extend(operands.iter().enumerate().rev().map(|(at, operand)| (operand, arg(at))));
            self.path.push((node, swapped));
            self.step(goal, progress);
            self.path.pop();
            self.pending.truncate(height);
        }
    }

    fn step(&mut self, goal: Goal<'a>, mut progress: Progress) {
        let Some((pattern, id)) = self.pending.pop() else { return self.finish(goal, progress) };
        let class = self.classes.get(id);
        progress.is_new |= class.data.changed_in >= self.since;
        match pattern {
            Pattern::Var(variable) => match self.bindings[*variable] {
                Some(bound) if bound != id => {}
                _ if goal.rule.variables[*variable].constant && !class.data.facts.is_constant() => {}
                _ if goal.rule.needs.contains(Freedoms::NNAN) && class.data.facts.is_nan() => {}
                _ if goal.avoids_poles && class.data.has_pole || goal.avoids_holes && class.data.has_hole => {}
                bound => {
                    self.bindings[*variable] = Some(id);
                    self.step(goal, progress);
                    self.bindings[*variable] = bound;
                }
            },
            Pattern::Literal(literal) if class.data.facts.constant().is_some_and(|value| literal.matches(value)) => {
                self.step(goal, progress);
            }
            Pattern::Op(op, operands) if class.data.has(*op) => {
                for node in class.nodes.iter().filter(|node| node.op == *op) {
                    self.enter(goal, node, operands, progress);
                }
            }
            _ => {}
        }
        self.pending.push((pattern, id));
    }

    fn finish(&mut self, goal: Goal<'a>, progress: Progress) {
        // Negate, abs and select have no mode. Protection flows to operands, so an operand's will do.
        let of_operand = || {
            let mut shapes = self.bindings.iter().flatten().map(|&id| &self.classes.get(id).data.shape);
            shapes.find(|shape| shape.op.has(Properties::MODE)).map(|shape| Mode { relaxed: false, ..shape.mode })
        };
        let mode = progress.mode.or_else(of_operand).unwrap_or(Mode::FREE.withholding(Freedoms::all()));
        if !progress.is_new || !mode.usable.contains(goal.rule.needs) {
            return;
        }
        let bindings: SmallVec<[Id; 6]> = self.bindings.iter().flatten().copied().collect();
        let data = bindings.iter().map(|&id| &self.classes.get(id).data);
        let known: SmallVec<[(Type, &Facts); 6]> = data.map(|data| (data.ty(), &data.facts)).collect();
        if !goal.rule.admits(&known) {
            return;
        }
        let guards = self.path.iter().filter_map(|(node, _)| node.guard());
        let guard =
            guards.max_by_key(|&block| self.egraph.analysis.surroundings.start_of(block)).map_or(0, Node::guarded_by);
        let explained = self.path.iter().filter(|_| self.egraph.are_explanations_enabled());
        let nodes = explained.map(|&(node, swapped)| (*node, swapped)).collect();
        self.found.push(Match {
            rule: goal.number,
            class: goal.class,
            root: *self.path[0].0,
            bindings,
            mode,
            guard,
            nodes,
        });
    }
}
