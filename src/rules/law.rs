//! Recognizing the laws by which whole sums and products are regrouped.

use super::pattern::{Pattern, VarId};
use crate::ir::{Op, Properties};

/// Whether two sides say that an operation is associative, or that a common factor leaves a sum. Regrouping a chain
/// takes only such steps, so a rule that says anything else is no licence for it.
pub(super) fn is_chain_law(lhs: &Pattern, rhs: &Pattern) -> bool {
    match lhs {
        Pattern::Op(op, _) if is_associativity(*op, lhs, rhs).is_some() => op.has(Properties::COMMUTATIVE),
        Pattern::Op(Op::Fadd, terms) => is_factoring([Op::Fadd, Op::Fmul], terms, rhs).is_some(),
        Pattern::Op(Op::Iadd, terms) => is_factoring([Op::Iadd, Op::Imul], terms, rhs).is_some(),
        _ => false,
    }
}

/// `(a op b) op c` on the left, and the same three with another on the outside on the right.
fn is_associativity(op: Op, lhs: &Pattern, rhs: &Pattern) -> Option<()> {
    let (([a, b], c), (inner, outer)) = (nested(op, op, lhs)?, nested(op, op, rhs)?);
    let regrouped = (outer == a && inner == sorted(b, c)) || (outer == b && inner == sorted(a, c));
    (regrouped && a != b && b != c && a != c).then_some(())
}

/// `a * c + b * c` on the left, and `(a + b) * c` on the right.
fn is_factoring([plus, times]: [Op; 2], terms: &[Pattern], rhs: &Pattern) -> Option<()> {
    let ([a, b], c) = nested(times, plus, rhs)?;
    let products = [pair(times, &terms[0])?, pair(times, &terms[1])?];
    let factored = products.contains(&sorted(a, c)) && products.contains(&sorted(b, c));
    (factored && a != b && b != c && a != c).then_some(())
}

/// The variables of `(outer (inner ?a ?b) ?c)`, whatever the order of the operands.
fn nested(outer: Op, inner: Op, pattern: &Pattern) -> Option<([VarId; 2], VarId)> {
    match operands(outer, pattern)? {
        [Pattern::Var(c), other] | [other, Pattern::Var(c)] => Some((pair(inner, other)?, *c)),
        _ => None,
    }
}

/// The variables of `(op ?a ?b)`, in order of their numbers.
fn pair(op: Op, pattern: &Pattern) -> Option<[VarId; 2]> {
    if let [Pattern::Var(a), Pattern::Var(b)] = operands(op, pattern)? { Some(sorted(*a, *b)) } else { None }
}

fn operands(op: Op, pattern: &Pattern) -> Option<&[Pattern]> {
    matches!(pattern, Pattern::Op(root, _) if *root == op).then(|| pattern.operands())
}

fn sorted(a: VarId, b: VarId) -> [VarId; 2] {
    [a.min(b), a.max(b)]
}
