//! Removing the control flow that inlining and promotion have left with nothing to do.
//!
//! ```text
//! before   if (c) {} else {};  x = phi(a, b);  if (true) f(); else g();
//! after    x = select(c, a, b);  f();
//! ```
//!
//! Drivers do the same early on, so their code stays as it was. Needs a tidy body, and leaves one.

use ::spirv::{Op, SelectionControl};
use smallvec::SmallVec;

use super::{Body, Id, Inst, Marks, Phi, Symbols, tidy};
use crate::ir::{BlockId, Merge, Type};

/// Past this many instructions a block stays apart from its predecessor: chains would take quadratic time.
const MAX_MOVED: usize = 2000;

/// Gives whether anything changed.
pub fn straighten(body: &mut Body, symbols: &mut Symbols) -> bool {
    let mut is_named = vec![false; body.blocks.len()];
    for block in &body.blocks {
        block.merge_block().into_iter().chain(block.latch()).for_each(|named| is_named[named.index()] = true);
    }
    let mut straightener = Straightener { predecessors: body.predecessors(), is_named, body, symbols };
    let mut changed = false;
    // Backwards, so that an arm is as simple as it will get before its header's turn.
    for block in straightener.body.block_ids().rev() {
        changed |= straightener.take_constant_branch(block).or_else(|| straightener.select(block)).is_some();
        changed |= straightener.absorb_successor(block).is_some();
    }
    if changed {
        tidy(body, symbols);
    }
    changed
}

struct Straightener<'a> {
    body: &'a mut Body,
    symbols: &'a Symbols,
    predecessors: Vec<SmallVec<[BlockId; 2]>>,
    /// By block, whether it is a merge block or a continue target.
    is_named: Vec<bool>,
}

impl Straightener<'_> {
    /// The condition and the merge block of an `if`.
    fn selection(&self, header: BlockId) -> Option<(Id, BlockId)> {
        let block = &self.body[header];
        match block.merge {
            Some(Merge::Selection(merge)) if block.exit.op == Op::BranchConditional => {
                Some((block.exit.args[0], merge))
            }
            _ => None,
        }
    }

    fn dissolve(&mut self, header: BlockId, merge: BlockId, target: BlockId) {
        self.body[header].merge = None;
        self.body[header].jump(target);
        self.is_named[merge.index()] = false;
    }

    fn take_constant_branch(&mut self, header: BlockId) -> Option<()> {
        let (condition, merge) = self.selection(header)?;
        let taken = self.body[header].targets[usize::from(self.symbols.scalar(condition)?.bits == 0)];
        // A conditional branch to the merge block needs its construct.
        let is_plain = |&from: &BlockId| from == header || self.body[from].targets.len() == 1;
        self.predecessors[merge.index()].iter().all(is_plain).then(|| self.dissolve(header, merge, taken))
    }

    fn select(&mut self, header: BlockId) -> Option<()> {
        let (condition, merge) = self.selection(header)?;
        let arms = [0, 1].map(|arm| self.body[header].targets[arm]);
        let edges = arms.map(|arm| if arm == merge { header } else { arm });
        let only_moves = |inst: &Inst| {
            let moves = matches!(
                inst.op,
                Op::CompositeExtract | Op::CompositeConstruct | Op::CompositeInsert | Op::VectorShuffle
            );
            moves && self.symbols.numeric(inst.result) != Type::OPAQUE
        };
        let is_idle = |&arm: &BlockId| {
            let block = &self.body[arm];
            let is_plain = block.merge.is_none() && block.phis.is_empty() && !self.is_named[arm.index()];
            arm == merge || (is_plain && block.targets[..] == [merge] && block.insts.iter().all(only_moves))
        };
        let is_kept = self.body[header].hints[0] & SelectionControl::DONT_FLATTEN.bits() != 0;
        if is_kept || edges[0] == edges[1] || self.predecessors[merge.index()].len() != 2 || !arms.iter().all(is_idle) {
            return None;
        }
        let select = |phi: &Phi| {
            let value = |from: BlockId| phi.incoming.iter().find(|edge| edge.0 == from).map(|edge| edge.1);
            let (ty, ids) = (self.symbols[phi.ty].numeric, [condition, value(edges[0])?, value(edges[1])?]);
            // A driver drops the undefined side of a phi, but here an undef may become a number.
            let is_defined = ids.iter().all(|&id| self.symbols[id].op != Op::Undef);
            // Whether an arm is empty depends on unrelated code, which must not decide the form of a position.
            let may_feed_position = self.symbols.has_position && !ty.is_bool();
            let is_plain = !self.symbols[phi.result].marks.contains(Marks::PINNED) && !may_feed_position;
            let select = Inst::new(Op::Select, phi.ty, phi.result, &ids, &[]).at(self.body[header].exit.place);
            (is_defined && is_plain && ty != Type::OPAQUE && !ty.is_matrix()).then_some(select)
        };
        let selects: Vec<Inst> = self.body[merge].phis.iter().map(select).collect::<Option<_>>()?;
        for arm in edges.into_iter().filter(|&arm| arm != header) {
            let insts = std::mem::take(&mut self.body[arm]).insts;
            self.body[header].insts.extend(insts);
        }
        self.body[header].insts.extend(selects);
        self.body[merge].phis.clear();
        self.predecessors[merge.index()] = [header][..].into();
        self.dissolve(header, merge, merge);
        Some(())
    }

    fn absorb_successor(&mut self, block: BlockId) -> Option<()> {
        let &[next] = &self.body[block].targets[..] else { return None };
        let (first, second) = (&self.body[block], &self.body[next]);
        // A loop's header can take in the test after it, and nothing else that has a merge instruction can.
        let tests = second.merge.is_none() && second.exit.op == Op::BranchConditional;
        let fits = first.merge.is_none() || (first.latch().is_some() && tests);
        let is_alone = self.predecessors[next.index()].len() == 1 && !self.is_named[next.index()];
        if !fits || !is_alone || !second.phis.is_empty() || second.insts.len() > MAX_MOVED {
            return None;
        }
        let mut second = std::mem::take(&mut self.body[next]);
        let renamed = |from: BlockId| if from == next { block } else { from };
        for &target in &second.targets {
            self.body[target].map_predecessors(renamed);
            self.predecessors[target.index()].iter_mut().for_each(|from| *from = renamed(*from));
        }
        let first = &mut self.body[block];
        first.insts.append(&mut second.insts);
        if first.merge.is_some() {
            (second.merge, second.hints) = (first.merge, first.hints.clone());
        }
        first.end_as(second);
        Some(())
    }
}
