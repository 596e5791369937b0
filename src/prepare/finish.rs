//! The last steps: widening lane loads, removing dead code, and meeting SPIR-V's rules of placement again.
//!
//! ```text
//! before   p = &input.y;  x = load p;  unused = x * x
//! after    v = load input;  x = v.y
//! ```

use ::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Body, Id, Inst, Marks, Symbols, Words, pure_kind};
use crate::ir::{BlockId, Type};

/// Loads the whole vector of an input or a uniform in place of one lane, as drivers do. A lane is then the same
/// value however the source reads it.
pub fn widen_lane_loads(body: &mut Body, symbols: &mut Symbols) {
    // For each pointer to a lane: the chain to its vector, the storage class, the vector's type, and the lane.
    let mut lanes: FxHashMap<Id, (Words, StorageClass, Id, u32)> = FxHashMap::default();
    for block in &mut body.blocks {
        for inst in std::mem::take(&mut block.insts) {
            if let Some((class, vector, lane)) = lane_of_constant_vector(&inst, symbols) {
                lanes.insert(inst.result, (inst.args[..inst.args.len() - 1].into(), class, vector, lane));
            }
            let is_load = inst.op == Op::Load && inst.args.len() == 1;
            let widens = is_load && !symbols[inst.result].marks.contains(Marks::PINNED);
            let Some((chain, class, vector, lane)) = inst.args.first().filter(|_| widens).and_then(|id| lanes.get(id))
            else {
                block.insts.push(inst);
                continue;
            };
            let mut pointer = chain[0];
            if chain.len() > 1 {
                let ty = symbols.pointer(*class, *vector);
                pointer = symbols.fresh(ty);
                block.insts.push(Inst::new(Op::AccessChain, ty, pointer, chain, &[]).at(inst.place));
            }
            let whole = symbols.copy(inst.result);
            symbols.table[whole as usize].ty = *vector;
            block.insts.push(Inst::load(*vector, whole, pointer).at(inst.place));
            block.insts.push(Inst::new(Op::CompositeExtract, inst.ty, inst.result, &[whole], &[*lane]).at(inst.place));
        }
    }
}

fn lane_of_constant_vector(inst: &Inst, symbols: &Symbols) -> Option<(StorageClass, Id, u32)> {
    let [base, indices @ .., last] = &inst.args[..] else { return None };
    if !inst.is_access_chain()
        || symbols[*base].op != Op::Variable
        || symbols[inst.result].marks.contains(Marks::PINNED)
    {
        return None;
    }
    let (class, whole) = symbols.pointee(*base)?;
    let changes = (symbols[*base].marks | symbols[whole].marks).intersects(Marks::VOLATILE | Marks::BUFFER_BLOCK);
    if changes || !matches!(class, StorageClass::Input | StorageClass::Uniform | StorageClass::PushConstant) {
        return None;
    }
    let vector = indices.iter().try_fold(whole, |ty, &index| symbols.part(ty, symbols.index(index)))?;
    let (ty, lane) = (symbols[vector].numeric, symbols.index(*last)?);
    (ty != Type::OPAQUE && symbols[vector].op == Op::TypeVector && lane < ty.lanes.into())
        .then_some((class, vector, lane))
}

/// Removes what no effect needs. Most loads stay for the IR to judge, which knows the volatile ones.
pub fn remove_dead_code(body: &mut Body, symbols: &Symbols) {
    let definitions = body.definitions();
    let may_be_volatile =
        |pointer: Id| !matches!(symbols.pointee(pointer), Some((StorageClass::Output | StorageClass::Function, _)));
    let has_effect =
        |inst: &Inst| (inst.op == Op::Load && may_be_volatile(inst.args[0])) || pure_kind(inst, symbols).is_none();
    let mut pending: Vec<Id> = body.insts().filter(|inst| has_effect(inst)).flat_map(Inst::ids).collect();
    let phis: FxHashMap<Id, _> =
        body.blocks.iter().flat_map(|block| &block.phis).map(|phi| (phi.result, phi)).collect();
    let mut live = FxHashSet::default();
    while let Some(id) = pending.pop() {
        match definitions.get(&id).filter(|_| live.insert(id)) {
            Some(&(_, 0)) => pending.extend(phis[&id].incoming.iter().map(|edge| edge.1)),
            Some(&(block, index)) => pending.extend(body[block].insts[index - 1].ids()),
            None => {}
        }
    }
    for block in &mut body.blocks {
        block.phis.retain(|phi| live.contains(&phi.result));
        block.insts.retain(|inst| live.contains(&inst.result) || has_effect(inst));
    }
}

/// Moves variables to the start of the entry block. One from another block leaves a store of its initializer.
pub fn hoist_variables(body: &mut Body) {
    let mut variables = Vec::new();
    for (block, index) in body.blocks.iter_mut().zip(0..) {
        block.insts.retain_mut(|inst| {
            if inst.op != Op::Variable {
                return true;
            }
            let mut variable = inst.clone();
            let initializer = if index > 0 && variable.args.len() > 1 { variable.args.pop() } else { None };
            variables.push(variable);
            initializer.map(|value| *inst = Inst::store(inst.result, value).at(inst.place)).is_some()
        });
    }
    body.blocks[0].insts.splice(0..0, variables);
}

/// Repeats an `OpSampledImage` in each block that uses it: inlining can come between the two.
pub fn localize_sampled_images(body: &mut Body, symbols: &mut Symbols) {
    if !body.insts().any(|inst| inst.op == Op::SampledImage) {
        return;
    }
    let mut made: FxHashMap<Id, (BlockId, Inst)> = FxHashMap::default();
    for block in body.block_ids() {
        for mut inst in std::mem::take(&mut body[block].insts) {
            inst.map_ids(|id| match made.get(&id) {
                Some((home, original)) if *home != block => {
                    let result = symbols.copy(id);
                    body[block].insts.push(Inst { result, ..original.clone() });
                    result
                }
                _ => id,
            });
            if inst.op == Op::SampledImage {
                made.insert(inst.result, (block, inst.clone()));
            }
            body[block].insts.push(inst);
        }
    }
}
