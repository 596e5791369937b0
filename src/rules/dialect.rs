//! Which operations a rule may bring into a shader that did not have them.
//!
//! Engines send SPIR-V through SPIRV-Cross to languages that lack some of its operations. `(v >> 4) & 31` compiles as
//! GLSL ES 3.00 and `bitfieldExtract(v, 4, 5)` does not, so a portable result uses no more than its input shows it may.

use super::Rule;
use crate::ir::{Function, Node, Op, Properties, Stage, Type};

/// How much a shading language has. Each has all of the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// Floats, booleans, and sums, products, quotients and comparisons of signed integers: GLSL ES 1.00.
    #[default]
    Basic,
    /// Unsigned integers, bitwise operations, shifts and more ways to round: GLSL ES 3.00 and GLSL 3.30.
    Integers,
    /// Bit fields and all else: GLSL ES 3.10 and GLSL 4.00.
    Full,
}

impl Dialect {
    /// The least that has an operation with a result of this type.
    pub fn with(op: Op, ty: Type) -> Self {
        use Op::*;
        match op {
            Ubfe | Ibfe | UbitfieldExtract | IbitfieldExtract => Self::Full,
            Bfi | BitfieldInsert | BitfieldReverse | BitCount | FindLsb | UfindMsb | IfindMsb | Ldexp => Self::Full,
            UaddCarry | UsubBorrow | UmulHigh | ImulHigh => Self::Full,
            UnpackUnorm4x8 | UnpackSnorm4x8 | UnpackUnorm2x16 | UnpackSnorm2x16 => Self::Full,
            PackHalf2x16 | PackHalf2x16Split | UnpackHalf2x16 | UnpackHalf2x16SplitX | UnpackHalf2x16SplitY => {
                Self::Full
            }
            Fsinh | Fcosh | Ftanh | Fasinh | Facosh | Fatanh | Fmodf | Frem | Urol | Uror => Self::Integers,
            UaddSat | UsubSat | IaddSat | IsubSat => Self::Integers,
            Inot | Iand | Ior | Ixor if ty.is_bool() => Self::Basic,
            Inot | Iand | Ior | Ixor | Ishl | Ishr | Ushr | ExtractU8 | ExtractI8 | ExtractU16 | ExtractI16 => {
                Self::Integers
            }
            Udiv | Umod | Umin | Umax | Ult | Uge | U2f32 | F2u32 => Self::Integers,
            Irem | Imod | Imin | Imax | Iabs | Isign | Ftrunc | FroundEven | Bitcast => Self::Integers,
            _ => Self::Basic,
        }
    }

    /// This one if it is more than `other`, and else the least.
    pub(super) fn beyond(self, other: Self) -> Self {
        if self > other { self } else { Self::Basic }
    }

    /// Only bit fields and operations on bits show anything. SPIRV-Cross spells many others out for a language that
    /// lacks them, and some are in one language of a tier and not in the other.
    fn shown_by_node(node: &Node) -> Self {
        use Op::*;
        match node.op {
            op if op.extracts_field() || op.counts_bits() || op == BitfieldInsert => Self::Full,
            Inot | Iand | Ior | Ixor | Ishl | Ishr | Ushr | Udiv | Umod | Ult | Uge | U2f32 | F2u32 | Bitcast => {
                Self::with(node.op, node.ty)
            }
            _ => Self::Basic,
        }
    }

    /// What a function shows of the languages that it is translated to.
    fn shown_by(function: &Function) -> Self {
        let nodes = (0..function.graph.len()).map(|index| &function.graph[index.into()]);
        match function.stage {
            Stage::Compute => Self::Full,
            Stage::Fragment => nodes.map(Self::shown_by_node).max().unwrap_or_default(),
            // A position must not depend on the rest of its shader, so here only what a rule matches counts.
            Stage::Vertex | Stage::Other => Self::Basic,
        }
    }
}

/// The operations that the SPIR-V of one function may gain.
#[derive(Clone, Copy, Debug)]
pub struct Repertoire {
    dialect: Dialect,
    preserves_special_values: bool,
}

impl Repertoire {
    /// That of a function as it was read. With `portable`, the result must translate wherever the input did.
    pub fn of(function: &Function, portable: bool) -> Self {
        let mut modes = (0..function.graph.len()).map(|index| function.graph[index.into()].mode);
        Self {
            dialect: if portable { Dialect::shown_by(function) } else { Dialect::Full },
            preserves_special_values: modes.any(|mode| mode.preserves_special_values()),
        }
    }

    /// Whether it has all of a dialect.
    pub fn has(self, dialect: Dialect) -> bool {
        dialect <= self.dialect
    }

    /// Whether a rule stays within it.
    pub fn admits(self, rule: &Rule) -> bool {
        let loses_special_values =
            || rule.lhs.ops().all(is_held_to_preserve) && !rule.rhs.ops().all(is_held_to_preserve);
        self.has(rule.dialect) && !(self.preserves_special_values && loses_special_values())
    }
}

/// Whether Vulkan makes an operation obey `SignedZeroInfNanPreserve`, or it computes no float.
fn is_held_to_preserve(op: Op) -> bool {
    use Op::*;
    matches!(op, Fadd | Fmul | F2f16 | F2f32 | F2f64) || !(op.has(Properties::MODE) || op == Fabs)
}
