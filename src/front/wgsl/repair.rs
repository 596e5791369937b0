//! Mending the mistakes that make naga's output invalid, or undefined where WGSL is not.

use ::spirv::{Capability, MemorySemantics, Op};
use rustc_hash::FxHashMap;

use crate::front::spirv::{Instruction, Rewrite, instructions, string};

const DESCRIPTOR_INDEXING: &str = "SPV_EXT_descriptor_indexing";

/// Declares the capability for a binding array of unknown length, and gives the lanes of each vector constant the
/// vector's own sign. naga clamps unsigned texel coordinates with a vector of signed ones. A subgroup's barrier gets
/// a kind of memory to order, which Vulkan demands. A shift's count is taken modulo the width.
pub fn repair(module: &[u32], has_open_binding_array: bool) -> Vec<u32> {
    let mut output = Rewrite::of(module);
    let (mut lane_types, mut scalars, mut lacks_extension) = (FxHashMap::default(), FxHashMap::default(), false);
    let mut shifts = Shifts::default();
    if has_open_binding_array {
        output.push(Op::Capability, &[Capability::RuntimeDescriptorArray as u32]);
        lacks_extension = true;
    }
    for inst in instructions(module) {
        shifts.note(inst);
        match (inst.op(), inst.operands()) {
            (
                Some(op @ (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic)),
                &[ty, id, value, count],
            ) if !scalars.contains_key(&count)
                && let Some(count) = shifts.masked(&mut output, ty, count) =>
            {
                output.push(op, &[ty, id, value, count]);
                continue;
            }
            (Some(Op::Extension), name) if string(name) == DESCRIPTOR_INDEXING => lacks_extension = false,
            (Some(Op::ExtInstImport), _) if std::mem::take(&mut lacks_extension) => {
                output.push(Op::Extension, &literal(DESCRIPTOR_INDEXING));
            }
            (Some(Op::TypeVector), &[id, lane_type, _]) => _ = lane_types.insert(id, lane_type),
            (Some(Op::Constant), &[ty, id, value]) => _ = scalars.insert(id, (ty, value)),
            (Some(Op::ConstantComposite), [ty, id, lanes @ ..]) if lane_types.contains_key(ty) => {
                let mut operands = vec![*ty, *id];
                operands.extend(lanes.iter().map(|lane| match scalars.get(lane) {
                    Some(&(own, value)) if own != lane_types[ty] => {
                        output.value(Op::Constant, lane_types[ty], &[value])
                    }
                    _ => *lane,
                }));
                output.push(Op::ConstantComposite, &operands);
                continue;
            }
            (Some(Op::ControlBarrier), &[waits, sees, semantics])
                if let Some(&(ty, bits)) = scalars.get(&semantics)
                    && bits & MemorySemantics::SUBGROUP_MEMORY.bits() != 0 =>
            {
                let semantics = output.fresh();
                output.declare(Op::Constant, &[ty, semantics, bits | MemorySemantics::WORKGROUP_MEMORY.bits()]);
                output.push(Op::ControlBarrier, &[waits, sees, semantics]);
                continue;
            }
            _ => {}
        }
        output.copy(inst);
    }
    output.finish()
}

/// The integer types, by id: their bits, their lanes, and whether they are signed.
#[derive(Default)]
struct Shifts(FxHashMap<u32, [u32; 3]>);

impl Shifts {
    fn note(&mut self, inst: Instruction<'_>) {
        match (inst.op(), inst.operands()) {
            (Some(Op::TypeInt), &[id, bits, signed]) => _ = self.0.insert(id, [bits, 1, signed]),
            (Some(Op::TypeVector), &[id, lane, lanes]) if let Some(&[bits, _, signed]) = self.0.get(&lane) => {
                self.0.insert(id, [bits, lanes, signed]);
            }
            _ => {}
        }
    }

    /// The count for a shift of type `ty`, masked. In WGSL a count is always a `u32`, or a vector of them.
    fn masked(&self, output: &mut Rewrite, ty: u32, count: u32) -> Option<u32> {
        let [bits, lanes, _] = *self.0.get(&ty)?;
        let unsigned = |lanes: u32| self.0.iter().find(|(_, it)| **it == [32, lanes, 0]).map(|(&id, _)| id);
        let (scalar, count_type, mut mask) = (unsigned(1)?, unsigned(lanes)?, output.fresh());
        output.declare(Op::Constant, &[scalar, mask, bits - 1]);
        if lanes > 1 {
            let parts = vec![std::mem::replace(&mut mask, output.fresh()); lanes as usize];
            output.declare(Op::ConstantComposite, &[&[count_type, mask], &parts[..]].concat());
        }
        Some(output.value(Op::BitwiseAnd, count_type, &[count, mask]))
    }
}

fn literal(text: &str) -> Vec<u32> {
    [text.as_bytes(), &[0; 4]].concat().as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
}
