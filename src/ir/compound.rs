//! Compound operations spelled in simpler ones. These spellings are their meaning.

mod bits;
mod fallback;

use std::f64::consts::{LN_2, LOG2_E};

use smallvec::SmallVec;

use super::op::Meaning;
use super::{Builder, Function, Graph, Mode, Node, Op, Scalar, Value};
pub(super) use bits::{insert_field, pack_halves, unpack_halves, unpack_snorm, unpack_unorm};

pub(super) type Expansion = fn(&mut Speller<'_>, &[Value]) -> Value;

/// A compound operation, or a lane-wise one on matrices, one step simpler; `None` for any other node.
pub fn expand(builder: &mut dyn Builder, node: Node) -> Option<Value> {
    if let Meaning::Compound(expansion) = node.op.meaning() {
        return Some(expansion(&mut Speller { builder, mode: node.mode }, node.args()));
    }
    (node.op.is_lanewise() && node.ty.is_matrix()).then(|| {
        let columns = (0..node.ty.columns).map(|index| {
            let mut column = node.map(|arg| builder.column(arg, index));
            column.ty.columns = 1;
            builder.add(column)
        });
        let columns: SmallVec<[Value; 4]> = columns.collect();
        builder.mat(&columns)
    })
}

/// Spells out every compound operation and all arithmetic on matrices, but for the nodes to `keep`.
pub(crate) fn expand_compounds(function: &mut Function, keep: &dyn Fn(&Node) -> bool) {
    function.rewrite(&function.slots(), |graph, _, node| Expander { graph, keep }.add(node));
}

struct Expander<'a> {
    graph: &'a mut Graph,
    keep: &'a dyn Fn(&Node) -> bool,
}

impl Builder for Expander<'_> {
    fn node(&self, value: Value) -> Node {
        self.graph[value]
    }

    fn intern(&mut self, node: Node) -> Value {
        let expanded = if (self.keep)(&node) { None } else { expand(self, node) };
        expanded.unwrap_or_else(|| self.graph.intern(node))
    }
}

/// Adds `node` as scalar operations, gathered by `vec` and `mat`. Lane-wise compounds are expanded too,
/// unless `keep` holds for them.
pub fn scalarize(builder: &mut dyn Builder, node: Node, keep: &dyn Fn(Op) -> bool) -> Value {
    Scalarizer { builder, keep }.add(node)
}

struct Scalarizer<'a> {
    builder: &'a mut dyn Builder,
    keep: &'a dyn Fn(Op) -> bool,
}

impl Builder for Scalarizer<'_> {
    fn node(&self, value: Value) -> Node {
        self.builder.node(value)
    }

    fn intern(&mut self, node: Node) -> Value {
        let kept = node.op.is_lanewise() && !node.ty.is_matrix() && (self.keep)(node.op);
        if let Some(expanded) = if kept { None } else { expand(self, node) } {
            return expanded;
        }
        if !node.op.is_lanewise() || node.ty.is_scalar() {
            return self.builder.intern(node);
        }
        let lanes = (0..node.ty.lanes).map(|lane| {
            let mut scalar = node.map(|arg| self.builder.lane(arg, lane));
            scalar.ty.lanes = 1;
            self.builder.intern(scalar)
        });
        let lanes: SmallVec<[Value; 4]> = lanes.collect();
        self.builder.vec(&lanes)
    }
}

/// A builder with the mode of the operation being expanded.
pub(super) struct Speller<'a> {
    builder: &'a mut dyn Builder,
    mode: Mode,
}

impl Speller<'_> {
    fn op<const N: usize>(&mut self, op: Op, args: [Value; N]) -> Value {
        self.builder.op(op, &args, self.mode)
    }

    fn float_like(&mut self, like: Value, number: f64) -> Value {
        self.builder.float(self.builder.ty(like), number)
    }

    /// An integer of the size of `like`'s lanes.
    fn integer_like(&mut self, like: Value, bits: u64) -> Value {
        self.builder.constant(Scalar::new(self.builder.ty(like), bits))
    }

    /// `op(value, number)`, on integers of one size.
    fn with(&mut self, op: Op, value: Value, number: u64) -> Value {
        let number = self.integer_like(value, number);
        self.op(op, [value, number])
    }

    fn scaled(&mut self, value: Value, factor: f64) -> Value {
        let factor = self.float_like(value, factor);
        self.op(Op::Fmul, [value, factor])
    }

    /// Sums from the last pair to the first, as Mesa does, so that a last factor of 1 costs nothing.
    fn sum_of_products(&mut self, left: &[Value], right: &[Value]) -> Value {
        let last = left.len() - 1;
        let mut sum = self.op(Op::Fmul, [left[last], right[last]]);
        for index in (0..last).rev() {
            let product = self.op(Op::Fmul, [left[index], right[index]]);
            sum = self.op(Op::Fadd, [product, sum]);
        }
        sum
    }

    fn columns(&mut self, matrix: Value) -> Vec<Value> {
        (0..self.builder.ty(matrix).columns).map(|index| self.builder.column(matrix, index)).collect()
    }

    fn cells(&mut self, matrix: Value) -> Vec<Vec<Value>> {
        self.columns(matrix).into_iter().map(|column| self.builder.scalars(column).to_vec()).collect()
    }

    /// The signed minor that leaves out one column and one row.
    fn cofactor(&mut self, cells: &[Vec<Value>], column: usize, row: usize) -> Value {
        let mut minor = cells.to_vec();
        minor.remove(column);
        if minor.len() == 3 && column > 1 {
            // A cyclic shift keeps the determinant, and leaves twelve distinct 2x2 minors in all.
            minor.rotate_right(1);
        }
        minor.iter_mut().for_each(|cells| _ = cells.remove(row));
        let value = self.determinant(&minor);
        if (column + row) % 2 == 1 { self.op(Op::Fneg, [value]) } else { value }
    }

    fn determinant(&mut self, cells: &[Vec<Value>]) -> Value {
        if cells.len() == 1 {
            return cells[0][0];
        }
        let cofactors: Vec<Value> = (0..cells.len()).map(|row| self.cofactor(cells, 0, row)).collect();
        self.sum_of_products(&cells[0], &cofactors)
    }
}

pub(super) fn modulo(s: &mut Speller<'_>, args: &[Value]) -> Value {
    rest_after(s, Op::Ffloor, args)
}

pub(super) fn remainder(s: &mut Speller<'_>, args: &[Value]) -> Value {
    rest_after(s, Op::Ftrunc, args)
}

fn rest_after(s: &mut Speller<'_>, rounding: Op, args: &[Value]) -> Value {
    let quotient = s.op(Op::Fdiv, [args[0], args[1]]);
    let whole = s.op(rounding, [quotient]);
    let multiple = s.op(Op::Fmul, [args[1], whole]);
    s.op(Op::Fsub, [args[0], multiple])
}

pub(super) fn mix(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let one = s.float_like(args[2], 1.0);
    let rest = s.op(Op::Fsub, [one, args[2]]);
    s.sum_of_products(&args[..2], &[rest, args[2]])
}

pub(super) fn exp(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let exponent = s.scaled(args[0], LOG2_E);
    s.op(Op::Fexp2, [exponent])
}

pub(super) fn log(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let binary = s.op(Op::Flog2, [args[0]]);
    s.scaled(binary, LN_2)
}

pub(super) fn step(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let below = s.op(Op::Flt, [args[1], args[0]]);
    let (zero, one) = (s.float_like(args[0], 0.0), s.float_like(args[0], 1.0));
    s.op(Op::Bcsel, [below, zero, one])
}

pub(super) fn smoothstep(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (offset, width) = (s.op(Op::Fsub, [args[2], args[0]]), s.op(Op::Fsub, [args[1], args[0]]));
    let ratio = s.op(Op::Fdiv, [offset, width]);
    let t = s.op(Op::Fsat, [ratio]);
    let (slope, three) = (s.scaled(t, -2.0), s.float_like(t, 3.0));
    let linear = s.op(Op::Fadd, [slope, three]);
    let quadratic = s.op(Op::Fmul, [t, linear]);
    s.op(Op::Fmul, [t, quadratic])
}

pub(super) fn dot(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (left, right) = (s.builder.scalars(args[0]), s.builder.scalars(args[1]));
    s.sum_of_products(&left, &right)
}

pub(super) fn length(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let squared = s.op(Op::Fdot, [args[0], args[0]]);
    s.op(Op::Fsqrt, [squared])
}

pub(super) fn distance(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let difference = s.op(Op::Fsub, [args[0], args[1]]);
    length(s, &[difference])
}

pub(super) fn normalize(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let squared = s.op(Op::Fdot, [args[0], args[0]]);
    let scale = s.op(Op::Frsq, [squared]);
    s.op(Op::Fmul, [args[0], scale])
}

pub(super) fn cross(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let products = [([1, 2, 0], [2, 0, 1]), ([2, 0, 1], [1, 2, 0])].map(|(left, right)| {
        let factors = [s.builder.swizzle(args[0], &left), s.builder.swizzle(args[1], &right)];
        s.op(Op::Fmul, factors)
    });
    s.op(Op::Fsub, products)
}

pub(super) fn reflect(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let along = s.op(Op::Fdot, [args[0], args[1]]);
    let twice = s.scaled(along, -2.0);
    let offset = s.op(Op::Fmul, [args[1], twice]);
    s.op(Op::Fadd, [offset, args[0]])
}

pub(super) fn refract(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (incident, normal, ratio) = (args[0], args[1], args[2]);
    let (zero, one, cosine) = (s.float_like(ratio, 0.0), s.float_like(ratio, 1.0), s.op(Op::Fdot, [normal, incident]));
    let [cosine_squared, ratio_squared] = [cosine, ratio].map(|value| s.op(Op::Fmul, [value, value]));
    let sine_squared = s.op(Op::Fsub, [one, cosine_squared]);
    let bent = s.op(Op::Fmul, [ratio_squared, sine_squared]);
    let rest = s.op(Op::Fsub, [one, bent]);
    let terms = [s.op(Op::Fmul, [ratio, cosine]), s.op(Op::Fsqrt, [rest])];
    let depth = s.op(Op::Fadd, terms);
    let parts = [s.op(Op::Fmul, [incident, ratio]), s.op(Op::Fmul, [normal, depth])];
    let (refracted, reflects) = (s.op(Op::Fsub, parts), s.op(Op::Flt, [rest, zero]));
    s.op(Op::Bcsel, [reflects, zero, refracted])
}

pub(super) fn face_forward(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (along, zero) = (s.op(Op::Fdot, [args[2], args[1]]), s.float_like(args[0], 0.0));
    let (faces, flipped) = (s.op(Op::Flt, [along, zero]), s.op(Op::Fneg, [args[0]]));
    s.op(Op::Bcsel, [faces, args[0], flipped])
}

pub(super) fn direction(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let sizes: Vec<Value> = s.builder.scalars(args[0]).into_iter().map(|lane| s.op(Op::Fabs, [lane])).collect();
    let largest = sizes[1..].iter().fold(sizes[0], |largest, &size| s.op(Op::Fmax, [largest, size]));
    s.op(Op::Fdiv, [args[0], largest])
}

pub(super) fn matrix_product(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let (left, right) = (s.columns(args[0]), s.columns(args[1]));
    if let [row] = left[..] {
        let dots: Vec<Value> = right.iter().map(|&column| s.op(Op::Fdot, [row, column])).collect();
        return s.builder.vec(&dots);
    }
    let columns = right.iter().map(|&column| {
        let weights = s.builder.scalars(column);
        s.sum_of_products(&left, &weights)
    });
    let columns: Vec<Value> = columns.collect();
    s.builder.mat(&columns)
}

pub(super) fn transpose(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let cells = s.cells(args[0]);
    let row = |index: usize| cells.iter().map(|column| column[index]).collect::<Vec<Value>>();
    let rows: Vec<Value> = (0..cells[0].len()).map(|index| s.builder.vec(&row(index))).collect();
    s.builder.mat(&rows)
}

pub(super) fn determinant(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let cells = s.cells(args[0]);
    s.determinant(&cells)
}

pub(super) fn inverse(s: &mut Speller<'_>, args: &[Value]) -> Value {
    let cells = s.cells(args[0]);
    let determinant = s.determinant(&cells);
    let scale = s.op(Op::Frcp, [determinant]);
    let columns = (0..cells.len()).map(|row| {
        let cofactors: Vec<Value> = (0..cells.len()).map(|column| s.cofactor(&cells, column, row)).collect();
        let adjugate = s.builder.vec(&cofactors);
        s.op(Op::Fmul, [adjugate, scale])
    });
    let columns: Vec<Value> = columns.collect();
    s.builder.mat(&columns)
}
