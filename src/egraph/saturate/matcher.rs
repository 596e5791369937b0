//! Finding a rule's left side in an e-graph.
//!
//! This differs from egg's own matcher in what it knows: operands commute without a rule, literals match at any
//! size, all float nodes of a match have one mode, and a match that was found in an earlier round is skipped.

use egg::Id;
use smallvec::SmallVec;

use super::ClassData;
use super::classes::Classes;
use super::index::Entry;
use super::translation::{self, Treatment};
use crate::analysis::facts::{Facts, may_overshift};
use crate::ir::{Freedoms, Mode, Node, Properties, Type};
use crate::rules::{Pattern, Rule};

/// How many nodes one rule may try from one root. A class that contains itself, as `x + 0` makes it, can gather
/// thousands of nodes, and would be searched that many times over at each level of a pattern.
const MAX_VISITS: u32 = 256;

/// A place where a rule's left side and guard hold.
pub(super) struct Match {
    /// The rule's number in its set.
    pub rule: usize,
    pub class: Id,
    /// The node at the top of the left side.
    pub root: Node,
    pub bindings: SmallVec<[Id; 6]>,
    pub mode: Mode,
    pub guard: u64,
    pub treatment: Treatment,
    /// With explanations on: the left side's nodes in preorder, each with whether its operands were swapped.
    pub nodes: Vec<(Node, bool)>,
}

/// What stays the same through one search.
pub(super) struct Goal<'a> {
    pub entry: &'a Entry,
    pub rule: &'a Rule,
    pub class: Id,
    /// Matches wholly in classes older than this round were found before.
    pub since: u32,
}

impl Goal<'_> {
    /// Whether a class is worth a closer look for this part of the left side. Only an operation needs one.
    pub fn suits(&self, pattern: &Pattern, data: &ClassData) -> bool {
        match pattern {
            Pattern::Op(op, _) => data.has(*op),
            Pattern::Literal(literal) => data.facts.constant().is_some_and(|value| literal.matches(value)),
            Pattern::Var(id) => {
                let is_risky = (self.entry.avoids_infinities && data.may_be_infinite)
                    || (self.entry.avoids_nans && data.may_be_nan);
                (!self.rule.variables[*id].constant || data.facts.is_constant()) && !is_risky && !self.denies(data)
            }
            Pattern::Computed(_) => false,
        }
    }

    /// Whether the class is a NaN, of which the rule assumes that there are none.
    fn denies(&self, data: &ClassData) -> bool {
        self.rule.needs.contains(Freedoms::NNAN) && data.facts.is_nan()
    }
}

/// What a partial match has seen.
#[derive(Clone, Copy)]
struct Progress {
    mode: Option<Mode>,
    is_new: bool,
}

/// A backtracking search for one rule at one node.
pub(super) struct Matcher<'a> {
    classes: &'a Classes<'a>,
    pub found: Vec<Match>,
    /// Parts of the left side that are still to be matched, the next one last.
    pending: Vec<(&'a Pattern, Id)>,
    bindings: Vec<Option<Id>>,
    /// The nodes matched so far, each with whether its operands were swapped.
    path: Vec<(&'a Node, bool)>,
    visits_left: u32,
    /// While only a part of a left side is looked for, whether it was found.
    part_found: Option<bool>,
}

/// The place among a node's operands of a pattern's operand number `at`.
pub(super) fn place_of(at: usize, swapped: bool) -> usize {
    if swapped && at < 2 { 1 - at } else { at }
}

impl<'a> Matcher<'a> {
    pub fn new(classes: &'a Classes<'a>) -> Self {
        Self {
            classes,
            found: Vec::new(),
            pending: Vec::new(),
            bindings: Vec::new(),
            path: Vec::new(),
            visits_left: 0,
            part_found: None,
        }
    }

    /// Records the matches whose root is `node`.
    pub fn search(&mut self, goal: &Goal<'a>, node: &'a Node) {
        // A search leaves every variable unbound again.
        self.bindings.resize(self.bindings.len().max(goal.rule.variables.len()), None);
        self.visits_left = MAX_VISITS;
        let data = &self.classes.get(goal.class).data;
        if !goal.denies(data) {
            self.enter(
                goal,
                node,
                goal.rule.lhs.operands(),
                Progress { mode: None, is_new: data.changed_in >= goal.since },
            );
        }
    }

    /// Whether each of `parts` matches its class, as the operands of a chain whose top is `node`. If they are the whole
    /// left side, the rule's mode and guard must allow it too. Nothing is recorded.
    pub fn matches_parts(
        &mut self,
        goal: &Goal<'a>,
        node: &'a Node,
        parts: impl DoubleEndedIterator<Item = (&'a Pattern, Id)>,
        is_whole: bool,
    ) -> bool {
        self.bindings.resize(self.bindings.len().max(goal.rule.variables.len()), None);
        (self.visits_left, self.part_found) = (MAX_VISITS, (!is_whole).then_some(false));
        self.pending.extend(parts.rev());
        self.path.push((node, false));
        self.step(goal, Progress { mode: node.op.has(Properties::MODE).then_some(node.mode), is_new: true });
        self.path.clear();
        self.pending.clear();
        self.part_found.take().unwrap_or(self.found.drain(..).next().is_some())
    }

    /// Goes on with `operands` matched to those of `node`, in each order that it allows.
    fn enter(&mut self, goal: &Goal<'a>, node: &'a Node, operands: &'a [Pattern], mut progress: Progress) {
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
        if may_overshift(node, |count| &self.classes.get(count).data.facts) {
            return;
        }
        let orders: &[bool] = if commutes && args[0] != args[1] { &[false, true] } else { &[false] };
        let height = self.pending.len();
        for &swapped in orders {
            let parts = operands.iter().enumerate().map(|(at, operand)| (operand, args[place_of(at, swapped)]));
            if parts.clone().all(|(operand, arg)| goal.suits(operand, &self.classes.get(arg).data)) {
                parts.rev().for_each(|part| self.pending.push(part));
                self.path.push((node, swapped));
                self.step(goal, progress);
                self.path.pop();
                self.pending.truncate(height);
            }
        }
    }

    /// Matches the next pending part, whose class suits it, and then the rest.
    fn step(&mut self, goal: &Goal<'a>, mut progress: Progress) {
        let Some((pattern, id)) = self.pending.pop() else { return self.finish(goal, progress) };
        let class = self.classes.get(id);
        progress.is_new |= class.data.changed_in >= goal.since;
        match pattern {
            Pattern::Var(variable) => {
                let bound = self.bindings[*variable];
                if bound.is_none_or(|bound| bound == id) {
                    self.bindings[*variable] = Some(id);
                    self.step(goal, progress);
                    self.bindings[*variable] = bound;
                }
            }
            Pattern::Op(op, operands) => {
                // egg sorts a class's nodes, and their operation comes first.
                let first = class.nodes.partition_point(|node| node.op < *op);
                for node in class.nodes[first..].iter().take_while(|node| node.op == *op) {
                    let Some(left) = self.visits_left.checked_sub(1) else { break };
                    self.visits_left = left;
                    self.enter(goal, node, operands, progress);
                }
            }
            Pattern::Literal(_) | Pattern::Computed(_) => self.step(goal, progress),
        }
        self.pending.push((pattern, id));
    }

    /// Records a whole match, if it is new and its mode and guard allow it.
    fn finish(&mut self, goal: &Goal<'a>, progress: Progress) {
        if let Some(found) = &mut self.part_found {
            *found = true;
            return;
        }
        if !progress.is_new {
            return;
        }
        let bindings = self.bindings.iter().flatten().copied();
        let bound = bindings.clone().map(|id| &self.classes.get(id).data);
        // Negate, abs and select have no mode. Protection flows to operands, so an operand's will do.
        let of_operand = || {
            let shape = bound.clone().map(|data| &data.shape).find(|shape| shape.op.has(Properties::MODE))?;
            Some(Mode { relaxed: false, ..shape.mode })
        };
        let mode = progress.mode.or_else(of_operand).unwrap_or(Mode::FREE.withholding(Freedoms::all()));
        if !mode.usable.contains(goal.rule.needs) {
            return;
        }
        let known: SmallVec<[(Type, &Facts); 6]> = bound.map(|data| (data.ty(), &data.facts)).collect();
        if !goal.rule.admits(&known) {
            return;
        }
        let egraph = self.classes.egraph;
        let (root, inner) = (self.path[0].0, self.path[1..].iter().map(|step| step.0));
        let regroups = goal.rule.needs.contains(Freedoms::REASSOC);
        let treatment =
            if regroups { translation::treatment(egraph, goal.class, root, inner) } else { Treatment::Apply };
        if treatment == Treatment::Skip {
            return;
        }
        let guards = self.path.iter().filter_map(|(node, _)| node.guard());
        let latest_guard = guards.max_by_key(|&block| egraph.analysis.surroundings.start_of(block));
        let explained = if egraph.are_explanations_enabled() { &self.path[..] } else { &[] };
        self.found.push(Match {
            rule: goal.entry.rule,
            class: goal.class,
            root: *root,
            bindings: bindings.collect(),
            mode,
            guard: latest_guard.map_or(0, Node::guarded_by),
            treatment,
            nodes: explained.iter().map(|&(node, swapped)| (*node, swapped)).collect(),
        });
    }
}
