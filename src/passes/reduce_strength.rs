//! Replacing the product of a loop's counter by a counter of its own.
//!
//! ```text
//! before   for (i = a; ..; i += s) use(i * k + b)
//! after    for (i = a, j = a * k + b; ..; i += s, j += s * k) use(j)
//! ```
//!
//! Integers wrap, so the two are equal on every trip. A loop that a driver will unroll is left alone, since its
//! products become constants there.

use rustc_hash::FxHashMap;

use crate::analysis::{Loop, Readiness};
use crate::ir::{BlockId, Builder, Cfg, Editor, Function, Globals, Hint, Mode, Op, Type, Value};

/// Each new counter holds a register all through its loop.
const MAX_COUNTERS: usize = 4;
/// How many operations deep a product of a counter is looked for.
const MAX_DEPTH: usize = 8;

/// Gives whether any product was replaced.
pub fn reduce_strength(function: &mut Function, globals: &mut Globals) -> bool {
    if function.blocks.iter().all(|block| block.latch().is_none()) {
        return false;
    }
    let (cfg, ready) = (Cfg::of(function), Readiness::of(function));
    let mut editor = Editor::new(function, globals);
    // What the driver knows by the time that it unrolls: constants, and specialization constants.
    let mut is_fixed: Vec<bool> = Vec::new();
    for value in (0..editor.function.graph.len()).map(Value::from) {
        let (leaf, node) = (editor.function.leaf(value), &editor.function.graph[value]);
        is_fixed.push(
            leaf.map_or_else(|| node.args().iter().all(|&arg| is_fixed[usize::from(arg)]), |leaf| leaf.specialized),
        );
    }
    let loops = Loop::all(editor.function, &cfg);
    for (at, &it) in loops.iter().enumerate() {
        let function = &*editor.function;
        let is_innermost = loops.get(at + 1).is_none_or(|next| next.header >= it.exit);
        let has_fixed_bound = it
            .exit_tests(function, &cfg)
            .iter()
            .any(|test| function.graph[test.condition].args().iter().any(|&arg| is_fixed[usize::from(arg)]));
        let stays = function[it.header].hint == Some(Hint::Keep) || !has_fixed_bound;
        if is_innermost && stays && !it.blocks().any(|block| function[block].feeds_position) {
            Reducer { editor: &mut editor, ready: &ready, it, forms: FxHashMap::default() }.reduce(&cfg);
        }
    }
    editor.finish()
}

/// A value that is `first` on the first trip, and `step` more on each further one.
#[derive(Clone, Copy)]
struct Affine {
    first: Value,
    step: Value,
    /// Whether computing it takes a multiplication that is no shift.
    multiplies: bool,
}

struct Reducer<'a, 'f> {
    editor: &'a mut Editor<'f>,
    ready: &'a Readiness,
    it: Loop,
    forms: FxHashMap<Value, Option<Affine>>,
}

impl Reducer<'_, '_> {
    fn varies(&self, value: Value) -> bool {
        self.ready.is_after(value, BlockId(self.it.header.0 - 1))
    }

    fn reduce(&mut self, cfg: &Cfg) {
        let (it, function) = (self.it, &*self.editor.function);
        for phi in &function[it.header].phis {
            let Some([first, next]) = it.steps(phi).filter(|_| function.graph.ty(phi.result) == Type::I32) else {
                continue;
            };
            let step = match (function.graph[next].op, function.graph[next].args()) {
                (Op::Iadd, &[a, b]) if a == phi.result => b,
                (Op::Iadd, &[a, b]) if b == phi.result => a,
                _ => continue,
            };
            self.forms
                .extend((!self.varies(step)).then_some((phi.result, Some(Affine { first, step, multiplies: false }))));
        }
        // The largest such values that every trip computes. A sum with a constant is left, as an address takes it free.
        let every_trip = it.blocks().filter(|&block| cfg.dominates(block, it.back));
        let mut pending: Vec<Value> =
            every_trip.flat_map(|block| function[block].insts.iter().flat_map(|inst| inst.args.clone())).collect();
        let (mut seen, mut found) = (rustc_hash::FxHashSet::default(), Vec::new());
        while let Some(value) = pending.pop() {
            let node = self.editor.function.graph[value];
            if self.varies(value) && seen.insert(value) {
                let adds_constant = node.op == Op::Iadd
                    && node.args().iter().any(|&arg| self.editor.function.graph[arg].op == Op::Const);
                match self.form(value, MAX_DEPTH).filter(|form| form.multiplies && !adds_constant) {
                    Some(form) => found.push((value, form)),
                    None => pending.extend(node.args()),
                }
            }
        }
        for (value, Affine { first, step, .. }) in found.iter().copied().filter(|_| found.len() <= MAX_COUNTERS) {
            let counter = self.editor.add_phi(it.header, value, vec![(it.preheader, first)]);
            let next = self.editor.function.graph.op(Op::Iadd, &[counter, step], Mode::FREE);
            self.editor.function[it.header]
                .phis
                .last_mut()
                .into_iter()
                .for_each(|phi| phi.incoming.push((it.back, next)));
            self.editor.replace(value, counter);
        }
    }

    fn form(&mut self, value: Value, depth: usize) -> Option<Affine> {
        if let Some(&known) = self.forms.get(&value) {
            return known;
        }
        let node = Some(self.editor.function.graph[value]).filter(|node| node.ty == Type::I32 && depth > 0)?;
        let form = match (node.op, node.args()) {
            (Op::Iadd | Op::Imul, &[a, b]) if self.varies(a) != self.varies(b) => {
                let (varying, fixed) = if self.varies(a) { (a, b) } else { (b, a) };
                self.form(varying, depth - 1).map(|form| {
                    let graph = &mut self.editor.function.graph;
                    let is_shift = graph[fixed].constant().is_some_and(|factor| factor.bits.is_power_of_two());
                    let step = if node.op == Op::Imul {
                        graph.op(Op::Imul, &[form.step, fixed], Mode::FREE)
                    } else {
                        form.step
                    };
                    let multiplies = form.multiplies || (node.op == Op::Imul && !is_shift);
                    Affine { first: graph.op(node.op, &[form.first, fixed], Mode::FREE), step, multiplies }
                })
            }
            (Op::Iadd, &[a, b]) if self.varies(a) => {
                self.form(a, depth - 1).zip(self.form(b, depth - 1)).map(|(a, b)| {
                    let mut add = |a, b| self.editor.function.graph.op(Op::Iadd, &[a, b], Mode::FREE);
                    Affine {
                        first: add(a.first, b.first),
                        step: add(a.step, b.step),
                        multiplies: a.multiplies || b.multiplies,
                    }
                })
            }
            _ => None,
        };
        self.forms.insert(value, form);
        form
    }
}
