//! Integer division by a uniform, as a multiply and shifts whose constants the host finds.
//!
//! ```text
//! before:  n / d
//! after:   t = umul_high(n, m);  (t + ((n - t) >> s1)) >> s2
//! ```
//!
//! These are the sequences of Granlund and Montgomery, "Division by invariant integers using multiplication". They hold
//! for every dividend and every divisor but zero, for which they give some number and do no harm.

use super::host::Operation;
use super::terms::{Source, Term, Terms};
use crate::ir::{Builder, Graph, Mode, Node, Op, Scalar, Type, Value};

/// Whether a node is a division that can be replaced.
pub fn is_division(node: &Node) -> bool {
    node.op.divides_integers() && node.ty == Type::I32
}

/// Whether the replacement still needs the divisor itself.
pub fn needs_divisor(op: Op) -> bool {
    matches!(op, Op::Umod | Op::Imod)
}

/// How many instructions the replacement takes.
pub fn length(op: Op) -> f64 {
    match op {
        Op::Udiv => 5.0,
        Op::Imod => 11.0,
        _ => 7.0,
    }
}

/// What [`replace`] needs for one operation and divisor.
pub fn constants(terms: &mut Terms, op: Op, divisor: Term) -> Vec<Term> {
    let [one, two, last_bit] = [1, 2, 31].map(|number| terms.integer(number));
    let is_signed = !matches!(op, Op::Udiv | Op::Umod);
    let size = if is_signed { terms.apply(Op::Iabs, [divisor]) } else { divisor };
    let below = terms.apply(Op::Isub, [size, one]);
    // The divisor's logarithm, rounded up.
    let bits = terms.leaf(Type::I32, Source::Derived(Operation::BitLength, [below, below]));
    let at_least_one = terms.apply(Op::Umax, [bits, one]);
    let shift = terms.apply(Op::Isub, [at_least_one, one]);
    let multiplier = |terms: &mut Terms, high_word: Term| {
        let quotient = terms.leaf(Type::I32, Source::Derived(Operation::WideQuotient, [high_word, size]));
        terms.apply(Op::Iadd, [quotient, one])
    };
    if !is_signed {
        let power = terms.apply(Op::Ishl, [two, shift]);
        let gap = terms.apply(Op::Isub, [power, size]);
        return vec![multiplier(terms, gap), shift, terms.apply(Op::Umin, [bits, one])];
    }
    let (power, sign) = (terms.apply(Op::Ishl, [one, shift]), terms.apply(Op::Ishr, [divisor, last_bit]));
    let more: &[Term] = match op {
        Op::Idiv => &[sign],
        Op::Irem => &[size],
        _ => &[size, sign],
    };
    [&[multiplier(terms, power), shift], more].concat()
}

/// A division, given its [`constants`] as values.
pub fn replace(graph: &mut Graph, node: &Node, constants: &[Value]) -> Value {
    let [last_bit, dividend, divisor] = [graph.constant(Scalar::new(Type::I32, 31)), node.args()[0], node.args()[1]];
    let (multiplier, shift, more) = (constants[0], constants[1], &constants[2..]);
    let mut op = |op: Op, args: &[Value]| {
        let is_variable_shift = matches!(op, Op::Ushr | Op::Ishr) && args[1] != last_bit;
        let promise = if is_variable_shift { Node::COUNT_IN_RANGE } else { 0 };
        graph.try_op(op, args, Mode::FREE, promise).expect("the operands are 32-bit integers")
    };
    // The quotient by the divisor's size, and that size.
    let (quotient, size) = if matches!(node.op, Op::Udiv | Op::Umod) {
        let high = op(Op::UmulHigh, &[dividend, multiplier]);
        let rest = op(Op::Isub, &[dividend, high]);
        let half = op(Op::Ushr, &[rest, more[0]]);
        let sum = op(Op::Iadd, &[high, half]);
        (op(Op::Ushr, &[sum, shift]), divisor)
    } else {
        let high = op(Op::ImulHigh, &[dividend, multiplier]);
        let sum = op(Op::Iadd, &[high, dividend]);
        let (floor, negative) = (op(Op::Ishr, &[sum, shift]), op(Op::Ishr, &[dividend, last_bit]));
        (op(Op::Isub, &[floor, negative]), more[0])
    };
    if node.op == Op::Udiv {
        return quotient;
    }
    if node.op == Op::Idiv {
        let flipped = op(Op::Ixor, &[quotient, more[0]]);
        return op(Op::Isub, &[flipped, more[0]]);
    }
    let multiple = op(Op::Imul, &[quotient, size]);
    let remainder = op(Op::Isub, &[dividend, multiple]);
    if node.op != Op::Imod {
        return remainder;
    }
    // `imod` has the divisor's sign. This test holds just if the remainder has the other one, and is not zero.
    let flipped = op(Op::Ixor, &[remainder, more[1]]);
    let (is_opposed, wrapped) = (op(Op::Ilt, &[flipped, more[1]]), op(Op::Iadd, &[remainder, divisor]));
    op(Op::Bcsel, &[is_opposed, wrapped, remainder])
}
