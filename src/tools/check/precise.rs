//! Running a case with hundreds of bits, so that an identity of the reals holds to the last of many digits,
//! while zeros, infinities and NaN still behave as in IEEE arithmetic.

use std::cell::RefCell;
use std::f64::consts::FRAC_PI_4;
use std::f64::consts::{LN_2, LOG2_E};

use astro_float::{BigFloat, Consts, RoundingMode};

use super::case::{Case, Values};
use crate::ir::{Node, Op, Scalar, Type, Value, evaluate_lane};

const F64: Type = Type::float(64);
const NEAREST: RoundingMode = RoundingMode::ToEven;
/// An input that takes a value past this power of two, either way, is skipped: a product of two such values
/// must still fit a double.
const MAX_EXPONENT: i32 = 500;

thread_local! {
    static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().expect("there is memory for a few constants"));
}

/// The constants with which the IR spells `exp` and `log`. Among the reals, they stand for their true values.
#[derive(Clone, Copy)]
pub(super) enum Logarithm {
    Ln2,
    Log2E,
}

impl Logarithm {
    /// The one that a float's magnitude is the rounding of.
    pub fn of(value: Scalar) -> Option<Self> {
        let is = |number: f64| Scalar::from_float(value.ty, number).float() == value.float().abs();
        is(LN_2).then_some(Self::Ln2).or(is(LOG2_E).then_some(Self::Log2E))
    }
}

/// An integer or a double, and for a finite float also its precise value.
#[derive(Clone)]
struct Number {
    near: Scalar,
    precise: Option<BigFloat>,
}

/// The values of a case's nodes; `None` is undefined.
pub(super) struct Precise {
    values: Vec<Option<Number>>,
    bits: usize,
}

/// The input leaves the range in which this arithmetic can be trusted.
struct OutOfRange;

impl Precise {
    /// `None` if the input has to be skipped.
    pub fn evaluate(case: &Case<'_>, sample: &[Scalar], bits: usize) -> Option<Self> {
        let mut this = Self { values: vec![None; case.graph.len()], bits };
        for &step in &case.steps[..case.tested] {
            let node = &case.graph[step];
            let operand = |index: usize| this.values[usize::from(node.args()[index])].as_ref();
            this.values[usize::from(step)] = match node.op {
                Op::Input => Some(this.exact(sample[node.imm as usize])),
                Op::Const | Op::Undef => node.constant().map(|constant| this.constant(constant)),
                Op::Bcsel => operand(0).and_then(|taken| operand(if taken.near.bits == 1 { 1 } else { 2 })).cloned(),
                _ => match (0..node.args().len()).map(operand).collect::<Option<Vec<_>>>() {
                    Some(operands) => this.apply(node, &operands).ok()?,
                    None => None,
                },
            };
        }
        Some(this)
    }

    /// Each value, with floats rounded to doubles.
    pub fn nearest(&self) -> Values {
        self.values.iter().map(|value| value.as_ref().map(|number| number.near)).collect()
    }

    /// Whether two nodes agree to half the working precision.
    pub fn agree(&self, left: Value, right: Value) -> bool {
        let (Some(left), Some(right)) = (&self.values[usize::from(left)], &self.values[usize::from(right)]) else {
            return false;
        };
        match (&left.precise, &right.precise) {
            (Some(a), Some(b)) if !a.is_zero() => is_negligible(&a.sub(b, self.bits, NEAREST), a, self.bits / 2),
            _ => left.near.same(right.near),
        }
    }

    fn exact(&self, value: Scalar) -> Number {
        if !value.ty.is_float() {
            return Number { near: value, precise: None };
        }
        let number = value.float();
        Number {
            near: Scalar::from_float(F64, number),
            precise: number.is_finite().then(|| BigFloat::from_f64(number, self.bits)),
        }
    }

    fn constant(&self, value: Scalar) -> Number {
        let Some(logarithm) = value.ty.is_float().then(|| Logarithm::of(value)).flatten() else {
            return self.exact(value);
        };
        let ln_2 = CONSTANTS.with_borrow_mut(|constants| constants.ln_2(self.bits, NEAREST));
        let magnitude = if matches!(logarithm, Logarithm::Ln2) { ln_2 } else { ln_2.reciprocal(self.bits, NEAREST) };
        let precise = if value.float() < 0.0 { magnitude.neg() } else { magnitude };
        Number { near: Scalar::from_float(F64, to_double(&precise)), precise: Some(precise) }
    }

    fn apply(&self, node: &Node, operands: &[&Number]) -> Result<Option<Number>, OutOfRange> {
        if node.op == Op::Ldexp {
            let places = operands[1].near.signed();
            let factor =
                (places.abs() <= MAX_EXPONENT.into()).then(|| libm::ldexp(1.0, places as i32)).ok_or(OutOfRange)?;
            return self.apply(
                &Node::new(Op::Fmul, node.ty, &[], node.mode, 0),
                &[operands[0], &self.exact(Scalar::from_float(F64, factor))],
            );
        } else if node.op == Op::F2f16Rtz {
            return Ok(Some(operands[0].clone()));
        }
        let mut doubles: Vec<Scalar> = operands.iter().map(|operand| operand.near).collect();
        let precise: Option<Vec<&BigFloat>> = operands.iter().map(|operand| operand.precise.as_ref()).collect();
        let ty = if node.ty.is_float() && node.op != Op::Bitcast { F64 } else { node.ty };
        match (node.op, &precise) {
            (Op::Bitcast, _) if !node.ty.is_float() => {
                doubles[0] = Scalar::from_float(Type::float(ty.bits), doubles[0].float())
            }
            (op, Some(x)) if op.plain_comparison().is_some() => {
                doubles =
                    [to_double(&self.sum(x[0], &x[1].neg())), 0.0].map(|side| Scalar::from_float(F64, side)).into();
            }
            (Op::UnpackHalf2x16SplitX | Op::UnpackHalf2x16SplitY, _) => {
                return Ok(evaluate_lane(node.op, node.ty, &doubles).map(|half| self.exact(half)));
            }
            // These have their own result size, which a double's bits would be cut to.
            _ if node.ty.is_float() && !doubles[0].ty.is_float() => {
                let number =
                    if node.op.name().starts_with("i2f") { doubles[0].signed() as f64 } else { doubles[0].bits as f64 };
                return Ok(Some(self.exact(if node.op == Op::Bitcast {
                    Scalar::new(ty, doubles[0].bits)
                } else {
                    Scalar::from_float(ty, number)
                })));
            }
            _ => {}
        }
        let Some(near) = evaluate_lane(node.op, ty, &doubles) else { return Ok(None) };
        let computed = precise.filter(|_| ty.is_float()).and_then(|x| self.compute(node.op, &x));
        let Some(result) = computed.or_else(|| self.on_an_axis(node.op, near)) else {
            // Beside an infinity or a NaN, a result is either exact or one of the operands.
            let passed = operands.iter().find(|operand| operand.near == near && matches!(node.op, Op::Fmin | Op::Fmax));
            return Ok(Some(passed.map_or_else(|| self.exact(near), |&operand| operand.clone())));
        };
        let saturates = matches!(node.op, Op::Fexp2 | Op::Fpow | Op::Fsinh | Op::Fcosh) && doubles[0].float() != 0.0;
        match result.exponent() {
            None if near.float().is_finite() || saturates => Err(OutOfRange),
            Some(_) if result.is_zero() && saturates => Err(OutOfRange),
            None => Ok(Some(self.exact(near))),
            Some(_) if result.is_zero() => {
                Ok(Some(self.exact(if near.float() == 0.0 { near } else { Scalar::new(F64, 0) })))
            }
            Some(exponent) if exponent.abs() > MAX_EXPONENT => Err(OutOfRange),
            Some(_) => Ok(Some(Number { near: Scalar::from_float(F64, to_double(&result)), precise: Some(result) })),
        }
    }

    /// The arc tangent of a zero or an infinity is a multiple of π/4, of which `near` has too few bits.
    fn on_an_axis(&self, op: Op, near: Scalar) -> Option<BigFloat> {
        (matches!(op, Op::Fatan | Op::Fatan2) && near.float().is_normal()).then(|| {
            let turns = BigFloat::from_f64((near.float() / FRAC_PI_4).round() / 4.0, self.bits);
            CONSTANTS.with_borrow_mut(|cache| cache.pi(self.bits, NEAREST)).mul(&turns, self.bits, NEAREST)
        })
    }

    /// A sum that cancels down to rounding errors is zero.
    fn sum(&self, a: &BigFloat, b: &BigFloat) -> BigFloat {
        let sum = a.add(b, self.bits, NEAREST);
        if !a.is_zero() && is_negligible(&sum, a, self.trusted_bits()) { BigFloat::new(self.bits) } else { sum }
    }

    fn trusted_bits(&self) -> usize {
        self.bits * 2 / 3
    }

    /// `None` where the double's result is already the right one.
    fn compute(&self, op: Op, x: &[&BigFloat]) -> Option<BigFloat> {
        let (bits, a, b) = (self.bits, x[0], x[x.len().min(2) - 1]);
        let number = |value: f64| BigFloat::from_f64(value, bits);
        // So that 3 * (1 / 3) is not just below 1.
        let settled = || a.add(&number(0.0), self.trusted_bits(), NEAREST);
        let is_below = |a: &BigFloat, b: &BigFloat| a.cmp(b).is_some_and(|order| order < 0);
        let exp2 = |exponent: &BigFloat, cache: &mut Consts| match to_double(exponent) {
            power if power.abs() > f64::from(MAX_EXPONENT) => astro_float::INF_POS,
            _ => exponent.mul(&cache.ln_2(bits, NEAREST), bits, NEAREST).exp(bits, RoundingMode::None, cache),
        };
        let log2 = |a: &BigFloat, cache: &mut Consts| match self.sum(a, &number(-1.0)) {
            excess if excess.is_zero() => excess,
            _ => a.ln(bits, RoundingMode::None, cache).div(&cache.ln_2(bits, NEAREST), bits, NEAREST),
        };
        // So that the sine of π is zero, and a cosine that should be 1 has an angle.
        let on_circle =
            |result: BigFloat| if is_negligible(&result, a, self.trusted_bits()) { number(0.0) } else { result };
        let on_unit = |a: &BigFloat| if self.sum(&a.abs(), &number(-1.0)).is_zero() { a.signum() } else { a.clone() };
        CONSTANTS.with_borrow_mut(|cache| {
            Some(match op {
                Op::Fneg => a.neg(),
                Op::Fabs => a.abs(),
                Op::Fsat if is_below(a, &number(0.0)) => number(0.0),
                Op::Fsat if is_below(a, &number(1.0)) => a.clone(),
                Op::Fsat => number(1.0),
                Op::Fadd => self.sum(a, b),
                Op::Fmul | Op::Fmulz => a.mul(b, bits, NEAREST),
                Op::Ffma | Op::Ffmaz => self.sum(&a.mul(b, bits, NEAREST), x[2]),
                Op::Fdiv => a.div(b, bits, NEAREST),
                Op::Fmin | Op::Fmax => if is_below(a, b) == (op == Op::Fmin) { a } else { b }.clone(),
                Op::F2f16 | Op::F2f32 | Op::F2f64 => a.clone(),
                Op::Facos => on_unit(a).acos(bits, RoundingMode::None, cache),
                _ if a.is_zero() => return None,
                Op::Frcp => number(1.0).div(a, bits, NEAREST),
                Op::Fsqrt => a.sqrt(bits, NEAREST),
                Op::Frsq => number(1.0).div(&a.sqrt(bits, NEAREST), bits, NEAREST),
                Op::Fexp2 => exp2(a, cache),
                Op::Flog2 => log2(a, cache),
                Op::Fpow => exp2(&log2(a, cache).mul(b, bits, NEAREST), cache),
                Op::Fsin => on_circle(a.sin(bits, RoundingMode::None, cache)),
                Op::Fcos => on_circle(a.cos(bits, RoundingMode::None, cache)),
                Op::Ftan => on_circle(a.tan(bits, RoundingMode::None, cache)),
                Op::Fasin => on_unit(a).asin(bits, RoundingMode::None, cache),
                Op::Fatan => a.atan(bits, RoundingMode::None, cache),
                Op::Fatan2 if b.is_zero() => return None,
                Op::Fatan2 => {
                    let turn = cache.pi(bits, NEAREST).mul(&number(f64::from(b.is_negative())), bits, NEAREST);
                    let angle = a.div(b, bits, NEAREST).atan(bits, RoundingMode::None, cache);
                    angle.add(&if a.is_negative() { turn.neg() } else { turn }, bits, NEAREST)
                }
                // Past this, the result leaves the range or rounds to 1.
                Op::Fsinh | Op::Fcosh | Op::Ftanh if to_double(a).abs() > 32.0 => astro_float::NAN,
                Op::Fsinh => a.sinh(bits, RoundingMode::None, cache),
                Op::Fcosh => a.cosh(bits, RoundingMode::None, cache),
                Op::Ftanh => a.tanh(bits, RoundingMode::None, cache),
                Op::Fasinh => a.asinh(bits, RoundingMode::None, cache),
                Op::Facosh => on_unit(a).acosh(bits, RoundingMode::None, cache),
                Op::Fatanh => on_unit(a).atanh(bits, RoundingMode::None, cache),
                Op::Fmodf => self.sum(a, &settled().int().neg()),
                Op::Ffloor => settled().floor(),
                Op::Fceil => settled().ceil(),
                Op::Ftrunc => settled().int(),
                Op::Ffract => self.sum(a, &settled().floor().neg()),
                _ => return None,
            })
        })
    }
}

/// Whether `small` is at least `bits` binary places below `large`, which is not zero.
fn is_negligible(small: &BigFloat, large: &BigFloat, bits: usize) -> bool {
    small.is_zero()
        || small
            .exponent()
            .zip(large.exponent())
            .is_some_and(|(low, high)| i64::from(high) - i64::from(low) > bits as i64)
}

fn to_double(number: &BigFloat) -> f64 {
    let Some((words, _, _, exponent, _)) = number.as_raw_parts() else { return f64::NAN };
    let word_bits = astro_float::WORD_BIT_SIZE as i32;
    let fraction = words.iter().fold(0.0, |lower, &word| libm::ldexp(lower + word as f64, -word_bits));
    libm::ldexp(if number.is_negative() { -fraction } else { fraction }, exponent)
}
