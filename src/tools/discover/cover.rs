//! Matching a rule against the expressions of a census.

use super::census::Site;
use super::price;
use super::range::facts_within;
use super::term::Term;
use crate::ir::{Graph, Mode, Properties, Scalar};
use crate::rules::{Pattern, Rule};
use crate::target::Model;

/// A rule's result with more parts than this is not priced.
const MAX_RESULT_PARTS: usize = 32;

/// What each variable of a rule has matched so far.
type Bound<'a> = Vec<Option<&'a Term>>;

/// Whether a rule fires anywhere in a site.
pub fn fires_in(rule: &Rule, site: &Site) -> bool {
    site.term.parts().any(|part| !matches(rule, part, site).is_empty())
}

/// What a rule saves at a site, if its left side is that whole expression and no less.
pub fn saving(rule: &Rule, site: &Site, model: &Model) -> Option<f64> {
    let is_whole = |bound: &Vec<&Term>| bound.iter().all(|term| term.operands().is_empty());
    let (bound, mut graph) = (matches(rule, &site.term, site).into_iter().find(is_whole)?, Graph::default());
    let bindings: Vec<_> = bound.iter().map(|term| term.build(&mut graph, Mode::FREE)).collect();
    let root = rule.instantiate(&mut graph, &bindings, site.term.ty(), Mode::FREE)?;
    let (result, shared) = (Term::of(&graph, root, &mut { MAX_RESULT_PARTS })?.sorted(), site.shared_parts());
    Some(price::of_term(&site.term, &shared, model) - price::of_term(&result, &shared, model))
}

/// Each way in which a rule fires at one part of a site.
fn matches<'a>(rule: &Rule, part: &'a Term, site: &Site) -> Vec<Vec<&'a Term>> {
    let has_root = matches!((&rule.lhs, part), (Pattern::Op(ours, _), Term::Op(theirs, ..)) if ours == theirs);
    if !has_root || !site.granted.contains(rule.needs) {
        return Vec::new();
    }
    let is_admitted = |bound: &Vec<&Term>| {
        let facts: Vec<_> = bound.iter().map(|term| facts_within(term, &site.ranges)).collect();
        rule.admits(&bound.iter().map(|term| term.ty()).zip(&facts).collect::<Vec<_>>())
    };
    let ways = bind(&rule.lhs, part, vec![None; rule.variables.len()]);
    ways.into_iter().filter_map(|bound| bound.into_iter().collect()).filter(is_admitted).collect()
}

fn bind<'a>(pattern: &Pattern, term: &'a Term, mut bound: Bound<'a>) -> Vec<Bound<'a>> {
    match (pattern, term) {
        (Pattern::Var(id), _) if bound[*id].is_none_or(|earlier| earlier == term) => {
            bound[*id] = Some(term);
            vec![bound]
        }
        (Pattern::Literal(literal), &Term::Constant(ty, bits)) if literal.matches(Scalar { ty, bits }) => vec![bound],
        (Pattern::Op(op, patterns), Term::Op(theirs, _, operands)) if op == theirs => {
            let orders: &[bool] = if op.has(Properties::COMMUTATIVE) { &[false, true] } else { &[false] };
            let in_order = |&is_swapped: &bool| {
                patterns.iter().enumerate().fold(vec![bound.clone()], |ways, (place, pattern)| {
                    let operand = &operands[if is_swapped && place < 2 { 1 - place } else { place }];
                    ways.into_iter().flat_map(|bound| bind(pattern, operand, bound)).collect()
                })
            };
            orders.iter().flat_map(in_order).collect()
        }
        _ => Vec::new(),
    }
}
