//! Moving work that a loop does not change out of it, as far as there are registers for that.
//!
//! ```text
//! before:  loop { x += normalize(n) * load(i) }
//! after:   t = normalize(n);  loop { x += t * load(i) }
//! ```
//!
//! A value that leaves a loop holds its registers all through it. So those that save the most work a lane go first.

use ordered_float::OrderedFloat;

use crate::ir::{BlockId, Builder, Cfg, Function, Op, Properties, Schedule, Step, Value};
use crate::target::{CostKey, Model};

/// Hoists values that `may_move`. `room` is by header: how many more lanes may stay live through that loop. Returns
/// whether any moved.
pub(super) fn hoist(
    function: &mut Function,
    cfg: &Cfg,
    schedule: &Schedule,
    model: &Model,
    may_move: &dyn Fn(Value) -> bool,
    room: &mut [f64],
) -> bool {
    let mut invariants = Invariants::new(function, cfg, schedule, model);
    let mut moved = false;
    for value in invariants.by_saving(function).into_iter().filter(|&value| may_move(value)) {
        let (index, lanes) = (usize::from(value), function.graph.ty(value).size() as f64);
        let mut home = None;
        for header in cfg.loops_around(invariants.blocks[index]) {
            match invariants.way_out(value, header).filter(|_| room[header.index()] >= lanes) {
                Some(outside) => home = Some(outside),
                None => break,
            }
            room[header.index()] -= lanes;
        }
        if let Some(home) = home {
            invariants.move_out(function, value, home);
            moved = true;
        }
    }
    moved
}

/// The values in loops. Each table is by a value's index.
struct Invariants<'a> {
    cfg: &'a Cfg,
    /// Those that could leave their loop, operands first.
    values: Vec<Value>,
    blocks: Vec<BlockId>,
    earliest: Vec<BlockId>,
    /// About the work that would leave with it.
    savings: Vec<f64>,
}

impl<'a> Invariants<'a> {
    fn new(function: &Function, cfg: &'a Cfg, schedule: &Schedule, model: &Model) -> Self {
        let graph = &function.graph;
        let (mut scheduled, mut blocks) = (Vec::new(), vec![BlockId(0); graph.len()]);
        for &block in &cfg.order {
            for step in &schedule.steps[block.index()] {
                if let &Step::Value(value) = step {
                    scheduled.push(value);
                    blocks[usize::from(value)] = block;
                }
            }
        }
        let earliest =
            function.earliest_blocks(cfg, &function.definitions(), &graph.reachable(scheduled.iter().copied()));
        let mut this = Self { cfg, values: Vec::new(), blocks, earliest, savings: vec![0.0; graph.len()] };

        // A product that only multiply-adds use costs nothing of its own.
        let mut unfused_uses = graph.use_counts(&scheduled, &function.roots());
        let uses = unfused_uses.clone();
        for node in scheduled.iter().map(|&value| &graph[value]) {
            let fused = node.args().iter().find(|&&arg| node.op == Op::Fadd && model.fuses(node.op, &graph[arg]));
            fused.into_iter().for_each(|&product| unfused_uses[usize::from(product)] -= 1);
        }
        for value in scheduled {
            let (node, index) = (&graph[value], usize::from(value));
            if cfg.loop_header(this.blocks[index]).is_some_and(|header| this.way_out(value, header).is_some()) {
                let is_free = is_free(node.op, model) || unfused_uses[index] == 0;
                let each =
                    if CostKey::Op(node.op).is_priced() { model.cost_of(CostKey::Op(node.op)) } else { COMPOUND };
                let own = if is_free { 0.0 } else { each * node.ty.size() as f64 };
                let share = |&arg: &Value| this.savings[usize::from(arg)] / f64::from(uses[usize::from(arg)]);
                this.savings[index] = own + node.args().iter().map(share).sum::<f64>();
                this.values.extend((!is_free).then_some(value));
            }
        }
        this
    }

    fn by_saving(&self, function: &Function) -> Vec<Value> {
        let mut values: Vec<Value> = self.values.iter().rev().copied().collect();
        let saving = |value: Value| self.savings[usize::from(value)] / function.graph.ty(value).size() as f64;
        values.sort_by_key(|&value| OrderedFloat(-saving(value)));
        values
    }

    /// The block before a loop, if the value can be computed there.
    fn way_out(&self, value: Value, header: BlockId) -> Option<BlockId> {
        self.cfg.before_loop(header).filter(|&outside| self.cfg.dominates(self.earliest[usize::from(value)], outside))
    }

    /// Moves a value, and with it all that it is computed from.
    fn move_out(&mut self, function: &mut Function, value: Value, home: BlockId) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            let block = &mut self.blocks[usize::from(value)];
            if !self.cfg.dominates(*block, home) {
                *block = home;
                function.postpone(value, home);
                pending.extend(function.graph[value].args());
            }
        }
    }
}

/// What a lane of a compound such as `normalize` is taken to cost, in instructions.
const COMPOUND: f64 = 3.0;

fn is_free(op: Op, model: &Model) -> bool {
    op.has(Properties::STRUCTURE) || op == Op::Bitcast || model.is_modifier(op)
}
