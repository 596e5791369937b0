//! Spelling a module so that naga reads it rightly.
//!
//! In SPIR-V the opcode says whether an integer is signed, but naga goes by the type, so it would read a logical shift
//! of an `int` as an arithmetic one. It also computes `OpSMod` in floats, takes an unordered comparison for an ordered
//! one, and passes over decorations that it does not know. Each such thing is respelled here, or refused.

use ::spirv::{BuiltIn, Decoration, GlslStd450Op as Glsl, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::spirv::{Instruction, Parts, Rewrite, instructions, string};

type Id = u32;

/// Whether a module takes float freedoms away from single operations, as `precise` does.
pub fn has_precise(module: &[u32]) -> bool {
    let is_precise = |kind| matches!(kind, Decoration::NoContraction | Decoration::FPFastMathMode);
    instructions(module).filter_map(decoration).any(|(kind, _)| is_precise(kind))
}

fn decoration(inst: Instruction<'_>) -> Option<(Decoration, &[u32])> {
    match (inst.op()?, inst.operands()) {
        (Op::Decorate, [_, kind, rest @ ..]) | (Op::MemberDecorate, [_, _, kind, rest @ ..]) => {
            Some((Decoration::from_u32(*kind)?, rest))
        }
        _ => None,
    }
}

/// The module as naga needs it, or what it has that WGSL lacks.
pub fn legalize(module: &[u32]) -> Result<Vec<u32>, String> {
    refuse_what_would_be_lost(module)?;
    let mut legalizer = Legalizer { output: Rewrite::of(module), types: Types::default() };
    let mut non_semantic = FxHashSet::default();
    let image = |inst: Instruction<'_>| match (inst.op()?, inst.operands()) {
        (Op::Variable, &[_, id, class, ..]) if class == StorageClass::UniformConstant as u32 => Some(id),
        _ => None,
    };
    let images: FxHashSet<Id> = instructions(module).filter_map(image).collect();
    for inst in instructions(module) {
        let parts = Parts::of(inst).ok_or("it has an instruction that eggshade does not know")?;
        legalizer.types.note(parts);
        match (parts.op, parts.args) {
            (Op::ExtInstImport, name) if string(name).starts_with("NonSemantic.") => non_semantic.extend(parts.result),
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, [set, ..]) if non_semantic.contains(set) => {}
            (Op::Line | Op::NoLine | Op::String | Op::Source | Op::SourceContinued | Op::ModuleProcessed, _) => {}
            // WGSL has no buffer that is only written.
            (Op::Decorate | Op::MemberDecorate, [target, ..])
                if matches!(decoration(inst), Some((Decoration::NonReadable, _))) && !images.contains(target) => {}
            (Op::Switch, [selector, default, cases @ ..]) => {
                // naga would give the shared block to the default alone.
                let own = cases.chunks(2).filter(|case| case.last() != Some(default));
                legalizer.output.push(
                    Op::Switch,
                    &[&[*selector, *default], &own.flatten().copied().collect::<Vec<_>>()[..]].concat(),
                );
            }
            _ => legalizer.respell(parts).unwrap_or_else(|| legalizer.output.copy(inst)),
        }
    }
    Ok(legalizer.output.finish())
}

fn refuse_what_would_be_lost(module: &[u32]) -> Result<(), String> {
    let (mut combined, mut unseen_cases, mut merge) = (FxHashSet::default(), FxHashSet::<Id>::default(), 0);
    let (mut positions, mut invariants, mut workgroup_size) = (FxHashSet::default(), Vec::new(), None);
    // Structures, and the types of pointers to them.
    let (mut structures, mut located) = (FxHashSet::default(), FxHashSet::default());
    for inst in instructions(module) {
        if let Some((kind, operands)) = decoration(inst) {
            let subject = &inst.operands()[..inst.operands().len() - operands.len() - 1];
            match (kind, operands.first().copied().and_then(BuiltIn::from_u32)) {
                (Decoration::Invariant, _) => invariants.push(subject),
                (Decoration::BuiltIn, Some(BuiltIn::Position | BuiltIn::FragCoord)) => _ = positions.insert(subject),
                (Decoration::BuiltIn, Some(BuiltIn::WorkgroupSize)) => workgroup_size = Some(subject[0]),
                (Decoration::Location, _) => _ = located.insert(subject),
                _ if survives(kind) => {}
                _ => return Err(format!("WGSL has nothing for its `{kind:?}` decoration")),
            }
        }
        match (inst.op(), inst.operands()) {
            (Some(Op::TypeSampledImage), &[id, _]) => _ = combined.insert(id),
            (Some(Op::TypePointer), [_, class, pointee])
                if *class == StorageClass::UniformConstant as u32 && combined.contains(pointee) =>
            {
                return Err("WGSL has no combined image samplers; declare the texture and the sampler apart".into());
            }
            (Some(Op::TypeStruct), &[id, ..]) => _ = structures.insert(id),
            (Some(Op::TypePointer), &[id, _, pointee]) if structures.contains(&pointee) => _ = structures.insert(id),
            // naga would drop the members of such an output.
            (Some(Op::Variable), &[ty, id, ..]) if structures.contains(&ty) && located.contains(&[id][..]) => {
                return Err("an input or output is a block; give each member a variable of its own".into());
            }
            (Some(Op::SpecConstantComposite), &[_, id, ..]) if workgroup_size == Some(id) => {
                return Err("its workgroup size is a specialization constant; fix that with --specialize".into());
            }
            (Some(Op::SelectionMerge), &[label, ..]) => merge = label,
            (Some(Op::Switch), [_, labels @ ..]) => {
                unseen_cases.extend(labels.iter().step_by(2).filter(|&&label| label != merge));
            }
            (Some(Op::Label), [label]) => _ = unseen_cases.remove(label),
            (Some(Op::Branch), labels) | (Some(Op::BranchConditional), [_, labels @ ..])
                if labels.iter().take(2).any(|label| unseen_cases.contains(label)) =>
            {
                return Err("a case of a switch falls through to another, which WGSL forbids".into());
            }
            _ => {}
        }
    }
    match invariants.iter().all(|subject| positions.contains(subject)) {
        true => Ok(()),
        false => Err("in WGSL only the position can be invariant".into()),
    }
}

/// Whether naga keeps a decoration's meaning, or it is only a hint. `precise` is judged with the input at hand.
fn survives(kind: Decoration) -> bool {
    use Decoration::*;
    let interface = [BuiltIn, Location, Index, DescriptorSet, Binding, SpecId, NoPerspective, Flat, Centroid, Sample];
    let memory = [Block, BufferBlock, Offset, ArrayStride, MatrixStride, ColMajor, NonReadable, NonWritable];
    let access = [Coherent, Volatile, PerVertexKHR];
    let hints = [RelaxedPrecision, Restrict, NonUniform, NoSignedWrap, NoUnsignedWrap, NoContraction];
    [&interface[..], &memory, &access, &hints].concat().contains(&kind)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scalar {
    Bool,
    Int { bits: u32, signed: bool },
}

/// A boolean or integer type, by its scalar and its number of lanes.
type Shape = (Scalar, u32);

#[derive(Default)]
struct Types {
    of_value: FxHashMap<Id, Id>,
    shapes: FxHashMap<Id, Shape>,
    by_shape: FxHashMap<Shape, Id>,
    glsl: Option<Id>,
}

impl Types {
    fn note(&mut self, parts: Parts<'_>) {
        let Some(id) = parts.result else { return };
        self.of_value.extend(parts.ty.map(|ty| (id, ty)));
        let shape = match (parts.op, parts.args) {
            (Op::TypeBool, _) => Some((Scalar::Bool, 1)),
            (Op::TypeInt, &[bits, signed]) => Some((Scalar::Int { bits, signed: signed != 0 }, 1)),
            (Op::TypeVector, &[scalar, lanes]) => self.shapes.get(&scalar).map(|shape| (shape.0, lanes)),
            (Op::ExtInstImport, name) if string(name) == "GLSL.std.450" => return self.glsl = Some(id),
            _ => None,
        };
        if let Some(shape) = shape {
            self.shapes.insert(id, shape);
            self.by_shape.insert(shape, id);
        }
    }

    fn lanes(&self, ty: Id) -> u32 {
        self.shapes.get(&ty).map_or(1, |shape| shape.1)
    }

    fn is_signed(&self, ty: Id) -> bool {
        matches!(self.shapes.get(&ty), Some((Scalar::Int { signed: true, .. }, _)))
    }
}

struct Legalizer {
    output: Rewrite,
    types: Types,
}

impl Legalizer {
    /// Writes an instruction in another way, if it needs that.
    fn respell(&mut self, parts: Parts<'_>) -> Option<()> {
        let (ty, result) = (parts.ty?, parts.result?);
        if let Some(opposite) = ordered_opposite(parts.op) {
            let compared = self.output.value(opposite, ty, parts.args);
            self.output.push(Op::LogicalNot, &[ty, result, compared]);
            return Some(());
        }
        // WGSL's `&&` and `||` take no vectors.
        if let (Op::LogicalAnd | Op::LogicalOr, &[a, b], 2..) = (parts.op, parts.args, self.types.lanes(ty)) {
            let (if_true, if_false) = if parts.op == Op::LogicalAnd { (b, a) } else { (a, b) };
            self.output.push(Op::Select, &[ty, result, a, if_true, if_false]);
            return Some(());
        }
        let (signed, operands) = self.signedness(parts, self.types.is_signed(ty))?;
        let mut args = parts.args.to_vec();
        for arg in args.iter_mut().take(operands.end).skip(operands.start) {
            *arg = self.value_with_sign(*arg, signed);
        }
        let own_ty = self.type_with_sign(ty, signed);
        let own_result = if own_ty == ty { result } else { self.output.fresh() };
        match (parts.op, &args[..]) {
            (Op::SMod, &[a, b]) => self.floored_modulo(own_ty, own_result, a, b),
            _ => self.output.push(parts.op, &[&[own_ty, own_result], &args[..]].concat()),
        }
        if own_result != result {
            self.output.push(Op::Bitcast, &[ty, result, own_result]);
        }
        Some(())
    }

    /// Whether an integer result and some of the operands must be signed for naga, and which operands those are.
    fn signedness(&self, parts: Parts<'_>, as_result: bool) -> Option<(bool, std::ops::Range<usize>)> {
        Some(match (parts.op, parts.args) {
            (Op::SDiv | Op::SRem | Op::SMod | Op::SNegate | Op::SConvert | Op::ConvertSToF | Op::ConvertFToS, _) => {
                (true, 0..2)
            }
            (Op::UConvert | Op::ConvertUToF | Op::ShiftRightLogical | Op::BitFieldUExtract, _) => (false, 0..1),
            (Op::ShiftRightArithmetic | Op::BitFieldSExtract, _) => (true, 0..1),
            (Op::ShiftLeftLogical | Op::BitCount, _) => (as_result, 0..1),
            (Op::ExtInst, &[set, code, ..]) if Some(set) == self.types.glsl => match Glsl::from_u32(code)? {
                Glsl::SAbs | Glsl::SSign | Glsl::SMin | Glsl::SMax | Glsl::SClamp | Glsl::FindSMsb | Glsl::Ldexp => {
                    (true, 2..5)
                }
                Glsl::UMin | Glsl::UMax | Glsl::UClamp | Glsl::FindUMsb => (false, 2..5),
                Glsl::FindILsb => (as_result, 2..3),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// The remainder, plus the divisor if the remainder is not zero and their signs differ.
    fn floored_modulo(&mut self, ty: Id, result: Id, a: Id, b: Id) {
        let boolean = self.declared((Scalar::Bool, self.types.lanes(ty)));
        let output = &mut self.output;
        let zero = output.fresh();
        output.declare(Op::ConstantNull, &[ty, zero]);
        let remainder = output.value(Op::SRem, ty, &[a, b]);
        let signs = output.value(Op::BitwiseXor, ty, &[remainder, b]);
        let differ = output.value(Op::SLessThan, boolean, &[signs, zero]);
        let step = output.value(Op::Select, ty, &[differ, b, zero]);
        let wrapped = output.value(Op::IAdd, ty, &[remainder, step]);
        let divides = output.value(Op::IEqual, boolean, &[remainder, zero]);
        output.push(Op::Select, &[ty, result, divides, zero, wrapped]);
    }

    fn value_with_sign(&mut self, value: Id, signed: bool) -> Id {
        let Some(&ty) = self.types.of_value.get(&value) else { return value };
        let wanted = self.type_with_sign(ty, signed);
        if wanted == ty { value } else { self.output.value(Op::Bitcast, wanted, &[value]) }
    }

    /// A type that is no integer stays as it is.
    fn type_with_sign(&mut self, ty: Id, signed: bool) -> Id {
        match self.types.shapes.get(&ty) {
            Some(&(Scalar::Int { bits, .. }, lanes)) => self.declared((Scalar::Int { bits, signed }, lanes)),
            _ => ty,
        }
    }

    fn declared(&mut self, shape: Shape) -> Id {
        if let Some(&id) = self.types.by_shape.get(&shape) {
            return id;
        }
        let id = self.output.fresh();
        match shape {
            (Scalar::Bool, 1) => self.output.declare(Op::TypeBool, &[id]),
            (Scalar::Int { bits, signed }, 1) => self.output.declare(Op::TypeInt, &[id, bits, signed.into()]),
            (scalar, lanes) => {
                let scalar = self.declared((scalar, 1));
                self.output.declare(Op::TypeVector, &[id, scalar, lanes]);
            }
        }
        self.types.shapes.insert(id, shape);
        self.types.by_shape.insert(shape, id);
        id
    }
}

fn ordered_opposite(op: Op) -> Option<Op> {
    Some(match op {
        Op::FUnordLessThan => Op::FOrdGreaterThanEqual,
        Op::FUnordLessThanEqual => Op::FOrdGreaterThan,
        Op::FUnordGreaterThan => Op::FOrdLessThanEqual,
        Op::FUnordGreaterThanEqual => Op::FOrdLessThan,
        _ => return None,
    })
}
