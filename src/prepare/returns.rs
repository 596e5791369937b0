//! Giving a function one return, outside every construct, so that it can be inlined.
//!
//! ```text
//! before   if (c) return a;  rest;  return b;
//! after    if (c) r = a; else { rest; r = b; }  return r;
//! ```
//!
//! The shapes are those that Mesa makes when it inlines, so the driver's code stays the same. A return inside a
//! loop or a switch sets a flag and breaks, and what follows runs only if the flag is clear. Needs a tidy body.

use ::spirv::Op;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Block, Body, Id, Inst, Symbols, tidy};
use crate::ir::{BlockId, Merge, Scalar, Type};

/// Each early return nests the rest of the function one level deeper, and this pass recurses that deep.
const MAX_DEPTH: usize = 64;

/// The same function with one return, or `None` if that cannot be done cleanly.
pub fn with_one_return(body: &Body, symbols: &mut Symbols) -> Option<Body> {
    let returns: Vec<BlockId> = body.block_ids().filter(|&block| body[block].exit.is_return()).collect();
    if !(1..=MAX_DEPTH).contains(&returns.len()) {
        return None;
    }
    let around = constructs_around(body, &returns);
    let mut body = body.clone();
    if matches!(&around[..], [only] if only.is_empty()) {
        return Some(body);
    }
    let mut holds_return = vec![false; body.blocks.len()];
    around.iter().flatten().for_each(|header| holds_return[header.index()] = true);
    let steps = body.blocks.len() * 4;
    let mut lowering = Lowering { body: &mut body, symbols, holds_return, flag: 0, variables: Vec::new(), steps };
    lowering.demote_phis()?;
    let exit = lowering.store_results(&returns)?;
    lowering.break_out(&returns, &around)?;
    lowering.sequence(BlockId(0), exit, exit, 0)?;
    tidy(lowering.body, lowering.symbols);
    lowering.demote_undominated()?;
    let variables = lowering.variables;
    body.blocks[0].insts.splice(0..0, variables);
    Some(body)
}

/// For each of `blocks`, the headers of the constructs that hold it, innermost first.
fn constructs_around(body: &Body, blocks: &[BlockId]) -> Vec<Vec<BlockId>> {
    let structure = body.structure();
    let around = |&block: &BlockId| {
        let dominators = std::iter::successors(structure.dominator(block), |&above| structure.dominator(above));
        let holds = |&header: &BlockId| body[header].merge_block().is_some_and(|end| !structure.dominates(end, block));
        dominators.filter(holds).collect()
    };
    blocks.iter().map(around).collect()
}

/// Whether the paths through some code returned.
#[derive(Clone, Copy, PartialEq)]
enum Returned {
    Never,
    Maybe,
    /// None of them goes on: each returned, or ended the invocation.
    Always,
}

struct Lowering<'a> {
    body: &'a mut Body,
    symbols: &'a mut Symbols,
    holds_return: Vec<bool>,
    /// The variable that says that the function has returned.
    flag: Id,
    /// What goes before the entry block's instructions.
    variables: Vec<Inst>,
    /// Bounds the walk, which could circle in a function that is not structured.
    steps: usize,
}

impl Lowering<'_> {
    fn variable(&mut self, ty: Id) -> Option<Id> {
        self.symbols.is_storable(ty).then(|| {
            self.variables.push(self.symbols.variable(ty));
            self.variables[self.variables.len() - 1].result
        })
    }

    /// Edges are about to move, and variables do not mind that.
    fn demote_phis(&mut self) -> Option<()> {
        let mut stores = Vec::new();
        for block in self.body.block_ids() {
            let mut loads = Vec::new();
            for phi in std::mem::take(&mut self.body[block].phis) {
                let variable = self.variable(phi.ty)?;
                stores.extend(phi.incoming.iter().map(|&(from, value)| (from, Inst::store(variable, value))));
                loads.push(Inst::load(phi.ty, phi.result, variable));
            }
            self.body[block].insts.splice(0..0, loads);
        }
        stores.into_iter().for_each(|(from, store)| self.body[from].insts.push(store));
        Some(())
    }

    /// Makes each return store its value and set the flag. Gives the new block that does return.
    fn store_results(&mut self, returns: &[BlockId]) -> Option<BlockId> {
        let [no, yes] = [0, 1].map(|bits| self.symbols.constant(Scalar::new(Type::BOOL, bits), false));
        self.flag = self.variable(self.symbols[no].ty)?;
        self.variables.push(Inst::store(self.flag, no));
        let mut exit = Block { exit: Inst::new(Op::Return, 0, 0, &[], &[]), ..Block::default() };
        let (ty, mut result) = (self.body.header.ty, 0);
        if self.symbols[ty].op != Op::TypeVoid {
            result = self.variable(ty)?;
            let value = self.symbols.fresh(ty);
            exit.insts.push(Inst::load(ty, value, result));
            exit.exit = Inst::new(Op::ReturnValue, 0, 0, &[value], &[]);
        }
        for &block in returns {
            let block = &mut self.body[block];
            block.insts.extend(block.exit.args.first().map(|&value| Inst::store(result, value).at(block.exit.place)));
            block.insts.push(Inst::store(self.flag, yes));
        }
        Some(self.body.add_block(exit))
    }

    fn is_breakable(&self, header: BlockId) -> bool {
        self.body[header].latch().is_some() || self.body[header].exit.op == Op::Switch
    }

    fn is_dead_end(&self, block: BlockId) -> bool {
        self.body[block].exit.op == Op::Unreachable && self.body[block].insts.is_empty()
    }

    /// Turns returns in loops and switches into breaks, out to the end of the outermost one.
    fn break_out(&mut self, returns: &[BlockId], around: &[Vec<BlockId>]) -> Option<()> {
        let mut exits = Vec::new();
        for (&block, headers) in returns.iter().zip(around) {
            let breakable = headers.iter().filter(|&&header| self.is_breakable(header));
            let ends: Vec<BlockId> = breakable.filter_map(|&header| self.body[header].merge_block()).collect();
            exits.extend(ends.windows(2).map(|pair| (pair[0], pair[1])));
            if let Some(&end) = ends.first() {
                self.body[block].jump(end);
            }
        }
        exits.sort_unstable();
        exits.dedup();
        // Inner ends come first, so an outer one is still a dead end when its turn comes.
        for (inner, outer) in exits {
            if self.is_dead_end(inner) {
                self.body[inner].jump(outer);
            } else {
                let rest = self.skip_if_returned(inner, outer)?;
                self.body[inner].merge = Some(Merge::Selection(rest));
            }
        }
        Some(())
    }

    /// Makes `block` go to `target` if the flag is set. Gives the new block that has its former contents.
    fn skip_if_returned(&mut self, block: BlockId, target: BlockId) -> Option<BlockId> {
        if self.body[block].latch().is_some() || self.body.blocks.iter().any(|other| other.latch() == Some(block)) {
            return None;
        }
        let contents = std::mem::take(&mut self.body[block]);
        let rest = self.body.add_block(contents);
        self.holds_return.resize(self.body.blocks.len(), false);
        self.holds_return.swap(block.index(), rest.index());
        let ty = self.symbols.numeric_type(Type::BOOL, false);
        let returned = self.symbols.fresh(ty);
        self.body[block].insts.push(Inst::load(ty, returned, self.flag));
        self.body[block].exit = Inst::new(Op::BranchConditional, 0, 0, &[returned], &[]);
        self.body[block].targets = smallvec![target, rest];
        Some(rest)
    }

    fn block_to(&mut self, target: BlockId) -> BlockId {
        let block = self.body.add_block(Block::default());
        self.body[block].jump(target);
        block
    }

    /// Lowers the code from `at` up to `end`, and sends all paths through it to `to`.
    fn sequence(&mut self, mut at: BlockId, end: BlockId, to: BlockId, depth: usize) -> Option<Returned> {
        loop {
            self.steps = self.steps.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
            let block = &mut self.body[at];
            match (block.merge_block(), &block.targets[..]) {
                (Some(merge), _) if self.holds_return.get(at.index()) == Some(&true) => {
                    return self.construct(at, merge, end, to, depth + 1);
                }
                (Some(merge), _) => at = merge,
                (None, &[next]) if next != end => at = next,
                (None, [_]) => {
                    block.jump(to);
                    return Some(Returned::Never);
                }
                (None, []) => {
                    if block.exit.is_return() {
                        block.jump(to);
                    }
                    return Some(Returned::Always);
                }
                _ => return None,
            }
        }
    }

    /// Like [`Self::sequence`], from the header of a construct that holds a return.
    fn construct(&mut self, at: BlockId, merge: BlockId, end: BlockId, to: BlockId, depth: usize) -> Option<Returned> {
        let mut arms = Vec::new();
        if !self.is_breakable(at) {
            let targets: [BlockId; 2] = self.body[at].targets[..].try_into().ok().filter(|[a, b]: &[_; 2]| a != b)?;
            for (index, mut arm) in targets.into_iter().enumerate() {
                if arm == merge {
                    arm = self.block_to(merge);
                    self.body[at].targets[index] = arm;
                }
                let arm_end = self.block_to(merge);
                arms.push((self.sequence(arm, merge, arm_end, depth)?, arm_end));
            }
        }
        if self.is_dead_end(merge) {
            self.body[merge].jump(to);
            return Some(Returned::Always);
        }
        let join = self.block_to(to);
        let rest = match arms[..] {
            [(Returned::Always, arm_end), (Returned::Never, _)]
            | [(Returned::Never, _), (Returned::Always, arm_end)] => {
                self.body[at].merge = Some(Merge::Selection(join));
                self.body[arm_end].jump(join);
                merge
            }
            _ if self.body[merge].insts.is_empty() && self.body[merge].targets[..] == [end] => merge,
            _ => {
                let rest = self.skip_if_returned(merge, join)?;
                self.body[merge].merge = Some(Merge::Selection(join));
                rest
            }
        };
        let returned = self.sequence(rest, end, join, depth)?;
        Some(if returned == Returned::Always { returned } else { Returned::Maybe })
    }

    /// A value that reached its users only because the other paths had returned now goes through a variable.
    fn demote_undominated(&mut self) -> Option<()> {
        let (cfg, definitions) = (self.body.cfg(), self.body.definitions());
        let mut demoted: FxHashMap<Id, Id> = FxHashMap::default();
        for block in self.body.block_ids() {
            let mut insts = std::mem::take(&mut self.body[block].insts);
            insts.push(self.body[block].exit.clone());
            for mut inst in insts {
                for index in 0..inst.args.len() {
                    let id = inst.args[index];
                    if inst.is_id(index) && definitions.get(&id).is_some_and(|home| !cfg.dominates(home.0, block)) {
                        let ty = self.symbols[id].ty;
                        let variable = demoted.get(&id).copied().or_else(|| self.variable(ty))?;
                        demoted.insert(id, variable);
                        inst.args[index] = self.symbols.copy(id);
                        self.body[block].insts.push(Inst::load(ty, inst.args[index], variable));
                    }
                }
                self.body[block].insts.push(inst);
            }
            self.body[block].exit = self.body[block].insts.pop()?;
        }
        for block in &mut self.body.blocks {
            let stores =
                block.insts.iter().filter_map(|inst| Some(Inst::store(*demoted.get(&inst.result)?, inst.result)));
            block.insts.extend(stores.collect::<Vec<_>>());
        }
        Some(())
    }
}
