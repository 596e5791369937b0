//! The constants that follow from others by an operation or two, such as `b * c` or `-1 << n`.

use indexmap::IndexSet;

use super::samples::{lane, widened};
use super::term::Term;
use crate::ir::{Op, Properties, Scalar, Type};

/// A term, and its [`widened`] value.
pub type Formula = (Term, Scalar);

const ON_FLOATS: [Op; 9] = [Op::Fneg, Op::Frcp, Op::Fsqrt, Op::Fmul, Op::Fadd, Op::Fsub, Op::Fdiv, Op::Fmin, Op::Fmax];
const ON_INTEGERS: [Op; 11] =
    [Op::Ineg, Op::Inot, Op::UfindMsb, Op::Iadd, Op::Isub, Op::Imul, Op::Ishl, Op::Ushr, Op::Iand, Op::Ior, Op::Ixor];

/// A constant as a formula.
pub fn literal(constant: Scalar) -> Formula {
    (constant.into(), widened(constant))
}

/// One and, for an integer, minus one.
pub fn units(ty: Type) -> Vec<Formula> {
    match ty.is_float() {
        true => vec![literal(Scalar::from_float(ty, 1.0))],
        false => [1, u64::MAX].map(|bits| literal(Scalar::new(ty, bits))).into(),
    }
}

/// The `seeds`, and what up to `depth` operations make of them and of the `atoms`, shortest first. The operations are
/// those of `like`, and then the usual ones.
pub fn formulas(seeds: &[Formula], atoms: &[Formula], like: &Term, depth: usize) -> Vec<Formula> {
    let types: IndexSet<Type> = atoms.iter().map(|atom| atom.0.ty()).filter(|ty| !ty.is_bool()).collect();
    let atoms: IndexSet<Formula> = atoms.iter().cloned().chain(types.into_iter().flat_map(units)).collect();
    let ops: IndexSet<Op> = like.ops().filter(|op| op.is_lanewise()).chain(ON_FLOATS).chain(ON_INTEGERS).collect();
    let (mut all, mut start): (IndexSet<Formula>, _) = (seeds.iter().cloned().collect(), 0);
    for _ in 0..depth {
        let mut next = Vec::new();
        for (op, inner) in ops.iter().flat_map(|&op| all[start..].iter().map(move |inner| (op, inner))) {
            next.extend(apply(op, &[inner]));
            for atom in &atoms {
                next.extend(apply(op, &[inner, atom]));
                next.extend((!op.has(Properties::COMMUTATIVE)).then(|| apply(op, &[atom, inner])).flatten());
            }
        }
        start = all.len();
        all.extend(next);
    }
    all.into_iter().collect()
}

fn apply(op: Op, operands: &[&Formula]) -> Option<Formula> {
    if op.signature().operands.len() != operands.len() {
        return None;
    }
    let ty = op.result_type(&operands.iter().map(|operand| operand.0.ty()).collect::<Vec<_>>())?;
    let value = lane(op, ty, &operands.iter().map(|operand| operand.1).collect::<Vec<_>>())?;
    let mut terms: Vec<Term> = operands.iter().map(|operand| operand.0.clone()).collect();
    if op.has(Properties::COMMUTATIVE) {
        terms.sort();
    }
    Some((Term::Op(op, ty, terms), value))
}

/// The term with each formula of constants worked out.
pub fn folded(term: &Term) -> Term {
    fn value(term: &Term) -> Option<Scalar> {
        match *term {
            Term::Variable(..) => None,
            Term::Constant(ty, bits) => Some(widened(Scalar { ty, bits })),
            Term::Op(op, ty, ref operands) => lane(op, ty, &operands.iter().map(value).collect::<Option<Vec<_>>>()?),
        }
    }
    term.replacing(&mut |part| {
        let value = value(part).filter(|_| !part.operands().is_empty())?;
        Some(if value.ty.is_float() { Scalar::from_float(part.ty(), value.float()) } else { value }.into())
    })
}
