//! Mending three mistakes that make naga's output invalid.

use ::spirv::{Capability, MemorySemantics, Op};
use rustc_hash::FxHashMap;

use crate::spirv::{Rewrite, instructions, string};

const DESCRIPTOR_INDEXING: &str = "SPV_EXT_descriptor_indexing";

/// Declares the capability for a binding array of unknown length, and gives the lanes of each vector constant the
/// vector's own sign. naga clamps unsigned texel coordinates with a vector of signed ones. A subgroup's barrier gets
/// a kind of memory to order, which Vulkan demands.
pub fn repair(module: &[u32], has_open_binding_array: bool) -> Vec<u32> {
    let mut output = Rewrite::of(module);
    let (mut lane_types, mut scalars, mut lacks_extension) = (FxHashMap::default(), FxHashMap::default(), false);
    if has_open_binding_array {
        output.push(Op::Capability, &[Capability::RuntimeDescriptorArray as u32]);
        lacks_extension = true;
    }
    for inst in instructions(module) {
        match (inst.op(), inst.operands()) {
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

fn literal(text: &str) -> Vec<u32> {
    [text.as_bytes(), &[0; 4]].concat().as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
}
