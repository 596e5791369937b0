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

fn bit_at(a: &str, place: u8) -> String {
    format!("((_ extract {place} {place}) {a})")
}

/// The last of these places at which `a` has a bit set, or -1.
fn last_set_bit(a: &str, places: impl Iterator<Item = u8>) -> String {
    places.fold(number(Type::I32, u64::MAX), |earlier, place| {
        format!("(ite (= {} #b1) {} {earlier})", bit_at(a, place), number(Type::I32, place.into()))
    })
}

/// The signed number of type `ty` that is nearest to one of twice the size.
fn clamped(wide: &str, ty: Type) -> String {
    let [least, greatest] = [1 << (ty.bits - 1), Scalar::mask(ty.bits - 1)].map(|bits| number(ty, bits));
    let [low, high] = [&least, &greatest].map(|bound| resize(bound, ty.bits, 2 * ty.bits, true));
    let cut = resize(wide, 2 * ty.bits, ty.bits, true);
    format!("(ite (bvslt {wide} {low}) {least} (ite (bvsgt {wide} {high}) {greatest} {cut}))")
}

fn division(query: &mut Query<'_>, op: Op, a: &str, divisor: &Term, ty: Type) -> Term {
    let (b, is_shift) = (&*divisor.value, divisor.constant.is_some_and(|constant| constant.bits.is_power_of_two()));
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
    if query.theory == Theory::Ieee || is_shift {
        return Term::partial(format!("({name} {a} {b})"), defined);
    }
    // Beside a product, a remainder is best known as what the quotient leaves; otherwise, by its bounds.
    if query.uses(&[Op::Imul]) && op != Op::Imod {
        let quotient = query.apply(if signed { "bvsdiv" } else { "bvudiv" }, &[a, b], ty);
        let rest = format!("(bvsub {a} (bvmul {quotient} {b}))");
        return Term::partial(if matches!(op, Op::Udiv | Op::Idiv) { quotient } else { rest }, defined);
    }
    let [quotient, rest] = ["bvudiv", "bvurem"].map(|name| unsigned_division(query, name, [a, b], ty));
    query.assert(&format!(
        "(or (= {b} {zero}) (and (bvult {rest} {b}) \
         (ite (bvult {a} {b}) (and (= {quotient} {zero}) (= {rest} {a})) \
         (=> (bvult (bvsub {a} {b}) {b}) (and (= {quotient} {one}) (= {rest} (bvsub {a} {b})))))))"
    ));
    let unsigned = if matches!(op, Op::Udiv | Op::Idiv) { quotient } else { rest };
    if !signed {
        return Term::partial(unsigned, defined);
    }
    let value = query.apply(name, &[a, b], ty);
    query.assert(&format!("(=> (and (bvsge {a} {zero}) (bvsgt {b} {zero})) (= {value} {unsigned}))"));
    Term::partial(value, defined)
}

/// An unknown function that is the same at every width, as an unsigned quotient or remainder is.
fn unsigned_division(query: &mut Query<'_>, name: &str, operands: [&str; 2], ty: Type) -> String {
    let widest = query.case.steps.iter().map(|&step| &query.case.graph[step]).filter(|node| node.op.divides_integers());
    let wide = widest.map(|node| node.ty).max().unwrap_or(ty);
    let [a, b] = operands.map(|operand| resize(operand, ty.bits, wide.bits, false));
    let result = query.apply(name, &[&a, &b], wide);
    query.assert(&format!("(or (= {b} {}) (bvule {result} {a}))", number(wide, 0)));
    resize(&result, wide.bits, ty.bits, false)
}

/// `from` is the type of the first operand.
pub(super) fn operation(query: &mut Query<'_>, node: &Node, from: Type, operands: &[Term]) -> Term {
    let [a, b, c] = [0, 1, 2].map(|index| &*operands[index.min(operands.len() - 1)].value);
    let (op, ty, zero) = (node.op, node.ty, number(from, 0));
    let binary = |name: &str| format!("({name} {a} {b})");
    let pick = |first_if: &str| format!("(ite ({first_if} {a} {b}) {a} {b})");
    let count = || {
        let count_bits = ty.bits.ilog2() as u8;
        resize(&resize(b, 32, count_bits, false), count_bits, ty.bits, false)
    };
    let (shift, places) = (|name: &str| format!("({name} {a} {})", count()), || 0..from.bits);
    let exact =
        |name: &str, signed| format!("({name} {})", [a, b].map(|x| resize(x, ty.bits, 2 * ty.bits, signed)).join(" "));
    let high_half = |wide: String| format!("((_ extract {} {}) {wide})", 2 * ty.bits - 1, ty.bits);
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
        _ if op.divides_integers() => return division(query, op, a, &operands[1], ty),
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
        Op::Urol => format!("(ext_rotate_left {a} {})", count()),
        Op::Uror => format!("(ext_rotate_right {a} {})", count()),
        Op::BitCount => format!(
            "(bvadd {})",
            places().map(|place| resize(&bit_at(a, place), 1, 32, false)).collect::<Vec<_>>().join(" ")
        ),
        Op::BitfieldReverse => {
            format!("(concat {})", places().map(|place| bit_at(a, place)).collect::<Vec<_>>().join(" "))
        }
        Op::FindLsb => last_set_bit(a, places().rev()),
        Op::UfindMsb => last_set_bit(a, places()),
        Op::IfindMsb => last_set_bit(&query.name(from, &format!("(ite (bvslt {a} {zero}) (bvnot {a}) {a})")), places()),
        Op::Bfi => {
            format!("(bvor (bvand (bvshl {b} {}) {a}) (bvand {c} (bvnot {a})))", last_set_bit(a, places().rev()))
        }
        Op::UaddCarry => high_half(exact("bvadd", false)),
        Op::UsubBorrow => resize(&bit(binary("bvult")), 1, ty.bits, false),
        Op::UmulHigh | Op::ImulHigh => high_half(exact("bvmul", op == Op::ImulHigh)),
        Op::UaddSat => format!("(ite (bvult (bvnot {a}) {b}) (bvnot {zero}) {})", binary("bvadd")),
        Op::UsubSat => format!("(ite {} {zero} {})", binary("bvult"), binary("bvsub")),
        Op::IaddSat => clamped(&exact("bvadd", true), ty),
        Op::IsubSat => clamped(&exact("bvsub", true), ty),
        // z3 refuses the name, which leaves the rule tested.
        _ => op.name().into(),
    })
}
