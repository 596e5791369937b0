//! Keeping offsets and strides out of memory that must have none.
//!
//! naga gives every array and structure an explicit layout, but Vulkan allows one only in buffers. A type that no
//! buffer holds loses its layout here. One that is used on both sides becomes two types, and a load or a store of a
//! whole value in a buffer converts between them:
//!
//! ```text
//! %v = OpLoad %Pair %pointer    =>    %raw = OpLoad %LaidOutPair %pointer
//!                                     %a = OpCompositeExtract %float %raw 0
//!                                     %b = OpCompositeExtract %float %raw 1
//!                                     %v = OpCompositeConstruct %Pair %a %b
//! ```

use ::spirv::{Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::spirv::{Instruction, Rewrite, instructions};

type Id = u32;

/// The most members and elements that a module's conversions may spell out. Each is an instruction, and one
/// `OpCompositeConstruct` must be able to name them all.
const MAX_COPIED_PARTS: usize = 1 << 15;

/// The module with explicit layouts in buffers alone. `None` if it copies so much that it needs `OpCopyLogical`, and
/// its version lacks that.
pub fn confine(module: &[u32]) -> Option<Vec<u32>> {
    let mut output = Rewrite::of(module);
    let types = Types::of(module, &mut output);
    let has_logical_copies = module[1] >= 0x1_0400;
    let mut writer = Writer { types: &types, output, has_logical_copies, budget: MAX_COPIED_PARTS };
    // For each pointer into a buffer whose pointee has a twin, the plain pointee.
    let mut pointees = FxHashMap::default();
    for inst in instructions(module) {
        match (inst.op(), inst.operands()) {
            (Some(Op::Name | Op::MemberName | Op::Decorate | Op::MemberDecorate), _) => writer.annotation(inst),
            (Some(Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray), _) => writer.aggregate(inst),
            (Some(Op::TypePointer), &[id, class, pointee]) if is_buffer(class) => {
                writer.output.push(Op::TypePointer, &[id, class, types.laid_out(pointee)]);
            }
            (Some(Op::Variable | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject), &[ty, id, ..]) => {
                pointees.extend(types.twinned_pointees.get(&ty).map(|&pointee| (id, pointee)));
                writer.output.copy(inst);
            }
            (Some(Op::Load), &[ty, id, pointer, ref access @ ..]) if pointees.contains_key(&pointer) => {
                let raw = writer.output.value(Op::Load, types.laid_out(ty), &[&[pointer], access].concat());
                writer.convert(raw, id, ty, Toward::Plain)?;
            }
            (Some(Op::Store), &[pointer, value, ref access @ ..]) if pointees.contains_key(&pointer) => {
                let raw = writer.output.fresh();
                writer.convert(value, raw, pointees[&pointer], Toward::LaidOut)?;
                writer.output.push(Op::Store, &[&[pointer, raw], access].concat());
            }
            _ => writer.output.copy(inst),
        }
    }
    Some(writer.output.finish())
}

fn is_buffer(class: u32) -> bool {
    use StorageClass::{PushConstant, StorageBuffer, Uniform};
    matches!(StorageClass::from_u32(class), Some(Uniform | StorageBuffer | PushConstant))
}

/// The types of a structure's members, or the type of an array's elements.
fn parts(aggregate: Instruction<'_>) -> &[Id] {
    &aggregate.operands()[1..if aggregate.op() == Some(Op::TypeStruct) { aggregate.operands().len() } else { 2 }]
}

#[derive(Default)]
struct Types<'a> {
    aggregates: FxHashMap<Id, Instruction<'a>>,
    constants: FxHashMap<Id, u32>,
    in_buffers: FxHashSet<Id>,
    /// Runtime arrays and what holds them. No value has such a type, so it needs no plain form.
    runtime_sized: FxHashSet<Id>,
    /// For each type that needs both forms, the new one, which has the layout.
    twins: FxHashMap<Id, Id>,
    /// For each type of a pointer into a buffer, its pointee if that has a twin.
    twinned_pointees: FxHashMap<Id, Id>,
}

impl<'a> Types<'a> {
    fn of(module: &'a [u32], output: &mut Rewrite) -> Self {
        let mut types = Self::default();
        let (mut in_order, mut buffer_pointers, mut elsewhere) = (Vec::new(), Vec::new(), FxHashSet::default());
        for inst in instructions(module) {
            match (inst.op(), inst.operands()) {
                (Some(op @ (Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray)), &[id, ..]) => {
                    if op == Op::TypeRuntimeArray || parts(inst).iter().any(|part| types.runtime_sized.contains(part)) {
                        types.runtime_sized.insert(id);
                    }
                    in_order.push((id, inst));
                }
                (Some(Op::TypePointer), &[id, class, pointee]) if is_buffer(class) => {
                    buffer_pointers.push((id, pointee));
                }
                (Some(Op::TypePointer), &[_, _, pointee]) => _ = elsewhere.insert(pointee),
                // Inlining may put arguments and results in variables.
                (Some(Op::TypeFunction), [_, signature @ ..]) => elsewhere.extend(signature),
                (Some(Op::Constant), &[_, id, value]) => _ = types.constants.insert(id, value),
                _ => {}
            }
        }
        types.in_buffers.extend(buffer_pointers.iter().map(|pointer| pointer.1).chain(types.runtime_sized.clone()));
        // A type is declared after its parts.
        for &(id, inst) in in_order.iter().rev() {
            for set in [&mut types.in_buffers, &mut elsewhere].into_iter().filter(|set| set.contains(&id)) {
                set.extend(parts(inst));
            }
        }
        for &(id, inst) in &in_order {
            let is_shared = elsewhere.contains(&id) || parts(inst).iter().any(|part| types.twins.contains_key(part));
            if is_shared && types.in_buffers.contains(&id) && !types.runtime_sized.contains(&id) {
                types.twins.insert(id, output.fresh());
            }
        }
        buffer_pointers.retain(|pointer| types.twins.contains_key(&pointer.1));
        Self {
            aggregates: in_order.into_iter().collect(),
            twinned_pointees: buffer_pointers.into_iter().collect(),
            ..types
        }
    }

    /// The form that a type has in a buffer.
    fn laid_out(&self, ty: Id) -> Id {
        self.twins.get(&ty).copied().unwrap_or(ty)
    }
}

#[derive(Clone, Copy)]
enum Toward {
    Plain,
    LaidOut,
}

struct Writer<'a> {
    types: &'a Types<'a>,
    output: Rewrite,
    has_logical_copies: bool,
    /// How many more parts may be copied one by one.
    budget: usize,
}

impl Writer<'_> {
    fn annotation(&mut self, inst: Instruction<'_>) {
        use Decoration::{ArrayStride, Block, ColMajor, MatrixStride, Offset};
        let (Some(op), [target, rest @ ..]) = (inst.op(), inst.operands()) else { return };
        let twin = self.types.twins.get(target);
        if let Some(twin) = twin {
            self.output.push(op, &[&[*twin], rest].concat());
        }
        let decoration = match (op, rest) {
            (Op::Decorate, &[kind, ..]) | (Op::MemberDecorate, &[_, kind, ..]) => Decoration::from_u32(kind),
            _ => None,
        };
        let stays = match decoration {
            Some(Offset | ArrayStride | MatrixStride | ColMajor) => {
                twin.is_none() && self.types.in_buffers.contains(target)
            }
            Some(Block) => twin.is_none(),
            _ => true,
        };
        if stays {
            self.output.copy(inst);
        }
    }

    fn aggregate(&mut self, inst: Instruction<'_>) {
        let (Some(op), &[id, ..]) = (inst.op(), inst.operands()) else { return };
        let is_runtime_sized = self.types.runtime_sized.contains(&id);
        if !is_runtime_sized {
            self.output.copy(inst);
        }
        if is_runtime_sized || self.types.twins.contains_key(&id) {
            let operands: Vec<Id> = inst.operands().iter().map(|&id| self.types.laid_out(id)).collect();
            self.output.push(op, &operands);
        }
    }

    /// Defines `result` as `value` in the other form of the type `plain`.
    fn convert(&mut self, value: Id, result: Id, plain: Id, toward: Toward) -> Option<()> {
        let types = self.types;
        let forms = |plain| match toward {
            Toward::Plain => (types.laid_out(plain), plain),
            Toward::LaidOut => (plain, types.laid_out(plain)),
        };
        let mut operands = vec![forms(plain).1, result];
        if self.has_logical_copies {
            self.output.push(Op::CopyLogical, &[operands[0], result, value]);
            return Some(());
        }
        let aggregate = types.aggregates[&plain];
        let count = match (aggregate.op(), aggregate.operands()) {
            (Some(Op::TypeArray), [_, _, length]) => types.constants[length] as usize,
            _ => parts(aggregate).len(),
        };
        self.budget = self.budget.checked_sub(count)?;
        for (index, &ty) in (0..).zip(parts(aggregate).iter().cycle().take(count)) {
            let mut part = self.output.value(Op::CompositeExtract, forms(ty).0, &[value, index]);
            if types.twins.contains_key(&ty) {
                let converted = self.output.fresh();
                self.convert(std::mem::replace(&mut part, converted), converted, ty, toward)?;
            }
            operands.push(part);
        }
        self.output.push(Op::CompositeConstruct, &operands);
        Some(())
    }
}
