//! The typing rules of operations.

use super::{Kind, Op, Type};

/// The scalar type of an operand or a result. The unsized ones of a signature all have one bit size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A float of 16, 32 or 64 bits.
    Float,
    /// An integer of 8 to 64 bits.
    Int,
    /// An integer or a boolean.
    Logic,
    /// A float, an integer or a boolean.
    Any,
    /// As a result: a float for an integer operand, and the reverse.
    Flipped,
    /// Exactly this type.
    Sized(Type),
}

impl Operand {
    /// Whether a lane of type `ty` fits.
    pub fn admits(self, ty: Type) -> bool {
        match self {
            Self::Float => ty.is_float(),
            Self::Int => ty.kind == Kind::Int && !ty.is_bool(),
            Self::Logic => ty.kind == Kind::Int,
            Self::Any | Self::Flipped => ty.kind != Kind::Opaque,
            Self::Sized(wanted) => wanted == ty.scalar(),
        }
    }
}

/// How the lanes of a result follow from those of the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Each lane is computed alone. A scalar operand stands for all lanes.
    Lanewise,
    /// Vectors of one size give a scalar.
    Reduce,
    /// Vectors of one size give another of that size.
    Whole,
    /// The operation has a typing rule of its own.
    Special,
}

/// An operation's types.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// One entry an operand. `vec` and `mat` take two to four of their one entry.
    pub operands: &'static [Operand],
    /// The result's scalar type.
    pub result: Operand,
    /// The result's lanes.
    pub shape: Shape,
}

impl Op {
    /// The result's type for these operands, or `None` if they do not fit. Leaves and swizzles have none,
    /// because their operands do not decide it.
    pub fn result_type(self, args: &[Type]) -> Option<Type> {
        let signature = self.signature();
        let variadic = matches!(self, Op::Vec | Op::Mat);
        let counted = if variadic { (2..=4).contains(&args.len()) } else { args.len() == signature.operands.len() };
        if !counted || args.iter().any(|arg| arg.lanes > Type::MAX_LANES) {
            return None;
        }
        let mut shared = None;
        for (&operand, arg) in signature.operands.iter().cycle().zip(args) {
            let agrees = matches!(operand, Operand::Sized(_)) || *shared.get_or_insert(arg.scalar()) == arg.scalar();
            if !operand.admits(*arg) || !agrees {
                return None;
            }
        }
        let scalar = match (signature.result, shared) {
            (Operand::Sized(ty), _) => ty,
            (Operand::Flipped, Some(ty)) if ty.is_float() => Type::int(ty.bits),
            (Operand::Flipped, ty) => Type::float(ty.filter(|ty| ty.bits >= 16)?.bits),
            (_, ty) => ty?,
        };
        let (lanes, columns) = self.result_shape(args)?;
        Some(Type { lanes, columns, ..scalar })
    }

    fn result_shape(self, args: &[Type]) -> Option<(u8, u8)> {
        let shape = |ty: &Type| (ty.lanes, ty.columns);
        let (first, last) = (*args.first()?, *args.last()?);
        let alike = args.iter().all(|arg| shape(arg) == shape(&first));
        let vectors = alike && !first.is_matrix();
        let square = first.is_matrix() && first.lanes == first.columns;
        match (self.signature().shape, self) {
            (Shape::Lanewise, _) => {
                let widest = args.iter().max_by_key(|arg| arg.size())?;
                let fits = args.iter().all(|arg| arg.is_scalar() || shape(arg) == shape(widest));
                let linear = matches!(self, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fneg);
                (fits && (linear || !widest.is_matrix())).then(|| shape(widest))
            }
            (Shape::Reduce, _) => vectors.then_some((1, 1)),
            (_, Op::Frefract) => (!first.is_matrix() && args[1] == first && last.is_scalar()).then(|| shape(&first)),
            (Shape::Whole, _) => (vectors && (self != Op::Fcross || first.lanes == 3)).then(|| shape(&first)),
            (_, Op::Vec) => (alike && first.is_scalar()).then_some((args.len() as u8, 1)),
            (_, Op::Mat) => (vectors && first.lanes > 1).then_some((first.lanes, args.len() as u8)),
            (_, Op::Column) => first.is_matrix().then_some((first.lanes, 1)),
            (_, Op::Ftranspose) => first.is_matrix().then_some((first.columns, first.lanes)),
            (_, Op::Finverse) => square.then(|| shape(&first)),
            (_, Op::Fdeterminant) => square.then_some((1, 1)),
            (_, Op::PackHalf2x16) => (shape(&first) == (2, 1)).then_some((1, 1)),
            (_, Op::UnpackHalf2x16 | Op::UnpackUnorm2x16 | Op::UnpackSnorm2x16) => first.is_scalar().then_some((2, 1)),
            (_, Op::UnpackUnorm4x8 | Op::UnpackSnorm4x8) => first.is_scalar().then_some((4, 1)),
            (_, Op::Fmatmul) if first.is_matrix() => {
                (first.columns == last.lanes).then_some((first.lanes, last.columns))
            }
            (_, Op::Fmatmul) => (last.is_matrix() && first.lanes == last.lanes).then_some((last.columns, 1)),
            _ => None,
        }
    }
}
