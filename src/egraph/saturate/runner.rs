//! Rounds of matching and applying rules, within budgets.

use std::time::Instant;

use egg::Id;

use super::builder::{ClassBuilder, sorted};
use super::classes::Classes;
use super::matcher::{Goal, Match, Matcher, place_of};
use super::translation::{self, Treatment};
use super::{COMMUTING, ClassData, EGraph, Phase, RewriteCount, RuleActivity, RuleIndex, Saturation};
use crate::ir::{Builder, Node, Op, OpSet, Properties};
use crate::rules::Pattern;

/// How far below its root a left side reaches, at most, in all but the rarest rules.
const PATTERN_DEPTH: usize = 2;

/// Classes that contain themselves, as `x + 0` makes them, can match without end and add nothing.
const MATCHES_PER_NODE: usize = 4;

/// A rule that still fires after this many rounds is walking down a chain, one link a round. Each round looks at the
/// whole e-graph, so from here on a rule is followed to the chain's end at once.
const PATIENT_ROUNDS: u32 = 16;

/// What one more pass through a chain of matrices adds for each: two products, and each again by its transpose.
const NODES_PER_LINK: usize = 8;

thread_local! {
    /// egg times each rebuild for its log, and calibrating the real clock takes longer than a median shader does.
    static STOPPED_CLOCK: quanta::Clock = quanta::Clock::mock().0;
}

/// The limits of one call of [`Saturation::run`].
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Rounds of matching.
    pub rounds: u32,
    /// The e-graph may grow to this many times its input...
    pub growth: usize,
    /// ...plus this many nodes, so that small inputs saturate.
    pub slack: usize,
    /// Whether to match only at float nodes that touch a vector or a matrix, or that bound a dot product.
    pub vectors_only: bool,
}

impl Saturation {
    /// Applies the rules of `phases` until nothing changes or the budget is spent.
    pub fn run(&mut self, index: &RuleIndex<'_>, phases: &[Phase], budget: Budget, count: &mut RewriteCount) {
        let surroundings = self.egraph.analysis.surroundings.clone();
        let splits_points = budget.vectors_only && surroundings.has_large_translations;
        let products = self.inputs.iter().filter(|(_, node)| splits_points && node.op == Op::Fmatmul).count();
        let max_nodes = self.inputs.len() * budget.growth + products * NODES_PER_LINK + budget.slack;
        self.rebuild();
        let blind = if splits_points && surroundings.is_position { &self.inputs[..] } else { &[] };
        let kept = translation::uses_of_model_view(&self.egraph, blind);
        for round in 0..budget.rounds {
            let mut matches = self.search(index, phases, budget.vectors_only, MATCHES_PER_NODE * max_nodes);
            self.egraph.analysis.round += 1;
            phases.iter().for_each(|&phase| self.matched_in[phase as usize] = self.egraph.analysis.round);
            let before = count.applied;
            matches.reverse();
            while let Some(found) = matches.pop() {
                if self.egraph.total_size() > max_nodes {
                    self.exhausted = true;
                    return self.rebuild();
                }
                if matches!(found.treatment, Treatment::Split(_)) && kept.contains(&found.class) {
                    continue;
                }
                let first_new = self.egraph.nodes().len();
                self.apply(index, &found, count);
                if round >= PATIENT_ROUNDS {
                    matches.extend(self.follow(index, &found, first_new));
                }
            }
            self.rebuild();
            if count.applied == before || self.is_inconsistent() {
                return;
            }
        }
        self.exhausted = true;
    }

    /// Restores egg's invariants and ours: a union can leave commutative operands out of order.
    pub(super) fn rebuild(&mut self) {
        while !self.egraph.clean {
            STOPPED_CLOCK.with(|clock| quanta::with_clock(clock, || self.egraph.rebuild()));
            let mut unsorted: Vec<Node> = Vec::new();
            for class in self.egraph.classes() {
                let is_unsorted =
                    |node: &&Node| node.op.has(Properties::COMMUTATIVE) && node.args()[0] > node.args()[1];
                let nodes = class.nodes.iter().filter(is_unsorted);
                unsorted.extend(nodes.filter(|&&node| !class.nodes.contains(&sorted(&self.egraph, node))));
            }
            for node in unsorted {
                let ids = [node, sorted(&self.egraph, node)].map(|node| self.egraph.add_uncanonical(node));
                // A folded class has dropped its sorted node, and a needless union would start another round.
                if self.egraph.find(ids[0]) != self.egraph.find(ids[1]) {
                    self.egraph.union_trusted(ids[0], ids[1], COMMUTING);
                }
            }
        }
        self.drop_identities();
    }

    /// Takes each node like `x * 1` that a rule has made out of the class of `x`, since rules would match through such
    /// nodes without end. One that the source has stays, for the rules that mention it.
    fn drop_identities(&mut self) {
        let is_identity = |class: Id, node: &Node| node.args().contains(&class);
        if !self.egraph.classes().any(|class| class.nodes.iter().any(|node| is_identity(class.id, node))) {
            return;
        }
        let written = self.written();
        for class in self.egraph.classes_mut() {
            let id = class.id;
            let stays = |node: &Node| !is_identity(id, node) || written.contains(node);
            if class.nodes.iter().any(stays) {
                class.nodes.retain(stays);
            }
        }
    }

    fn search(
        &mut self,
        index: &RuleIndex<'_>,
        phases: &[Phase],
        vectors_only: bool,
        max_matches: usize,
    ) -> Vec<Match> {
        if self.egraph.are_explanations_enabled() {
            self.activity.resize(index.rules.len(), RuleActivity::default());
        }
        let since = Phase::ALL.map(|phase| phases.contains(&phase).then_some(self.matched_in[phase as usize]));
        let oldest = since.into_iter().flatten().min().unwrap_or(0);
        let classes = Classes::new(&self.egraph);
        let changed = classes.changed_below(oldest, if oldest == 0 { 0 } else { PATTERN_DEPTH });
        let table = index.covering(classes.ops());
        let mut matcher = Matcher::new(&classes);
        let open =
            classes.iter().filter(|class| changed[usize::from(class.id)] && class.data.facts.constant().is_none());
        for (class, node) in open.flat_map(|class| class.nodes.iter().map(|node| (class.id, node))) {
            let entries = &table.by_root[node.op as usize];
            let is_of_vectors =
                |data: &ClassData| !data.ty().is_scalar() || (node.op == Op::Fmax && data.has(Op::Fdot));
            let touches_vector = || node.args().iter().any(|&arg| is_of_vectors(&classes.get(arg).data));
            if entries.is_empty() || (vectors_only && !(node.ty.is_float() && touches_vector())) {
                continue;
            }
            if matcher.found.len() > max_matches {
                self.exhausted = true;
                break;
            }
            let held_by = |&arg: &Id| classes.get(arg).data.visible_ops();
            let held = std::array::from_fn(|at| node.args().get(at).map_or(OpSet::default(), held_by));
            let commutes = node.op.has(Properties::COMMUTATIVE);
            for entry in entries {
                let may_match = |_: &u32| (vectors_only || !entry.is_for_vectors) && entry.may_match(&held, commutes);
                let Some(since) = since[entry.phase as usize].filter(may_match) else { continue };
                let started = (!self.activity.is_empty()).then(Instant::now);
                matcher.search(&Goal { entry, rule: index.rules.rule(entry.rule), class, since }, node);
                if let Some(started) = started {
                    self.activity[entry.rule].time += started.elapsed();
                }
            }
        }
        matcher.found
    }

    /// The matches of a rule that was just applied, at the nodes that it added.
    fn follow(&self, index: &RuleIndex<'_>, applied: &Match, first_new: usize) -> Vec<Match> {
        let (classes, table) = (Classes::unlisted(&self.egraph), index.covering(OpSet::default()));
        let mut matcher = Matcher::new(&classes);
        for (id, node) in self.egraph.nodes().iter().enumerate().skip(first_new) {
            for entry in table.by_root[node.op as usize].iter().filter(|entry| entry.rule == applied.rule) {
                matcher.search(&Goal { entry, rule: index.rules.rule(entry.rule), class: id.into(), since: 0 }, node);
            }
        }
        matcher.found
    }

    fn apply(&mut self, index: &RuleIndex<'_>, found: &Match, count: &mut RewriteCount) {
        let rule = index.rules.rule(found.rule);
        let (ty, mut replacement) = (self.egraph[found.class].data.ty(), None);
        self.rewrite(index, found.rule, count, |saturation| {
            let mut built = Vec::new();
            let log = (found.treatment != Treatment::Apply).then_some(&mut built);
            let mut builder = ClassBuilder { egraph: &mut saturation.egraph, guard: found.guard, log };
            let right = match found.treatment {
                Treatment::Split(transform) => translation::split(&mut builder, transform),
                _ => rule.instantiate(&mut builder, &found.bindings, ty, found.mode)?,
            };
            let left = matched_term(&mut builder, &rule.lhs, found.class, &mut found.nodes.iter());
            let is_new = saturation.egraph.find(left) != saturation.egraph.find(right);
            saturation.proposals.extend(built.pop().filter(|_| is_new));
            replacement = Some(right);
            Some((left, right))
        });
        // Such a rule's left side is undefined where its right side is not, so it must not be chosen again.
        if rule.subsumes && replacement.is_some_and(|right| self.egraph.find(right) == self.egraph.find(found.class)) {
            self.remove(found.class, found.root);
        }
    }

    /// Takes a node out of its class, so that nothing matches or chooses it. Adding it again finds the class.
    fn remove(&mut self, class: Id, node: Node) {
        let canonical = |egraph: &EGraph, node: Node| sorted(egraph, node.map(|arg| egraph.find(arg)));
        let mut nodes = self.egraph[class].nodes.clone();
        nodes.retain(|&other| canonical(&self.egraph, other) != canonical(&self.egraph, node));
        if !nodes.is_empty() {
            self.egraph[class].nodes = nodes;
        }
    }

    /// Unites the two terms that `build` adds, in the name of a rule, and keeps the books.
    pub(super) fn rewrite(
        &mut self,
        index: &RuleIndex<'_>,
        rule: usize,
        count: &mut RewriteCount,
        build: impl FnOnce(&mut Self) -> Option<(Id, Id)>,
    ) {
        if count.limit.is_some_and(|limit| count.applied >= limit) {
            return;
        }
        let started = (!self.activity.is_empty()).then(|| (Instant::now(), self.egraph.total_size()));
        let is_folded = |id: Id, saturation: &Self| saturation.egraph[id].data.facts.constant().is_some();
        let terms = build(self)
            .filter(|&(left, right)| self.egraph.find(left) != self.egraph.find(right) && !is_folded(left, self));
        if let Some((left, right)) = terms {
            // Interning a name takes a lock, so only proofs pay for it.
            match started {
                Some(_) => self.egraph.union_trusted(left, right, index.rules.rule(rule).name.as_str()),
                None => self.egraph.union(left, right),
            };
            (count.applied, count.last) = (count.applied + 1, Some(rule));
        }
        if let Some((started, size)) = started {
            let activity = &mut self.activity[rule];
            activity.matches += 1;
            activity.unions += u64::from(terms.is_some());
            activity.nodes += (self.egraph.total_size() - size) as u64;
            activity.time += started.elapsed();
        }
    }
}

/// The term that a left side matched, for proofs to start from; without explanations, just its class.
fn matched_term<'a>(
    builder: &mut ClassBuilder<'_>,
    pattern: &Pattern,
    class: Id,
    nodes: &mut impl Iterator<Item = &'a (Node, bool)>,
) -> Id {
    let Pattern::Op(_, operands) = pattern else {
        let constant = builder.egraph[class].data.facts.constant().filter(|_| builder.ty(class).is_scalar());
        return constant
            .filter(|_| matches!(pattern, Pattern::Literal(_)))
            .map_or(class, |value| builder.constant(value));
    };
    let Some(&(mut node, swapped)) = nodes.next() else { return class };
    for (at, operand) in operands.iter().enumerate() {
        let at = place_of(at, swapped);
        node.args_mut()[at] = matched_term(builder, operand, node.args()[at], nodes);
    }
    builder.egraph.add_uncanonical(node)
}
