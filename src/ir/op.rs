//! The operation table: each operation's name, types, properties and meaning. Names and meanings are NIR's;
//! those that NIR lacks (matrices, and GLSL's geometric functions) follow GLSL.std.450.

mod lane;

use std::cmp::Ordering;

use super::compound::{self, Expansion};
use super::{Operand, Scalar, Shape, Signature, Type};
use lane::*;

bitflags::bitflags! {
    /// What passes need to know about an operation, besides its meaning.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u8 {
        /// The first two operands may be swapped.
        const COMMUTATIVE = 1;
        /// Its nodes carry a float [`Mode`](super::Mode).
        const MODE = 1 << 1;
        /// Undefined behaviour in SPIR-V on some inputs, so it stays below the branch that guards it.
        const GUARDED = 1 << 2;
        /// A last-bit change of an operand can move the result by a whole step.
        const STEPPED = 1 << 3;
        /// It only names or moves values.
        const STRUCTURE = 1 << 4;
        /// Vulkan lets the result be off by more than a rounding, so GPUs differ in its last bits.
        const APPROXIMATE = 1 << 5;
    }
}

/// How an operation's result is found.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// From each lane's floats, then rounded to the result's size.
    Real(fn(f64, f64) -> f64),
    /// From each lane's bits, then cut to the result's size. `None` is undefined.
    Bits(fn(&[Scalar]) -> Option<u64>),
    /// As a graph of simpler operations.
    Compound(Expansion),
    /// By moving lanes.
    Moves,
}

const F: Operand = Operand::Float;
const I: Operand = Operand::Int;
const L: Operand = Operand::Logic;
const A: Operand = Operand::Any;
const FLIPPED: Operand = Operand::Flipped;
const B: Operand = Operand::Sized(Type::BOOL);
const F16: Operand = Operand::Sized(Type::float(16));
const F32: Operand = Operand::Sized(Type::F32);
const F64: Operand = Operand::Sized(Type::float(64));
const I8: Operand = Operand::Sized(Type::int(8));
const I16: Operand = Operand::Sized(Type::int(16));
const I32: Operand = Operand::Sized(Type::I32);
const I64: Operand = Operand::Sized(Type::int(64));

macro_rules! operations {
    ($($op:ident $name:literal $shape:ident($($operand:ident),*) -> $result:ident [$($property:ident)*] $meaning:expr;)*) => {
        /// A pure operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op {
            $(#[doc = concat!("`", $name, "`")] $op,)*
        }

        impl Op {
            /// Every operation, in the order of `op as usize`.
            pub const ALL: &[Op] = &[$(Op::$op),*];

            /// The name in rules, cost models and NIR.
            pub const fn name(self) -> &'static str {
                const NAMES: &[&str] = &[$($name),*];
                NAMES[self as usize]
            }

            /// The operation of that name.
            pub fn from_name(name: &str) -> Option<Op> {
                match name {
                    $($name => Some(Op::$op),)*
                    "fdot2" | "fdot3" | "fdot4" => Some(Op::Fdot),
                    "vec2" | "vec3" | "vec4" => Some(Op::Vec),
                    _ => None,
                }
            }

            /// The operand and result types.
            pub fn signature(self) -> &'static Signature {
                static TABLE: &[Signature] =
                    &[$(Signature { operands: &[$($operand),*], result: $result, shape: Shape::$shape }),*];
                &TABLE[self as usize]
            }

            /// Whether the operation has all these properties.
            pub fn has(self, properties: Properties) -> bool {
                static TABLE: &[Properties] = &[$(Properties::empty()$(.union(Properties::$property))*),*];
                TABLE[self as usize].contains(properties)
            }

            pub(super) fn meaning(self) -> Meaning {
                use Meaning::{Bits, Compound, Moves, Real};
                match self {
                    $(Op::$op => $meaning,)*
                }
            }
        }
    };
}

operations! {
    Const "const" Special() -> A [STRUCTURE] Moves;
    Input "input" Special() -> A [STRUCTURE] Moves;
    Undef "undef" Special() -> A [STRUCTURE] Moves;
    Vec "vec" Special(A) -> A [STRUCTURE] Moves;
    Swizzle "swizzle" Special(A) -> A [STRUCTURE] Moves;
    Mat "mat" Special(F) -> F [STRUCTURE] Moves;
    Column "column" Special(F) -> F [STRUCTURE] Moves;
    Bitcast "bitcast" Lanewise(A) -> FLIPPED [] Bits(|x| Some(x[0].bits));
    Bcsel "bcsel" Lanewise(B, A, A) -> A [] Bits(|x| Some(if x[0].bits == 1 { x[1].bits } else { x[2].bits }));

    Fneg "fneg" Lanewise(F) -> F [] Real(|a, _| -a);
    Fabs "fabs" Lanewise(F) -> F [] Real(|a, _| a.abs());
    Fsat "fsat" Lanewise(F) -> F [MODE] Real(|a, _| if a > 0.0 { a.min(1.0) } else { 0.0 });
    Fsign "fsign" Lanewise(F) -> F [MODE] Real(|a, _| if a.is_nan() { 0.0 } else if a == 0.0 { a } else { a.signum() });
    Fadd "fadd" Lanewise(F, F) -> F [MODE COMMUTATIVE] Real(|a, b| a + b);
    Fsub "fsub" Lanewise(F, F) -> F [MODE] Real(|a, b| a - b);
    Fmul "fmul" Lanewise(F, F) -> F [MODE COMMUTATIVE] Real(|a, b| a * b);
    Fmulz "fmulz" Lanewise(F32, F32) -> F32 [MODE COMMUTATIVE] Real(|a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b });
    Ffma "ffma" Lanewise(F, F, F) -> F [MODE COMMUTATIVE] Bits(|x| Some(fused(x[0], x[1], x[2])));
    Ffmaz "ffmaz" Lanewise(F32, F32, F32) -> F32 [MODE COMMUTATIVE] Bits(|x| Some(fused_zero_wins(x)));
    Fdiv "fdiv" Lanewise(F, F) -> F [MODE APPROXIMATE] Real(|a, b| a / b);
    Frcp "frcp" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| 1.0 / a);
    Fsqrt "fsqrt" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| a.sqrt());
    Frsq "frsq" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| 1.0 / a.sqrt());
    Fexp2 "fexp2" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::exp2(a));
    Flog2 "flog2" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::log2(a));
    Fpow "fpow" Lanewise(F, F) -> F [MODE APPROXIMATE] Bits(|x| power(x[0], x[1]));
    Fsin "fsin" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::sin(a));
    Fcos "fcos" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::cos(a));
    Ftan "ftan" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::tan(a));
    Fasin "fasin" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::asin(a));
    Facos "facos" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::acos(a));
    Fatan "fatan" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::atan(a));
    Fatan2 "fatan2" Lanewise(F, F) -> F [MODE APPROXIMATE] Bits(|x| angle(x[0], x[1]));
    Fsinh "fsinh" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::sinh(a));
    Fcosh "fcosh" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::cosh(a));
    Ftanh "ftanh" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::tanh(a));
    Fasinh "fasinh" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::asinh(a));
    Facosh "facosh" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::acosh(a));
    Fatanh "fatanh" Lanewise(F) -> F [MODE APPROXIMATE] Real(|a, _| libm::atanh(a));
    Ldexp "ldexp" Lanewise(F, I32) -> F [MODE] Bits(times_power_of_two);
    Fmin "fmin" Lanewise(F, F) -> F [MODE COMMUTATIVE] Real(minimum);
    Fmax "fmax" Lanewise(F, F) -> F [MODE COMMUTATIVE] Real(|a, b| -minimum(-a, -b));
    Ffloor "ffloor" Lanewise(F) -> F [MODE STEPPED] Real(|a, _| a.floor());
    Fceil "fceil" Lanewise(F) -> F [MODE STEPPED] Real(|a, _| a.ceil());
    Ftrunc "ftrunc" Lanewise(F) -> F [MODE STEPPED] Real(|a, _| a.trunc());
    FroundEven "fround_even" Lanewise(F) -> F [MODE STEPPED] Real(|a, _| a.round_ties_even());
    Ffract "ffract" Lanewise(F) -> F [MODE STEPPED] Real(|a, _| a - a.floor());
    Fmodf "fmodf" Lanewise(F) -> F [MODE] Real(fraction);
    Flt "flt" Lanewise(F, F) -> B [MODE] Bits(|x| truth(x[0].float() < x[1].float()));
    Fge "fge" Lanewise(F, F) -> B [MODE] Bits(|x| truth(x[0].float() >= x[1].float()));
    Feq "feq" Lanewise(F, F) -> B [MODE COMMUTATIVE] Bits(|x| truth(x[0].float() == x[1].float()));
    Fneu "fneu" Lanewise(F, F) -> B [MODE COMMUTATIVE] Bits(|x| truth(x[0].float() != x[1].float()));
    Fltu "fltu" Lanewise(F, F) -> B [MODE] Bits(|x| truth(order(x).is_none_or(Ordering::is_lt)));
    Fgeu "fgeu" Lanewise(F, F) -> B [MODE] Bits(|x| truth(order(x).is_none_or(Ordering::is_ge)));
    Fequ "fequ" Lanewise(F, F) -> B [MODE COMMUTATIVE] Bits(|x| truth(order(x).is_none_or(Ordering::is_eq)));
    Fneo "fneo" Lanewise(F, F) -> B [MODE COMMUTATIVE] Bits(|x| truth(order(x).is_some_and(Ordering::is_ne)));

    Fmod "fmod" Lanewise(F, F) -> F [MODE STEPPED APPROXIMATE] Compound(compound::modulo);
    Frem "frem" Lanewise(F, F) -> F [MODE APPROXIMATE] Compound(compound::remainder);
    Flrp "flrp" Lanewise(F, F, F) -> F [MODE APPROXIMATE] Compound(compound::mix);
    Fexp "fexp" Lanewise(F) -> F [MODE APPROXIMATE] Compound(compound::exp);
    Flog "flog" Lanewise(F) -> F [MODE APPROXIMATE] Compound(compound::log);
    Fstep "fstep" Lanewise(F, F) -> F [MODE] Compound(compound::step);
    Fsmoothstep "fsmoothstep" Lanewise(F, F, F) -> F [MODE APPROXIMATE] Compound(compound::smoothstep);
    Fdot "fdot" Reduce(F, F) -> F [MODE COMMUTATIVE APPROXIMATE] Compound(compound::dot);
    Flength "flength" Reduce(F) -> F [MODE APPROXIMATE] Compound(compound::length);
    Fdistance "fdistance" Reduce(F, F) -> F [MODE APPROXIMATE] Compound(compound::distance);
    Fnormalize "fnormalize" Whole(F) -> F [MODE APPROXIMATE] Compound(compound::normalize);
    Fcross "fcross" Whole(F, F) -> F [MODE APPROXIMATE] Compound(compound::cross);
    Freflect "freflect" Whole(F, F) -> F [MODE APPROXIMATE] Compound(compound::reflect);
    // The third operand, the ratio of the indices of refraction, is a scalar.
    Frefract "frefract" Whole(F, F, F) -> F [MODE APPROXIMATE] Compound(compound::refract);
    Ffaceforward "ffaceforward" Whole(F, F, F) -> F [MODE] Compound(compound::face_forward);
    // A cube map's coordinate, scaled onto the cube. The sampler does this itself, so it costs nothing.
    Fdirection "fdirection" Whole(F) -> F [MODE APPROXIMATE] Compound(compound::direction);
    Fmatmul "fmatmul" Special(F, F) -> F [MODE APPROXIMATE] Compound(compound::matrix_product);
    Ftranspose "ftranspose" Special(F) -> F [] Compound(compound::transpose);
    Fdeterminant "fdeterminant" Special(F) -> F [MODE APPROXIMATE] Compound(compound::determinant);
    Finverse "finverse" Special(F) -> F [MODE APPROXIMATE] Compound(compound::inverse);

    Ineg "ineg" Lanewise(I) -> I [] Bits(|x| Some(x[0].bits.wrapping_neg()));
    Iabs "iabs" Lanewise(I) -> I [] Bits(|x| Some(x[0].signed().unsigned_abs()));
    Isign "isign" Lanewise(I) -> I [] Bits(|x| Some(x[0].signed().signum() as u64));
    Iadd "iadd" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(x[0].bits.wrapping_add(x[1].bits)));
    Isub "isub" Lanewise(I, I) -> I [] Bits(|x| Some(x[0].bits.wrapping_sub(x[1].bits)));
    Imul "imul" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(x[0].bits.wrapping_mul(x[1].bits)));
    Udiv "udiv" Lanewise(I, I) -> I [GUARDED] Bits(|x| x[0].bits.checked_div(x[1].bits));
    Umod "umod" Lanewise(I, I) -> I [GUARDED] Bits(|x| x[0].bits.checked_rem(x[1].bits));
    Idiv "idiv" Lanewise(I, I) -> I [GUARDED] Bits(|x| signed_division(x, |a, b| a / b));
    Irem "irem" Lanewise(I, I) -> I [GUARDED] Bits(|x| signed_division(x, |a, b| a % b));
    Imod "imod" Lanewise(I, I) -> I [GUARDED] Bits(|x| signed_division(x, |a, b| (a % b + b) % b));
    Imin "imin" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(x[0].signed().min(x[1].signed()) as u64));
    Imax "imax" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(x[0].signed().max(x[1].signed()) as u64));
    Umin "umin" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(x[0].bits.min(x[1].bits)));
    Umax "umax" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(x[0].bits.max(x[1].bits)));
    Inot "inot" Lanewise(L) -> L [] Bits(|x| Some(!x[0].bits));
    Iand "iand" Lanewise(L, L) -> L [COMMUTATIVE] Bits(|x| Some(x[0].bits & x[1].bits));
    Ior "ior" Lanewise(L, L) -> L [COMMUTATIVE] Bits(|x| Some(x[0].bits | x[1].bits));
    Ixor "ixor" Lanewise(L, L) -> L [COMMUTATIVE] Bits(|x| Some(x[0].bits ^ x[1].bits));
    Ishl "ishl" Lanewise(I, I32) -> I [] Bits(|x| Some(x[0].bits << shift_count(x)));
    Ishr "ishr" Lanewise(I, I32) -> I [] Bits(|x| Some((x[0].signed() >> shift_count(x)) as u64));
    Ushr "ushr" Lanewise(I, I32) -> I [] Bits(|x| Some(x[0].bits >> shift_count(x)));
    Ieq "ieq" Lanewise(L, L) -> B [COMMUTATIVE] Bits(|x| truth(x[0].bits == x[1].bits));
    Ine "ine" Lanewise(L, L) -> B [COMMUTATIVE] Bits(|x| truth(x[0].bits != x[1].bits));
    Ilt "ilt" Lanewise(I, I) -> B [] Bits(|x| truth(x[0].signed() < x[1].signed()));
    Ige "ige" Lanewise(I, I) -> B [] Bits(|x| truth(x[0].signed() >= x[1].signed()));
    Ult "ult" Lanewise(I, I) -> B [] Bits(|x| truth(x[0].bits < x[1].bits));
    Uge "uge" Lanewise(I, I) -> B [] Bits(|x| truth(x[0].bits >= x[1].bits));
    ExtractU8 "extract_u8" Lanewise(I, I) -> I [] Bits(|x| field(x[0], x[1].bits.checked_mul(8)?, 8, false));
    ExtractI8 "extract_i8" Lanewise(I, I) -> I [] Bits(|x| field(x[0], x[1].bits.checked_mul(8)?, 8, true));
    ExtractU16 "extract_u16" Lanewise(I, I) -> I [] Bits(|x| field(x[0], x[1].bits.checked_mul(16)?, 16, false));
    ExtractI16 "extract_i16" Lanewise(I, I) -> I [] Bits(|x| field(x[0], x[1].bits.checked_mul(16)?, 16, true));
    Ubfe "ubfe" Lanewise(I32, I32, I32) -> I32 [] Bits(|x| masked_field(x, false));
    Ibfe "ibfe" Lanewise(I32, I32, I32) -> I32 [] Bits(|x| masked_field(x, true));
    UbitfieldExtract "ubitfield_extract" Lanewise(I, I32, I32) -> I [] Bits(|x| field(x[0], x[1].bits, x[2].bits, false));
    IbitfieldExtract "ibitfield_extract" Lanewise(I, I32, I32) -> I [] Bits(|x| field(x[0], x[1].bits, x[2].bits, true));
    Bfi "bfi" Lanewise(I32, I32, I32) -> I32 [] Bits(insert_under_mask);
    BitfieldInsert "bitfield_insert" Lanewise(I32, I32, I32, I32) -> I32 [] Compound(compound::insert_field);
    BitfieldReverse "bitfield_reverse" Lanewise(I32) -> I32 [] Bits(|x| Some(x[0].bits.reverse_bits() >> 32));
    BitCount "bit_count" Lanewise(I) -> I32 [] Bits(|x| Some(x[0].bits.count_ones().into()));
    FindLsb "find_lsb" Lanewise(I) -> I32 [] Bits(|x| highest_bit(x[0].bits & x[0].bits.wrapping_neg()));
    UfindMsb "ufind_msb" Lanewise(I) -> I32 [] Bits(|x| highest_bit(x[0].bits));
    IfindMsb "ifind_msb" Lanewise(I32) -> I32 [] Bits(|x| highest_bit(x[0].signed().max(!x[0].signed()) as u64));
    Urol "urol" Lanewise(I, I32) -> I [] Bits(|x| rotate_left(x[0], x[1].bits));
    Uror "uror" Lanewise(I, I32) -> I [] Bits(|x| rotate_left(x[0], x[1].bits.wrapping_neg()));
    UaddCarry "uadd_carry" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(((unsigned(x[0]) + unsigned(x[1])) >> x[0].ty.bits) as u64));
    UsubBorrow "usub_borrow" Lanewise(I, I) -> I [] Bits(|x| truth(x[0].bits < x[1].bits));
    UaddSat "uadd_sat" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(x[0].bits.saturating_add(x[1].bits).min(Scalar::mask(x[0].ty.bits))));
    UsubSat "usub_sat" Lanewise(I, I) -> I [] Bits(|x| Some(x[0].bits.saturating_sub(x[1].bits)));
    IaddSat "iadd_sat" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| saturate_signed(x[0], signed(x[0]) + signed(x[1])));
    IsubSat "isub_sat" Lanewise(I, I) -> I [] Bits(|x| saturate_signed(x[0], signed(x[0]) - signed(x[1])));
    UmulHigh "umul_high" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(((unsigned(x[0]) * unsigned(x[1])) >> x[0].ty.bits) as u64));
    ImulHigh "imul_high" Lanewise(I, I) -> I [COMMUTATIVE] Bits(|x| Some(((signed(x[0]) * signed(x[1])) >> x[0].ty.bits) as u64));

    F2f16 "f2f16" Lanewise(F) -> F16 [MODE] Real(|a, _| a);
    F2f32 "f2f32" Lanewise(F) -> F32 [MODE] Real(|a, _| a);
    F2f64 "f2f64" Lanewise(F) -> F64 [MODE] Real(|a, _| a);
    F2f16Rtz "f2f16_rtz" Lanewise(F) -> F16 [MODE] Bits(half_toward_zero);
    F2i8 "f2i8" Lanewise(F) -> I8 [GUARDED STEPPED] Bits(|x| truncate(x[0], i8::MIN.into(), i8::MAX.into()));
    F2i16 "f2i16" Lanewise(F) -> I16 [GUARDED STEPPED] Bits(|x| truncate(x[0], i16::MIN.into(), i16::MAX.into()));
    F2i32 "f2i32" Lanewise(F) -> I32 [GUARDED STEPPED] Bits(|x| truncate(x[0], i32::MIN.into(), i32::MAX.into()));
    F2i64 "f2i64" Lanewise(F) -> I64 [GUARDED STEPPED] Bits(|x| truncate(x[0], i64::MIN.into(), i64::MAX.into()));
    F2u8 "f2u8" Lanewise(F) -> I8 [GUARDED STEPPED] Bits(|x| truncate(x[0], 0, u8::MAX.into()));
    F2u16 "f2u16" Lanewise(F) -> I16 [GUARDED STEPPED] Bits(|x| truncate(x[0], 0, u16::MAX.into()));
    F2u32 "f2u32" Lanewise(F) -> I32 [GUARDED STEPPED] Bits(|x| truncate(x[0], 0, u32::MAX.into()));
    F2u64 "f2u64" Lanewise(F) -> I64 [GUARDED STEPPED] Bits(|x| truncate(x[0], 0, u64::MAX.into()));
    I2f16 "i2f16" Lanewise(I) -> F16 [] Bits(|x| to_float(x[0].signed().into(), 16));
    I2f32 "i2f32" Lanewise(I) -> F32 [] Bits(|x| to_float(x[0].signed().into(), 32));
    I2f64 "i2f64" Lanewise(I) -> F64 [] Bits(|x| to_float(x[0].signed().into(), 64));
    U2f16 "u2f16" Lanewise(I) -> F16 [] Bits(|x| to_float(x[0].bits.into(), 16));
    U2f32 "u2f32" Lanewise(I) -> F32 [] Bits(|x| to_float(x[0].bits.into(), 32));
    U2f64 "u2f64" Lanewise(I) -> F64 [] Bits(|x| to_float(x[0].bits.into(), 64));
    I2i8 "i2i8" Lanewise(I) -> I8 [] Bits(sign_extend);
    I2i16 "i2i16" Lanewise(I) -> I16 [] Bits(sign_extend);
    I2i32 "i2i32" Lanewise(I) -> I32 [] Bits(sign_extend);
    I2i64 "i2i64" Lanewise(I) -> I64 [] Bits(sign_extend);
    U2u8 "u2u8" Lanewise(I) -> I8 [] Bits(zero_extend);
    U2u16 "u2u16" Lanewise(I) -> I16 [] Bits(zero_extend);
    U2u32 "u2u32" Lanewise(I) -> I32 [] Bits(zero_extend);
    U2u64 "u2u64" Lanewise(I) -> I64 [] Bits(zero_extend);
    B2f16 "b2f16" Lanewise(B) -> F16 [] Bits(|x| to_float(x[0].bits.into(), 16));
    B2f32 "b2f32" Lanewise(B) -> F32 [] Bits(|x| to_float(x[0].bits.into(), 32));
    B2f64 "b2f64" Lanewise(B) -> F64 [] Bits(|x| to_float(x[0].bits.into(), 64));
    B2i8 "b2i8" Lanewise(B) -> I8 [] Bits(zero_extend);
    B2i16 "b2i16" Lanewise(B) -> I16 [] Bits(zero_extend);
    B2i32 "b2i32" Lanewise(B) -> I32 [] Bits(zero_extend);
    B2i64 "b2i64" Lanewise(B) -> I64 [] Bits(zero_extend);

    PackHalf2x16Split "pack_half_2x16_split" Lanewise(F32, F32) -> I32 [MODE] Bits(pack_halves);
    UnpackHalf2x16SplitX "unpack_half_2x16_split_x" Lanewise(I32) -> F32 [] Bits(|x| widen_half(x[0].bits));
    UnpackHalf2x16SplitY "unpack_half_2x16_split_y" Lanewise(I32) -> F32 [] Bits(|x| widen_half(x[0].bits >> 16));
    PackHalf2x16 "pack_half_2x16" Special(F32) -> I32 [MODE] Compound(compound::pack_halves);
    UnpackHalf2x16 "unpack_half_2x16" Special(I32) -> F32 [] Compound(compound::unpack_halves);
    UnpackUnorm4x8 "unpack_unorm_4x8" Special(I32) -> F32 [MODE APPROXIMATE] Compound(compound::unpack_unorm::<4>);
    UnpackUnorm2x16 "unpack_unorm_2x16" Special(I32) -> F32 [MODE APPROXIMATE] Compound(compound::unpack_unorm::<2>);
    UnpackSnorm4x8 "unpack_snorm_4x8" Special(I32) -> F32 [MODE APPROXIMATE] Compound(compound::unpack_snorm::<4>);
    UnpackSnorm2x16 "unpack_snorm_2x16" Special(I32) -> F32 [MODE APPROXIMATE] Compound(compound::unpack_snorm::<2>);
}

impl Op {
    /// Whether each lane of the result is computed alone.
    pub fn is_lanewise(self) -> bool {
        self.signature().shape == Shape::Lanewise
    }

    /// Whether it can give a NaN for ordinary operands, or an infinity that later becomes one.
    pub(crate) fn can_make_nan(self) -> bool {
        use Op::*;
        matches!(self, Frcp | Frsq | Fdiv | Flog | Flog2 | Fsqrt | Fpow | Fmod | Frem)
            || matches!(self, Fasin | Facos | Facosh | Fatanh | Fatan2 | Frefract)
    }

    /// Whether `expand` spells it in simpler operations.
    pub fn is_compound(self) -> bool {
        matches!(self.meaning(), Meaning::Compound(_))
    }

    /// Whether it is a constant, an input or an undef.
    pub fn is_leaf(self) -> bool {
        matches!(self, Op::Const | Op::Input | Op::Undef)
    }

    /// For a subtraction, the addition and the negation that spell it.
    pub fn as_sum(self) -> Option<(Op, Op)> {
        match self {
            Op::Fsub => Some((Op::Fadd, Op::Fneg)),
            Op::Isub => Some((Op::Iadd, Op::Ineg)),
            _ => None,
        }
    }

    /// Whether it turns an integer into a float, or into an integer of a given size.
    pub fn converts_integer(self) -> bool {
        matches!((self.signature().operands, self.signature().result), ([Operand::Int], Operand::Sized(_)))
            && !self.counts_bits()
    }

    /// Whether it gives the number of an integer's set bits, or the place of one.
    pub fn counts_bits(self) -> bool {
        matches!(self, Op::BitCount | Op::FindLsb | Op::UfindMsb | Op::IfindMsb)
    }

    /// For a comparison of floats, the one of `flt`, `fge`, `feq` and `fneu` that differs from it at most for NaN.
    pub fn plain_comparison(self) -> Option<Op> {
        match self {
            Op::Flt | Op::Fltu => Some(Op::Flt),
            Op::Fge | Op::Fgeu => Some(Op::Fge),
            Op::Feq | Op::Fequ => Some(Op::Feq),
            Op::Fneu | Op::Fneo => Some(Op::Fneu),
            _ => None,
        }
    }

    /// Whether it is a shift.
    pub fn is_shift(self) -> bool {
        matches!(self, Op::Ishl | Op::Ishr | Op::Ushr)
    }

    /// Whether it is an integer quotient or remainder.
    pub fn divides_integers(self) -> bool {
        matches!(self, Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod)
    }

    /// The size of the byte or word that an `extract_*` takes.
    pub fn extracted_bits(self) -> Option<u8> {
        match self {
            Op::ExtractU8 | Op::ExtractI8 => Some(8),
            Op::ExtractU16 | Op::ExtractI16 => Some(16),
            _ => None,
        }
    }

    /// Whether it takes a bit field by its offset and its length.
    pub fn extracts_field(self) -> bool {
        matches!(self, Op::Ubfe | Op::Ibfe | Op::UbitfieldExtract | Op::IbitfieldExtract)
    }

    /// The conversion of a family (`"u2u"`, `"b2f"`, ...) that gives `bits` bits.
    pub fn conversion(family: &str, bits: u8) -> Option<Op> {
        let gives_bits = |op: &Op| matches!(op.signature().result, Operand::Sized(ty) if ty.bits == bits);
        Op::ALL.iter().copied().filter(gives_bits).find(|op| op.name().starts_with(family))
    }
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
