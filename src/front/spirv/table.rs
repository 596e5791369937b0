//! The operations that SPIR-V and the IR spell alike, for reading and for writing.

use ::spirv::{GlslStd450Op as Glsl, Op as Spv};

use crate::ir::{Op, Type};

/// A core instruction, or one of `GLSL.std.450`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Core(Spv),
    Glsl(Glsl),
}

macro_rules! alike {
    (core { $($core:ident $core_op:ident,)* } glsl { $($glsl:ident $glsl_op:ident,)* }) => {
        impl Code {
            /// The operation with the same operands and meaning.
            pub fn operation(self) -> Option<Op> {
                match self {
                    $(Self::Core(Spv::$core) => Some(Op::$core_op),)*
                    $(Self::Glsl(Glsl::$glsl) => Some(Op::$glsl_op),)*
                    _ => None,
                }
            }

            /// The inverse of [`Code::operation`].
            pub fn of(op: Op) -> Option<Self> {
                match op {
                    $(Op::$core_op => Some(Self::Core(Spv::$core)),)*
                    $(Op::$glsl_op => Some(Self::Glsl(Glsl::$glsl)),)*
                    _ => None,
                }
            }
        }
    };
}

alike! {
    core {
        Select Bcsel,
        FNegate Fneg, FAdd Fadd, FSub Fsub, FMul Fmul, FDiv Fdiv, FMod Fmod, Dot Fdot, Transpose Ftranspose,
        FOrdLessThan Flt, FOrdGreaterThanEqual Fge, FOrdEqual Feq, FUnordNotEqual Fneu,
        FOrdNotEqual Fneo, FUnordEqual Fequ, FRem Frem,
        SNegate Ineg, IAdd Iadd, ISub Isub, IMul Imul, UDiv Udiv, UMod Umod, SDiv Idiv, SRem Irem, SMod Imod,
        Not Inot, BitwiseAnd Iand, BitwiseOr Ior, BitwiseXor Ixor,
        ShiftLeftLogical Ishl, ShiftRightArithmetic Ishr, ShiftRightLogical Ushr,
        IEqual Ieq, INotEqual Ine, SLessThan Ilt, SGreaterThanEqual Ige, ULessThan Ult, UGreaterThanEqual Uge,
        BitFieldUExtract UbitfieldExtract, BitFieldSExtract IbitfieldExtract,
        BitFieldInsert BitfieldInsert, BitReverse BitfieldReverse, BitCount BitCount,
    }
    glsl {
        FAbs Fabs, FSign Fsign, Fma Ffma, Sqrt Fsqrt, InverseSqrt Frsq, Exp2 Fexp2, Log2 Flog2, Exp Fexp, Log Flog,
        Pow Fpow, Sin Fsin, Cos Fcos, FMin Fmin, FMax Fmax, Ldexp Ldexp,
        Tan Ftan, Asin Fasin, Acos Facos, Atan Fatan, Atan2 Fatan2,
        Sinh Fsinh, Cosh Fcosh, Tanh Ftanh, Asinh Fasinh, Acosh Facosh, Atanh Fatanh,
        Floor Ffloor, Ceil Fceil, Trunc Ftrunc, RoundEven FroundEven, Fract Ffract,
        FMix Flrp, Step Fstep, SmoothStep Fsmoothstep,
        Length Flength, Distance Fdistance, Normalize Fnormalize, Cross Fcross, Reflect Freflect,
        Determinant Fdeterminant, MatrixInverse Finverse, Refract Frefract, FaceForward Ffaceforward,
        SAbs Iabs, SSign Isign, SMin Imin, SMax Imax, UMin Umin, UMax Umax,
        FindILsb FindLsb, FindUMsb UfindMsb, FindSMsb IfindMsb,
        PackHalf2x16 PackHalf2x16, UnpackHalf2x16 UnpackHalf2x16, UnpackUnorm4x8 UnpackUnorm4x8,
        UnpackSnorm4x8 UnpackSnorm4x8, UnpackUnorm2x16 UnpackUnorm2x16, UnpackSnorm2x16 UnpackSnorm2x16,
    }
}

/// Whether every Vulkan device that has a type has this operation on it.
pub fn is_in_vulkan(op: Op, ty: Type) -> bool {
    use Op::*;
    match op {
        UbitfieldExtract | IbitfieldExtract | BitfieldInsert | BitfieldReverse => ty.bits == 32,
        BitCount | FindLsb | UfindMsb | IfindMsb => ty.bits == 32,
        Fexp2 | Flog2 | Fexp | Flog | Fpow | Fsin | Fcos | Ftan | Fasin | Facos | Fatan | Fatan2 => ty.bits < 64,
        Fsinh | Fcosh | Ftanh | Fasinh | Facosh | Fatanh => ty.bits < 64,
        _ => true,
    }
}

/// Each conversion, and the operations for its result sizes.
pub const CONVERSIONS: [(Spv, &[Op]); 7] = [
    (Spv::FConvert, &[Op::F2f16, Op::F2f32, Op::F2f64]),
    (Spv::ConvertFToS, &[Op::F2i8, Op::F2i16, Op::F2i32, Op::F2i64]),
    (Spv::ConvertFToU, &[Op::F2u8, Op::F2u16, Op::F2u32, Op::F2u64]),
    (Spv::ConvertSToF, &[Op::I2f16, Op::I2f32, Op::I2f64]),
    (Spv::ConvertUToF, &[Op::U2f16, Op::U2f32, Op::U2f64]),
    (Spv::SConvert, &[Op::I2i8, Op::I2i16, Op::I2i32, Op::I2i64]),
    (Spv::UConvert, &[Op::U2u8, Op::U2u16, Op::U2u32, Op::U2u64]),
];

/// The operations on booleans. The first entry of an instruction is its meaning.
pub const LOGIC: [(Spv, Op); 6] = [
    (Spv::LogicalNot, Op::Inot),
    (Spv::LogicalAnd, Op::Iand),
    (Spv::LogicalOr, Op::Ior),
    (Spv::LogicalEqual, Op::Ieq),
    (Spv::LogicalNotEqual, Op::Ine),
    (Spv::LogicalNotEqual, Op::Ixor),
];

/// A clamp, as the maximum and then the minimum that it takes.
pub const CLAMPS: [(Glsl, Op, Op); 3] =
    [(Glsl::FClamp, Op::Fmax, Op::Fmin), (Glsl::SClamp, Op::Imax, Op::Imin), (Glsl::UClamp, Op::Umax, Op::Umin)];

/// The instructions that have two results, and the operation for each.
pub const PAIRS: [(Code, [Op; 2]); 6] = [
    (Code::Core(Spv::IAddCarry), [Op::Iadd, Op::UaddCarry]),
    (Code::Core(Spv::ISubBorrow), [Op::Isub, Op::UsubBorrow]),
    (Code::Core(Spv::UMulExtended), [Op::Imul, Op::UmulHigh]),
    (Code::Core(Spv::SMulExtended), [Op::Imul, Op::ImulHigh]),
    (Code::Glsl(Glsl::ModfStruct), [Op::Fmodf, Op::Ftrunc]),
    (Code::Glsl(Glsl::Modf), [Op::Fmodf, Op::Ftrunc]),
];

/// Instructions that may do anything with a NaN, and their twins that ignore it.
pub const NAN_AWARE: [(Glsl, Glsl); 3] =
    [(Glsl::FMin, Glsl::NMin), (Glsl::FMax, Glsl::NMax), (Glsl::FClamp, Glsl::NClamp)];

/// Comparisons that hold for a NaN, and the ordered ones that they negate.
pub const UNORDERED: [(Spv, Op); 2] = [(Spv::FUnordLessThan, Op::Fge), (Spv::FUnordGreaterThanEqual, Op::Flt)];

/// The comparison that gives the same with its operands swapped, for those that the IR lacks.
pub fn mirrored(op: Spv) -> Option<Spv> {
    Some(match op {
        Spv::FOrdGreaterThan => Spv::FOrdLessThan,
        Spv::FOrdLessThanEqual => Spv::FOrdGreaterThanEqual,
        Spv::FUnordGreaterThan => Spv::FUnordLessThan,
        Spv::FUnordLessThanEqual => Spv::FUnordGreaterThanEqual,
        Spv::SGreaterThan => Spv::SLessThan,
        Spv::SLessThanEqual => Spv::SGreaterThanEqual,
        Spv::UGreaterThan => Spv::ULessThan,
        Spv::ULessThanEqual => Spv::UGreaterThanEqual,
        _ => return None,
    })
}
