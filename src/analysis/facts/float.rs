//! Ranges of floats.
//!
//! Bounds are rounded outward, so they hold whether or not a multiply is fused into an add, and whether or
//! not denormals are flushed. Those of operations that hardware only approximates are wider still.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI};

use super::{Claims, Facts};
use crate::ir::{Node, Op, Scalar, Type};

/// Twice the error that Vulkan allows `sin`, and more than it allows the other approximate operations.
const APPROXIMATION: f64 = 1.0 / 1024.0;
/// The same, for 16-bit floats.
const HALF_APPROXIMATION: f64 = 1.0 / 64.0;
const INFINITY: f64 = f64::INFINITY;

/// The floats from `low` to `high`, with -0 below +0. It is empty if `low` is the greater.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// The least value.
    pub low: f64,
    /// The greatest value.
    pub high: f64,
}

/// An integer that orders floats as `total_cmp` does.
fn key(number: f64) -> u64 {
    if number.is_sign_negative() { !number.to_bits() } else { number.to_bits() | 1 << 63 }
}

impl Interval {
    pub(super) const ALL: Self = Self::new(-INFINITY, INFINITY);
    const EMPTY: Self = Self::new(INFINITY, -INFINITY);
    const UNIT: Self = Self::new(0.0, 1.0);

    const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub(super) fn point(number: f64) -> Self {
        if number.is_nan() { Self::EMPTY } else { Self::new(number, number) }
    }

    pub(super) fn keys(self) -> (u64, u64) {
        (key(self.low), key(self.high))
    }

    pub(super) fn from_keys(low: u64, high: u64) -> Self {
        let number = |key: u64| f64::from_bits(if key >> 63 == 0 { !key } else { key & !(1 << 63) });
        Self::new(number(low), number(high))
    }

    fn hull(self, other: Self) -> Self {
        Self::new(least(self.low, other.low), greatest(self.high, other.high))
    }

    /// The least interval around these numbers, NaNs aside.
    fn around(numbers: impl IntoIterator<Item = f64>) -> Self {
        numbers.into_iter().map(Self::point).fold(Self::EMPTY, Self::hull)
    }

    fn map(self, increasing: impl Fn(f64) -> f64) -> Self {
        Self::new(increasing(self.low), increasing(self.high))
    }

    fn has_zero(self) -> bool {
        self.low <= 0.0 && self.high >= 0.0
    }

    fn has_infinity(self) -> bool {
        self.low == -INFINITY || self.high == INFINITY
    }

    fn magnitude(self) -> Self {
        let ends = Self::around([self.low.abs(), self.high.abs()]);
        if self.has_zero() { Self::new(0.0, ends.high) } else { ends }
    }
}

fn least(a: f64, b: f64) -> f64 {
    std::cmp::min_by(a, b, f64::total_cmp)
}

fn greatest(a: f64, b: f64) -> f64 {
    std::cmp::max_by(a, b, f64::total_cmp)
}

/// The least positive normal float of a type.
pub(crate) fn least_normal(ty: Type) -> f64 {
    match ty.bits {
        16 => half::f16::MIN_POSITIVE.into(),
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}

pub(super) fn is_power_of_two(value: Scalar) -> bool {
    let magnitude = value.float().abs();
    magnitude.is_finite() && magnitude >= least_normal(value.ty) && magnitude.to_bits() << 12 == 0
}

/// The greatest float of `ty` that is not above `number`, and that no flushing of denormals goes below.
fn round_down(ty: Type, number: f64) -> f64 {
    if number > 0.0 && number < least_normal(ty) {
        return 0.0;
    }
    let nearest = Scalar::from_float(ty, number);
    if nearest.float() <= number {
        return nearest.float();
    }
    Scalar::new(ty, if number.is_sign_negative() { nearest.bits + 1 } else { nearest.bits - 1 }).float()
}

/// A float's facts, unpacked.
#[derive(Clone, Copy)]
struct Range {
    values: Interval,
    nan: bool,
    integral: bool,
}

impl Range {
    const UNKNOWN: Self = Self::new(Interval::ALL, true);

    const fn new(values: Interval, nan: bool) -> Self {
        Self { values, nan, integral: false }
    }

    fn of(facts: &Facts) -> Self {
        Self { values: facts.interval(), nan: facts.may_be_nan(), integral: facts.is_integral() }
    }

    fn number(number: f64) -> Self {
        Self::new(Interval::point(number), false)
    }

    fn whole(values: Interval) -> Self {
        Self { values, nan: false, integral: true }
    }

    fn negated(self) -> Self {
        Self { values: Interval::new(-self.values.high, -self.values.low), ..self }
    }

    /// The same, where a NaN has become `replacement`.
    fn scrubbed(self, replacement: Interval) -> Self {
        Self { values: if self.nan { self.values.hull(replacement) } else { self.values }, nan: false, ..self }
    }

    fn maximum(self, other: Self) -> Self {
        let (a, b) = (self.values, other.values);
        let mut values = Interval::new(greatest(a.low, b.low), greatest(a.high, b.high));
        for (nan, rest) in [(self.nan, b), (other.nan, a)] {
            values = if nan { values.hull(rest) } else { values };
        }
        Self { values, nan: self.nan && other.nan, integral: self.integral && other.integral }
    }

    fn saturated(self) -> Self {
        let values = self.values.map(|bound| if bound > 0.0 { bound.min(1.0) } else { 0.0 });
        Self { values, ..self }.scrubbed(Interval::point(0.0))
    }
}

/// A number from zero to `highest`.
pub(super) fn up_to(ty: Type, highest: f64) -> Facts {
    let (low, high) = Interval::new(0.0, highest).keys();
    Facts { claims: Claims::NOT_NAN, low, high, ..Facts::unknown(ty) }
}

/// Arithmetic on ranges, at one precision.
struct Precision(Type);

impl Precision {
    fn rounded(&self, range: Range) -> Range {
        let Interval { low, high } = range.values;
        if key(low) > key(high) {
            return Range::UNKNOWN;
        }
        Range { values: Interval::new(round_down(self.0, low), -round_down(self.0, -high)), ..range }
    }

    fn error(&self) -> f64 {
        if self.0.bits == 16 { HALF_APPROXIMATION } else { APPROXIMATION }
    }

    /// Widens by a relative error, which keeps signs.
    fn approximate(&self, values: Interval, nan: bool) -> Range {
        let scaled = |bound: f64| [bound * (1.0 - self.error()), bound * (1.0 + self.error())];
        self.rounded(Range::new(Interval::around([values.low, values.high].into_iter().flat_map(scaled)), nan))
    }

    fn sum(&self, a: Range, b: Range) -> Range {
        let (x, y) = (a.values, b.values);
        let cancels = (x.low == -INFINITY && y.high == INFINITY) || (x.high == INFINITY && y.low == -INFINITY);
        let values = Interval::around([x.low + y.low, x.low + y.high, x.high + y.low, x.high + y.high]);
        self.rounded(Range { values, nan: a.nan || b.nan || cancels, integral: a.integral && b.integral })
    }

    fn product(&self, a: Range, b: Range) -> Range {
        let (x, y) = (a.values, b.values);
        let invalid = (x.has_zero() && y.has_infinity()) || (y.has_zero() && x.has_infinity());
        // Beside the corner where zero meets infinity lie zeros of the corner's sign.
        let corner = |p: f64, q: f64| if (p * q).is_nan() { 0.0 * p.signum() * q.signum() } else { p * q };
        let corners = [corner(x.low, y.low), corner(x.low, y.high), corner(x.high, y.low), corner(x.high, y.high)];
        let integral = a.integral && b.integral;
        self.rounded(Range { values: Interval::around(corners), nan: a.nan || b.nan || invalid, integral })
    }

    fn square(&self, a: Range) -> Range {
        self.rounded(Range { values: a.values.magnitude().map(|bound| bound * bound), ..a })
    }

    fn dot(&self, term: Range, lanes: u8) -> Range {
        (1..lanes).fold(term, |sum, _| self.sum(sum, term))
    }

    fn reciprocal(&self, a: Range) -> Range {
        let Interval { low, high } = a.values;
        let one_sign = low.is_sign_negative() == high.is_sign_negative();
        self.approximate(if one_sign { Interval::new(1.0 / high, 1.0 / low) } else { Interval::ALL }, a.nan)
    }

    fn root(&self, a: Range) -> Range {
        let values = a.values.map(|bound| greatest(bound, -0.0).sqrt());
        self.approximate(values, a.nan || a.values.low < 0.0)
    }

    fn exp2(&self, a: Range) -> Range {
        self.approximate(a.values.map(libm::exp2), a.nan)
    }

    fn log2(&self, a: Range) -> Range {
        self.roughly(a.values.map(|bound| libm::log2(bound.max(0.0))), a.nan || a.values.low < 0.0)
    }

    /// Widens by an absolute error too, for results that are found as a difference.
    fn roughly(&self, values: Interval, nan: bool) -> Range {
        self.approximate(Interval::new(values.low - self.error(), values.high + self.error()), nan)
    }

    fn arc_sine(&self, a: Range) -> Range {
        let values = a.values.map(|bound| libm::asin(bound.clamp(-1.0, 1.0)));
        self.roughly(values, a.nan || a.values.magnitude().high > 1.0)
    }

    fn power(&self, base: Range, exponent: Range) -> Range {
        let (x, y) = (base.values, exponent.values);
        // Outside its domain, hardware gives NaN.
        let defined = x.low > 0.0 || (x.low == 0.0 && y.low > 0.0);
        let nan = base.nan || exponent.nan || !defined || x.has_infinity() || y.has_infinity();
        let high = if x.low >= 0.0 && x.high <= 1.0 && y.low >= 0.0 && !base.nan { 1.0 } else { INFINITY };
        self.approximate(Interval::new(0.0, high), nan)
    }
}

/// The facts of a float result.
pub(super) fn result(node: &Node, operands: &[(Type, &Facts)]) -> Facts {
    let (ty, first) = operands[0];
    let precision = Precision(if node.mode.relaxed { Type::float(16) } else { node.ty.scalar() });
    let range = if let Op::UnpackUnorm4x8 | Op::UnpackUnorm2x16 = node.op {
        precision.approximate(Interval::UNIT, false)
    } else if let Op::UnpackSnorm4x8 | Op::UnpackSnorm2x16 = node.op {
        precision.approximate(Interval::new(-1.0, 1.0), false)
    } else if !ty.is_float() {
        from_integer(node.op, first).map_or(Range::UNKNOWN, |values| precision.rounded(Range::whole(values)))
    } else if operands.iter().any(|(_, facts)| facts.is_nan()) {
        match node.op {
            Op::Fsat | Op::Fmin | Op::Fmax | Op::Fstep | Op::Fsmoothstep => from_floats(node, operands, &precision),
            Op::Fsign | Op::Fmulz | Op::Fpow | Op::Frefract | Op::Ffaceforward => Range::UNKNOWN,
            Op::Ffmaz if !operands[2].1.is_nan() => Range::UNKNOWN,
            _ => Range::new(Interval::EMPTY, true),
        }
    } else {
        from_floats(node, operands, &precision)
    };
    let (low, high) = range.values.keys();
    if low == high && !range.nan {
        return Facts::exactly(Scalar::from_float(node.ty, range.values.low));
    }
    let mut facts = Facts { low, high, ..Facts::unknown(node.ty) };
    facts.claims.set(Claims::NOT_NAN, !range.nan);
    facts.claims.set(Claims::INTEGRAL, range.integral);
    facts
}

fn from_integer(op: Op, facts: &Facts) -> Option<Interval> {
    match op {
        Op::Bitcast | Op::UnpackHalf2x16 | Op::UnpackHalf2x16SplitX | Op::UnpackHalf2x16SplitY => None,
        Op::I2f16 | Op::I2f32 | Op::I2f64 => {
            let (low, high) = facts.signed_range();
            Some(Interval::new(low as f64, high as f64))
        }
        _ => Some(Interval::new(facts.low as f64, facts.high as f64)),
    }
}

fn from_floats(node: &Node, operands: &[(Type, &Facts)], p: &Precision) -> Range {
    let [a, b, c] = [0, 1, 2].map(|index| Range::of(operands[index.min(operands.len() - 1)].1));
    let product = || if node.args()[0] == node.args()[1] { p.square(a) } else { p.product(a, b) };
    let length = |vector: Range| p.root(p.dot(p.square(vector), operands[0].0.lanes));
    let rounding = |round: fn(f64) -> f64| Range { values: a.values.map(round), nan: a.nan, integral: true };
    let not_finite = a.nan || a.values.has_infinity();
    match node.op {
        Op::Fneg => a.negated(),
        Op::Fabs => Range { values: a.values.magnitude(), ..a },
        Op::Fsat => a.saturated(),
        Op::Fsign => {
            let signs = a.values.map(|bound| if bound == 0.0 { bound } else { bound.signum() });
            Range { values: signs, nan: a.nan, integral: true }.scrubbed(Interval::point(0.0))
        }
        Op::Fadd => p.sum(a, b),
        Op::Fmul => product(),
        Op::Ffma => p.sum(product(), c),
        Op::Fdot => p.dot(product(), operands[0].0.lanes),
        Op::Fdiv => p.product(a, p.reciprocal(b)),
        Op::Frcp => p.reciprocal(a),
        Op::Fsqrt => p.root(a),
        Op::Frsq => p.reciprocal(p.root(a)),
        Op::Flength => length(a),
        Op::Fdistance => length(p.sum(a, b.negated())),
        Op::Fexp2 => p.exp2(a),
        Op::Fexp => p.exp2(p.product(a, p.rounded(Range::number(LOG2_E)))),
        Op::Flog2 => p.log2(a),
        Op::Flog => p.product(p.log2(a), p.rounded(Range::number(LN_2))),
        Op::Fpow => p.power(a, b),
        Op::Fsin | Op::Fcos => p.approximate(Interval::new(-1.0, 1.0), not_finite),
        Op::Fasin => p.arc_sine(a),
        Op::Facos => p.sum(p.roughly(Interval::point(FRAC_PI_2), false), p.arc_sine(a).negated()),
        Op::Fatan => p.roughly(a.values.map(libm::atan), not_finite),
        // These are found as quotients, which can be 0/0 or infinity over infinity.
        Op::Fatan2 => p.roughly(Interval::new(-PI, PI), true),
        Op::Ftanh => p.roughly(a.values.map(libm::tanh), true),
        Op::Fcosh => p.approximate(Interval::new(1.0, INFINITY), a.nan),
        Op::Fmodf => Range::new(a.values.map(|bound| bound.signum()).hull(Interval::new(-0.0, 0.0)), a.nan),
        Op::Fmax => a.maximum(b),
        Op::Fmin => a.negated().maximum(b.negated()).negated(),
        Op::Ffloor => rounding(f64::floor),
        Op::Fceil => rounding(f64::ceil),
        Op::Ftrunc => rounding(f64::trunc),
        Op::FroundEven if node.leaves_ties_open() => {
            let (down, up) = (rounding(f64::floor), rounding(f64::ceil));
            Range { values: down.values.hull(up.values), ..down }
        }
        Op::FroundEven => rounding(f64::round_ties_even),
        Op::Ffract => Range::new(Interval::UNIT, not_finite),
        Op::Fstep => {
            let is_below = compare(Op::Flt, operands[1].1, operands[0].1, false);
            Range::whole(is_below.map_or(Interval::UNIT, |is_below| Interval::point(f64::from(!is_below))))
        }
        Op::Fsmoothstep => p.approximate(Interval::UNIT, false),
        Op::Flrp => p.sum(p.product(a, p.sum(Range::number(1.0), c.negated())), p.product(b, c)),
        Op::F2f16 | Op::F2f32 | Op::F2f64 => p.rounded(a),
        _ => Range::UNKNOWN,
    }
}

/// The outcome of a float comparison, if it is known.
pub(super) fn compare(op: Op, a: &Facts, b: &Facts, same: bool) -> Option<bool> {
    let (x, y) = (a.interval(), b.interval());
    let plain = op.plain_comparison()?;
    let (always, never) = match plain {
        Op::Flt => (x.high < y.low, same || x.low >= y.high),
        Op::Fge => (same || x.low >= y.high, x.high < y.low),
        _ => (same || (x.low >= y.high && y.low >= x.high), x.high < y.low || y.high < x.low),
    };
    let ordered = !a.may_be_nan() && !b.may_be_nan();
    let for_nan = matches!(op, Op::Fneu | Op::Fltu | Op::Fgeu | Op::Fequ);
    if a.is_nan() || b.is_nan() {
        return Some(for_nan);
    }
    let for_numbers = (always || never).then_some(never == (plain == Op::Fneu));
    for_numbers.filter(|&holds| ordered || holds == for_nan)
}
