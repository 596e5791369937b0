//! From one improved expression to the widest rule that the checker accepts.
//!
//! before: `(a * 2.0 + 1.0) * 3.0` is `a * 6.0 + 3.0`, at 32 bits, with every freedom
//! after:  `(a * #b + #c) * #d` is `a * (b * d) + c * d`, at every size, with `nsz ninf reassoc`

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::formulas::{Formula, formulas};
use super::guards::{Found, Trial};
use super::range::Range;
use super::samples::widened;
use super::term::{Term, is_modifier};
use super::text;
use crate::ir::{Freedoms, Scalar, Type};
use crate::rules::Rule;
use crate::tools::check::{Settings, check, passes_tests};

/// Only this many constants can become variables, since every subset of them is tried.
const MAX_CONSTANTS: usize = 5;
/// The formulas kept for one constant of the result. Small numbers are equal by accident in many ways.
const MAX_FORMULAS: usize = 4;
/// The combinations of formulas tried for one subset of the constants.
const MAX_COMBINATIONS: usize = 24;
/// A constant more often follows from the others than not, so a new one ranks with a formula of this many parts.
const CONSTANT_WEIGHT: usize = 4;
/// How far a folded float may be from its formula, relative to its size: a few roundings.
const FOLDING_ERROR: f64 = 1e-6;
/// The most drafts that go to the checker for one left side.
const MAX_CHECKED: usize = 8;

/// Two sides, whose variables from `first_constant` on stand for constants.
struct Draft {
    left: Term,
    right: Term,
    first_constant: u32,
    guard: Found,
}

/// Generalizes the expressions of one family. They mostly lead to the same rules, so each is tested only once.
#[derive(Default)]
pub struct Generalizer {
    /// What is known of the variables, if a rule may have a guard that asks for more than constants.
    ranges: Option<Vec<Range>>,
    seed: u64,
    /// By a rule's text, whether it passes, and the freedoms that it can do without.
    tested: FxHashMap<String, Result<bool, Vec<Scalar>>>,
    unneeded: FxHashMap<String, Freedoms>,
}

impl Generalizer {
    /// For an expression whose variables have these ranges.
    pub(super) fn with_guards(ranges: &[Range], seed: u64) -> Self {
        Self { ranges: Some(ranges.to_vec()), seed, ..Self::default() }
    }

    /// The rule for `left` becoming `right`, with the fewest of the `granted` freedoms: at all sizes for which it
    /// passes its tests, and at those that were seen. `None` if it is refuted.
    pub fn generalize(&mut self, left: &Term, right: &Term, granted: Freedoms) -> Option<[Rule; 2]> {
        let has_floats = left.parts().any(|part| part.ty().is_float());
        let needs = if has_floats { granted } else { Freedoms::empty() };
        // In Mesa, a result that is no shorter gains by what its constants are, as when 2.0 is a free output scale.
        let length = |term: &Term| term.ops().filter(|&op| !is_modifier(op)).count();
        let may_widen = self.ranges.is_some() || length(right) < length(left);
        let mut candidates = left_sides(left).filter(|(general, ..)| may_widen || general == left);
        let (sized, draft) = candidates.find_map(|side| self.first_passing(side, right, needs))?;
        let general = draft.rule(Sizes::Any, needs).filter(|_| draft.fits_all_sizes());
        let rule =
            general.filter(|rule| self.test(rule) == Ok(true)).filter(is_sized_by_its_left).unwrap_or(sized.clone());
        let find_unneeded =
            || check(&rule, &Settings { find_unneeded: true, seed: self.seed, ..Settings::TESTS }).unneeded;
        let unneeded =
            if needs.is_empty() { needs } else { *self.unneeded.entry(rule.to_string()).or_insert_with(find_unneeded) };
        Some([rule, sized].map(|rule| Rule { needs: needs - unneeded, subsumes: draft.guard.mends, ..rule }))
    }

    /// Of the right sides that samples do not refute, the one with the weakest guard that the checker accepts.
    fn first_passing(
        &mut self,
        (left, atoms, constants): LeftSide,
        right: &Term,
        needs: Freedoms,
    ) -> Option<(Rule, Draft)> {
        let first_constant = left.variable_count() - constants.len() as u32;
        let ranges = self.ranges.clone().unwrap_or_else(|| vec![Range::default(); first_constant as usize]);
        let (mut trial, rights) =
            (Trial::new(&left, &ranges, &constants, self.seed), right_sides(right, &atoms, &left));
        for _ in 0..MAX_CHECKED {
            let mut drafts = Vec::new();
            for right in &rights {
                let mut guards = trial.guards(right, self.ranges.is_some());
                // Samples know nothing of rounding, so the expression as it was seen always goes to the checker.
                guards.extend((guards.is_empty() && constants.is_empty()).then(Found::default));
                drafts.extend(guards.into_iter().map(|guard| Draft {
                    left: left.clone(),
                    right: right.clone(),
                    first_constant,
                    guard,
                }));
            }
            drafts.sort_by(|a, b| b.guard.merit.total_cmp(&a.guard.merit));
            let mut rules = drafts.into_iter().filter_map(|draft| Some((draft.rule(Sizes::AsSeen, needs)?, draft)));
            let (rule, draft) =
                rules.find(|(rule, _)| self.tested.get(&rule.to_string()).is_none_or(|it| *it == Ok(true)))?;
            match self.test(&rule) {
                Ok(true) => return Some((rule, draft)),
                Ok(false) => {}
                Err(input) => trial.learn(&input),
            }
        }
        None
    }

    fn test(&mut self, rule: &Rule) -> Result<bool, Vec<Scalar>> {
        let test = || passes_tests(rule, &Settings { seed: self.seed, ..Settings::TESTS });
        self.tested.entry(rule.to_string()).or_insert_with(test).clone()
    }
}

/// The bit sizes at which a rule's variables match.
#[derive(Clone, Copy)]
enum Sizes {
    AsSeen,
    Any,
}

/// Whether the right side is well typed wherever the left is. Mesa wants any other limit on sizes spelled out.
fn is_sized_by_its_left(rule: &Rule) -> bool {
    let sizes = |rule: &Rule| check(rule, &Settings { samples: 1, exhaustive_bits: 0, ..Settings::TESTS }).sizes.len();
    sizes(rule) == sizes(&Rule { rhs: rule.lhs.clone(), ..rule.clone() })
}

/// A left side; what stands for each constant that it had, with its value; and the value of each new variable.
type LeftSide = (Term, Vec<Formula>, Vec<Scalar>);

/// The candidates, those with the most variables first. The last has none but the expression's own.
fn left_sides(left: &Term) -> impl Iterator<Item = LeftSide> {
    let first_constant = left.variable_count();
    let groupings = [constants_by_place(left), constants_by_value(left)];
    let mut choices: IndexSet<Vec<Option<u32>>> = IndexSet::new();
    for groups in groupings {
        let count = groups.iter().max().map_or(0, |last| last + 1).min(MAX_CONSTANTS);
        for subset in 0..1u32 << count {
            let number = |&group: &usize| {
                let is_chosen = group < count && subset >> group & 1 == 1;
                is_chosen.then(|| first_constant + (subset & ((1 << group) - 1)).count_ones())
            };
            choices.insert(groups.iter().map(number).collect());
        }
    }
    choices.sort_by_cached_key(|choice| {
        std::cmp::Reverse((choice.iter().flatten().count(), choice.iter().flatten().max().copied()))
    });
    choices.into_iter().map(move |choice| {
        let (mut numbers, mut atoms, mut values) = (choice.into_iter(), Vec::new(), BTreeMap::new());
        let general = left.replacing(&mut |part| {
            let Term::Constant(ty, bits) = *part else { return None };
            let number = numbers.next()?;
            let atom = number.map_or(part.clone(), |number| Term::Variable(ty, number));
            values.extend(number.map(|number| (number, Scalar { ty, bits })));
            atoms.push((atom.clone(), widened(Scalar { ty, bits })));
            Some(atom)
        });
        (general, atoms, values.into_values().collect())
    })
}

fn constants(term: &Term) -> impl Iterator<Item = &Term> {
    term.parts().filter(|part| matches!(part, Term::Constant(..)))
}

/// For each constant in turn, a number that equal ones share.
fn constants_by_value(term: &Term) -> Vec<usize> {
    let mut seen = IndexSet::new();
    constants(term).map(|constant| seen.insert_full(constant).0).collect()
}

/// For each constant in turn, a number that it shares only with its copies in equal operations.
fn constants_by_place(term: &Term) -> Vec<usize> {
    let (mut seen, mut groups, mut stack) = (IndexSet::new(), Vec::new(), vec![(term, term, 0)]);
    while let Some((part, parent, position)) = stack.pop() {
        groups.extend(matches!(part, Term::Constant(..)).then(|| seen.insert_full((parent, position)).0));
        stack.extend(part.operands().iter().enumerate().rev().map(|(position, operand)| (operand, part, position)));
    }
    groups
}

/// `right`, with its constants explained in various ways by the `atoms` of the left side and their values.
fn right_sides(right: &Term, atoms: &[Formula], left: &Term) -> Vec<Term> {
    let variables: Vec<Formula> = atoms.iter().filter(|atom| atom.0.variable_count() > 0).cloned().collect();
    let known = if constants(right).next().is_some() { formulas(&variables, atoms, left, 2) } else { Vec::new() };
    let mut combinations: Vec<Vec<&Term>> = vec![Vec::new()];
    for constant in constants(right) {
        let fitting = known.iter().filter(|formula| is_near(constant, formula)).map(|(formula, _)| formula);
        let mut options: Vec<&Term> = fitting.take(MAX_FORMULAS).collect();
        options.insert(0, constant);
        let pairs = combinations.iter().flat_map(|earlier| options.iter().map(move |&option| (earlier, option)));
        combinations = pairs.map(|(earlier, option)| [&earlier[..], &[option]].concat()).collect();
        let weight = |formula: &&Term| match formula {
            Term::Constant(_, bits) if *bits == 0 || atoms.iter().any(|atom| atom.0 == **formula) => 1,
            Term::Constant(..) => CONSTANT_WEIGHT,
            _ => formula.parts().count(),
        };
        combinations.sort_by_key(|formulas| formulas.iter().map(weight).sum::<usize>());
        combinations.truncate(MAX_COMBINATIONS);
    }
    let fill = |formulas: Vec<&Term>| {
        let mut formulas = formulas.into_iter();
        right.replacing(&mut |part| matches!(part, Term::Constant(..)).then(|| formulas.next().cloned())?)
    };
    combinations.into_iter().map(fill).collect()
}

fn is_near(constant: &Term, (formula, value): &Formula) -> bool {
    let Term::Constant(ty, bits) = *constant else { return false };
    let wanted = widened(Scalar { ty, bits });
    let is_close = || (wanted.float() - value.float()).abs() <= FOLDING_ERROR * wanted.float().abs();
    ty == formula.ty() && (wanted == *value || (ty.is_float() && wanted.float() != 0.0 && is_close()))
}

impl Draft {
    /// A float that is not exact at every size is another number at each.
    fn fits_all_sizes(&self) -> bool {
        self.left.parts().chain(self.right.parts()).all(|part| match *part {
            Term::Constant(ty, bits) if ty.is_float() => {
                let value = Scalar { ty, bits }.float();
                Scalar::from_float(Type::float(16), value).float() == value
            }
            _ => true,
        })
    }

    fn rule(&self, sizes: Sizes, needs: Freedoms) -> Option<Rule> {
        let numbers = self.left.distinct_variables();
        let name = |number: u32| text::variable(&numbers, number);
        let constants =
            (self.first_constant..self.left.variable_count()).filter(|&number| self.must_be_constant(number));
        let has_vectors = self.left.parts().any(|part| !part.ty().is_scalar());
        let scalars =
            numbers.iter().filter(|&&number| has_vectors && self.left.type_of(number).is_some_and(Type::is_scalar));
        let guards: Vec<String> = (constants.map(|number| format!("(const {})", name(number))))
            .chain(scalars.map(|&number| format!("(scalar {})", name(number))))
            .chain(self.guard.conditions.iter().cloned())
            .collect();
        let limited = |number, ty: Type| match sizes {
            Sizes::AsSeen => format!("{}@{}", name(number), ty.bits),
            Sizes::Any => name(number),
        };
        let left = text::pattern(&self.left, &limited);
        let right = text::folding(&self.right, &|number, _| name(number), self.first_constant);
        text::rule("found", [&left, &right], &guards, needs).ok()
    }

    /// Whether the right side computes a constant from a variable that stands for one. If not, any value will do.
    fn must_be_constant(&self, number: u32) -> bool {
        let is_folded =
            |part: &&Term| !part.operands().is_empty() && part.variables().all(|it| it >= self.first_constant);
        self.right.parts().filter(is_folded).any(|part| part.variables().any(|other| other == number))
    }
}
