//! What one instruction can do: how many lanes, which modifiers and constants, and which two operations at once.
//!
//! Extraction, packing and the listing all ask here, so that they price the same machine.

use super::Model;
use crate::ir::{Freedoms, Node, Op, Scalar, Type};

/// The constants that an instruction's encoding has a code for, so that any number of them fit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InlineConstants {
    /// The lowest and the highest integer.
    pub integers: [i64; 2],
    /// The floats, without their sign.
    pub floats: Vec<f64>,
}

impl Model {
    /// The operations that can be modifiers on a source.
    pub(crate) const MODIFIERS: [Op; 5] = [Op::Fneg, Op::Fabs, Op::Ineg, Op::Inot, Op::Swizzle];

    /// How many lanes of type `ty` one instruction writes. `None` is a move.
    pub(crate) fn width(&self, op: Option<Op>, ty: Type) -> u8 {
        match op {
            Some(op) if self.one_lane.contains(&op) => 1,
            _ if self.features.vec4 => Type::MAX_LANES,
            _ if self.features.packed_16 && ty.bits == 16 && op.is_none_or(has_packed_form) => 2,
            _ => 1,
        }
    }

    /// Whether an operation is free on the source of some others.
    pub(crate) fn is_modifier(&self, op: Op) -> bool {
        match op {
            Op::Fneg | Op::Fabs => self.features.source_modifiers,
            Op::Ineg | Op::Inot => self.features.integer_modifiers,
            Op::Swizzle => self.features.vec4,
            _ => false,
        }
    }

    /// Whether `modifier` is free on a source of type `ty` that `reader` takes. Integer negation folds into arithmetic
    /// and `inot` into logic, but neither into the other.
    pub(crate) fn takes_modifier(&self, reader: Op, modifier: Op, ty: Type) -> bool {
        use Op::*;
        self.is_modifier(modifier)
            && match modifier {
                Ineg => matches!(reader, Iadd | Imul | Imin | Imax | Ilt | Ige),
                Inot => matches!(reader, Iand | Ior | Ixor) || ty.is_bool(),
                _ => true,
            }
    }

    /// Whether a byte or word extract is free on the source of `reader`.
    pub(crate) fn takes_extract(&self, reader: Op) -> bool {
        self.features.extract_sources && reader.converts_integer()
    }

    /// Whether the instruction of an operation has room for the modifiers of a result.
    pub(crate) fn modifies_result(producer: Op) -> bool {
        use Op::*;
        matches!(producer, Fadd | Fsub | Fmul | Fmulz | Ffma | Ffmaz | Flrp | Fdot | Fmin | Fmax | Fdiv)
            || matches!(producer, Ffloor | Fceil | Ftrunc | FroundEven)
            || matches!(producer, Frcp | Frsq | Fsqrt | Fexp2 | Flog2 | Fpow | Fsin | Fcos)
    }

    /// Whether `fsat` is free on the result of `producer`.
    pub(crate) fn saturates(&self, producer: Op) -> bool {
        self.features.saturate && Self::modifies_result(producer)
    }

    /// Whether multiplying a result by this constant is a modifier.
    pub(crate) fn is_output_scale(&self, factor: Scalar) -> bool {
        self.features.output_scale && [0.5, 2.0, 4.0].contains(&factor.float())
    }

    /// Whether an operation is encoded with three sources, which limits what they can be. A select reads its
    /// condition from a flag.
    pub(crate) fn is_three_source(op: Op) -> bool {
        op.signature().operands.len() == 3 && op != Op::Bcsel
    }

    /// Whether a constant fits any operand of any instruction.
    pub(crate) fn is_inline(&self, constant: Scalar) -> bool {
        let InlineConstants { integers: [lowest, highest], floats } = &self.inline;
        self.features.inline_constants
            && if constant.ty.is_float() {
                floats.iter().any(|&float| Scalar::from_float(constant.ty, float).float() == constant.float().abs())
            } else {
                (*lowest..=*highest).contains(&constant.signed())
            }
    }

    /// Whether an instruction has room for a literal: one constant that is not inline.
    pub(crate) fn takes_literal(&self, is_three_source: bool) -> bool {
        !is_three_source || self.features.three_source_immediates
    }

    /// Whether the constant lanes of one operand make a single literal. On vec4 that is one number, or four tiny floats.
    pub(crate) fn is_one_literal(&self, lanes: impl IntoIterator<Item = Scalar, IntoIter: Clone>) -> bool {
        let mut lanes = lanes.into_iter();
        let first = lanes.clone().next();
        !self.features.vec4 || lanes.clone().all(|lane| Some(lane) == first) || lanes.all(is_tiny_float)
    }

    /// Whether an instruction reads a vector straight from the uniform registers.
    pub(crate) fn takes_uniform_vector(&self, is_three_source: bool) -> bool {
        !is_three_source || self.features.three_source_uniforms
    }

    /// The operations that make one three-source instruction with `outer`, when it takes their result.
    pub(crate) fn absorbed_by(&self, outer: &Node) -> &'static [Op] {
        if outer.op == Op::Fadd && !may_contract(outer) { &[] } else { self.inner_operations(outer.op) }
    }

    /// Whether a driver makes one instruction of `inner` and an `outer` that absorbs its kind.
    pub(crate) fn fuses(&self, outer: Op, inner: &Node) -> bool {
        self.inner_operations(outer).contains(&inner.op) && (outer != Op::Fadd || may_contract(inner))
    }

    fn inner_operations(&self, outer: Op) -> &'static [Op] {
        let features = &self.features;
        match outer {
            Op::Fadd if self.has(Op::Ffma) => &[Op::Fmul],
            Op::Iadd if features.three_source_integers => &[Op::Iadd, Op::Ishl, Op::Ixor],
            Op::Ior if features.three_source_integers => &[Op::Ior, Op::Ishl, Op::Iand],
            Op::Ishl if features.three_source_integers => &[Op::Iadd],
            Op::Fmin | Op::Fmax if features.three_source_min_max => &[Op::Fmin, Op::Fmax],
            _ => &[],
        }
    }
}

fn may_contract(node: &Node) -> bool {
    node.mode.granted.contains(Freedoms::CONTRACT)
}

/// Whether a target with packed math does two 16-bit lanes of this operation at once.
fn has_packed_form(op: Op) -> bool {
    use Op::*;
    matches!(op, Fadd | Fmul | Ffma | Fmin | Fmax | Fneg | Fsat)
        || matches!(op, Iadd | Imul | Ineg | Iabs | Imin | Imax | Umin | Umax)
        || matches!(op, Iand | Ior | Ixor | Inot | Ishl | Ishr | Ushr)
}

/// Whether a constant fits the 8-bit floats of which a vec4 immediate holds four.
fn is_tiny_float(constant: Scalar) -> bool {
    // They have three bits of exponent and four of fraction.
    const SIZES: std::ops::RangeInclusive<f64> = 17.0 / 128.0..=31.0;
    const LOST_BITS: u32 = f32::MANTISSA_DIGITS - 1 - 4;
    let fits = |size: f64| size == 0.0 || (SIZES.contains(&size) && constant.bits.trailing_zeros() >= LOST_BITS);
    constant.ty == Type::F32 && fits(constant.float().abs())
}
