//! Known bits and unsigned ranges of integers and booleans. Each sharpens the other.

use super::{Claims, Facts, float};
use crate::ir::{Node, Op, Operand, Properties, Scalar, Type};

/// All bits from the highest set one down.
fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

impl Facts {
    /// The least and greatest value of an integer, read as signed.
    pub fn signed_range(&self) -> (i64, i64) {
        let signed = |bits: u64| Scalar::new(self.ty, bits).signed();
        let (low, high) = (signed(self.low), signed(self.high));
        let sign = 1 << (self.ty.bits - 1);
        if low <= high { (low, high) } else { (signed(self.ones | sign), signed(!self.zeros & !sign)) }
    }

    /// An integer of which only the highest value, read as unsigned, is known.
    pub fn up_to(ty: Type, highest: u64) -> Self {
        Self::unknown(ty).at_most(highest).settled()
    }

    /// Whether an integer, read as unsigned, is always less than `bound`.
    pub fn is_below(&self, bound: u64) -> bool {
        self.high < bound
    }

    fn mask(&self) -> u64 {
        Scalar::mask(self.ty.bits)
    }

    fn is_natural(&self) -> bool {
        self.high >> (self.ty.bits - 1) == 0
    }

    fn with_bits(self, zeros: u64, ones: u64) -> Self {
        Self { zeros: (self.zeros | zeros) & self.mask(), ones: (self.ones | ones) & self.mask(), ..self }
    }

    /// Takes the bounds of the exact result, which tell nothing if it wraps for only some values.
    fn within(self, low: i128, high: i128) -> Self {
        if low >> self.ty.bits != high >> self.ty.bits {
            return self;
        }
        Self { low: self.low.max(low as u64 & self.mask()), high: self.high.min(high as u64 & self.mask()), ..self }
    }

    fn at_most(self, high: u64) -> Self {
        Self { high: self.high.min(high), ..self }
    }

    fn settled(self) -> Self {
        let (low, high) = (self.low.max(self.ones), self.high.min(!self.zeros & self.mask()));
        let shared = !smear(low ^ high);
        let facts = Self { low, high, ..self }.with_bits(!low & shared, low & shared);
        if low > high || facts.zeros & facts.ones != 0 {
            return Self::unknown(self.ty);
        }
        facts.constant().map_or(facts, Self::exactly)
    }

    fn inverted(&self) -> Self {
        let (low, high) = (self.mask() - self.high, self.mask() - self.low);
        Self { low, high, zeros: self.ones, ones: self.zeros, ..Self::unknown(self.ty) }
    }

    /// A carry is known where the least and the greatest sum agree on it.
    fn plus(&self, other: &Self) -> Self {
        let (least, greatest) = (self.ones.wrapping_add(other.ones), (!self.zeros).wrapping_add(!other.zeros));
        let carry_known = (least ^ self.ones ^ other.ones) | !(greatest ^ self.zeros ^ other.zeros);
        let known = carry_known & (self.zeros | self.ones) & (other.zeros | other.ones);
        let bound = |a: u64, b: u64| i128::from(a) + i128::from(b);
        let sum = Self::unknown(self.ty).with_bits(!least & known, least & known);
        sum.within(bound(self.low, other.low), bound(self.high, other.high))
    }

    fn negated(&self) -> Self {
        self.inverted().plus(&Self::exactly(Scalar::new(self.ty, 1)))
    }

    fn times(&self, other: &Self) -> Self {
        let low_zeros = (self.zeros.trailing_ones() + other.zeros.trailing_ones()).min(64);
        let product = Self::unknown(self.ty).with_bits(Scalar::mask(low_zeros as u8), 0);
        match self.high.checked_mul(other.high) {
            Some(high) => product.within((self.low * other.low).into(), high.into()),
            None => product,
        }
    }

    fn shifted_right(&self, count: u32) -> Self {
        let shifted = Self::unknown(self.ty).with_bits(!((!self.zeros & self.mask()) >> count), self.ones >> count);
        shifted.within((self.low >> count).into(), (self.high >> count).into())
    }

    /// The low `from` bits, extended or cut to `ty`.
    fn resized(&self, from: u8, ty: Type, signed: bool) -> Self {
        let kept = Scalar::mask(from);
        let field = Self::unknown(Type::int(from)).with_bits(self.zeros, self.ones);
        let field = field.within(self.low.into(), self.high.into());
        if !signed {
            return Self::unknown(ty)
                .with_bits(field.zeros | !kept, field.ones)
                .within(field.low.into(), field.high.into());
        }
        let extend = |bits: u64| Scalar::new(field.ty, bits).signed() as u64;
        let (low, high) = field.signed_range();
        Self::unknown(ty).with_bits(extend(field.zeros), extend(field.ones)).within(low.into(), high.into())
    }

    fn field(&self, offset: u64, count: u64, signed: bool) -> Option<Self> {
        let fits = count > 0 && offset.checked_add(count)? <= self.ty.bits.into();
        fits.then(|| self.shifted_right(offset as u32).resized(count as u8, self.ty, signed))
    }
}

/// The facts of an integer or boolean result.
pub(super) fn result(node: &Node, operands: &[(Type, &Facts)]) -> Facts {
    let [a, b, c] = [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)].1);
    let unknown = Facts::unknown(node.ty);
    let facts = if matches!(node.op.signature().result, Operand::Sized(Type::BOOL)) {
        let same = node.args()[0] == node.args()[1];
        let outcome = if a.ty.is_float() { float::compare(node.op, a, b, same) } else { compare(node.op, a, b, same) };
        outcome.map(|holds| Facts::exactly(Scalar::new(Type::BOOL, holds.into())))
    } else if a.ty.is_float() {
        truncated(node, a)
    } else {
        arithmetic(node.op, unknown, a, b, c)
    };
    facts.map_or(unknown, Facts::settled)
}

/// Says nothing unless every value fits a signed integer, since the rest are undefined.
fn truncated(node: &Node, a: &Facts) -> Option<Facts> {
    let values = a.interval();
    let fits = values.low > -1.0 && values.high < (1u64 << (node.ty.bits - 1)) as f64;
    (node.op.has(Properties::GUARDED) && fits && !a.may_be_nan())
        .then(|| Facts::unknown(node.ty).within(values.low as i128, values.high as i128))
}

fn compare(op: Op, a: &Facts, b: &Facts, same: bool) -> Option<bool> {
    let range = |facts: &Facts| -> (i128, i128) {
        let (low, high) = facts.signed_range();
        if matches!(op, Op::Ilt | Op::Ige) { (low.into(), high.into()) } else { (facts.low.into(), facts.high.into()) }
    };
    let (x, y) = (range(a), range(b));
    let (always, never) = match op {
        Op::Ieq | Op::Ine => (same, x.1 < y.0 || y.1 < x.0 || (a.zeros & b.ones) | (a.ones & b.zeros) != 0),
        _ => (x.1 < y.0, same || x.0 >= y.1),
    };
    (always || never).then_some(always != matches!(op, Op::Ine | Op::Ige | Op::Uge))
}

fn arithmetic(op: Op, any: Facts, a: &Facts, b: &Facts, c: &Facts) -> Option<Facts> {
    let either = || any.with_bits(a.zeros & b.zeros, a.ones & b.ones);
    let signed = |pick: fn(i64, i64) -> i64| {
        let (x, y) = (a.signed_range(), b.signed_range());
        either().within(pick(x.0, y.0).into(), pick(x.1, y.1).into())
    };
    let natural = a.is_natural() && b.is_natural();
    let number = |facts: &Facts| facts.constant().map(|value| value.bits);
    let element = |size: u64, signed: bool| match number(b) {
        Some(index) => a.field(index.checked_mul(size)?, size, signed),
        None => (!signed && b.high < u64::from(a.ty.bits) / size).then(|| any.at_most(Scalar::mask(size as u8))),
    };
    Some(match op {
        Op::Inot => a.inverted(),
        Op::Iand => any.with_bits(a.zeros | b.zeros, a.ones & b.ones).at_most(a.high.min(b.high)),
        Op::Ior => Facts { low: a.low.max(b.low), ..any.with_bits(a.zeros & b.zeros, a.ones | b.ones) },
        Op::Ixor => any.with_bits((a.zeros & b.zeros) | (a.ones & b.ones), (a.zeros & b.ones) | (a.ones & b.zeros)),
        Op::Iadd => a.plus(b),
        Op::Ineg => a.negated(),
        Op::Imul => a.times(b),
        Op::Iabs => {
            let (low, high) = a.signed_range();
            any.at_most(low.unsigned_abs().max(high.unsigned_abs()))
        }
        Op::Isign if a.is_natural() => any.at_most(1),
        Op::Udiv | Op::Idiv if b.low > 0 && (natural || op == Op::Udiv) => {
            any.within((a.low / b.high).into(), (a.high / b.low).into())
        }
        Op::Umod | Op::Irem if b.low > 0 && (natural || op == Op::Umod) => any.at_most(a.high.min(b.high - 1)),
        Op::Imod if b.low > 0 && b.is_natural() => any.at_most(b.high - 1),
        Op::Umin => either().within(a.low.min(b.low).into(), a.high.min(b.high).into()),
        Op::Umax => either().within(a.low.max(b.low).into(), a.high.max(b.high).into()),
        Op::Imin => signed(i64::min),
        Op::Imax => signed(i64::max),
        Op::Ishl | Op::Ushr | Op::Ishr => {
            shifted(op, any, a, number(b).map(|count| count as u32 % u32::from(a.ty.bits)))
        }
        Op::ExtractU8 | Op::ExtractI8 => element(8, op == Op::ExtractI8)?,
        Op::ExtractU16 | Op::ExtractI16 => element(16, op == Op::ExtractI16)?,
        Op::Ubfe | Op::Ibfe if c.high < 32 => a.field(number(b)?, number(c)?, op == Op::Ibfe)?,
        Op::UbitfieldExtract | Op::IbitfieldExtract => a.field(number(b)?, number(c)?, op == Op::IbitfieldExtract)?,
        Op::BitCount => any.within(a.ones.count_ones().into(), (!a.zeros & a.mask()).count_ones().into()),
        Op::FindLsb | Op::UfindMsb if a.low > 0 => any.at_most(a.high.ilog2().into()),
        Op::UaddCarry | Op::UsubBorrow => any.at_most(1),
        Op::UsubSat => any.at_most(a.high),
        Op::UmulHigh => any.at_most(((u128::from(a.high) * u128::from(b.high)) >> a.ty.bits) as u64),
        Op::I2i8 | Op::I2i16 | Op::I2i32 | Op::I2i64 => a.resized(a.ty.bits, any.ty, true),
        Op::U2u8 | Op::U2u16 | Op::U2u32 | Op::U2u64 | Op::B2i8 | Op::B2i16 | Op::B2i32 | Op::B2i64 => {
            a.resized(a.ty.bits, any.ty, false)
        }
        _ => return None,
    })
}

fn shifted(op: Op, any: Facts, a: &Facts, count: Option<u32>) -> Facts {
    match (op, count) {
        (Op::Ishl, Some(count)) => {
            a.times(&Facts::exactly(Scalar::new(a.ty, 1 << count))).with_bits(a.zeros << count, a.ones << count)
        }
        (Op::Ishl, None) => {
            let mut facts = any.with_bits(Scalar::mask(a.zeros.trailing_ones() as u8), 0);
            if (a.low, a.high) == (1, 1) {
                facts.claims |= Claims::POWER_OF_TWO;
                facts.low = 1;
            }
            facts
        }
        (_, Some(count)) => a.shifted_right(count).resized(a.ty.bits - count as u8, a.ty, op == Op::Ishr),
        _ if op == Op::Ushr || a.is_natural() => any.at_most(a.high),
        _ => any,
    }
}
