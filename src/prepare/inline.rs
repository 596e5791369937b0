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
use crate::ir::{BlockId, Scalar, Type};

/// How many calls deep debug information follows inlined code. Each level copies those within it.
const MAX_CALL_SITES: usize = 32;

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
                (whole.latch().is_none() || callee.blocks.len() == 1)
                    && (!continuing[block.index()] || ends.nth(1).is_none())
            };
            match callee.filter(|_| *budget > 0).filter(fits) {
                Some(callee) => {
                    *budget = budget.saturating_sub(callee.size());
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
    let (mut returning, mut call_sites) = (at, Renaming::default());
    for (mut block, id) in blocks.into_iter().zip(callee.block_ids().map(renumber)) {
        block.map_ids(|id| renaming.get(id));
        block.map_successors(renumber);
        block.map_predecessors(renumber);
        for inst in block.insts.iter_mut().chain([&mut block.exit]).filter(|inst| inst.place.scope != 0) {
            inst.place.inlined_at = inlined_at(inst.place.inlined_at, call, &mut call_sites, symbols).unwrap_or(0);
        }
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

/// The `DebugInlinedAt` for code that was inlined at `inner`, or not at all, and is now inlined at `call` too.
/// `known` has the answers so far for this call.
fn inlined_at(inner: Id, call: &Inst, known: &mut Renaming, symbols: &mut Symbols) -> Option<Id> {
    // The line and the scope of each call, from the innermost to the last that has no answer yet.
    let (mut sites, mut site) = (Vec::new(), inner);
    while known.get(site) == site && site != 0 {
        let &[_, _, line, scope, ref outer @ ..] = symbols.operands(site) else { return None };
        sites.push((sites.len() < MAX_CALL_SITES).then_some((site, line, scope))?);
        site = outer.first().copied().unwrap_or(0);
    }
    let mut outer = known.get(site);
    if outer == 0 {
        sites.push((0, line_number(call, symbols), call.place.scope));
        outer = call.place.inlined_at;
    }
    for (site, line, scope) in sites.into_iter().rev() {
        let operands = &[line, scope, outer][..2 + usize::from(outer != 0)];
        let (ty, operands) = symbols.debug_instruction(scope, DebugOp::DebugInlinedAt, operands)?;
        outer = symbols.intern(Op::ExtInst, ty, &operands);
        known.insert(site, outer);
    }
    Some(outer)
}

/// The constant for an instruction's line; 0 if it has none.
fn line_number(inst: &Inst, symbols: &mut Symbols) -> Id {
    let number = match symbols.words[inst.place.line as usize..] {
        _ if inst.place.line == 0 => 0,
        [head, _, number, ..] if head & 0xffff == Op::Line as u32 => number,
        [_, _, _, _, _, _, number, ..] => symbols.index(number).unwrap_or(0),
        _ => 0,
    };
    symbols.constant(Scalar::new(Type::I32, number.into()), false)
}
