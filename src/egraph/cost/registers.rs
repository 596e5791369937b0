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

mod arrays;
mod sinking;

use smallvec::SmallVec;

use crate::ir::{
    BlockId, Builder, Cfg, Function, Inst, InstKind, Merge, Op, Phi, Schedule, Stage, Step, Type, Value,
    reverse_postorder,
};
use crate::target::{Model, Pressure};
pub(super) use arrays::Arrays;
pub(crate) use sinking::sinkings;

/// The most registers that a function holds at once.
#[cfg(feature = "internals")]
pub fn registers(function: &Function, model: &Model) -> f64 {
    model.registers.count(pressure(function, &Cfg::of(function), model))
}

/// What a function needs registers for. Equal expressions in different branches are one value in the graph, and are
/// counted where the source had each.
pub fn pressure(function: &Function, cfg: &Cfg, model: &Model) -> Pressure {
    let function = function.as_placed(cfg);
    profile(&function, cfg, &Schedule::new(&function, cfg), model).pressure
}

/// A function's pressure, and where it lies.
pub(crate) struct Profile {
    pub pressure: Pressure,
    /// By header, the most lanes that are live anywhere in each loop.
    pub loop_lanes: Vec<f64>,
}

pub(crate) fn profile(function: &Function, cfg: &Cfg, schedule: &Schedule, model: &Model) -> Profile {
    let mut timeline = Timeline::new(function, cfg, schedule, model);
    timeline.use_all(&mut |_, _, block, time| (block, time));
    timeline.profile()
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
    schedule: &'a Schedule,
    model: &'a Model,
    order: Vec<BlockId>,
    lanes: Vec<Lane>,
    /// By value, column by column. What only moves lanes shares those of its operands, and a constant has none.
    lanes_of: Vec<SmallVec<[Option<u32>; 4]>>,
    is_uniform: Vec<bool>,
    /// By header, when each loop starts and ends.
    loops: Vec<[Time; 2]>,
    /// When each block ends.
    block_ends: Vec<Time>,
    /// By value, the last block that comes before all its uses so far.
    needed_in: Vec<Option<BlockId>>,
    now: Time,
    end: Time,
}

/// Says in which block and when a value is computed, given where the schedule has it.
type Mover<'m> = dyn FnMut(&Timeline, Value, BlockId, Time) -> (BlockId, Time) + 'm;

impl<'a> Timeline<'a> {
    fn new(function: &'a Function, cfg: &'a Cfg, schedule: &'a Schedule, model: &'a Model) -> Self {
        let (values, blocks) = (function.graph.len(), function.blocks.len());
        let mut timeline = Self {
            function,
            cfg,
            schedule,
            model,
            order: layout(function),
            lanes: Vec::new(),
            lanes_of: vec![SmallVec::new(); values],
            is_uniform: vec![false; values],
            loops: vec![[0, 0]; blocks],
            block_ends: vec![0; blocks],
            needed_in: vec![None; values],
            now: 0,
            end: 0,
        };
        timeline.define_all();
        timeline.end = timeline.now;
        timeline
    }

    /// Forwards: gives each value its lanes.
    fn define_all(&mut self) {
        let (function, schedule) = (self.function, self.schedule);
        for id in self.order.clone() {
            self.now += 1;
            self.loops[id.index()] = [self.now; 2];
            let first_phi = self.lanes.len();
            function[id].phis.iter().for_each(|phi| self.phi(phi, id));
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
            self.block_ends[id.index()] = self.now;
            for header in self.cfg.loops_around(id) {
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

    /// A loop's counter is uniform if it starts so and steps by a uniform amount.
    fn phi(&mut self, phi: &Phi, block: BlockId) {
        let is_uniform = |&(from, value): &(BlockId, Value)| {
            let node = &self.function.graph[value];
            let is_step =
                || node.op == Op::Iadd && node.args().iter().all(|&arg| arg == phi.result || self.is_uniform(arg));
            if self.cfg.dominates(block, from) { is_step() } else { self.is_uniform(value) }
        };
        let is_counter = self.cfg.loop_header(block) == Some(block) && phi.incoming.iter().all(is_uniform);
        self.is_uniform[usize::from(phi.result)] = is_counter;
        let is_scalar = is_counter && self.model.runs_on_scalar_unit(Op::Iadd);
        self.define(phi.result, if is_scalar { Source::Uniform } else { Source::Computed });
    }

    /// Whether the invocations that run together all have the same value, as far as is known yet.
    fn is_uniform(&self, value: Value) -> bool {
        let leaf = self.function.leaf_index(value).map(|leaf| &self.function.leaves[leaf]);
        self.is_uniform[usize::from(value)]
            || self.function.graph[value].op == Op::Const
            || leaf.is_some_and(|leaf| leaf.uniform || leaf.uniform_in_workgroup || leaf.specialized)
    }

    /// A driver keeps uniforms in registers that all invocations share, and reads an input just before its first use.
    fn instruction(&mut self, inst: &Inst) {
        let Some(result) = inst.result else { return };
        let follows_operands = matches!(inst.kind, InstKind::LoadUniform | InstKind::Free);
        let is_uniform =
            self.is_uniform(result) || follows_operands && inst.args.iter().all(|&arg| self.is_uniform(arg));
        self.is_uniform[usize::from(result)] = is_uniform;
        let source = match inst.kind {
            InstKind::LoadInput if !is_uniform || self.model.scalar_unit.is_empty() => Source::Input,
            _ if self.function.graph.ty(result) == Type::OPAQUE => Source::Computed,
            InstKind::LoadUniform | InstKind::Load | InstKind::LoadInput | InstKind::Free if is_uniform => {
                Source::Uniform
            }
            _ => Source::Computed,
        };
        self.define(result, source);
    }

    fn value(&mut self, value: Value) {
        let (node, model) = (&self.function.graph[value], self.model);
        let has_no_lanes = |arg: Value| self.lanes_of[usize::from(arg)].iter().all(Option::is_none);
        let is_uniform = node.args().iter().all(|&arg| self.is_uniform(arg) || has_no_lanes(arg));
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
    fn use_all(&mut self, place: &mut Mover) {
        let (function, schedule, end, order) = (self.function, self.schedule, self.end, self.order.clone());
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
                    Step::Value(value) => {
                        let (block, time) = place(self, value, id, self.now);
                        self.use_operands(value, block, time);
                    }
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

    /// Where, in the value that is computed now, the lanes lie that it makes and that something reads.
    fn lanes_made(&self, value: Value) -> SmallVec<[usize; 16]> {
        let is_own_and_read = |lane: u32| {
            let Lane { defined, used, .. } = self.lanes[lane as usize];
            defined == self.now && used.is_some()
        };
        (0..self.function.graph.ty(value).size())
            .filter(|&at| self.lane(value, at).is_some_and(is_own_and_read))
            .collect()
    }

    /// The lanes of its operands that it needs for those.
    fn lanes_read(&self, value: Value, made: &[usize]) -> SmallVec<[u32; 16]> {
        let (node, mut read) = (&self.function.graph[value], SmallVec::new());
        for &arg in node.args().iter().filter(|_| !made.is_empty()) {
            if node.op.is_lanewise() {
                read.extend(made.iter().filter_map(|&at| self.lane(arg, at)));
            } else {
                read.extend(self.lanes_of[usize::from(arg)].iter().flatten().copied());
            }
        }
        read
    }

    fn use_operands(&mut self, value: Value, block: BlockId, time: Time) {
        self.function.graph[value].args().iter().for_each(|&arg| self.need(arg, block));
        self.lanes_read(value, &self.lanes_made(value)).into_iter().for_each(|lane| self.use_lane(lane, block, time));
    }

    fn use_value(&mut self, value: Value, block: BlockId, time: Time) {
        self.need(value, block);
        self.lanes_of[usize::from(value)]
            .clone()
            .into_iter()
            .flatten()
            .for_each(|lane| self.use_lane(lane, block, time));
    }

    fn need(&mut self, value: Value, block: BlockId) {
        let known = &mut self.needed_in[usize::from(value)];
        if self.cfg.rank(block).is_some() {
            *known = Some(known.map_or(block, |other| self.cfg.common_dominator(other, block)));
        }
    }

    fn use_lane(&mut self, lane: u32, block: BlockId, time: Time) {
        let lane = &mut self.lanes[lane as usize];
        let entered = self.cfg.loops_around(block).map(|header| self.loops[header.index()]);
        let [mut first, mut last] = entered.take_while(|&[start, _]| lane.defined < start).last().unwrap_or([time; 2]);
        if lane.header.is_some_and(|header| self.loops[header.index()][1] < first) {
            lane.used_after_loop = lane.used_after_loop.max(last);
            [first, last] = [lane.defined + 1; 2];
        }
        let [known_first, known_last] = lane.used.unwrap_or([first, last]);
        lane.used = Some([first.min(known_first), last.max(known_last)]);
    }

    fn profile(&self) -> Profile {
        let mut pressure = Pressure::default();
        let mut changes = vec![0.0; self.end as usize + 1];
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
        let mut live = changes;
        (1..live.len()).for_each(|time| live[time] += live[time - 1]);
        let most = |[from, to]: [Time; 2]| live[from as usize..=to as usize].iter().copied().fold(0.0, f64::max);
        let loop_lanes = self.loops.iter().copied().map(most).collect();
        Profile { pressure: Pressure { lanes: most([0, self.end]), ..pressure }, loop_lanes }
    }
}
