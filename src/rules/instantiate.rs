//! Building a pattern over the values that its variables matched.

use smallvec::SmallVec;

use super::pattern::{Computed, Helper, Pattern, TypeOf, VarId, typed_operands};
use crate::analysis::facts::least_normal;
use crate::ir::{Builder, Mode, Node, Op, Scalar, Shape, Type, Value, evaluate_splats};

/// How a [`Computed`] becomes a value of some scalar type.
pub(crate) type Compute<'a> = &'a dyn Fn(&mut Instance<'_>, &Computed, Type) -> Option<Value>;

/// A builder, and the values of a pattern's variables in it.
pub(crate) struct Instance<'a> {
    pub builder: &'a mut dyn Builder,
    pub bindings: &'a [Value],
    pub mode: Mode,
    pub compute: Compute<'a>,
}

impl Instance<'_> {
    /// The pattern as a value of exactly the type `root`.
    pub fn build_as(&mut self, pattern: &Pattern, root: Type) -> Option<Value> {
        let value = self.build(pattern, root.scalar())?;
        let value = if root.lanes <= Type::MAX_LANES { self.builder.splat(value, root.lanes) } else { value };
        let is_column = root.is_matrix() && pattern.variables().next().is_none();
        let value = if is_column { self.builder.mat(&[value; 4][..root.columns.into()]) } else { value };
        (self.builder.ty(value) == root).then_some(value)
    }

    /// The pattern as a value whose lanes have the type `ty`.
    pub fn build(&mut self, pattern: &Pattern, ty: Type) -> Option<Value> {
        let value = match pattern {
            Pattern::Var(id) => self.bindings[*id],
            Pattern::Literal(literal) => self.builder.constant(literal.at(ty)?),
            Pattern::Computed(computed) => (self.compute)(self, computed, ty)?,
            Pattern::Op(op, operands) => {
                let typed = typed_operands(*op, operands, ty, &|id| self.type_of(id));
                let mut args = SmallVec::<[Value; Node::MAX_ARGS]>::new();
                for (operand, ty) in typed {
                    args.push(self.build(operand, ty)?);
                }
                if matches!(op.signature().shape, Shape::Reduce | Shape::Whole) {
                    let vectors = if *op == Op::Frefract { &operands[..2] } else { operands };
                    self.splat_constants(vectors, &mut args);
                }
                self.builder.try_op(*op, &args, self.mode, 0)?
            }
        };
        (self.builder.ty(value).scalar() == ty).then_some(value)
    }

    pub fn type_of(&self, id: VarId) -> Type {
        self.builder.ty(self.bindings[id])
    }

    /// A literal stands for all lanes, also where a scalar does not.
    fn splat_constants(&mut self, operands: &[Pattern], args: &mut [Value]) {
        let lanes = args.iter().map(|&arg| self.builder.ty(arg).lanes).max().unwrap_or(1).min(Type::MAX_LANES);
        for (operand, arg) in operands.iter().zip(args) {
            if matches!(operand, Pattern::Literal(_) | Pattern::Computed(_)) {
                *arg = self.builder.splat(*arg, lanes);
            }
        }
    }

    /// A [`Compute`] that gives a constant, lane by lane.
    pub fn fold(&mut self, computed: &Computed, ty: Type) -> Option<Value> {
        let mut shape = ty;
        for part in computed.valued_variables().map(|id| self.type_of(id)).filter(|part| !part.is_scalar()) {
            let fits = !part.is_matrix() && part.lanes <= Type::MAX_LANES && [1, part.lanes].contains(&shape.lanes);
            shape = fits.then_some(ty.with_lanes(part.lanes))?;
        }
        let lanes: SmallVec<[Scalar; 4]> = (0..shape.size())
            .map(|lane| {
                let value_of = |id: VarId| self.builder.constants(self.bindings[id]).map(|all| all[lane % all.len()]);
                computed.value(ty, &|id| self.type_of(id), &value_of)
            })
            .collect::<Option<_>>()?;
        let lanes: SmallVec<[Value; 4]> = lanes.into_iter().map(|lane| self.builder.constant(lane)).collect();
        Some(self.builder.vec(&lanes))
    }
}

type ValueOf<'a> = &'a dyn Fn(VarId) -> Option<Scalar>;

impl Computed {
    /// The variables whose values are read, which must therefore be constants.
    pub(super) fn valued_variables(&self) -> impl Iterator<Item = VarId> {
        let mut stack: SmallVec<[&Pattern; 8]> = SmallVec::new();
        stack.extend((self.helper != Helper::Bits).then_some(&self.operand));
        std::iter::from_fn(move || {
            loop {
                match stack.pop()? {
                    Pattern::Var(id) => return Some(*id),
                    Pattern::Computed(inner) if inner.helper == Helper::Bits => {}
                    part => stack.extend(part.operands()),
                }
            }
        })
    }

    /// One lane's value, of the scalar type `ty`.
    pub(super) fn value(&self, ty: Type, type_of: TypeOf<'_>, value_of: ValueOf<'_>) -> Option<Scalar> {
        let inner = if self.helper == Helper::Const { ty } else { self.operand.lone_type(type_of) };
        let operand = || lane_value(&self.operand, inner, type_of, value_of);
        match self.helper {
            Helper::Const => operand(),
            Helper::Bits => Some(Scalar::new(ty, inner.bits.into())),
            Helper::Log2 => Some(Scalar::new(ty, operand()?.bits.checked_ilog2()?.into())),
            Helper::Cast => Some(Scalar::new(ty, operand()?.bits)),
        }
    }
}

fn lane_value(pattern: &Pattern, ty: Type, type_of: TypeOf<'_>, value_of: ValueOf<'_>) -> Option<Scalar> {
    let (op, operands) = match pattern {
        Pattern::Var(id) => return value_of(*id).filter(|value| value.ty == ty),
        Pattern::Literal(literal) => return literal.at(ty),
        Pattern::Computed(computed) => return computed.value(ty, type_of, value_of),
        Pattern::Op(op, operands) => (*op, operands),
    };
    let typed = typed_operands(op, operands, ty, type_of);
    let args: SmallVec<[Scalar; 3]> =
        typed.map(|(operand, ty)| lane_value(operand, ty, type_of, value_of)).collect::<Option<_>>()?;
    let types: SmallVec<[Type; 3]> = args.iter().map(|arg| arg.ty).collect();
    op.result_type(&types).filter(|&result| result == ty)?;
    let result = evaluate_splats(&Node::new(op, ty, &[], Mode::FREE, 0), types.into_iter(), &args)?;
    (!leaves_range(op, &args, result)).then_some(result)
}

/// Whether float arithmetic overflowed or underflowed. `(a * 1e30) * 1e30` is fine for a small `a`, and
/// `a * inf` is not, so such a constant is never made.
fn leaves_range(op: Op, args: &[Scalar], result: Scalar) -> bool {
    if !result.ty.is_float() || !args.iter().all(|arg| arg.ty.is_float() && arg.float().is_finite()) {
        return false;
    }
    let scales = matches!(op, Op::Fmul | Op::Fdiv | Op::Frcp | Op::Fexp2 | Op::Fexp | Op::Fpow | Op::F2f16 | Op::F2f32);
    let underflows =
        scales && result.float().abs() < least_normal(result.ty) && args.iter().all(|arg| arg.float() != 0.0);
    underflows || !result.float().is_finite()
}
