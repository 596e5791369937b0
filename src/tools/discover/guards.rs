//! Finding the weakest guard under which two sides agree.
//!
//! before: `(a & b) >> c` is `a >> c`, where `b` was 0xffffff00 and `c` was 8
//! after:  `:when (= (ushr (inot ?b) ?c) 0)`
//!
//! The sides are run on inputs near the ones that were seen, and far from them. Of the usual conditions that are known
//! to hold where the expression was seen, a few are chosen that shut out every input on which the sides differ, and as
//! few others as can be. If the checker refutes that guard, its counterexample joins the inputs.

use std::cell::OnceCell;

use indexmap::IndexSet;

use super::range::Range;
use super::samples::{Column, Samples, is_ordinary, stands_for};
use super::term::Term;
use super::text;
use crate::analysis::facts::Facts;
use crate::ir::{Freedoms, Scalar, Type};
use crate::tools::check::Edges;

const ROWS: usize = 384;
/// A guard must let the rule fire in this many of them.
const LEAST_ROWS: u32 = 12;
/// A further condition must admit this many times as many rows, to be worth reading.
const PRICE_OF_CONDITION: f64 = 1.25;
/// The most guards for one rule. The weakest may be wrong for an input that was not drawn.
const MAX_GUARDS: usize = 3;
/// A guard of more conditions is fitted to the samples, and not to the rule.
const MAX_CONDITIONS: usize = 3;
/// A guard must leave each constant this many values, or it is better written as the number that it was.
const LEAST_VALUES: usize = 3;

/// Conditions on one or two variables of one type, `X` and `Y`. Of two that do as well, the first is taken.
const ON_INTEGERS: [&str; 22] = [
    "(not-negative X)",
    "(!= X 0)",
    "(ult X (bits Y))",
    "(power-of-two X)",
    "(power-of-two (iadd X 1))",
    "(uge 0xffffff X)",
    "(uge 0xffff X)",
    "(uge 0xff X)",
    "(uge 1 X)",
    "(uge X Y)",
    "(ult X Y)",
    "(<= X Y)",
    "(= (iand X Y) 0)",
    "(= (iand X (inot Y)) 0)",
    "(uge (inot X) Y)",
    "(= (iadd X 1) Y)",
    "(ult (iadd X Y) (bits X))",
    "(= (ushr X Y) 0)",
    "(= (ushr (inot X) Y) 0)",
    "(= (ishl (inot X) Y) 0)",
    "(= (iand X (inot (ishl -1 Y))) 0)",
    "(uge (ushr -1 Y) X)",
];
const ON_FLOAT_CONSTANTS: [&str; 10] = [
    "(>= X 0.0)",
    "(> X 0.0)",
    "(<= X 0.0)",
    "(< X 0.0)",
    "(<= X 1.0)",
    "(>= X 1.0)",
    "(<= X Y)",
    "(< X Y)",
    "(integral X)",
    "(power-of-two X)",
];
/// Few values are known not to be NaN, so these allow it.
const ON_FLOAT_VARIABLES: [&str; 7] = [
    "(not (< X 0.0))",
    "(not (<= X 0.0))",
    "(not (> X 1.0))",
    "(not (< X -1.0))",
    "(not (> X Y))",
    "(not (< X Y))",
    "(integral X)",
];

/// A guard, as the text of its conditions.
#[derive(Clone, Default)]
pub struct Found {
    pub conditions: Vec<String>,
    /// The rows in which the rule fires, less the price of the conditions.
    pub merit: f64,
    /// Whether the left side is undefined or NaN in a row where the rule fires, and the right side is not.
    pub mends: bool,
}

/// A set of rows.
#[derive(Clone, Copy)]
struct Rows([u64; ROWS / 64]);

impl Rows {
    fn such_that(holds: impl Fn(usize) -> bool) -> Self {
        Self(std::array::from_fn(|word| (0..64).map(|bit| u64::from(holds(64 * word + bit)) << bit).sum()))
    }

    fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    fn has(self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}

/// One left side, some of whose variables stand for constants, and inputs for it.
pub struct Trial<'a> {
    left: &'a Term,
    /// What was known of the first variables, and the values that the others had.
    ranges: &'a [Range],
    constants: &'a [Scalar],
    samples: Samples,
    wanted: Column,
    /// How many rows have been replaced by counterexamples.
    learned: usize,
    /// Each condition that held where the expression was seen, and the rows in which it holds.
    conditions: OnceCell<Vec<(String, Rows)>>,
}

impl<'a> Trial<'a> {
    pub fn new(left: &'a Term, ranges: &'a [Range], constants: &'a [Scalar], seed: u64) -> Self {
        let mut samples = Samples::draw(left, &[], constants, ROWS, seed);
        let (within, mut edges) = (Samples::draw(left, ranges, constants, ROWS, !seed), Edges::new(seed, true));
        for (number, column) in samples.inputs.iter_mut().enumerate() {
            let seen = number.checked_sub(ranges.len()).map(|index| constants[index]);
            for (row, inside) in column.chunks_mut(within.lanes).zip(within.inputs[number].chunks(within.lanes)) {
                match seen {
                    _ if edges.below(2) == 0 => {}
                    Some(constant) => row.fill(Some(constant)),
                    None => row.copy_from_slice(inside),
                }
            }
        }
        Self { left, ranges, constants, wanted: samples.run(left), samples, learned: 0, conditions: OnceCell::new() }
    }

    /// Takes in an input on which the checker refuted a guard. It has the variables in the order of the rule.
    pub fn learn(&mut self, input: &[Scalar]) {
        let numbers = self.left.distinct_variables();
        if input.iter().map(|value| Some(value.ty)).eq(numbers.iter().map(|&number| self.left.type_of(number))) {
            numbers
                .iter()
                .zip(input)
                .for_each(|(&number, &value)| self.samples.inputs[number as usize][self.learned] = Some(value));
            (self.wanted, self.learned, self.conditions) =
                (self.samples.run(self.left), self.learned + 1, OnceCell::new());
        }
    }

    /// The weakest guards found for `right`. Without `may_guard`, that can only be none at all.
    pub fn guards(&self, right: &Term, may_guard: bool) -> Vec<Found> {
        let (found, lanes) = (self.samples.run(right), self.samples.lanes);
        let in_any_lane = |holds: &dyn Fn(usize) -> bool| Rows::such_that(|row| (row * lanes..).take(lanes).any(holds));
        let wrong = in_any_lane(&|at| !stands_for(found[at], self.wanted[at]));
        let mended = in_any_lane(&|at| self.wanted[at].is_none_or(Scalar::is_nan) && is_ordinary(found[at]));
        let conditions = if may_guard && wrong.count() > 0 { self.conditions() } else { &[] };
        // Each wrong row needs a condition that shuts it out. The rows that few do narrow the search most.
        let mut wrong_rows: Vec<usize> = (0..ROWS).filter(|&row| wrong.has(row)).collect();
        wrong_rows.sort_by_cached_key(|&row| conditions.iter().filter(|(_, holds)| !holds.has(row)).count());
        let (mut guards, mut pending) = (Vec::<Found>::new(), vec![(Vec::<usize>::new(), Rows::such_that(|_| true))]);
        while let Some((mut chosen, admitted)) = pending.pop() {
            let merit = f64::from(admitted.count()) / PRICE_OF_CONDITION.powi(chosen.len() as i32);
            if admitted.count() < LEAST_ROWS || guards.get(MAX_GUARDS - 1).is_some_and(|last| last.merit >= merit) {
                continue;
            } else if let Some(&row) = wrong_rows.iter().find(|&&row| admitted.has(row)) {
                let helpful = (0..conditions.len())
                    .rev()
                    .filter(|&it| chosen.len() < MAX_CONDITIONS && !conditions[it].1.has(row));
                pending.extend(helpful.map(|it| ([&chosen[..], &[it]].concat(), admitted.and(conditions[it].1))));
                continue;
            }
            chosen.sort_unstable();
            let conditions: Vec<String> = chosen.iter().map(|&it| conditions[it].0.clone()).collect();
            if guards.iter().all(|guard| guard.conditions != conditions) && self.leaves_constants_open(admitted) {
                let guard = Found { conditions, merit, mends: mended.and(admitted).count() > 0 };
                guards.insert(guards.partition_point(|other| other.merit >= merit), guard);
                guards.truncate(MAX_GUARDS);
            }
        }
        guards
    }

    /// Whether each constant takes several values in these rows, and no two are always the same.
    fn leaves_constants_open(&self, rows: Rows) -> bool {
        let unsigned_zero = |it: Scalar| if it.ty.is_float() && it.float() == 0.0 { Scalar::new(it.ty, 0) } else { it };
        let values = |column: &Column| {
            let values = (0..ROWS).filter(|&row| rows.has(row)).filter_map(|row| column[row * self.samples.lanes]);
            values.map(unsigned_zero).collect()
        };
        let columns: IndexSet<Vec<Scalar>> = self.samples.inputs[self.ranges.len()..].iter().map(values).collect();
        let varies = |column: &Vec<Scalar>| {
            column[0].ty.is_bool() || column.iter().collect::<IndexSet<_>>().len() >= LEAST_VALUES
        };
        columns.len() == self.constants.len() && columns.iter().all(varies)
    }

    fn conditions(&self) -> &[(String, Rows)] {
        self.conditions.get_or_init(|| {
            // A rule numbers its variables as they appear.
            let numbers = self.left.distinct_variables();
            let types: Vec<Type> = numbers.iter().filter_map(|&number| self.left.type_of(number)).collect();
            let seen = numbers.iter().zip(&types).map(|(&number, &ty)| match self.ranges.get(number as usize) {
                Some(range) => range.facts(ty),
                None => Facts::exactly(self.constants[number as usize - self.ranges.len()]),
            });
            let of_variable = |number: u32, row: usize| {
                let lanes = &self.samples.inputs[number as usize][row * self.samples.lanes..][..self.samples.lanes];
                lanes.iter().flatten().map(|&lane| Facts::exactly(lane)).reduce(|all, lane| all.join(&lane))
            };
            let in_row = |row: usize| numbers.iter().filter_map(|&number| of_variable(number, row)).collect();
            let (seen, rows): (Vec<Facts>, Vec<Vec<Facts>>) = (seen.collect(), (0..ROWS).map(in_row).collect());
            let left = text::pattern(self.left, &|number, _| text::variable(&numbers, number));
            let judged = self.candidates(&numbers, &types).into_iter().filter_map(|condition| {
                let guard = text::rule("guard", [&left, &left], std::slice::from_ref(&condition), Freedoms::empty())
                    .ok()?
                    .guard;
                let holds = |facts: &Vec<Facts>| {
                    guard.decide(&types.iter().copied().zip(facts).collect::<Vec<_>>()) == Some(true)
                };
                holds(&seen).then(|| (condition, Rows::such_that(|row| holds(&rows[row]))))
            });
            judged.collect()
        })
    }

    fn candidates(&self, numbers: &[u32], types: &[Type]) -> IndexSet<String> {
        let variables =
            || numbers.iter().copied().zip(types.iter().map(|ty| ty.scalar())).filter(|(_, ty)| !ty.is_bool());
        let mut candidates = IndexSet::new();
        for (x, ty) in variables() {
            let forms: &[&str] = match ty.is_float() {
                false => &ON_INTEGERS,
                true if (x as usize) < self.ranges.len() => &ON_FLOAT_VARIABLES,
                true => &ON_FLOAT_CONSTANTS,
            };
            for form in forms {
                let partners = variables()
                    .filter(|&(y, other)| other == ty && (y != x || !form.contains('Y') || form.contains("bits Y")));
                let spell =
                    |(y, _)| form.replace('X', &text::variable(numbers, x)).replace('Y', &text::variable(numbers, y));
                candidates.extend(partners.map(spell));
            }
        }
        candidates
    }
}
