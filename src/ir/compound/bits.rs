//! The compound operations that put numbers into the bits of a word, and take them out.

use super::Speller;
use crate::ir::{Op, Value};

/// A field that reaches past the word is cut off, where SPIR-V and NIR leave the result undefined.
pub(in crate::ir) fn insert_field(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (base, field, offset, count) = (args[0], args[1], args[2], args[3]);
    let (one, is_whole) = (s.integer_like(count, 1), s.with(Op::Uge, count, 32));
    let above = s.op(Op::Ishl, [one, count]);
    let low = s.with(Op::Iadd, above, u64::MAX);
    let mask = s.op(Op::Ishl, [low, offset]);
    let inserted = s.op(Op::Bfi, [mask, field, base]);
    s.op(Op::Bcsel, [is_whole, field, inserted])
}

pub(in crate::ir) fn pack_halves(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let lanes = [0, 1].map(|lane| s.builder.lane(args[0], lane));
    s.op(Op::PackHalf2x16Split, lanes)
}

pub(in crate::ir) fn unpack_halves(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let lanes = [Op::UnpackHalf2x16SplitX, Op::UnpackHalf2x16SplitY].map(|op| s.op(op, [args[0]]));
    s.builder.vec(&lanes)
}

pub(in crate::ir) fn unpack_unorm<const LANES: u8>(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (extract, largest) =
        if LANES == 4 { (Op::ExtractU8, u8::MAX.into()) } else { (Op::ExtractU16, u16::MAX.into()) };
    normalized_parts(s, args[0], LANES, [extract, Op::U2f32], largest)
}

pub(in crate::ir) fn unpack_snorm<const LANES: u8>(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (extract, largest) =
        if LANES == 4 { (Op::ExtractI8, i8::MAX.into()) } else { (Op::ExtractI16, i16::MAX.into()) };
    let parts = normalized_parts(s, args[0], LANES, [extract, Op::I2f32], largest);
    let least = s.float_like(parts, -1.0);
    s.op(Op::Fmax, [parts, least])
}

fn normalized_parts(s: &mut Speller<'_>, word: Value, lanes: u8, [extract, convert]: [Op; 2], largest: f64) -> Value {
    let parts: Vec<Value> = (0..lanes).map(|lane| s.with(extract, word, lane.into())).collect();
    let parts = s.builder.vec(&parts);
    let numbers = s.op(convert, [parts]);
    let largest = s.float_like(numbers, largest);
    s.op(Op::Fdiv, [numbers, largest])
}
