//! Exact spellings, in commoner operations, for a writer or a prover that lacks a rarer one. Unlike a compound, such an
//! operation stays whole through the optimizer.
//!
//! ```text
//! before   usub_sat(a, b)      urol(a, n)
//! after    umax(a, b) - b      (a << n) | (a >> -n)
//! ```

use super::Speller;
use crate::ir::{Builder, Node, Op, Scalar, Type, Value};

impl Node {
    /// The same value by commoner operations, if this one has such a spelling.
    pub fn fallback(&self, builder: &mut dyn Builder) -> Option<Value> {
        let (s, args) = (&mut Speller { builder, mode: self.mode }, self.args());
        let (a, b) = (*args.first()?, *args.last()?);
        Some(match self.op {
            Op::Fmodf => fraction(s, a),
            Op::F2f16Rtz => half_toward_zero(s, a),
            Op::Bfi => insert_under_mask(s, args),
            Op::Urol => rotation(s, [Op::Ishl, Op::Ushr], a, b),
            Op::Uror => rotation(s, [Op::Ushr, Op::Ishl], a, b),
            Op::BitCount | Op::FindLsb | Op::UfindMsb => on_words(s, self.op, a)?,
            Op::UaddCarry => {
                let sum = s.op(Op::Iadd, [a, b]);
                is_below(s, sum, a)
            }
            Op::UsubBorrow => is_below(s, a, b),
            Op::UaddSat => {
                let room = s.op(Op::Inot, [a]);
                let step = s.op(Op::Umin, [room, b]);
                s.op(Op::Iadd, [a, step])
            }
            Op::UsubSat => {
                let larger = s.op(Op::Umax, [a, b]);
                s.op(Op::Isub, [larger, b])
            }
            Op::IaddSat => saturating(s, Op::Iadd, a, b),
            Op::IsubSat => saturating(s, Op::Isub, a, b),
            Op::UmulHigh => high_half(s, a, b),
            Op::ImulHigh => signed_high_half(s, a, b),
            _ => return None,
        })
    }
}

fn shift(s: &mut Speller<'_>, op: Op, value: Value, count: u8) -> Value {
    let count = s.builder.constant(Scalar::new(Type::I32, count.into()));
    s.op(op, [value, count])
}

/// All ones if `value` is negative, else zero.
fn sign_mask(s: &mut Speller<'_>, value: Value) -> Value {
    shift(s, Op::Ishr, value, s.builder.ty(value).bits - 1)
}

/// A difference would lose the sign of a zero, and make NaN of an infinity.
fn fraction(s: &mut Speller<'_>, x: Value) -> Value {
    let (whole, zero, sign) = (s.op(Op::Ftrunc, [x]), s.float_like(x, 0.0), s.op(Op::Fsign, [x]));
    let (is_zero, zero_of_sign) = (s.op(Op::Feq, [x, zero]), s.op(Op::Fmul, [sign, zero]));
    let (nothing, rest) = (s.op(Op::Bcsel, [is_zero, x, zero_of_sign]), s.op(Op::Fsub, [x, whole]));
    let is_whole = s.op(Op::Feq, [x, whole]);
    s.op(Op::Bcsel, [is_whole, nothing, rest])
}

fn half_toward_zero(s: &mut Speller<'_>, x: Value) -> Value {
    let near = s.op(Op::F2f16, [x]);
    let widen = Op::conversion("f2f", s.builder.ty(x).bits).expect("each size of float has a conversion");
    let sizes = [x, s.op(widen, [near])].map(|value| s.op(Op::Fabs, [value]));
    let (is_too_far, bits) = (s.op(Op::Flt, sizes), s.op(Op::Bitcast, [near]));
    let previous = s.with(Op::Iadd, bits, u64::MAX);
    let previous = s.op(Op::Bitcast, [previous]);
    s.op(Op::Bcsel, [is_too_far, previous, near])
}

fn insert_under_mask(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (offset, rest) = (s.op(Op::FindLsb, [args[0]]), s.op(Op::Inot, [args[0]]));
    let moved = s.op(Op::Ishl, [args[1], offset]);
    let parts = [s.op(Op::Iand, [moved, args[0]]), s.op(Op::Iand, [args[2], rest])];
    s.op(Op::Ior, parts)
}

fn rotation(s: &mut Speller<'_>, [forward, back]: [Op; 2], value: Value, count: Value) -> Value {
    let rest = s.op(Op::Ineg, [count]);
    let parts = [s.op(forward, [value, count]), s.op(back, [value, rest])];
    s.op(Op::Ior, parts)
}

/// Counts or finds the bits of an integer that is not 32 bits wide, in those that are.
fn on_words(s: &mut Speller<'_>, op: Op, value: Value) -> Option<Value> {
    let bits = Some(s.builder.ty(value).bits).filter(|&bits| bits != 32)?;
    let of_word = |s: &mut Speller<'_>, value: Value| {
        let word = s.op(Op::U2u32, [value]);
        s.op(op, [word])
    };
    let low = of_word(s, value);
    if bits < 32 {
        return Some(low);
    }
    let upper = shift(s, Op::Ushr, value, 32);
    let high = of_word(s, upper);
    if op == Op::BitCount {
        return Some(s.op(Op::Iadd, [low, high]));
    }
    // No bit at all is -1, which stays -1 here: the greatest unsigned number and the least of these signed ones.
    let high = s.with(Op::Ior, high, 32);
    Some(s.op(if op == Op::FindLsb { Op::Umin } else { Op::Imax }, [low, high]))
}

/// 1 or 0, of the operands' size.
fn is_below(s: &mut Speller<'_>, a: Value, b: Value) -> Value {
    let choices = [s.op(Op::Ult, [a, b]), s.integer_like(a, 1), s.integer_like(a, 0)];
    s.op(Op::Bcsel, choices)
}

/// A sum or a difference has overflowed if it lies on the wrong side of `a`.
fn saturating(s: &mut Speller<'_>, op: Op, a: Value, b: Value) -> Value {
    let (wrapped, zero) = (s.op(op, [a, b]), s.integer_like(a, 0));
    let should_fall = s.op(Op::Ilt, if op == Op::Iadd { [b, zero] } else { [zero, b] });
    let fell = s.op(Op::Ilt, [wrapped, a]);
    let (overflows, sign) = (s.op(Op::Ine, [should_fall, fell]), sign_mask(s, a));
    let limit = s.with(Op::Ixor, sign, Scalar::mask(s.builder.ty(a).bits - 1));
    s.op(Op::Bcsel, [overflows, limit, wrapped])
}

/// Long multiplication, with digits of half the size.
fn high_half(s: &mut Speller<'_>, a: Value, b: Value) -> Value {
    let half = s.builder.ty(a).bits / 2;
    let digits =
        |s: &mut Speller<'_>, value| [s.with(Op::Iand, value, Scalar::mask(half)), shift(s, Op::Ushr, value, half)];
    let multiply_add = |s: &mut Speller<'_>, factors: [Value; 2], carry: Value| {
        let product = s.op(Op::Imul, factors);
        s.op(Op::Iadd, [product, carry])
    };
    let ([a0, a1], [b0, b1]) = (digits(s, a), digits(s, b));
    let lowest = s.op(Op::Imul, [a0, b0]);
    let carry = shift(s, Op::Ushr, lowest, half);
    let first = multiply_add(s, [a1, b0], carry);
    let [kept, first_carry] = digits(s, first);
    let second = multiply_add(s, [a0, b1], kept);
    let second_carry = shift(s, Op::Ushr, second, half);
    let carries = s.op(Op::Iadd, [first_carry, second_carry]);
    multiply_add(s, [a1, b1], carries)
}

/// Read as unsigned, a negative factor is too large by 2ⁿ, which adds the other factor to the high half.
fn signed_high_half(s: &mut Speller<'_>, a: Value, b: Value) -> Value {
    let unsigned = s.op(Op::UmulHigh, [a, b]);
    [(a, b), (b, a)].into_iter().fold(unsigned, |high, (factor, other)| {
        let sign = sign_mask(s, factor);
        let excess = s.op(Op::Iand, [sign, other]);
        s.op(Op::Isub, [high, excess])
    })
}
