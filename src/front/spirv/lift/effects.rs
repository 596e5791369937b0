//! What sort of work each instruction is, and whether it can go when its result is unused.

use ::spirv::{GlslStd450Op as Glsl, Op};

use crate::front::spirv::code::Inst;
use crate::front::spirv::symbols::{Marks, Symbols};
use crate::ir::InstKind;

/// The kind of an instruction that only gives a result; `None` for one that may have an effect.
pub fn pure_kind(inst: &Inst, symbols: &Symbols) -> Option<InstKind> {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(inst.op as u32));
    Some(match inst.op {
        Op::Undef | Op::ImageTexelPointer | Op::SampledImage | Op::Image => InstKind::Free,
        Op::CopyLogical => InstKind::Free,
        Op::IsNan | Op::IsInf | Op::Bitcast | Op::FRem => InstKind::Inspect,
        Op::FOrdNotEqual | Op::FUnordEqual => InstKind::Inspect,
        Op::ArrayLength => InstKind::Other,
        Op::ExtInst => return pure_glsl_kind(Glsl::from_u32(symbols.extended(inst, Marks::GLSL)?)?),
        Op::ImageWrite => return None,
        _ if within(Op::AccessChain, Op::PtrAccessChain) || within(Op::VectorShuffle, Op::CopyObject) => InstKind::Free,
        _ if within(Op::ImageSampleImplicitLod, Op::ImageQuerySamples) => InstKind::Texture,
        _ if within(Op::DPdx, Op::FwidthCoarse) => InstKind::Derivative,
        _ if within(Op::VectorExtractDynamic, Op::Transpose) => InstKind::Arithmetic,
        _ if within(Op::ConvertFToU, Op::BitCount) || within(Op::SDot, Op::SUDotAccSat) => InstKind::Arithmetic,
        _ => return None,
    })
}

fn pure_glsl_kind(op: Glsl) -> Option<InstKind> {
    match op {
        Glsl::Modf | Glsl::Frexp => None,
        Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => Some(InstKind::Other),
        Glsl::ModfStruct | Glsl::FrexpStruct | Glsl::UnpackDouble2x32 => Some(InstKind::Inspect),
        _ => Some(InstKind::Arithmetic),
    }
}
