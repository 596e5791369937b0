//! From one improved expression to the widest rule that the checker accepts.
//!
//! before: `(a * 2.0 + 1.0) * 3.0` is `a * 6.0 + 3.0`, at 32 bits, with every freedom
//! after:  `(a * #b + #c) * #d` is `a * (b * d) + c * d`, at every size, with `nsz ninf reassoc`

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::term::{Term, is_modifier};
use super::text;
use crate::check::{Settings, check};
use crate::ir::{Freedoms, Op, Properties, Scalar, Type, evaluate_lane};
use crate::rules::Rule;

/// Only this many constants can become variables, since every subset of them is tried.
const MAX_CONSTANTS: usize = 5;
/// The formulas kept for one constant of the result. Small numbers are equal by accident in many ways.
const MAX_FORMULAS: usize = 4;
/// The combinations of formulas tried for one subset of the constants.
const MAX_COMBINATIONS: usize = 24;
/// A constant more often follows from the others than not, so a bare one ranks with a formula of this many parts.
const CONSTANT_WEIGHT: usize = 4;
/// How far a folded float may be from its formula, relative to its size: a few roundings.
const FOLDING_ERROR: f64 = 1e-6;

/// Two sides, whose variables from `first_constant` on stand for constants.
struct Draft {
    left: Term,
    right: Term,
    first_constant: u32,
}

/// Generalizes the expressions of one family. They mostly lead to the same rules, so each is tested only once.
#[derive(Default)]
pub struct Generalizer {
    /// By a rule's text, whether it passes, and the freedoms that it can do without.
    passes: FxHashMap<String, bool>,
    unneeded: FxHashMap<String, Freedoms>,
}

impl Generalizer {
    /// The rule for `left` becoming `right`, with the fewest of the `granted` freedoms; `None` if it is refuted.
    pub fn generalize(&mut self, left: &Term, right: &Term, granted: Freedoms) -> Option<Rule> {
        let has_floats = left.parts().any(|part| part.ty().is_float());
        let needs = if has_floats { granted } else { Freedoms::empty() };
        // A result that is no shorter gains by what its constants are, as when 2.0 is a free output scale.
        let length = |term: &Term| term.ops().filter(|&op| !is_modifier(op)).count();
        let mut drafts = drafts(left, right).filter(|draft| length(right) < length(left) || draft.left == *left);
        let (sized, draft) =
            drafts.find_map(|draft| Some((self.passing(draft.rule(Sizes::AsSeen, needs)?)?, draft)))?;
        let general = draft.rule(Sizes::Any, needs).filter(|_| draft.fits_all_sizes());
        let rule = general.and_then(|rule| self.passing(rule)).filter(is_sized_by_its_left).unwrap_or(sized);
        let find_unneeded = || check(&rule, &Settings { find_unneeded: true, ..Settings::TESTS }).unneeded;
        let unneeded =
            if needs.is_empty() { needs } else { *self.unneeded.entry(rule.to_string()).or_insert_with(find_unneeded) };
        Some(Rule { needs: needs - unneeded, ..rule })
    }

    fn passing(&mut self, rule: Rule) -> Option<Rule> {
        let test = || check(&rule, &Settings::TESTS).verdict.passes();
        self.passes.entry(rule.to_string()).or_insert_with(test).then_some(rule)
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

/// The candidates, those with the most variables first. The last has none but the expression's own.
fn drafts<'a>(left: &'a Term, right: &'a Term) -> impl Iterator<Item = Draft> + 'a {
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
    choices.into_iter().flat_map(move |choice| {
        let (mut numbers, mut atoms) = (choice.into_iter(), Vec::new());
        let general = left.replacing(&mut |part| {
            let Term::Constant(ty, bits) = *part else { return None };
            let atom = numbers.next()?.map_or(part.clone(), |number| Term::Variable(ty, number));
            atoms.push((atom.clone(), Scalar { ty, bits }));
            Some(atom)
        });
        right_sides(right, atoms).into_iter().map(move |right| Draft { left: general.clone(), right, first_constant })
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
fn right_sides(right: &Term, atoms: Vec<(Term, Scalar)>) -> Vec<Term> {
    let known = formulas(atoms);
    let mut combinations: Vec<Vec<&Term>> = vec![Vec::new()];
    for constant in constants(right) {
        let fitting = known.iter().filter(|(_, value)| is_near(constant, *value)).map(|(formula, _)| formula);
        let mut options: Vec<&Term> = fitting.take(MAX_FORMULAS).collect();
        options.insert(0, constant);
        let pairs = combinations.iter().flat_map(|earlier| options.iter().map(move |&option| (earlier, option)));
        combinations = pairs.map(|(earlier, option)| [&earlier[..], &[option]].concat()).collect();
        let weight =
            |formula: &&Term| if formula.variable_count() == 0 { CONSTANT_WEIGHT } else { formula.parts().count() };
        combinations.sort_by_key(|formulas| formulas.iter().map(weight).sum::<usize>());
        combinations.truncate(MAX_COMBINATIONS);
    }
    let fill = |formulas: Vec<&Term>| {
        let mut formulas = formulas.into_iter();
        right.replacing(&mut |part| matches!(part, Term::Constant(..)).then(|| formulas.next().cloned())?)
    };
    combinations.into_iter().map(fill).collect()
}

fn is_near(constant: &Term, value: Scalar) -> bool {
    let Term::Constant(ty, bits) = *constant else { return false };
    let wanted = Scalar { ty, bits };
    let is_close = || (wanted.float() - value.float()).abs() <= FOLDING_ERROR * wanted.float().abs();
    wanted == value || (ty == value.ty && ty.is_float() && wanted.float() != 0.0 && is_close())
}

/// The expressions of up to two operations that have a variable, with their values, shortest first.
fn formulas(mut atoms: Vec<(Term, Scalar)>) -> Vec<(Term, Scalar)> {
    use Op::{Fadd, Fmax, Fmin, Fmul, Fneg, Frcp, Fsqrt, Iadd, Iand, Imul, Ineg, Inot, Ior, Ishl, Ixor, Ushr};
    let ones: IndexSet<Type> = atoms.iter().map(|atom| atom.1.ty).filter(|ty| !ty.is_bool()).collect();
    let one = |ty: Type| if ty.is_float() { Scalar::from_float(ty, 1.0) } else { Scalar::new(ty, 1) };
    atoms.extend(ones.into_iter().map(|ty| (Term::Constant(ty, one(ty).bits), one(ty))));
    let atoms: IndexSet<(Term, Scalar)> = atoms.into_iter().collect();
    let mut all: IndexSet<(Term, Scalar)> = atoms.iter().filter(|atom| atom.0.variable_count() > 0).cloned().collect();
    let apply = |op: Op, operands: &[&(Term, Scalar)]| {
        let values: Vec<Scalar> = operands.iter().map(|operand| operand.1).collect();
        let ty = op.result_type(&values.iter().map(|value| value.ty).collect::<Vec<_>>())?;
        let mut terms: Vec<Term> = operands.iter().map(|operand| operand.0.clone()).collect();
        if op.has(Properties::COMMUTATIVE) {
            terms.sort();
        }
        Some((Term::Op(op, ty, terms), evaluate_lane(op, ty, &values)?))
    };
    let mut start = 0;
    for _ in 0..2 {
        let mut next = Vec::new();
        for inner in &all[start..] {
            next.extend([Fneg, Frcp, Fsqrt, Ineg, Inot].into_iter().filter_map(|op| apply(op, &[inner])));
            for atom in &atoms {
                let binary = [Fmul, Fadd, Fmin, Fmax, Iadd, Imul, Ishl, Ushr, Iand, Ior, Ixor];
                next.extend(binary.into_iter().filter_map(|op| apply(op, &[inner, atom])));
                next.extend([Ishl, Ushr].into_iter().filter_map(|op| apply(op, &[atom, inner])));
            }
        }
        start = all.len();
        all.extend(next);
    }
    all.into_iter().collect()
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
        let numbers: IndexSet<u32> = self.left.variables().collect();
        let name = |number: u32| format!("?{}", char::from(b'a' + numbers.get_index_of(&number).unwrap_or(0) as u8));
        let guards: Vec<String> = (self.first_constant..self.left.variable_count())
            .filter(|&number| self.must_be_constant(number))
            .map(|number| format!("(const {})", name(number)))
            .collect();
        let limited = |number, ty: Type| match sizes {
            Sizes::AsSeen => format!("{}@{}", name(number), ty.bits),
            Sizes::Any => name(number),
        };
        let (left, right) = (self.spell(&self.left, &limited, false), self.spell(&self.right, &|n, _| name(n), true));
        text::rule("missed", [&left, &right], &guards, needs).ok()
    }

    /// Whether the right side uses a variable that stands for a constant. If not, any value will do.
    fn must_be_constant(&self, number: u32) -> bool {
        self.right.variables().any(|other| other == number)
    }

    /// Where it `folds`, an operation on constants is worked out when the rule fires.
    fn spell(&self, term: &Term, variable: &dyn Fn(u32, Type) -> String, folds: bool) -> String {
        match *term {
            Term::Variable(ty, number) => variable(number, ty),
            Term::Constant(ty, bits) => literal(Scalar { ty, bits }),
            Term::Op(..) if folds && term.variables().all(|number| number >= self.first_constant) => {
                format!("(const {})", self.spell(term, variable, false))
            }
            Term::Op(op, _, ref operands) => {
                let operands: Vec<String> = operands.iter().map(|it| self.spell(it, variable, folds)).collect();
                format!("({op} {})", operands.join(" "))
            }
        }
    }
}

/// A float is written in full, since Mesa compares constants as doubles.
fn literal(constant: Scalar) -> String {
    match constant.ty {
        ty if ty.is_float() => format!("{:?}", constant.float()).to_lowercase(),
        ty if ty.is_bool() || constant.signed().unsigned_abs() < 255 => constant.to_string(),
        _ => format!("{:#x}", constant.bits),
    }
}
