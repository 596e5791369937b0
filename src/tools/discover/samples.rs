//! Running terms on sample inputs. Floats are doubles here, so that an identity of the reals holds to many digits.

use smallvec::SmallVec;

use super::range::Range;
use super::term::{Term, VECTOR_LANES};
use crate::ir::{Mode, Node, Op, Operand, Scalar, Type, evaluate_lane, evaluate_splats};
use crate::tools::check::Edges;

const F64: Type = Type::float(64);
/// Far above the rounding of a few operations on doubles, and far below that of one on floats.
const RELATIVE_ERROR: f64 = 1e-10;
/// What may be left of a sum of everyday values that cancels.
const ABSOLUTE_ERROR: f64 = 1e-13;

/// A value in each lane of each row; a scalar has the same in all lanes of a row. `None` is undefined.
pub type Column = Vec<Option<Scalar>>;

pub fn widened(value: Scalar) -> Scalar {
    if value.ty.is_float() { Scalar::from_float(F64, value.float()) } else { value }
}

/// One lane of an operation on [`widened`] values. A conversion still rounds, since that is its purpose.
pub fn lane(op: Op, ty: Type, args: &[Scalar]) -> Option<Scalar> {
    if op.is_compound() {
        return evaluate_splats(&Node::new(op, F64, &[], Mode::FREE, 0), args.iter().map(|arg| arg.ty), args);
    }
    match op.signature().operands {
        _ if !ty.is_float() => evaluate_lane(op, ty, args),
        [_] if matches!(op.signature().result, Operand::Sized(_)) => evaluate_lane(op, ty, args).map(widened),
        _ => evaluate_lane(op, F64, args),
    }
}

/// Whether a lane holds a finite value. Of any other, the freedoms say what may become, and the checker judges that.
pub fn is_ordinary(value: Option<Scalar>) -> bool {
    value.is_some_and(|value| !value.ty.is_float() || value.float().is_finite())
}

/// Whether `found` may stand for `wanted`.
pub fn stands_for(found: Option<Scalar>, wanted: Option<Scalar>) -> bool {
    match (found, wanted) {
        (Some(a), Some(b)) if b.ty.is_float() && b.float().is_finite() => {
            (a.float() - b.float()).abs() <= RELATIVE_ERROR * b.float().abs() + ABSOLUTE_ERROR
        }
        _ => found == wanted || !is_ordinary(wanted),
    }
}

/// An operation on whole columns, whose rows have `lanes` lanes.
pub fn apply(op: Op, ty: Type, operands: &[&Column], lanes: usize) -> Column {
    if op == Op::Fdot {
        let products = apply(Op::Fmul, ty, operands, lanes);
        let sum = |row: &[Option<Scalar>]| row.iter().try_fold(0.0, |sum, product| Some(sum + (*product)?.float()));
        return products
            .chunks(lanes)
            .flat_map(|row| vec![sum(row).map(|sum| Scalar::from_float(F64, sum)); lanes])
            .collect();
    }
    let at = |place: usize| {
        if op == Op::Bcsel {
            return operands[if operands[0][place]?.bits == 1 { 1 } else { 2 }][place];
        }
        let mut args = [operands[0][place]?; Node::MAX_ARGS];
        for (arg, operand) in args.iter_mut().zip(operands).skip(1) {
            *arg = operand[place]?;
        }
        lane(op, ty, &args[..operands.len()])
    };
    (0..operands[0].len()).map(at).collect()
}

/// Rows of inputs for the variables of a term.
pub struct Samples {
    pub lanes: usize,
    pub rows: usize,
    /// By variable, each in its own type.
    pub inputs: Vec<Column>,
}

impl Samples {
    /// Seeded inputs within `ranges`, rich in the neighbours of the term's constants, of `hints`, and of each other.
    pub fn draw(term: &Term, ranges: &[Range], hints: &[Scalar], rows: usize, seed: u64) -> Self {
        let lanes = if term.parts().all(|part| part.ty().is_scalar()) { 1 } else { VECTOR_LANES.into() };
        let (mut edges, mut samples) = (Edges::new(seed, true), Self { lanes, rows, inputs: Vec::new() });
        let constants: Vec<Scalar> = term.constants().chain(hints.iter().copied()).collect();
        for number in 0..term.variable_count() {
            let ty = term.type_of(number).unwrap_or(Type::BOOL);
            let mut column: Column = Vec::with_capacity(rows * lanes);
            for place in 0..rows * lanes {
                let known = constants.iter().copied().chain(samples.inputs.iter().filter_map(|other| other[place]));
                let known: SmallVec<[Scalar; 8]> = known.filter(|value| value.ty == ty.scalar()).collect();
                let is_copy = ty.is_scalar() && place % lanes > 0;
                column.push(if is_copy { column[place - 1] } else { Some(value(&mut edges, ty, &known)) });
            }
            samples.inputs.push(column);
            let confined = ranges.get(number as usize).map(|range| range.confining(Term::Variable(ty, number)));
            if let Some(confined) = confined.filter(|confined| !confined.operands().is_empty()) {
                let narrowed =
                    |value: Scalar| if ty.is_float() { Scalar::from_float(ty, value.float()) } else { value };
                samples.inputs[number as usize] =
                    samples.run(&confined).into_iter().map(|it| it.map(narrowed)).collect();
            }
        }
        samples
    }

    /// Only these rows.
    pub fn selecting(&self, rows: &[usize]) -> Self {
        let select =
            |column: &Column| rows.iter().flat_map(|row| &column[row * self.lanes..][..self.lanes]).copied().collect();
        Self { lanes: self.lanes, rows: rows.len(), inputs: self.inputs.iter().map(select).collect() }
    }

    pub fn run(&self, term: &Term) -> Column {
        match *term {
            Term::Variable(_, number) => self.inputs[number as usize].iter().map(|value| value.map(widened)).collect(),
            Term::Constant(ty, bits) => vec![Some(widened(Scalar { ty, bits })); self.rows * self.lanes],
            Term::Op(op, ty, ref operands) => {
                let columns: Vec<Column> = operands.iter().map(|operand| self.run(operand)).collect();
                apply(op, ty, &columns.iter().collect::<Vec<_>>(), self.lanes)
            }
        }
    }

    /// Whether `right` may stand for `left` in every row.
    pub fn agree(&self, left: &Term, right: &Term) -> bool {
        self.run(right).into_iter().zip(self.run(left)).all(|(found, wanted)| stands_for(found, wanted))
    }
}

fn value(edges: &mut Edges, ty: Type, known: &[Scalar]) -> Scalar {
    let value = match edges.below(4) {
        0 if !known.is_empty() => {
            let neighbour = edges.pick(known);
            edges.near(neighbour)
        }
        1 | 2 if ty.is_float() => edges.everyday_float(ty, true),
        _ => edges.scalar(ty),
    };
    if is_ordinary(Some(value)) { value } else { edges.everyday_float(ty, true) }
}
