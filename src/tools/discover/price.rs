//! A quick price for a term, by which the search is bounded. The optimizer itself has the last word on a saving.

use super::term::Term;
use crate::ir::{Op, Type};
use crate::target::{CostKey, Model};

/// Less than this is the price of an instruction's form, and not an instruction saved.
pub const LEAST_SAVING: f64 = 0.5;
/// What an operation costs at least, so that of two free spellings the shorter wins.
const FREE: f64 = 0.02;

/// What an operation's price depends on, of an operand.
#[derive(Clone, Copy)]
pub struct Source {
    pub ty: Type,
    /// The operation that makes it for this user alone, behind any negation. `Const` for a constant.
    pub producer: Option<Op>,
}

impl Source {
    pub fn of(term: &Term, shared: &[&Term]) -> Self {
        let producer = match term {
            _ if shared.contains(&term) => None,
            Term::Op(Op::Fneg, _, operands) => Self::of(&operands[0], shared).producer,
            Term::Op(op, ..) => Some(*op),
            Term::Constant(..) => Some(Op::Const),
            Term::Variable(..) => None,
        };
        Self { ty: term.ty(), producer }
    }
}

/// The price of one operation.
pub fn of_operation(op: Op, operands: &[Source], model: &Model) -> f64 {
    let made_by = |wanted: &dyn Fn(Op) -> bool| operands.iter().any(|operand| operand.producer.is_some_and(wanted));
    let key = match op {
        _ if model.is_modifier(op) => return FREE,
        Op::Fadd if made_by(&|op| op == Op::Fmul) => return FREE,
        Op::Fsat if made_by(&|op| model.saturates(op)) => return FREE,
        _ if op.divides_integers() && operands[1].producer == Some(Op::Const) => CostKey::DivideByConstant,
        Op::Fdot => CostKey::Op(Op::Ffma),
        _ => CostKey::Op(op),
    };
    let lanes = operands.iter().map(|operand| operand.ty.lanes).max().filter(|_| !model.features.vec4).unwrap_or(1);
    let unit = model.price(CostKey::Op(Op::Fadd)).under(model.objective).max(FREE);
    (f64::from(lanes) * model.price(key).under(model.objective) / unit).max(FREE)
}

/// The price of all that a term computes, but for its `shared` parts, in additions.
pub fn of_term(term: &Term, shared: &[&Term], model: &Model) -> f64 {
    let (mut paid, mut pending, mut total) = (shared.to_vec(), vec![term], 0.0);
    while let Some(part) = pending.pop() {
        if let Term::Op(op, _, operands) = part
            && !paid.contains(&part)
        {
            total += of_operation(*op, &operands.iter().map(|it| Source::of(it, shared)).collect::<Vec<_>>(), model);
            paid.push(part);
            pending.extend(operands);
        }
    }
    total
}
