//! The two sides of a rule, and the types of their parts.

use std::fmt;

use crate::ir::{Op, Operand, Scalar, Type};

/// An index into a rule's variables, and into the bindings of a match.
pub type VarId = usize;

/// A tree of operations over variables and literals. It is in the builder's normal form: no `fsub` or `isub`.
#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// Any value; the same one wherever the variable stands.
    Var(VarId),
    /// A constant, in every lane.
    Literal(Literal),
    /// An operation. `undef` is one without operands.
    Op(Op, Vec<Pattern>),
    /// A constant worked out when the rule fires. Never on a left side.
    Computed(Box<Computed>),
}

/// A number that takes its type from where it stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// Written with a point or an exponent, or `inf` or `nan`.
    Float(f64),
    /// A decimal whole number. It fits floats too, and 0 and -1 fit booleans.
    Int(i128),
    /// A hexadecimal integer.
    Hex(u64),
    /// `true` or `false`.
    Bool(bool),
}

/// A function of constants.
#[derive(Clone, Debug, PartialEq)]
pub struct Computed {
    /// What is done to the operand.
    pub helper: Helper,
    /// Operations over variables that are constants.
    pub operand: Pattern,
}

/// What a [`Computed`] does. All but `const` give an integer of the size wanted where they stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// The operand's value.
    Const,
    /// The operand's bit size. The operand need not be a constant.
    Bits,
    /// The place of an integer's highest set bit; undefined for 0.
    Log2,
    /// An integer, cut or extended with zeros.
    Cast,
}

impl Helper {
    pub(super) const NAMES: [(&str, Self); 4] =
        [("const", Self::Const), ("bits", Self::Bits), ("log2", Self::Log2), ("cast", Self::Cast)];
}

impl Literal {
    /// The literal as one lane of `ty`, unless it is of another kind or too large or small for that size.
    pub fn at(self, ty: Type) -> Option<Scalar> {
        match (self, ty.is_float()) {
            (Self::Float(number), true) => {
                let value = Scalar::from_float(ty, number);
                let kept = |test: fn(f64) -> bool| test(value.float()) == test(number);
                (kept(f64::is_infinite) && kept(|x| x == 0.0)).then_some(value)
            }
            (Self::Int(number), true) => Self::Float(number as f64).at(ty),
            (Self::Int(number), false) if ty.bits > 0 => {
                (-(1 << (ty.bits - 1))..1 << ty.bits).contains(&number).then(|| Scalar::new(ty, number as u64))
            }
            (Self::Hex(bits), false) => Self::Int(bits.into()).at(ty),
            (Self::Bool(truth), false) if ty.is_bool() => Some(Scalar::new(ty, truth.into())),
            _ => None,
        }
    }

    /// Whether a constant is this literal. Any NaN is `nan`, and `0.0` is not `-0.0`.
    pub fn matches(self, value: Scalar) -> bool {
        self.at(value.ty).is_some_and(|ours| ours.same(value))
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(number) if number.is_nan() => write!(f, "nan"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Hex(bits) => write!(f, "{bits:#x}"),
            Self::Bool(truth) => write!(f, "{truth}"),
        }
    }
}

/// The type of each variable.
pub(crate) type TypeOf<'a> = &'a dyn Fn(VarId) -> Type;

fn flipped(ty: Type) -> Type {
    if ty.is_float() { Type::int(ty.bits) } else { Type::float(ty.bits) }
}

impl Pattern {
    /// The patterns directly inside.
    pub fn operands(&self) -> &[Pattern] {
        match self {
            Self::Op(_, operands) => operands,
            Self::Computed(computed) => std::slice::from_ref(&computed.operand),
            Self::Var(_) | Self::Literal(_) => &[],
        }
    }

    /// The pattern and all inside it, each before its operands.
    pub fn parts(&self) -> impl Iterator<Item = &Pattern> {
        let mut stack: smallvec::SmallVec<[&Pattern; 8]> = smallvec::smallvec![self];
        std::iter::from_fn(move || stack.pop().inspect(|part| stack.extend(part.operands().iter().rev())))
    }

    /// The operations inside, with repeats.
    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.parts().filter_map(|part| if let Self::Op(op, _) = part { Some(*op) } else { None })
    }

    /// The variables inside, with repeats.
    pub fn variables(&self) -> impl Iterator<Item = VarId> {
        self.parts().filter_map(|part| if let Self::Var(id) = part { Some(*id) } else { None })
    }

    /// The scalar type, unless only the place where the pattern stands decides it.
    fn own_type(&self, type_of: TypeOf<'_>) -> Option<Type> {
        match self {
            Self::Var(id) => Some(type_of(*id).scalar()),
            Self::Literal(Literal::Bool(_)) => Some(Type::BOOL),
            Self::Computed(computed) if computed.helper == Helper::Const => computed.operand.own_type(type_of),
            Self::Literal(_) | Self::Computed(_) => None,
            Self::Op(op, operands) => match op.signature().result {
                Operand::Sized(ty) => Some(ty),
                Operand::Flipped => operands[0].own_type(type_of).map(flipped),
                _ => unsized_operands(*op, operands).find_map(|operand| operand.own_type(type_of)),
            },
        }
    }

    /// The scalar type of patterns that share one, where nothing around them decides it.
    pub(crate) fn common_type<'a>(patterns: impl Iterator<Item = &'a Pattern> + Clone, type_of: TypeOf<'_>) -> Type {
        let is_float = |part: &Pattern| matches!(part, Self::Literal(Literal::Float(_)));
        let by_spelling = || if patterns.clone().flat_map(Self::parts).any(is_float) { Type::F32 } else { Type::I32 };
        patterns.clone().find_map(|pattern| pattern.own_type(type_of)).unwrap_or_else(by_spelling)
    }

    /// The scalar type of a pattern that stands alone.
    pub(crate) fn lone_type(&self, type_of: TypeOf<'_>) -> Type {
        Self::common_type(std::iter::once(self), type_of)
    }
}

fn unsized_operands(op: Op, operands: &[Pattern]) -> impl Iterator<Item = &Pattern> + Clone {
    let typed = op.signature().operands.iter().cycle().zip(operands);
    typed.filter(|(wanted, _)| !matches!(wanted, Operand::Sized(_))).map(|(_, operand)| operand)
}

/// Each operand, with the scalar type it must have for the result to have the scalar type `result`.
pub(super) fn typed_operands<'a>(
    op: Op,
    operands: &'a [Pattern],
    result: Type,
    type_of: TypeOf<'_>,
) -> impl Iterator<Item = (&'a Pattern, Type)> + use<'a> {
    let signature = op.signature();
    let shared = match signature.result {
        Operand::Sized(_) => Pattern::common_type(unsized_operands(op, operands), type_of),
        Operand::Flipped => flipped(result),
        _ => result,
    };
    let shared = if signature.operands.first() == Some(&Operand::Float) { Type::float(shared.bits) } else { shared };
    let types = signature.operands.iter().cycle();
    operands.iter().zip(types.map(move |wanted| if let Operand::Sized(ty) = wanted { *ty } else { shared }))
}
