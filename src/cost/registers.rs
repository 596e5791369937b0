//! How many registers a function needs, as it is scheduled.
//!
//! ```text
//! a = load        a
//! b = load        a b
//! c = a * b           c      two lanes at most
//! store c
//! ```
//!
//! The blocks are laid end to end, and each lane holds a register from its definition to its last use. One that a loop
//! reads from outside holds it to the loop's end. Drivers move some instructions whatever their place in the source,
//! and the estimate follows them: see [`Timeline::instruction`].

use smallvec::SmallVec;

use crate::ir::{
    BlockId, Builder, Cfg, Function, Inst, InstKind, Merge, Op, Schedule, Stage, Step, Type, Value, reverse_postorder,
};
use crate::target::{Model, Pressure};

/// The most registers that a function holds at once.
pub fn registers(function: &Function, model: &Model) -> f64 {
    let cfg = Cfg::of(function);
    model.registers.count(pressure(function, &cfg, &Schedule::new(function, &cfg), model))
}

/// What a function needs registers for, under one schedule.
pub fn pressure(function: &Function, cfg: &Cfg, schedule: &Schedule, model: &Model) -> Pressure {
    let order = layout(function);
    let mut timeline = Timeline {
        function,
        cfg,
        model,
        lanes: Vec::new(),
        lanes_of: vec![SmallVec::new(); function.graph.len()],
        is_uniform: vec![false; function.graph.len()],
        loops: vec![[0, 0]; function.blocks.len()],
        now: 0,
    };
    timeline.define_all(&order, schedule);
    let end = timeline.now;
    timeline.use_all(&order, schedule);
    timeline.pressure(end)
}

/// The blocks in an order that keeps each construct together, as a driver lays them out.
fn layout(function: &Function) -> Vec<BlockId> {
    reverse_postorder(function.blocks.len(), |block| {
        let ends = match function[block].merge {
            Some(Merge::Selection(merge)) => vec![merge],
            Some(Merge::Loop { exit, latch }) => vec![latch, exit],
            None => Vec::new(),
        };
        function[block].terminator.successors().into_iter().chain(ends)
    })
}

/// A count of steps from the function's start.
type Time = u32;

/// Where a lane comes from, which decides when it takes a register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Computed,
    Input,
    Uniform,
}

/// One scalar that something computes or loads.
#[derive(Clone, Copy)]
struct Lane {
    source: Source,
    /// In 32-bit registers.
    size: f32,
    defined: Time,
    /// The first and the last time at which it is needed.
    used: Option<[Time; 2]>,
    /// For a loop's phi, the header. In the loop its next value takes its register, so a use after the loop is apart.
    header: Option<BlockId>,
    used_after_loop: Time,
}

struct Timeline<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    model: &'a Model,
    lanes: Vec<Lane>,
    /// By value, column by column. What only moves lanes shares those of its operands, and a constant has none.
    lanes_of: Vec<SmallVec<[Option<u32>; 4]>>,
    is_uniform: Vec<bool>,
    /// By header, when each loop starts and ends.
    loops: Vec<[Time; 2]>,
    now: Time,
}

impl Timeline<'_> {
    /// Forwards: gives each value its lanes.
    fn define_all(&mut self, order: &[BlockId], schedule: &Schedule) {
        let function = self.function;
        for &id in order {
            self.now += 1;
            self.loops[id.index()] = [self.now; 2];
            let first_phi = self.lanes.len();
            function[id].phis.iter().for_each(|phi| self.define(phi.result, Source::Computed));
            let header = self.cfg.loop_header(id).filter(|&header| header == id);
            self.lanes[first_phi..].iter_mut().for_each(|lane| lane.header = header);
            for &step in &schedule.steps[id.index()] {
                self.now += 1;
                match step {
                    Step::Value(value) => self.value(value),
                    Step::Inst(index) => self.instruction(&function[id].insts[index as usize]),
                }
            }
            self.now += 1;
            for header in loops_around(self.cfg, id) {
                self.loops[header.index()][1] = self.now;
            }
        }
    }

    fn define(&mut self, value: Value, source: Source) {
        let ty = self.function.graph.ty(value);
        let size = if source == Source::Uniform { 0.0 } else { self.size_of(ty) };
        let first = self.lanes.len() as u32;
        self.lanes.resize(
            self.lanes.len() + ty.size(),
            Lane { source, size, defined: self.now, used: None, header: None, used_after_loop: 0 },
        );
        self.lanes_of[usize::from(value)] = (first..self.lanes.len() as u32).map(Some).collect();
    }

    /// Booleans have registers of their own, and so do pointers and images.
    fn size_of(&self, ty: Type) -> f32 {
        match ty.bits {
            _ if ty == Type::OPAQUE || ty.is_bool() => 0.0,
            64 => 2.0,
            16 if self.model.features.packed_16 => 0.5,
            _ => 1.0,
        }
    }

    /// A driver keeps uniforms in registers that all invocations share, and reads an input just before its first use.
    fn instruction(&mut self, inst: &Inst) {
        let Some(result) = inst.result else { return };
        let is_uniform = self.function.leaf_index(result).is_some_and(|leaf| self.function.leaves[leaf].uniform);
        self.is_uniform[usize::from(result)] = is_uniform;
        let source = match inst.kind {
            InstKind::LoadInput => Source::Input,
            _ if self.function.graph.ty(result) == Type::OPAQUE => Source::Computed,
            InstKind::LoadUniform | InstKind::Load | InstKind::Free if is_uniform => Source::Uniform,
            _ => Source::Computed,
        };
        self.define(result, source);
    }

    fn value(&mut self, value: Value) {
        let (node, model) = (&self.function.graph[value], self.model);
        let has_no_lanes = |arg: Value| self.lanes_of[usize::from(arg)].iter().all(Option::is_none);
        let is_uniform = node.args().iter().all(|&arg| self.is_uniform[usize::from(arg)] || has_no_lanes(arg));
        let (first, size) = (node.args()[0], node.ty.size());
        let lanes = match node.op {
            _ if node.args().iter().all(|&arg| has_no_lanes(arg)) => Some(SmallVec::new()),
            Op::Vec | Op::Mat => {
                let each = size / node.args().len();
                Some((0..size).map(|at| self.lane(node.args()[at / each], at % each)).collect())
            }
            Op::Column => Some((0..size).map(|at| self.lane(first, node.imm as usize * size + at)).collect()),
            Op::Swizzle => Some(node.swizzle().iter().flatten().map(|&at| self.lane(first, at.into())).collect()),
            Op::Ftranspose => {
                let (rows, columns) = (usize::from(node.ty.lanes), usize::from(node.ty.columns));
                Some((0..size).map(|at| self.lane(first, at % rows * columns + at / rows)).collect())
            }
            op if model.is_modifier(op) || matches!(op, Op::Bitcast | Op::Fdirection) => {
                Some(self.lanes_of[usize::from(first)].clone())
            }
            _ => None,
        };
        self.is_uniform[usize::from(value)] = is_uniform;
        match lanes {
            Some(lanes) => self.lanes_of[usize::from(value)] = lanes,
            None if is_uniform && (model.features.preamble || model.runs_on_scalar_unit(node.op)) => {
                self.define(value, Source::Uniform);
            }
            None => self.define(value, Source::Computed),
        }
    }

    /// One lane of a value; of a scalar, itself.
    fn lane(&self, value: Value, at: usize) -> Option<u32> {
        let lanes = &self.lanes_of[usize::from(value)];
        lanes.get(at % lanes.len().max(1)).copied().flatten()
    }

    /// Backwards, so that a lane which nothing reads keeps none of its operands alive.
    fn use_all(&mut self, order: &[BlockId], schedule: &Schedule) {
        let (function, end) = (self.function, self.now);
        let mut leaving = vec![Vec::new(); function.blocks.len()];
        for phi in order.iter().flat_map(|&id| &function[id].phis).filter(|phi| schedule.is_live(phi.result)) {
            phi.incoming.iter().for_each(|&(from, value)| leaving[from.index()].push(value));
        }
        for &id in order.iter().rev() {
            let block = &function[id];
            block
                .terminator
                .args()
                .iter()
                .chain(&leaving[id.index()])
                .for_each(|&arg| self.use_value(arg, id, self.now));
            for &step in schedule.steps[id.index()].iter().rev() {
                self.now -= 1;
                match step {
                    Step::Value(value) => self.use_operands(value, id),
                    Step::Inst(index) => {
                        // Outputs leave together, when the shader ends.
                        let inst = &block.insts[index as usize];
                        let is_deferred =
                            inst.kind == InstKind::StoreOutput && self.cfg.dominates(id, order[order.len() - 1]);
                        inst.args
                            .iter()
                            .for_each(|&arg| self.use_value(arg, id, if is_deferred { end } else { self.now }));
                    }
                }
            }
            self.now -= 2;
        }
    }

    fn use_operands(&mut self, value: Value, block: BlockId) {
        let node = &self.function.graph[value];
        let is_own_and_read = |lane: u32| {
            let Lane { defined, used, .. } = self.lanes[lane as usize];
            defined == self.now && used.is_some()
        };
        let read: SmallVec<[usize; 16]> =
            (0..node.ty.size()).filter(|&at| self.lane(value, at).is_some_and(is_own_and_read)).collect();
        for &arg in node.args().iter().filter(|_| !read.is_empty()) {
            if node.op.is_lanewise() {
                read.iter().for_each(|&at| self.use_lane(self.lane(arg, at), block, self.now));
            } else {
                self.use_value(arg, block, self.now);
            }
        }
    }

    fn use_value(&mut self, value: Value, block: BlockId, time: Time) {
        (0..self.lanes_of[usize::from(value)].len()).for_each(|at| self.use_lane(self.lane(value, at), block, time));
    }

    fn use_lane(&mut self, lane: Option<u32>, block: BlockId, time: Time) {
        let Some(lane) = lane.map(|lane| &mut self.lanes[lane as usize]) else { return };
        let entered = loops_around(self.cfg, block).map(|header| self.loops[header.index()]);
        let [mut first, mut last] = entered.take_while(|&[start, _]| lane.defined < start).last().unwrap_or([time; 2]);
        if lane.header.is_some_and(|header| self.loops[header.index()][1] < first) {
            lane.used_after_loop = lane.used_after_loop.max(last);
            [first, last] = [lane.defined + 1; 2];
        }
        let [known_first, known_last] = lane.used.unwrap_or([first, last]);
        lane.used = Some([first.min(known_first), last.max(known_last)]);
    }

    fn pressure(&self, end: Time) -> Pressure {
        let mut pressure = Pressure::default();
        let mut changes = vec![0.0; end as usize + 1];
        let mut hold = |size: f32, from: Time, to: Time| {
            changes[from.min(to) as usize] += f64::from(size);
            changes[to as usize] -= f64::from(size);
        };
        for lane in &self.lanes {
            let Some([first, last]) = lane.used else { continue };
            let start = match lane.source {
                // Vertex attributes arrive in registers.
                Source::Input if self.function.stage == Stage::Vertex => 0,
                Source::Input => first - 1,
                Source::Computed | Source::Uniform => lane.defined,
            };
            hold(lane.size, start, last);
            if let Some(header) = lane.header {
                hold(lane.size, self.loops[header.index()][1], lane.used_after_loop);
            }
            pressure.inputs += f64::from(u8::from(lane.source == Source::Input));
            pressure.uniforms += f64::from(u8::from(lane.source == Source::Uniform));
        }
        let mut live = 0.0;
        for change in changes {
            live += change;
            pressure.lanes = pressure.lanes.max(live);
        }
        pressure
    }
}

/// The headers of the loops around a block, the innermost first.
fn loops_around(cfg: &Cfg, block: BlockId) -> impl Iterator<Item = BlockId> {
    std::iter::successors(cfg.loop_header(block), |&header| {
        let mut above = std::iter::successors(cfg.dominator(header), |&block| cfg.dominator(block));
        cfg.loop_header(above.find(|&block| cfg.loop_depth(block) < cfg.loop_depth(header))?)
    })
}
