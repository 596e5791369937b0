//! Where the program that went into an e-graph and the one that came out differ.
//!
//! A class that both compute is a *shared* value. A *site* is a term of the old program whose class is shared, but which
//! the new program computes in another way. Below a site, down to the next shared values, lies what was removed; below
//! its new term lies what was added.

use egg::Id;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::proof::{Proof, Step, canonical};
use crate::egraph::saturate::EGraph;
use crate::ir::Node;

/// The most terms that are searched for the rules of one group of sites.
const MAX_SEARCHED: usize = 4096;
/// How far below its top a rule can change an expression.
const MAX_RULE_DEPTH: usize = 4;

pub(super) struct Difference<'a> {
    pub egraph: &'a EGraph,
    /// By class, its first term in the old program, and in the new one.
    pub terms: [FxHashMap<Id, Id>; 2],
    /// The classes that the old program already computed in the new one's way.
    kept: FxHashSet<Id>,
    sites: Vec<Id>,
    /// For a term of the old program, the first that uses it.
    users: FxHashMap<Id, Id>,
    /// By class.
    steps: FxHashMap<Id, Vec<Step>>,
}

impl<'a> Difference<'a> {
    pub fn new(egraph: &'a EGraph, proofs: &[Proof]) -> Self {
        let [old, new] = [0, 1].map(|side| below(egraph, proofs.iter().map(|proof| proof.ends[side]), |_| true));
        let terms = [&old, &new]
            .map(|terms| terms.iter().rev().map(|&term| (egraph.find(term), term)).collect::<FxHashMap<_, _>>());
        let form = |term| canonical(egraph, egraph.id_to_node(term));
        let chosen: FxHashSet<Node> = new.into_iter().map(form).collect();
        let uses = old
            .iter()
            .rev()
            .flat_map(|&term| egraph.id_to_node(term).args().iter().map(move |&operand| (operand, term)));
        let users = uses.collect();
        let shared = old.into_iter().filter(|&term| terms[1].contains_key(&egraph.find(term)));
        let (kept, sites): (Vec<Id>, Vec<Id>) = shared.partition(|&term| chosen.contains(&form(term)));
        let mut steps = FxHashMap::<Id, Vec<Step>>::default();
        for step in proofs.iter().flat_map(|proof| &proof.steps) {
            steps.entry(egraph.find(step.from)).or_default().push(*step);
        }
        Self { egraph, terms, kept: kept.into_iter().map(|term| egraph.find(term)).collect(), sites, users, steps }
    }

    pub fn is_shared(&self, term: Id) -> bool {
        self.terms.iter().all(|terms| terms.contains_key(&self.egraph.find(term)))
    }

    /// What computes a site in the new program; `None` if that is a value which the old one had anyway.
    pub fn successor(&self, site: Id) -> Option<Id> {
        let class = self.egraph.find(site);
        (!self.kept.contains(&class)).then(|| self.terms[1][&class])
    }

    /// Some sites or successors, and the terms below them that are not shared. Operands come first.
    pub fn own_terms(&self, tops: impl IntoIterator<Item = Id>) -> Vec<Id> {
        below(self.egraph, tops, |term| !self.is_shared(term))
    }

    /// The sites, in groups that remove or add some of the same terms, and so can only be priced together.
    pub fn groups(&self) -> Vec<Vec<Id>> {
        let mut links: Vec<(Id, Id)> =
            self.sites.iter().filter_map(|&site| Some((site, self.successor(site)?))).collect();
        for term in self.own_terms(self.sites.iter().copied().chain(links.iter().map(|link| link.1))) {
            let operands = self.egraph.id_to_node(term).args().iter();
            let own =
                operands.filter(|&&operand| !self.is_shared(operand) && !self.egraph.id_to_node(operand).op.is_leaf());
            links.extend(own.map(|&operand| (term, operand)));
        }
        let mut neighbours = FxHashMap::<Id, Vec<Id>>::default();
        for (one, other) in links.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
            neighbours.entry(one).or_default().push(other);
        }
        let (mut leaders, mut groups) = (FxHashMap::default(), IndexMap::<Id, Vec<Id>>::new());
        for &site in &self.sites {
            let mut pending = vec![site];
            while let Some(term) = pending.pop() {
                leaders.entry(term).or_insert(site);
                pending.extend(neighbours.remove(&term).unwrap_or_default());
            }
            groups.entry(leaders[&site]).or_default().push(site);
        }
        groups.into_values().collect()
    }

    /// The rules that changed some sites. Where a site has no step, the proof rewrote it as a part of its user.
    pub fn rules(&self, sites: &[Id]) -> Vec<&'static str> {
        let users = std::iter::successors(self.users.get(&sites[0]), |user| self.users.get(user)).take(MAX_RULE_DEPTH);
        let mut found = [self.rules_below(sites)].into_iter().chain(users.map(|&user| self.rules_below(&[user])));
        found.find(|rules| !rules.is_empty()).unwrap_or_default()
    }

    /// The rules of the steps at some terms, and at the values that those steps pass through.
    fn rules_below(&self, sites: &[Id]) -> Vec<&'static str> {
        let (mut rules, mut seen, mut classes) = (IndexSet::new(), FxHashSet::default(), FxHashSet::default());
        let mut pending = sites.to_vec();
        while let Some(term) = pending.pop().filter(|_| seen.len() < MAX_SEARCHED) {
            if !seen.insert(term) {
                continue;
            }
            let class = self.egraph.find(term);
            for step in self.steps.get(&class).filter(|_| classes.insert(class)).into_iter().flatten() {
                rules.insert(step.rule);
                pending.extend([step.from, step.to]);
            }
            pending.extend(self.egraph.id_to_node(term).args().iter().filter(|&&operand| !self.is_shared(operand)));
        }
        rules.into_iter().collect()
    }
}

/// `tops`, and the operands under them that can be reached through `wanted` ones. Operands come first.
fn below(egraph: &EGraph, tops: impl IntoIterator<Item = Id>, wanted: impl Fn(Id) -> bool) -> Vec<Id> {
    let (mut pending, mut seen) = (Vec::from_iter(tops), FxHashSet::default());
    while let Some(term) = pending.pop() {
        if seen.insert(term) {
            pending.extend(egraph.id_to_node(term).args().iter().filter(|&&operand| wanted(operand)));
        }
    }
    let mut terms = Vec::from_iter(seen);
    terms.sort();
    terms
}
