//! Giving a function one return, outside every construct.
//!
//! ```text
//! before   if (c) return a;  rest;  return b;
//! after    if (c) r = a; else { rest; r = b; }  return r;
//! ```
//!
//! The shapes are those that Mesa makes when it inlines, so the driver's code stays the same. A return inside a
//! loop or a switch sets a flag and breaks, and what follows runs only if the flag is clear.

use super::repair_ssa::repair_ssa;
use crate::ir::{
    Action, Block, BlockId, Builder, Editor, Exit, Function, Globals, Inst, LineId, Merge, Scalar, Structure,
    Terminator, Type, TypeId, Value,
};

/// Each early return nests the rest of the function one level deeper, and this pass recurses that deep.
const MAX_DEPTH: usize = 64;

/// Whether the function has one return now. If that cannot be done cleanly, it stays as it is.
pub fn merge_returns(function: &mut Function, globals: &mut Globals) -> bool {
    let structure = Structure::of(function);
    let returns: Vec<BlockId> = structure.order.iter().copied().filter(|&block| is_return(&function[block])).collect();
    if matches!(returns[..], [only] if structure.header(only).is_none()) {
        return true;
    }
    if !(1..=MAX_DEPTH).contains(&returns.len()) || structure.depth() > MAX_DEPTH || globals.has_unknown_code {
        return false;
    }
    let around: Vec<Vec<BlockId>> = returns.iter().map(|&block| structure.headers(block).collect()).collect();
    let mut holds_return = vec![false; function.blocks.len()];
    around.iter().flatten().for_each(|header| holds_return[header.index()] = true);
    let (mut lowered, steps) = (function.clone(), function.blocks.len() * 4);
    let mut editor = Editor::new(&mut lowered, globals);
    let boolean = editor.globals.types.number(Type::BOOL, false);
    let flag = editor.temporary(boolean).expect("a variable can hold a boolean");
    let done = Lowering { editor, holds_return, flag, boolean, variables: vec![flag], steps }.lower(&returns, &around);
    done.map(|()| *function = lowered).is_some()
}

fn is_return(block: &Block) -> bool {
    matches!(block.terminator, Terminator::Exit(Exit::Return, _))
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
    editor: Editor<'a>,
    holds_return: Vec<bool>,
    /// The variable that says that the function has returned, and its type.
    flag: Value,
    boolean: TypeId,
    /// The variables to declare at the start.
    variables: Vec<Value>,
    /// Bounds the walk, which could circle in a function that is not structured.
    steps: usize,
}

impl Lowering<'_> {
    fn lower(mut self, returns: &[BlockId], around: &[Vec<BlockId>]) -> Option<()> {
        self.demote_phis()?;
        let exit = self.store_results(returns)?;
        self.break_out(returns, around)?;
        self.sequence(BlockId(0), exit, exit, 0)?;
        self.variables.extend(repair_ssa(&mut self.editor)?);
        let declare = |&variable: &Value| Inst::new(Action::Declare, vec![variable], None, LineId::default());
        let clear = self.set_flag(false);
        self.editor.function.blocks[0].insts.splice(0..0, self.variables.iter().map(declare).chain([clear]));
        self.editor.finish().then_some(())
    }

    fn variable(&mut self, ty: TypeId) -> Option<Value> {
        self.editor.temporary(ty).inspect(|&variable| self.variables.push(variable))
    }

    fn set_flag(&mut self, returned: bool) -> Inst {
        let value = self.editor.function.graph.constant(Scalar::new(Type::BOOL, returned.into()));
        Inst::store(value, &[self.flag], LineId::default())
    }

    /// Edges are about to move, and variables do not mind that.
    fn demote_phis(&mut self) -> Option<()> {
        let mut stores = Vec::new();
        for block in self.editor.function.block_ids() {
            let (mut loads, line) = (Vec::new(), LineId::default());
            for phi in std::mem::take(&mut self.editor.function[block].phis) {
                let ty = self.editor.data_type(phi.result);
                let variable = self.variable(ty)?;
                stores.extend(phi.incoming.iter().map(|&(from, value)| (from, Inst::store(value, &[variable], line))));
                loads.push(Inst::new(Action::Load, vec![variable], Some(phi.result), line));
            }
            self.editor.function[block].insts.splice(0..0, loads);
        }
        stores.into_iter().for_each(|(from, store)| self.editor.function[from].insts.push(store));
        Some(())
    }

    /// Makes each return store its value and set the flag. Gives the new block that does return.
    fn store_results(&mut self, returns: &[BlockId]) -> Option<BlockId> {
        let (mut exit, mut result) = (Block::default(), None);
        if let Some(ty) = self.editor.function.result {
            let variable = self.variable(ty)?;
            let value = self.editor.emit(&mut exit.insts, Action::Load, vec![variable], ty, LineId::default());
            (exit.terminator, result) = (Terminator::Exit(Exit::Return, vec![value]), Some(variable));
        }
        for &block in returns {
            let set = self.set_flag(true);
            let block = &mut self.editor.function[block];
            let returned = block.terminator.args().first().zip(result);
            block.insts.extend(returned.map(|(&value, variable)| Inst::store(value, &[variable], block.line)));
            block.insts.push(set);
        }
        Some(self.editor.function.add_block(exit))
    }

    fn is_breakable(&self, header: BlockId) -> bool {
        let block = &self.editor.function[header];
        block.latch().is_some() || matches!(block.terminator, Terminator::Switch { .. })
    }

    fn is_dead_end(&self, block: BlockId) -> bool {
        let block = &self.editor.function[block];
        matches!(block.terminator, Terminator::Exit(Exit::Unreachable, _)) && block.insts.is_empty()
    }

    fn jump(&mut self, from: BlockId, to: BlockId) {
        self.editor.function[from].terminator = Terminator::Jump(to);
    }

    /// Turns returns in loops and switches into breaks, out to the end of the outermost one.
    fn break_out(&mut self, returns: &[BlockId], around: &[Vec<BlockId>]) -> Option<()> {
        let mut exits = Vec::new();
        for (&block, headers) in returns.iter().zip(around) {
            let breakable = headers.iter().filter(|&&header| self.is_breakable(header));
            let ends: Vec<BlockId> = breakable.filter_map(|&it| self.editor.function[it].merge_block()).collect();
            // Inner ends come first, so an outer one is still a dead end when its turn comes.
            let depths = (0..ends.len()).rev().map(std::cmp::Reverse);
            exits.extend(ends.windows(2).zip(depths).map(|(pair, depth)| (depth, pair[0], pair[1])));
            if let Some(&end) = ends.first() {
                self.jump(block, end);
            }
        }
        exits.sort_unstable();
        exits.dedup();
        for (_, inner, outer) in exits {
            if self.is_dead_end(inner) {
                self.jump(inner, outer);
            } else {
                let rest = self.skip_if_returned(inner, outer)?;
                self.editor.function[inner].merge = Some(Merge::Selection(rest));
            }
        }
        Some(())
    }

    /// Makes `block` go to `target` if the flag is set. Gives the new block that has its former contents.
    fn skip_if_returned(&mut self, block: BlockId, target: BlockId) -> Option<BlockId> {
        self.editor.function[block].latch().is_none().then_some(())?;
        let rest = self.editor.move_to_new_block(block);
        self.holds_return.resize(self.editor.function.blocks.len(), false);
        self.holds_return.swap(block.index(), rest.index());
        let mut insts = Vec::new();
        let condition = self.editor.emit(&mut insts, Action::Load, vec![self.flag], self.boolean, LineId::default());
        let terminator = Terminator::Branch { condition, targets: [target, rest] };
        self.editor.function[block] = Block { insts, terminator, ..Block::default() };
        Some(rest)
    }

    fn block_to(&mut self, target: BlockId) -> BlockId {
        self.editor.function.add_block(Block::jumping_to(target))
    }

    /// Lowers the code from `at` up to `end`, and sends all paths through it to `to`.
    fn sequence(&mut self, mut at: BlockId, end: BlockId, to: BlockId, depth: usize) -> Option<Returned> {
        loop {
            self.steps = self.steps.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
            let block = &self.editor.function[at];
            match (block.merge_block(), &block.terminator) {
                (Some(merge), _) if self.holds_return.get(at.index()) == Some(&true) => {
                    return self.construct(at, merge, end, to, depth + 1);
                }
                (Some(merge), _) => at = merge,
                (None, &Terminator::Jump(next)) if next != end => at = next,
                (None, Terminator::Jump(_)) => {
                    self.jump(at, to);
                    return Some(Returned::Never);
                }
                (None, Terminator::Exit(..)) => {
                    if is_return(block) {
                        self.jump(at, to);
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
            let Terminator::Branch { condition, mut targets } = self.editor.function[at].terminator else {
                return None;
            };
            self.has_separate_arms(targets, merge).then_some(())?;
            for arm in &mut targets {
                if *arm == merge {
                    *arm = self.block_to(merge);
                }
                let arm_end = self.block_to(merge);
                arms.push((self.sequence(*arm, merge, arm_end, depth)?, arm_end));
            }
            self.editor.function[at].terminator = Terminator::Branch { condition, targets };
        }
        if self.is_dead_end(merge) {
            self.jump(merge, to);
            return Some(Returned::Always);
        }
        let join = self.block_to(to);
        let is_last = |block: &Block| block.insts.is_empty() && block.terminator.successors() == [end];
        let rest = match arms[..] {
            [(Returned::Always, arm_end), (Returned::Never, _)]
            | [(Returned::Never, _), (Returned::Always, arm_end)] => {
                self.editor.function[at].merge = Some(Merge::Selection(join));
                self.jump(arm_end, join);
                merge
            }
            _ if is_last(&self.editor.function[merge]) => merge,
            _ => {
                let rest = self.skip_if_returned(merge, join)?;
                self.editor.function[merge].merge = Some(Merge::Selection(join));
                rest
            }
        };
        let returned = self.sequence(rest, end, join, depth)?;
        Some(if returned == Returned::Always { returned } else { Returned::Maybe })
    }

    /// Whether no block is in both arms of a branch. SPIR-V lets them meet before their merge block.
    fn has_separate_arms(&self, arms: [BlockId; 2], merge: BlockId) -> bool {
        let function = &self.editor.function;
        let next = |&block: &BlockId| match (function[block].merge_block(), &function[block].terminator) {
            (Some(next), _) | (None, &Terminator::Jump(next)) => Some(next),
            _ => None,
        };
        let blocks =
            |arm| std::iter::successors(Some(arm), next).take_while(|&it| it != merge).take(function.blocks.len());
        let first: rustc_hash::FxHashSet<BlockId> = blocks(arms[0]).collect();
        arms[0] != arms[1] && !blocks(arms[1]).any(|block| first.contains(&block))
    }
}
