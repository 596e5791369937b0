//! What is known of a variable, coarsely enough that many places agree on it.

use super::term::Term;
use crate::analysis::facts::Facts;
use crate::ir::{Op, Scalar, Type};

/// The widths to which an integer's range is rounded up: a flag, a shift count, a byte, a word, a float's significand.
const WIDTHS: [u8; 5] = [1, 5, 8, 16, 24];
/// More clear low bits than these count as these: the alignment of a vector.
const MAX_LOW_ZEROS: u8 = 4;
/// A float that is known to be positive is taken to be at least this.
const LEAST_POSITIVE: f64 = 1.0 / 1024.0;

/// The default is a variable of which nothing is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Range {
    /// The bits of an integer that are clear.
    zeros: u64,
    not_zero: bool,
    not_negative: bool,
    /// A float's magnitude is at most 1.
    small: bool,
    integral: bool,
}

impl Range {
    pub fn of(facts: &Facts, ty: Type) -> Self {
        if ty.is_float() {
            let values = facts.interval();
            let small = values.low >= -1.0 && values.high <= 1.0;
            let (not_zero, not_negative) = (values.low > 0.0, values.low >= 0.0);
            return Self { zeros: 0, not_zero, not_negative, small, integral: facts.is_integral() };
        }
        if ty.is_bool() {
            return Self::default();
        }
        let (low, high) = facts.signed_range();
        let fits = |&width: &u8| low >= 0 && high >> width == 0;
        let width = WIDTHS.into_iter().filter(|&width| width < ty.bits).chain([ty.bits - 1]).find(fits);
        let is_clear = |&place: &u8| {
            let masked =
                Term::Op(Op::Iand, ty.scalar(), vec![Term::Variable(ty.scalar(), 0), Term::number(ty, 1 << place)]);
            masked.facts(&|_| *facts).constant().is_some_and(|bit| bit.bits == 0)
        };
        let low_zeros = (0..MAX_LOW_ZEROS).take_while(is_clear).count() as u8;
        let open = Scalar::mask(width.unwrap_or(ty.bits)) & !Scalar::mask(low_zeros);
        Self { zeros: Scalar::mask(ty.bits) & !open, not_zero: low > 0, ..Self::default() }
    }

    /// Operations that bring any value into the range, and from which the analyses learn just that.
    pub fn confining(self, value: Term) -> Term {
        let ty = value.ty();
        let steps = if ty.is_float() {
            let bound = |number| Some(Term::from(Scalar::from_float(ty, number)));
            vec![
                (self.not_negative, Op::Fabs, None),
                (self.small, Op::Fmin, bound(1.0)),
                (self.small && !self.not_negative, Op::Fmax, bound(-1.0)),
                (self.not_zero, Op::Fmax, bound(LEAST_POSITIVE)),
                (self.integral, Op::Fceil, None),
            ]
        } else {
            vec![
                (self.zeros != 0, Op::Iand, Some(Term::number(ty, !self.zeros))),
                (
                    self.not_zero,
                    Op::Umax,
                    Some(Term::number(ty, 1 << self.zeros.trailing_ones().min(MAX_LOW_ZEROS.into()))),
                ),
            ]
        };
        let needed = steps.into_iter().filter(|(is_needed, ..)| *is_needed);
        needed.fold(value, |value, (_, op, bound)| Term::Op(op, ty, [value].into_iter().chain(bound).collect()))
    }

    pub fn facts(self, ty: Type) -> Facts {
        self.confining(Term::Variable(ty, 0)).facts(&|_| Facts::unknown(ty))
    }
}

/// What is known of a term whose variables have these ranges. One without a range is unknown.
pub fn facts_within(term: &Term, ranges: &[Range]) -> Facts {
    term.facts(&|(ty, number)| ranges.get(number as usize).copied().unwrap_or_default().facts(ty))
}
