//! Finding a rule's left side among the operands of a chain, however the source grouped them.
//!
//! ```text
//! rule:    (fadd (fmul s s) (fmul c c))  =>  1
//! before:  (s*s + x) + c*c
//! after:   (s*s + c*c) + x              where the rule matches as it does anywhere else
//! ```
//!
//! This only regroups, and only where a match is certain. So a proof shows the regrouping as a step of its own, and
//! whatever keeps a chain from being regrouped keeps rules out of it too.

use egg::Id;
use smallvec::SmallVec;

use super::chains::{Program, Term, Terms, is_sum, negation};
use super::classes::Classes;
use super::grouper::Chain;
use super::index::{Entry, Table, required_op};
use super::matcher::{Goal, Matcher};
use super::{EGraph, sorted};
use crate::ir::{Builder, Mode, Node, Op, OpSet};
use crate::rules::{Pattern, Rule, RuleSet};

/// How many ways of picking operands one rule may try in one chain: about all the pairs of the longest chain.
const TRIES_PER_RULE: u32 = 256;
/// How many rules may each have one chain regrouped their way.
const GROUPINGS_PER_CHAIN: usize = 8;

type Parts<'a> = SmallVec<[&'a Pattern; 4]>;

/// The operands of a pattern that is a chain of `op`, in order.
fn parts(pattern: &Pattern, op: Op) -> Parts<'_> {
    match pattern {
        Pattern::Op(root, operands) if *root == op => operands.iter().flat_map(|operand| parts(operand, op)).collect(),
        _ => SmallVec::from_elem(pattern, 1),
    }
}

/// The chains of `op` in a left side that could match in another grouping than the source's. Two operands of which one
/// can be anything match in every grouping; below the root, so do any two.
fn chain_patterns(rule: &Rule, op: Op) -> Parts<'_> {
    let is_particular = |part: &&&Pattern| match part {
        Pattern::Var(id) => {
            rule.variables[*id].constant || rule.lhs.variables().filter(|other| other == id).count() > 1
        }
        _ => true,
    };
    let (mut found, mut pending) = (Parts::new(), Parts::from_elem(&rule.lhs, 1));
    while let Some(pattern) = pending.pop() {
        let parts = parts(pattern, op);
        let least = if std::ptr::eq(pattern, &rule.lhs) { 2 } else { 3 };
        if parts.len() >= least && parts.iter().filter(is_particular).count() > 1 {
            found.push(pattern);
        }
        pending.extend(if parts.len() > 1 { parts } else { pattern.operands().iter().collect() });
    }
    found
}

/// Operands of a chain that match a pattern once they are grouped as it is.
struct Group {
    /// For each part of the pattern, the place of its term in the chain, and the value that matches it.
    members: SmallVec<[(usize, Id); 4]>,
    /// Whether the chain holds the group's negation.
    negated: bool,
}

/// A way to regroup a chain so that one rule matches.
pub(super) struct Exposure<'a> {
    pub chain: &'a Chain,
    pattern: &'a Pattern,
    groups: Vec<Group>,
}

impl Exposure<'_> {
    /// The chain's terms, with each group joined into one.
    pub fn terms(&self, builder: &mut dyn Builder) -> Terms {
        let mut terms: SmallVec<[Option<Term>; 8]> = self.chain.terms.iter().copied().map(Some).collect();
        let Node { op, mode, .. } = self.chain.node;
        for group in &self.groups {
            let mut values = group.members.iter().map(|member| member.1);
            let class = nest(self.pattern, op, &mut values, &mut |pair| Some(builder.op(op, &pair, mode)));
            group.members.iter().for_each(|&(at, _)| terms[at] = None);
            terms[group.members[0].0] = class.map(|class| Term { class, negated: group.negated });
        }
        terms.into_iter().flatten().collect()
    }
}

/// Joins `values` as `pattern` joins its parts.
fn nest(
    pattern: &Pattern,
    op: Op,
    values: &mut dyn Iterator<Item = Id>,
    join: &mut dyn FnMut([Id; 2]) -> Option<Id>,
) -> Option<Id> {
    match pattern {
        Pattern::Op(root, operands) if *root == op => {
            let pair = [nest(&operands[0], op, values, join)?, nest(&operands[1], op, values, join)?];
            join(pair)
        }
        _ => values.next(),
    }
}

/// The regroupings of `chains` that let a rule match. The e-graph must be clean.
pub(super) fn find<'a>(
    egraph: &EGraph,
    program: &Program,
    (rules, table): (&'a RuleSet, &Table),
    chains: impl Iterator<Item = &'a Chain>,
) -> Vec<Exposure<'a>> {
    let classes = Classes::unlisted(egraph);
    let mut matcher = Matcher::new(&classes);
    let mut found = Vec::new();
    for chain in chains.filter(|chain| chain.terms.len() > 2) {
        let op = chain.node.op;
        let held = Signature::of_chain(&classes, chain);
        let first = found.len();
        for ChainEntry { entry, wanted, is_root_alone } in &table.by_chain[op as usize] {
            if !held.covers(*wanted) || found.len() - first >= GROUPINGS_PER_CHAIN {
                continue;
            }
            let rule = rules.rule(entry.rule);
            let patterns = if *is_root_alone { Parts::from_elem(&rule.lhs, 1) } else { chain_patterns(rule, op) };
            for pattern in patterns {
                let mut search = Search::new(egraph, &mut matcher, (entry, rule, pattern), chain);
                let groups = search.groups();
                if !groups.iter().all(|group| is_grouped(egraph, program, chain, pattern, group)) {
                    found.push(Exposure { chain, pattern, groups });
                }
            }
        }
    }
    found
}

/// A rule that may match among the operands of one operation's chains.
#[derive(Clone, Copy)]
pub(super) struct ChainEntry {
    pub entry: Entry,
    wanted: Signature,
    /// Whether its left side is itself its only chain, as in nearly all rules.
    is_root_alone: bool,
}

impl ChainEntry {
    /// `None` if regrouping a chain of `op` never helps the rule.
    pub fn new(entry: Entry, rule: &Rule, op: Op) -> Option<Self> {
        let (wanted, is_root_alone) = match chain_patterns(rule, op)[..] {
            [] => return None,
            [pattern] => (Signature::of_pattern(rule, pattern, op), std::ptr::eq(pattern, &rule.lhs)),
            _ => (Signature::default(), false),
        };
        Some(Self { entry, wanted, is_root_alone })
    }
}

/// The operations that a chain's terms must hold for a rule to match, and those that their operands must.
#[derive(Clone, Copy, Default)]
struct Signature([OpSet; 2]);

impl Signature {
    fn of_pattern(rule: &Rule, pattern: &Pattern, op: Op) -> Self {
        let held = |patterns: &mut dyn Iterator<Item = &Pattern>| {
            patterns.fold(OpSet::default(), |ops, pattern| ops.union(required_op(rule, pattern)))
        };
        // A term's sign is not part of it.
        let unsigned = |part| match part {
            &Pattern::Op(root, ref operands) if Some(root) == negation(op) => &operands[0],
            _ => part,
        };
        let terms: Parts<'_> = parts(pattern, op).into_iter().map(unsigned).collect();
        Self([held(&mut terms.iter().copied()), held(&mut terms.iter().flat_map(|term| term.operands()))])
    }

    fn of_chain(classes: &Classes<'_>, chain: &Chain) -> Self {
        let mut held = Self::default();
        for class in chain.terms.iter().map(|term| classes.get(term.class)) {
            held.0[0] = held.0[0].union(class.data.visible_ops());
            for &operand in class.nodes.iter().flat_map(Node::args) {
                held.0[1] = held.0[1].union(classes.get(operand).data.visible_ops());
            }
        }
        held
    }

    fn covers(self, wanted: Self) -> bool {
        self.0[0].covers(wanted.0[0]) && self.0[1].covers(wanted.0[1])
    }
}

fn lookup(egraph: &EGraph, op: Op, args: &[Id], mode: Mode) -> Option<Id> {
    let ty = args.iter().map(|&arg| egraph[arg].data.ty()).max_by_key(|ty| ty.size())?;
    egraph.lookup(sorted(egraph, Node::new(op, ty, args, mode, 0)))
}

/// Whether the chain already holds a group as one value.
fn is_grouped(egraph: &EGraph, program: &Program, chain: &Chain, pattern: &Pattern, group: &Group) -> bool {
    let (Node { op, mode, .. }, mut values) = (chain.node, group.members.iter().map(|member| member.1));
    let joined = nest(pattern, op, &mut values, &mut |pair| lookup(egraph, op, &pair, mode));
    joined.is_some_and(|joined| program.passes_through(chain.root, op, joined))
}

/// The search for one pattern in one chain.
struct Search<'s, 'a> {
    egraph: &'s EGraph,
    matcher: &'s mut Matcher<'a>,
    goal: Goal<'a>,
    chain: &'a Chain,
    parts: Parts<'a>,
    /// Whether the pattern is the whole left side. One further down must take all of the chain.
    is_root: bool,
    taken: SmallVec<[bool; 16]>,
    tries_left: u32,
}

impl<'s, 'a> Search<'s, 'a> {
    fn new(
        egraph: &'s EGraph,
        matcher: &'s mut Matcher<'a>,
        (entry, rule, pattern): (&'a Entry, &'a Rule, &'a Pattern),
        chain: &'a Chain,
    ) -> Self {
        Self {
            egraph,
            matcher,
            goal: Goal { entry, rule, class: chain.root, since: 0 },
            chain,
            parts: parts(pattern, chain.node.op),
            is_root: std::ptr::eq(pattern, &rule.lhs),
            taken: SmallVec::from_elem(false, chain.terms.len()),
            tries_left: TRIES_PER_RULE,
        }
    }

    /// Groups that match, and share no term.
    fn groups(&mut self) -> Vec<Group> {
        let mut groups = Vec::new();
        if !self.is_root && self.parts.len() != self.chain.terms.len() {
            return groups;
        }
        let terms = &self.chain.terms;
        let is_sum = is_sum(self.chain.node.op);
        // `-a - b` holds `a + b`.
        let may_negate = is_sum && self.is_root && terms.iter().any(|term| term.negated);
        for negated in [false, true].into_iter().take(1 + usize::from(may_negate)) {
            let value = |term: &Term| match negation(self.chain.node.op) {
                Some(negate) if is_sum && term.negated != negated => {
                    lookup(self.egraph, negate, &[term.class], Mode::FREE)
                }
                _ => Some(term.class),
            };
            let values: SmallVec<[Option<Id>; 8]> = terms.iter().map(value).collect();
            let mut members = SmallVec::new();
            let fits = self.parts.iter().map(|part| Some(self.fitting(part, &values)).filter(|&fits| fits != 0));
            let Some(fits) = fits.collect::<Option<SmallVec<[u32; 4]>>>() else { continue };
            while self.extend(&values, &fits, &mut members) {
                let odd_signs = members.iter().fold(false, |odd, &(at, _)| odd != terms[at].negated);
                groups.push(Group {
                    members: std::mem::take(&mut members),
                    negated: if is_sum { negated } else { odd_signs },
                });
            }
        }
        groups
    }

    /// One bit for each value that is worth a closer look for `part`.
    fn fitting(&self, part: &Pattern, values: &[Option<Id>]) -> u32 {
        let suits = |pattern: &Pattern, class: Id| self.goal.suits(pattern, &self.egraph[class].data);
        let has_operands = |class: Id| match part {
            Pattern::Op(op, operands) => self.egraph[class].nodes.iter().any(|node| {
                node.op == *op && operands.iter().all(|operand| node.args().iter().any(|&arg| suits(operand, arg)))
            }),
            _ => true,
        };
        let fits = |value: &Option<Id>| value.is_some_and(|class| suits(part, class) && has_operands(class));
        values.iter().rev().fold(0, |bits, value| bits << 1 | u32::from(fits(value)))
    }

    /// Picks terms for the parts that `members` has none for yet. Gives whether all then match.
    fn extend(&mut self, values: &[Option<Id>], fits: &[u32], members: &mut SmallVec<[(usize, Id); 4]>) -> bool {
        if members.len() == self.parts.len() {
            let pairs = self.parts.iter().copied().zip(members.iter().map(|member| member.1));
            return self.matcher.matches_parts(&self.goal, &self.chain.node, pairs, self.is_root);
        }
        for (at, value) in values.iter().enumerate() {
            let Some(value) = value.filter(|_| !self.taken[at] && fits[members.len()] >> at & 1 != 0) else { continue };
            let Some(left) = self.tries_left.checked_sub(1) else { return false };
            (self.tries_left, self.taken[at]) = (left, true);
            members.push((at, value));
            if self.extend(values, fits, members) {
                return true;
            }
            members.pop();
            self.taken[at] = false;
        }
        false
    }
}
