//! Replacing calls by the code that they call.
//!
//! ```text
//! before   y = f(x)        f(a): return a * a
//! after    y = x * x
//! ```
//!
//! Needs callees with one return. Their variables are declared where the call was, which says that each call
//! starts them afresh; [`finish`](super::finish) moves those that remain to the entry block.

use ::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};
use rustc_hash::FxHashMap;

use super::{Block, Body, Id, Inst, Marks, Renaming, Symbols, tidy};
use crate::ir::BlockId;

/// Inlines the calls of `body` to any of `callees`, as long as `budget` instructions last.
pub fn inline(body: &mut Body, callees: &FxHashMap<Id, Body>, symbols: &mut Symbols, budget: &mut usize) {
    if !body.callees().any(|callee| callees.contains_key(&callee)) {
        return;
    }
    let continuing = in_continue_construct(body);
    // For each of the caller's blocks, the one that now ends as it did.
    let mut last_part: Vec<BlockId> = body.block_ids().collect();
    for block in body.block_ids() {
        let mut whole = std::mem::take(&mut body[block]);
        body[block].phis = std::mem::take(&mut whole.phis);
        let mut at = block;
        for inst in std::mem::take(&mut whole.insts) {
            let callee = if inst.op == Op::FunctionCall { callees.get(&inst.args[0]) } else { None };
            // A loop's header cannot be split, and a continue construct has no way out but its end.
            let fits = |callee: &&Body| {
                let mut ends = callee.blocks.iter().filter(|block| block.targets.is_empty());
                callee.size() <= *budget
                    && (whole.latch().is_none() || callee.blocks.len() == 1)
                    && (!continuing[block.index()] || ends.nth(1).is_none())
            };
            match callee.filter(|_| *budget > 0).filter(fits) {
                Some(callee) => {
                    *budget -= callee.size();
                    at = splice(body, at, &inst, callee, symbols);
                }
                None => body[at].insts.push(inst),
            }
        }
        body[at].end_as(whole);
        last_part[block.index()] = at;
    }
    body.blocks[..last_part.len()].iter_mut().for_each(|block| block.map_predecessors(|old| last_part[old.index()]));
    tidy(body, symbols);
}

fn in_continue_construct(body: &Body) -> Vec<bool> {
    let mut inside = vec![false; body.blocks.len()];
    for block in &body.blocks {
        // In a tidy body the construct is what lies between the continue target and the merge block.
        if let Some((latch, exit)) = block.latch().zip(block.merge_block()).filter(|(latch, exit)| latch < exit) {
            inside[latch.index()..exit.index()].fill(true);
        }
    }
    inside
}

/// Appends a copy of `callee` to the block `at`, and gives the block in which the caller goes on.
fn splice(body: &mut Body, at: BlockId, call: &Inst, callee: &Body, symbols: &mut Symbols) -> BlockId {
    let mut renaming = Renaming::default();
    callee.parameters.iter().zip(&call.args[1..]).for_each(|(&parameter, &arg)| renaming.insert(parameter, arg));
    let first_new = body.blocks.len() as u32;
    let renumber = |old: BlockId| if old.0 == 0 { at } else { BlockId(first_new + old.0 - 1) };
    let mut blocks = callee.blocks.clone();
    let defines_function = Some(DebugOp::DebugFunctionDefinition as u32);
    blocks[0].insts.retain(|inst| symbols.extended(inst, Marks::DEBUG_INFO) != defines_function);
    for block in &mut blocks {
        let phis = block.phis.iter_mut().map(|phi| &mut phi.result);
        for result in phis.chain(block.insts.iter_mut().map(|inst| &mut inst.result)).filter(|result| **result != 0) {
            let copy = symbols.copy(*result);
            renaming.insert(std::mem::replace(result, copy), copy);
        }
    }
    let mut returning = at;
    for (mut block, id) in blocks.into_iter().zip(callee.block_ids().map(renumber)) {
        block.map_ids(|id| renaming.get(id));
        block.map_successors(renumber);
        block.map_predecessors(renumber);
        if block.exit.is_return() {
            returning = id;
            let result = |&value: &Id| Inst::new(Op::CopyObject, call.ty, call.result, &[value], &[]).at(call.place);
            block.insts.extend(block.exit.args.first().map(result));
            block.end_as(Block::default());
        }
        if id == at {
            body[at].insts.append(&mut block.insts);
            body[at].end_as(block);
        } else {
            body.add_block(block);
        }
    }
    returning
}
