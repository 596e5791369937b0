//! The meanings that are too long for a row of the table, each for one lane.

use crate::ir::{Scalar, Type};

pub(super) fn truth(holds: bool) -> Option<u64> {
    Some(holds.into())
}

/// How two floats compare; `None` if one is NaN.
pub(super) fn order(x: &[Scalar]) -> Option<std::cmp::Ordering> {
    x[0].float().partial_cmp(&x[1].float())
}

/// Ignores a NaN, and puts -0 below +0.
pub(super) fn minimum(a: f64, b: f64) -> f64 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_le()) { a } else { b }
}

pub(super) fn fused(a: Scalar, b: Scalar, c: Scalar) -> u64 {
    let result = match a.ty.bits {
        32 => libm::fmaf(a.float() as f32, b.float() as f32, c.float() as f32).into(),
        _ => libm::fma(a.float(), b.float(), c.float()),
    };
    Scalar::from_float(a.ty, result).bits
}

pub(super) fn fused_zero_wins(x: &[Scalar]) -> u64 {
    let zero = Scalar::new(x[0].ty, 0);
    if x[0].float() == 0.0 || x[1].float() == 0.0 { fused(zero, zero, x[2]) } else { fused(x[0], x[1], x[2]) }
}

/// GLSL leaves a negative base undefined, and a zero one unless the exponent is positive.
pub(super) fn power(base: Scalar, exponent: Scalar) -> Option<u64> {
    let (x, y) = (base.float(), exponent.float());
    let undefined = x < 0.0 || (x == 0.0 && y <= 0.0);
    (!undefined).then(|| Scalar::from_float(base.ty, libm::pow(x.abs(), y)).bits)
}

/// The origin has no angle.
pub(super) fn angle(y: Scalar, x: Scalar) -> Option<u64> {
    (y.float() != 0.0 || x.float() != 0.0).then(|| Scalar::from_float(y.ty, libm::atan2(y.float(), x.float())).bits)
}

/// Undefined for a zero divisor, and where the quotient overflows.
pub(super) fn signed_division(x: &[Scalar], divide: fn(i128, i128) -> i128) -> Option<u64> {
    let (a, b) = (i128::from(x[0].signed()), i128::from(x[1].signed()));
    (b != 0 && a / b < 1 << (x[0].ty.bits - 1)).then(|| divide(a, b) as u64)
}

pub(super) fn shift_count(x: &[Scalar]) -> u64 {
    x[1].bits & u64::from(x[0].ty.bits - 1)
}

/// Undefined past the width.
pub(super) fn field(base: Scalar, offset: u64, count: u64, signed: bool) -> Option<u64> {
    if offset.checked_add(count)? > base.ty.bits.into() {
        return None;
    }
    if count == 0 {
        return Some(0);
    }
    let field = Scalar::new(Type::int(count as u8), base.bits >> offset);
    Some(if signed { field.signed() as u64 } else { field.bits })
}

/// Takes five bits of the offset and of the count, and stops at the top of the word.
pub(super) fn masked_field(x: &[Scalar], signed: bool) -> Option<u64> {
    let offset = x[1].bits & 31;
    field(x[0], offset, (x[2].bits & 31).min(32 - offset), signed)
}

/// Undefined for NaN and outside `min..=max`.
pub(super) fn truncate(x: Scalar, min: i128, max: i128) -> Option<u64> {
    let whole = x.float() as i128;
    (!x.is_nan() && (min..=max).contains(&whole)).then_some(whole as u64)
}

pub(super) fn to_float(integer: i128, bits: u8) -> Option<u64> {
    let rounded = if bits == 32 { f64::from(integer as f32) } else { integer as f64 };
    Some(Scalar::from_float(Type::float(bits), rounded).bits)
}

pub(super) fn sign_extend(x: &[Scalar]) -> Option<u64> {
    Some(x[0].signed() as u64)
}

pub(super) fn zero_extend(x: &[Scalar]) -> Option<u64> {
    Some(x[0].bits)
}

/// What is left of `a` beside its whole part, with its sign. That of an infinity is zero.
pub(super) fn fraction(a: f64, _: f64) -> f64 {
    libm::modf(a).0
}

/// The fp16 number next to `x` on the side of zero.
pub(super) fn half_toward_zero(x: &[Scalar]) -> Option<u64> {
    let nearest = Scalar::from_float(Type::float(16), x[0].float());
    Some(nearest.bits - u64::from(nearest.float().abs() > x[0].float().abs()))
}

pub(super) fn times_power_of_two(x: &[Scalar]) -> Option<u64> {
    Some(Scalar::from_float(x[0].ty, libm::ldexp(x[0].float(), x[1].signed() as i32)).bits)
}

pub(super) fn pack_halves(x: &[Scalar]) -> Option<u64> {
    let [low, high] = [x[0], x[1]].map(|lane| Scalar::from_float(Type::float(16), lane.float()).bits);
    Some(high << 16 | low)
}

pub(super) fn widen_half(bits: u64) -> Option<u64> {
    Some(Scalar::from_float(Type::F32, Scalar::new(Type::float(16), bits).float()).bits)
}

/// The place of the highest set bit, or -1.
pub(super) fn highest_bit(bits: u64) -> Option<u64> {
    Some(bits.checked_ilog2().map_or(u64::MAX, u64::from))
}

/// The bits of `x[1]`, moved up to the lowest bit of the mask `x[0]`, in place of those of `x[2]` under that mask.
pub(super) fn insert_under_mask(x: &[Scalar]) -> Option<u64> {
    let mask = x[0].bits;
    Some(x[1].bits.unbounded_shl(mask.trailing_zeros()) & mask | x[2].bits & !mask)
}

pub(super) fn rotate_left(x: Scalar, count: u64) -> Option<u64> {
    let (width, count) = (u64::from(x.ty.bits), count % u64::from(x.ty.bits));
    Some(x.bits << count | x.bits >> ((width - count) % width))
}

/// The signed number of `like`'s size that is nearest to `exact`.
pub(super) fn saturate_signed(like: Scalar, exact: i128) -> Option<u64> {
    let limit = 1 << (like.ty.bits - 1);
    Some(exact.clamp(-limit, limit - 1) as u64)
}

pub(super) fn signed(x: Scalar) -> i128 {
    x.signed().into()
}

pub(super) fn unsigned(x: Scalar) -> u128 {
    x.bits.into()
}
