//! The conditions after `:when`, decided from [`Facts`].

use smallvec::SmallVec;

use super::pattern::{Helper, Pattern, VarId, typed_operands};
use crate::analysis::facts::Facts;
use crate::ir::{Mode, Node, Op, Type, Value};

/// The type and facts of what each variable matched.
pub type Bindings<'a> = &'a [(Type, &'a Facts)];

/// A condition. A rule fires only where it is known to hold in every lane; so `(not c)` asks that `c` be
/// known to fail, not merely unproved.
#[derive(Clone, Debug, PartialEq)]
pub enum Guard {
    /// `(and ...)`. Without parts, it always holds.
    All(Vec<Guard>),
    /// `(or ...)`
    Any(Vec<Guard>),
    /// `(not ...)`
    Not(Box<Guard>),
    /// What sort of thing a variable matched.
    Is(Sort, VarId),
    /// A property of the values.
    Has(Property, Pattern),
    /// A comparison of floats, or of signed integers.
    Compare(Comparison, Box<[Pattern; 2]>),
    /// A boolean expression.
    Holds(Pattern),
}

/// What can be said of a variable without looking at its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// Every lane is a constant.
    Const,
    /// All invocations are known to see the same value.
    Uniform,
    /// One lane.
    Scalar,
    /// Several lanes, one column.
    Vector,
    /// Several columns.
    Matrix,
    /// Floats.
    Float,
    /// Integers, other than booleans.
    Int,
    /// Booleans.
    Bool,
}

/// A property of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// A float that rounding leaves alone.
    Integral,
    /// A float that is neither infinite nor NaN.
    Finite,
    /// A float that is not NaN.
    NotNan,
    /// The sign bit is clear, or the value is NaN.
    NotNegative,
    /// See [`Facts::is_power_of_two`].
    PowerOfTwo,
}

/// `<`, `<=`, `>`, `>=`, `=` or `!=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    float: Op,
    int: Op,
    swapped: bool,
}

impl Sort {
    pub(super) const NAMES: [(&str, Self); 8] = [
        ("const", Self::Const),
        ("uniform", Self::Uniform),
        ("scalar", Self::Scalar),
        ("vector", Self::Vector),
        ("matrix", Self::Matrix),
        ("float", Self::Float),
        ("int", Self::Int),
        ("bool", Self::Bool),
    ];

    /// The answer, if the type decides it.
    pub(crate) fn of_type(self, ty: Type) -> Option<bool> {
        Some(match self {
            Self::Const | Self::Uniform => return None,
            Self::Scalar => ty.is_scalar(),
            Self::Vector => !ty.is_scalar() && !ty.is_matrix(),
            Self::Matrix => ty.is_matrix(),
            Self::Float => ty.is_float(),
            Self::Int => !ty.is_float() && !ty.is_bool(),
            Self::Bool => ty.is_bool(),
        })
    }
}

impl Property {
    pub(super) const NAMES: [(&str, Self); 5] = [
        ("integral", Self::Integral),
        ("finite", Self::Finite),
        ("not-nan", Self::NotNan),
        ("not-negative", Self::NotNegative),
        ("power-of-two", Self::PowerOfTwo),
    ];

    fn decide(self, ty: Type, facts: &Facts) -> Option<bool> {
        let values = facts.interval();
        let known = match self {
            Self::Integral => facts.is_integral(),
            Self::Finite => !facts.may_be_nan() && values.low.is_finite() && values.high.is_finite(),
            Self::NotNan => !facts.may_be_nan(),
            Self::NotNegative if ty.is_float() => values.low.is_sign_positive(),
            Self::NotNegative => facts.signed_range().0 >= 0,
            Self::PowerOfTwo => facts.is_power_of_two(),
        };
        (known || facts.constant().is_some()).then_some(known)
    }
}

impl Comparison {
    pub(super) const NAMES: [(&str, Self); 6] = [
        ("<", Self { float: Op::Flt, int: Op::Ilt, swapped: false }),
        (">", Self { float: Op::Flt, int: Op::Ilt, swapped: true }),
        (">=", Self { float: Op::Fge, int: Op::Ige, swapped: false }),
        ("<=", Self { float: Op::Fge, int: Op::Ige, swapped: true }),
        ("=", Self { float: Op::Feq, int: Op::Ieq, swapped: false }),
        ("!=", Self { float: Op::Fneu, int: Op::Ine, swapped: false }),
    ];

    /// The operation that compares values of type `ty`, and its operands in order.
    pub(crate) fn spell(self, ty: Type, sides: &[Pattern; 2]) -> (Op, [&Pattern; 2]) {
        let first = usize::from(self.swapped);
        (if ty.is_float() { self.float } else { self.int }, [&sides[first], &sides[1 - first]])
    }
}

impl Guard {
    /// The guard of a rule without `:when`.
    pub const ALWAYS: Self = Self::All(Vec::new());

    /// Whether the condition holds in every lane, or fails in every lane; `None` if neither is known.
    pub fn decide(&self, bindings: Bindings<'_>) -> Option<bool> {
        let type_of = |id: VarId| bindings[id].0;
        match self {
            Self::All(parts) => combine(parts, bindings, false),
            Self::Any(parts) => combine(parts, bindings, true),
            Self::Not(inner) => inner.decide(bindings).map(|holds| !holds),
            Self::Is(Sort::Const, id) => Some(bindings[*id].1.is_constant()),
            Self::Is(Sort::Uniform, id) => Some(bindings[*id].1.is_uniform()),
            Self::Is(sort, id) => sort.of_type(type_of(*id)),
            Self::Has(property, pattern) => {
                let ty = pattern.lone_type(&type_of);
                property.decide(ty, &facts(pattern, ty, bindings)?)
            }
            Self::Compare(comparison, sides) => {
                let ty = Pattern::common_type(sides.iter(), &type_of);
                let (op, sides) = comparison.spell(ty, sides);
                apply(op, sides.into_iter().map(|side| (side, ty)), Type::BOOL, bindings)?.truth()
            }
            Self::Holds(pattern) => facts(pattern, Type::BOOL, bindings)?.truth(),
        }
    }

    /// The conditions that must all hold.
    pub fn conjuncts(&self) -> &[Guard] {
        if let Self::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// The conditions under all `and`, `or` and `not`, each with the answer that helps the whole to hold.
    pub fn leaves(&self) -> Vec<(&Guard, bool)> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Not(inner) => inner.leaves().into_iter().map(|(leaf, wanted)| (leaf, !wanted)).collect(),
            leaf => vec![(leaf, true)],
        }
    }

    /// The patterns anywhere inside.
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.leaves().into_iter().flat_map(|(leaf, _)| match leaf {
            Self::Has(_, pattern) | Self::Holds(pattern) => std::slice::from_ref(pattern),
            Self::Compare(_, sides) => &sides[..],
            _ => &[],
        })
    }
}

/// `decisive` is the answer of a part that settles the whole.
fn combine(parts: &[Guard], bindings: Bindings<'_>, decisive: bool) -> Option<bool> {
    let mut answer = Some(!decisive);
    for part in parts {
        match part.decide(bindings) {
            Some(holds) if holds == decisive => return Some(decisive),
            Some(_) => {}
            None => answer = None,
        }
    }
    answer
}

/// What is known of a pattern whose lanes have the type `ty`; `None` if they cannot.
fn facts(pattern: &Pattern, ty: Type, bindings: Bindings<'_>) -> Option<Facts> {
    let type_of = |id: VarId| bindings[id].0;
    match pattern {
        Pattern::Var(id) => (type_of(*id).scalar() == ty).then(|| *bindings[*id].1),
        Pattern::Literal(literal) => literal.at(ty).map(Facts::exactly),
        Pattern::Computed(computed) if computed.helper == Helper::Const => facts(&computed.operand, ty, bindings),
        Pattern::Computed(computed) => {
            computed.value(ty, &type_of, &|id| bindings[id].1.constant()).map(Facts::exactly)
        }
        Pattern::Op(op, operands) => apply(*op, typed_operands(*op, operands, ty, &type_of), ty, bindings),
    }
}

fn apply<'a>(
    op: Op,
    operands: impl Iterator<Item = (&'a Pattern, Type)>,
    ty: Type,
    bindings: Bindings<'_>,
) -> Option<Facts> {
    let (mut types, mut known, mut ids) =
        (SmallVec::<[_; 3]>::new(), SmallVec::<[_; 3]>::new(), SmallVec::<[_; 3]>::new());
    for (index, (operand, ty)) in operands.enumerate() {
        types.push(ty);
        known.push(facts(operand, ty, bindings)?);
        ids.push(Value::from(if let Pattern::Var(id) = operand { *id } else { bindings.len() + index }));
    }
    op.result_type(&types).filter(|&result| result == ty)?;
    let operands: SmallVec<[(Type, &Facts); 3]> = types.iter().copied().zip(&known).collect();
    Some(Facts::of(&Node::new(op, ty, &ids, Mode::FREE, 0), &operands))
}
