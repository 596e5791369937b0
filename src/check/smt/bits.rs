//! Integer and boolean operations, as bit vectors. A boolean has one bit.

use super::query::{Query, Term, Theory};
use crate::ir::{Node, Op, Scalar, Type};
use crate::rules::Property;

pub(super) fn sort(ty: Type) -> String {
    format!("(_ BitVec {})", ty.bits)
}

pub(super) fn number(ty: Type, bits: u64) -> String {
    format!("(_ bv{} {})", bits & Scalar::mask(ty.bits), ty.bits)
}

/// A truth value as one bit.
pub(super) fn bit(holds: String) -> String {
    format!("(ite {holds} #b1 #b0)")
}

pub(super) fn property(property: Property, a: &str, ty: Type) -> String {
    let (zero, one) = (number(ty, 0), number(ty, 1));
    match property {
        Property::PowerOfTwo => format!("(and (distinct {a} {zero}) (= (bvand {a} (bvsub {a} {one})) {zero}))"),
        Property::NotNegative => format!("(bvsge {a} {zero})"),
        _ => "true".into(),
    }
}

fn resize(a: &str, from: u8, to: u8, signed: bool) -> String {
    match to.checked_sub(from) {
        Some(extra) => format!("((_ {}_extend {extra}) {a})", if signed { "sign" } else { "zero" }),
        None => format!("((_ extract {} 0) {a})", to - 1),
    }
}

/// `count` bits of `a` from `offset` up. Both are of `a`'s type, and within its width.
fn field(a: &str, offset: &str, count: &str, ty: Type, signed: bool) -> String {
    let (zero, spare) = (number(ty, 0), format!("(bvsub {} {count})", number(ty, ty.bits.into())));
    let at_top = format!("(bvshl (bvlshr {a} {offset}) {spare})");
    format!("(ite (= {count} {zero}) {zero} ({} {at_top} {spare}))", if signed { "bvashr" } else { "bvlshr" })
}

fn division(query: &mut Query<'_>, op: Op, a: &str, b: &str, ty: Type) -> Term {
    let signed = !matches!(op, Op::Udiv | Op::Umod);
    let [zero, one, least, minus_one] = [0, 1, 1 << (ty.bits - 1), u64::MAX].map(|bits| number(ty, bits));
    let defined = format!("(and (distinct {b} {zero}) (not (and {signed} (= {a} {least}) (= {b} {minus_one}))))");
    let name = match op {
        Op::Udiv => "bvudiv",
        Op::Umod => "bvurem",
        Op::Idiv => "bvsdiv",
        Op::Irem => "bvsrem",
        _ => "bvsmod",
    };
    if query.theory == Theory::Ieee {
        return Term::partial(format!("({name} {a} {b})"), defined);
    }
    // Beside a product, a remainder is best known as what the quotient leaves; otherwise, by its bounds.
    if query.uses(&[Op::Imul]) && op != Op::Imod {
        let quotient = query.apply(if signed { "bvsdiv" } else { "bvudiv" }, &[a, b], ty);
        let rest = format!("(bvsub {a} (bvmul {quotient} {b}))");
        return Term::partial(if matches!(op, Op::Udiv | Op::Idiv) { quotient } else { rest }, defined);
    }
    let [quotient, rest, value] = ["bvudiv", "bvurem", name].map(|name| query.apply(name, &[a, b], ty));
    query.assert(&format!(
        "(or (= {b} {zero}) (and (bvult {rest} {b}) (bvule {rest} {a}) (bvule {quotient} {a}) \
         (ite (bvult {a} {b}) (and (= {quotient} {zero}) (= {rest} {a})) \
         (=> (bvult (bvsub {a} {b}) {b}) (and (= {quotient} {one}) (= {rest} (bvsub {a} {b})))))))"
    ));
    let unsigned = if matches!(op, Op::Udiv | Op::Idiv) { quotient } else { rest };
    query.assert(&format!("(=> (and (bvsge {a} {zero}) (bvsgt {b} {zero})) (= {value} {unsigned}))"));
    Term::partial(value, defined)
}

/// `from` is the type of the first operand.
pub(super) fn operation(query: &mut Query<'_>, node: &Node, from: Type, operands: &[Term]) -> Term {
    let [a, b, c] = [0, 1, 2].map(|index| &*operands[index.min(operands.len() - 1)].value);
    let (op, ty, zero) = (node.op, node.ty, number(from, 0));
    let binary = |name: &str| format!("({name} {a} {b})");
    let pick = |first_if: &str| format!("(ite ({first_if} {a} {b}) {a} {b})");
    let shift = |name: &str| {
        let count_bits = ty.bits.ilog2() as u8;
        format!("({name} {a} {})", resize(&resize(b, 32, count_bits, false), count_bits, ty.bits, false))
    };
    let element = |size: u64, signed: bool| {
        let offset = format!("(bvmul {b} {})", number(ty, size));
        let fits = format!("(bvult {b} {})", number(ty, u64::from(ty.bits) / size));
        Term::partial(field(a, &offset, &number(ty, size), ty, signed), fits)
    };
    Term::total(match op {
        Op::Ineg => format!("(bvneg {a})"),
        Op::Inot => format!("(bvnot {a})"),
        Op::Iabs => format!("(ite (bvslt {a} {zero}) (bvneg {a}) {a})"),
        Op::Isign => format!("(ite (bvslt {a} {zero}) (bvnot {zero}) (ite (= {a} {zero}) {zero} {}))", number(ty, 1)),
        Op::Iadd => binary("bvadd"),
        Op::Imul => binary("bvmul"),
        Op::Iand => binary("bvand"),
        Op::Ior => binary("bvor"),
        Op::Ixor => binary("bvxor"),
        _ if op.divides_integers() => return division(query, op, a, b, ty),
        Op::Imin => pick("bvslt"),
        Op::Imax => pick("bvsgt"),
        Op::Umin => pick("bvult"),
        Op::Umax => pick("bvugt"),
        Op::Ishl => shift("bvshl"),
        Op::Ishr => shift("bvashr"),
        Op::Ushr => shift("bvlshr"),
        Op::Ieq => bit(binary("=")),
        Op::Ine => bit(binary("distinct")),
        Op::Ilt => bit(binary("bvslt")),
        Op::Ige => bit(binary("bvsge")),
        Op::Ult => bit(binary("bvult")),
        Op::Uge => bit(binary("bvuge")),
        Op::ExtractU8 | Op::ExtractI8 => return element(8, op == Op::ExtractI8),
        Op::ExtractU16 | Op::ExtractI16 => return element(16, op == Op::ExtractI16),
        Op::Ubfe | Op::Ibfe => {
            let [offset, count] = [b, c].map(|operand| format!("(bvand {operand} {})", number(ty, 31)));
            let room = format!("(bvsub {} {offset})", number(ty, 32));
            field(a, &offset, &format!("(ite (bvult {count} {room}) {count} {room})"), ty, op == Op::Ibfe)
        }
        Op::UbitfieldExtract | Op::IbitfieldExtract => {
            let [offset, count] = [b, c].map(|operand| resize(operand, 32, ty.bits, false));
            let end = format!("(bvadd {} {})", resize(b, 32, 33, false), resize(c, 32, 33, false));
            let fits = format!("(bvule {end} (_ bv{} 33))", ty.bits);
            return Term::partial(field(a, &offset, &count, ty, op == Op::IbitfieldExtract), fits);
        }
        Op::I2i8 | Op::I2i16 | Op::I2i32 | Op::I2i64 => resize(a, from.bits, ty.bits, true),
        Op::U2u8 | Op::U2u16 | Op::U2u32 | Op::U2u64 | Op::B2i8 | Op::B2i16 | Op::B2i32 | Op::B2i64 => {
            resize(a, from.bits, ty.bits, false)
        }
        // z3 refuses the name, which leaves the rule tested.
        _ => op.name().into(),
    })
}
