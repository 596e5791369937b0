//! Running one copy of two arms, with selects wherever they differ.
//!
//! ```text
//! before   if (c) y = f(-x, a); else y = f(x, b);         if (c) y = f(p); else if (d) y = f(q);
//! after    y = f(c ? -x : x, c ? a : b)                   if (c || d) y = f(c ? p : q);
//! ```
//!
//! The arms must have the same blocks and instructions, which may be none: arithmetic that they do not share runs for
//! both, so this is also if-conversion by cost. Each merge is a proposal. It is kept if the code gets shorter, and
//! an invocation that took either arm does not have much more to do.

use rustc_hash::FxHashSet;

use super::judge::Judge;
use super::unify::{Arm, Unified, unify};
use crate::analysis::{Pointers, Readiness};
use crate::ir::{
    Action, Block, BlockId, Builder, Cfg, Editor, Function, Globals, Hint, InstKind, Merge, Mode, Op, Properties,
    Terminator, Value,
};
use crate::target::CostKey;

/// How much more than the mean of its arms and their branch an invocation may run. Both arms often run anyway where
/// invocations disagree, and never where the condition is uniform.
const DIVERGENT_SLACK: f64 = 16.0;
const UNIFORM_SLACK: f64 = 3.0;

/// Simplifying seldom removes more than half, so a proposal that has more lanes than this beyond twice what it may
/// cost is not priced.
const HOPELESS_LANES: f64 = 8.0;

/// Gives whether any arms were merged. One call does not merge both a branch and one inside it.
pub fn merge_arms(function: &mut Function, globals: &mut Globals, judge: &mut dyn Judge) -> bool {
    if !function.blocks.iter().any(|block| matches!(block.merge, Some(Merge::Selection(_)))) {
        return false;
    }
    let (cfg, ready, pointers) = (Cfg::of(function), Readiness::of(function), Pointers::of(function));
    let homes = homes(function);
    let mut merger =
        Merger { homes, editor: Editor::new(function, globals), cfg: &cfg, ready: &ready, pointers: &pointers, judge };
    let mut untouched_below = BlockId(u32::MAX);
    for header in merger.editor.function.block_ids().rev() {
        let Some(branch) = merger.branch(header).filter(|branch| branch.end < untouched_below) else { continue };
        // An `else if` is tried with the arm before it first, since it is no branch any more once its own arms merge.
        let outer = cfg.dominator(header).and_then(|above| merger.branch(above));
        if let Some(outer) =
            outer.filter(|it| it.end < untouched_below && it.arms.iter().any(|arm| arm.last == branch.end))
            && merger.merge_with_inner(&outer).is_some()
        {
            untouched_below = outer.header;
        } else if merger.merge_both(&branch).is_some() {
            untouched_below = header;
        }
    }
    merger.editor.finish()
}

/// By value, the block that computes it. One that the source did not have follows its last operand.
fn homes(function: &Function) -> Vec<BlockId> {
    let (definitions, mut homes) = (function.definitions(), Vec::<BlockId>::with_capacity(function.graph.len()));
    for value in (0..function.graph.len()).map(Value::from) {
        let own = function.leaf_index(value).map(|leaf| definitions[leaf].block());
        let of_operands = function.graph[value].args().iter().map(|&arg| homes[usize::from(arg)]).max();
        homes.push(own.or(function.origin(value).map(|origin| origin.block)).max(of_operands).unwrap_or_default());
    }
    homes
}

/// An `if` whose arms both go on to its end, and nowhere else.
struct Branch {
    header: BlockId,
    condition: Value,
    arms: [Arm; 2],
    end: BlockId,
}

struct Merger<'a, 'f> {
    editor: Editor<'f>,
    cfg: &'a Cfg,
    ready: &'a Readiness,
    homes: Vec<BlockId>,
    pointers: &'a Pointers,
    judge: &'a mut dyn Judge,
}

impl Merger<'_, '_> {
    fn branch(&self, header: BlockId) -> Option<Branch> {
        let function = &*self.editor.function;
        let Block {
            merge: Some(Merge::Selection(end)),
            terminator: Terminator::Branch { condition, targets },
            hint,
            ..
        } = function[header]
        else {
            return None;
        };
        let &[a, b] = self.cfg.predecessors(end) else { return None };
        let stays =
            hint == Some(Hint::Keep) || function[header].feeds_position || targets[0] == targets[1] || end <= header;
        let is_plain = |phi: &crate::ir::Phi| self.editor.is_replaceable(phi.result);
        (!stays && function[end].phis.iter().all(is_plain)).then_some(())?;
        let arm = |side: usize| {
            let (first, other) = (targets[side], targets[1 - side]);
            let blocks = first.0..if other > first { other.0 } else { end.0 };
            let last = if first == end { header } else { [a, b].into_iter().find(|it| blocks.contains(&it.0))? };
            let is_own = first == end
                || (self.cfg.predecessors(first) == [header]
                    && matches!(function[last].terminator, Terminator::Jump(_)));
            (is_own && first > header && first <= end && [a, b].contains(&last)).then_some(Arm { blocks, last })
        };
        Some(Branch { header, condition, arms: [arm(0)?, arm(1)?], end })
    }

    /// The operands of the end's phis that come from one arm.
    fn results(&self, end: BlockId, arm: &Arm) -> Option<Vec<Value>> {
        self.editor.function[end].phis.iter().map(|phi| phi.from(arm.last)).collect()
    }

    fn merge_both(&mut self, branch: &Branch) -> Option<()> {
        let &Branch { header, condition, ref arms, end } = branch;
        let results = [self.results(end, &arms[0])?, self.results(end, &arms[1])?];
        let unified = unify(&mut self.editor, (self.ready, self.pointers), header, condition, arms, &results)?;
        let saved_phis: usize = results[0].iter().map(|&value| self.lanes(value)).sum();
        let overhead = self.branch_cost(branch) + saved_phis as f64 * self.judge.model().cost_of(CostKey::Phi);
        self.pays(branch, &unified, &results.concat(), &[], overhead).then_some(())?;
        for (phi, &value) in std::mem::take(&mut self.editor.function[end].phis).iter().zip(&unified.results) {
            self.editor.replace(phi.result, value);
        }
        let kept = &arms[1];
        unified.apply(&mut self.editor, header, kept);
        let first = if kept.blocks.is_empty() { end } else { BlockId(kept.blocks.start) };
        let block = &mut self.editor.function[header];
        (block.merge, block.hint, block.terminator) = (None, None, Terminator::Jump(first));
        Some(())
    }

    /// Merges one arm with an arm of the branch that is all of the other.
    fn merge_with_inner(&mut self, outer: &Branch) -> Option<()> {
        let sides = [(0, 0), (0, 1), (1, 0), (1, 1)];
        sides.into_iter().find_map(|(side, inner_side)| self.merge_across(outer, side, inner_side))
    }

    fn merge_across(&mut self, outer: &Branch, side: usize, inner_side: usize) -> Option<()> {
        let (own, rest) = (&outer.arms[side], &outer.arms[1 - side]);
        let inner =
            self.branch(BlockId(rest.blocks.start)).filter(|it| !rest.blocks.is_empty() && it.end == rest.last)?;
        let (function, twin, third) = (&*self.editor.function, &inner.arms[inner_side], &inner.arms[1 - inner_side]);
        let is_safe =
            |inst: &crate::ir::Inst| super::unify::may_run_ahead(inst, function, self.editor.globals, self.pointers);
        let is_bare = function[inner.header].insts.iter().all(is_safe) && function[inner.end].insts.is_empty();
        (is_bare && !own.blocks.is_empty() && !twin.blocks.is_empty()).then_some(())?;
        // What the outer phis get through each of the inner arms. That must not be computed after they meet.
        let through = |arm: &Arm| {
            let of = |value: Value| match function[inner.end].phis.iter().find(|phi| phi.result == value) {
                Some(phi) => phi.from(arm.last),
                None => (!self.ready.is_after(value, inner.header)).then_some(value),
            };
            self.results(outer.end, rest)?.into_iter().map(of).collect::<Option<Vec<Value>>>()
        };
        let (results, others) = ([self.results(outer.end, own)?, through(twin)?], through(third)?);
        let needed_early = [&others[..], &[inner.condition]].concat();
        (!is_guarded_by(function, self.ready, inner.header, [&needed_early[..], &results[1]].concat(), twin))
            .then_some(())?;

        let graph = &mut self.editor.function.graph;
        let mut leads_to = |condition: Value, side: usize| {
            if side == 0 { condition } else { graph.op(Op::Inot, &[condition], Mode::FREE) }
        };
        let (takes_own, takes_twin) = (leads_to(outer.condition, side), leads_to(inner.condition, inner_side));
        let takes_either = graph.op(Op::Ior, &[takes_own, takes_twin], Mode::FREE);
        let arms = [own.clone(), twin.clone()];
        let unified = unify(&mut self.editor, (self.ready, self.pointers), inner.header, takes_own, &arms, &results)?;
        // The third arm would run a division that only the other two make safe.
        (!unified.drops_a_test).then_some(())?;
        let both = Branch { arms, ..*outer };
        let old = [&results.concat()[..], &[inner.condition]].concat();
        self.pays(&both, &unified, &old, &[takes_either], self.branch_cost(outer)).then_some(())?;

        let phis = std::mem::take(&mut self.editor.function[outer.end].phis);
        for ((phi, &merged), other) in phis.iter().zip(&unified.results).zip(others) {
            let result = self.editor.add_phi(inner.end, phi.result, vec![(twin.last, merged), (third.last, other)]);
            self.editor.replace(phi.result, result);
        }
        unified.apply(&mut self.editor, inner.header, twin);
        let start = |arm: &Arm| if arm.blocks.is_empty() { inner.end } else { BlockId(arm.blocks.start) };
        self.editor.function[inner.header].terminator =
            Terminator::Branch { condition: takes_either, targets: [start(twin), start(third)] };
        let block = &mut self.editor.function[outer.header];
        (block.merge, block.hint, block.terminator) = (None, None, Terminator::Jump(inner.header));
        Some(())
    }

    fn lanes(&self, value: Value) -> usize {
        let ty = self.editor.function.graph.ty(value);
        if self.judge.model().features.vec4 { ty.columns.into() } else { ty.size() }
    }

    fn branch_cost(&self, branch: &Branch) -> f64 {
        let has_else = branch.arms.iter().all(|arm| !arm.blocks.is_empty());
        self.judge.model().cost_of(CostKey::Branch) + f64::from(u8::from(has_else))
    }

    /// Whether the merged arms are better than the two. `overhead` is what goes with the branch itself.
    fn pays(
        &mut self,
        branch: &Branch,
        unified: &Unified,
        old_results: &[Value],
        also: &[Value],
        overhead: f64,
    ) -> bool {
        let function = &*self.editor.function;
        let (header, end, first_new) = (branch.header, branch.end, unified.first_new);
        let is_inside = |value: Value| {
            usize::from(value) >= first_new
                || self.homes.get(usize::from(value)).is_none_or(|&it| header < it && it < end)
        };
        let operands = |arm: &Arm| arm.blocks.clone().flat_map(|block| function[BlockId(block)].operands());
        let old: Vec<Value> = branch.arms.iter().flat_map(operands).chain(old_results.iter().copied()).collect();
        let new: Vec<Value> = unified.operands().chain(also.iter().copied()).collect();
        let model = self.judge.model();
        let shared: f64 =
            branch.arms[0].blocks.clone().map(|block| skeleton_cost(&function[BlockId(block)], model)).sum();
        let is_uniform = super::describe::is_uniform(function, branch.condition);
        let slack = if is_uniform { UNIFORM_SLACK } else { DIVERGENT_SLACK };
        let allowed = |before: f64| (before + shared + overhead - 1.0).min(before / 2.0 + overhead + slack);
        let (old_lanes, new_lanes) = (count_lanes(function, &old, &is_inside), count_lanes(function, &new, &is_inside));
        if !unified.drops_a_test
            && new_lanes
                > 2.0 * allowed(old_lanes).min(old_lanes / 2.0 + overhead + slack) - old_lanes / 2.0 + HOPELESS_LANES
        {
            return false;
        }
        let (before, after) =
            (self.judge.price(function, &old, &is_inside), self.judge.price(function, &new, &is_inside));
        // A test that only spares a division its rare easy case goes altogether.
        after <= allowed(before) || (unified.drops_a_test && after <= before)
    }
}

/// Whether any of `roots` needs an operation that `header` guards, other than inside `arm`.
fn is_guarded_by(function: &Function, ready: &Readiness, header: BlockId, mut roots: Vec<Value>, arm: &Arm) -> bool {
    roots.extend(arm.blocks.clone().flat_map(|block| function[BlockId(block)].operands()));
    let mut seen = FxHashSet::default();
    while let Some(value) = roots.pop() {
        if ready.is_after(value, BlockId(header.0 - 1)) && seen.insert(value) {
            if function.graph[value].guard() == Some(header) {
                return true;
            }
            roots.extend(function.graph[value].args());
        }
    }
    false
}

/// What is saved of a block that is merged with its twin, arithmetic aside. Memory and images take an instruction or
/// two, whatever a fitted model says.
fn skeleton_cost(block: &Block, model: &crate::target::Model) -> f64 {
    let is_work = |inst: &&crate::ir::Inst| {
        inst.kind != InstKind::Free
            && !(inst.action == Action::Load && matches!(inst.kind, InstKind::LoadUniform | InstKind::LoadInput))
    };
    let branches = block.terminator.successors().len().saturating_sub(1) as f64;
    2.0 * block.insts.iter().filter(is_work).count() as f64 + branches * model.cost_of(CostKey::Branch)
}

/// About how many instructions `roots` need inside, with no simplifying.
fn count_lanes(function: &Function, roots: &[Value], is_inside: &dyn Fn(Value) -> bool) -> f64 {
    let (mut pending, mut seen, mut lanes) = (roots.to_vec(), FxHashSet::default(), 0);
    while let Some(value) = pending.pop() {
        let node = &function.graph[value];
        if !node.op.is_leaf() && is_inside(value) && seen.insert(value) {
            lanes += match node.op {
                op if op.has(Properties::STRUCTURE) => 0,
                op if op.is_compound() => {
                    2 * node.args().iter().map(|&arg| function.graph.ty(arg).size()).fold(2, usize::max)
                }
                _ => node.ty.size(),
            };
            pending.extend(node.args());
        }
    }
    lanes as f64
}
