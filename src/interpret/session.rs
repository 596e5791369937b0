//! One run: where its values come from, which way it goes, and what it shows.

use std::ops::Range;

use super::samples::{Random, nudged, sample};
use crate::ir::{BlockId, Freedoms, Lanes, Node, Op, Properties, Scalar, Terminator, Type, evaluate};

/// After this many operations a run stops at the next block that it has already been in. That bounds loops,
/// lets typical ones finish, and never cuts straight code short.
const STEP_BUDGET: usize = 30_000;

/// A program over a skeleton: a function, or a listing made from one.
pub trait Runnable {
    /// Runs from block 0 until [`Session::leave`] names no next block.
    fn run(&self, session: &mut Session<'_>);
}

/// Runs a program on the inputs of one seed.
pub fn run(program: &dyn Runnable, seed: u64) -> Trace {
    Session::record(program, Setup { seed, ..Setup::default() })
}

/// What a run showed to the outside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The blocks that ran, in order.
    pub path: Vec<BlockId>,
    /// The instructions and terminators that ran, in order.
    pub events: Vec<Event>,
    /// The lanes of all their operands. `None` is undefined, or not written.
    pub lanes: Vec<Option<Scalar>>,
    /// The first guarded operation that ran on operands for which its behaviour is undefined.
    pub trapped: Option<Op>,
    /// Whether a guarded operation met an undefined operand, so that another run may well trap.
    pub gambled: bool,
}

/// One run of an instruction or a terminator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Its block, as an index into [`Trace::path`].
    pub visit: usize,
    /// Its index in the block, or [`Event::TERMINATOR`].
    pub index: u32,
    /// It has no effect, so another program may leave it out.
    pub removable: bool,
    /// The lanes of its first operand that it writes.
    pub write_mask: u16,
    /// Its operands in [`Trace::lanes`].
    pub lanes: Range<usize>,
}

impl Event {
    /// The index of a terminator: after every instruction.
    pub const TERMINATOR: u32 = u32::MAX;
}

/// How a run is made.
#[derive(Clone, Copy, Default)]
pub(super) struct Setup<'a> {
    pub seed: u64,
    /// Inputs may be NaN, infinite or denormal.
    pub extremes: bool,
    /// A NaN or an infinity is undefined where the operation's mode says that there is none.
    pub trusts_modes: bool,
    /// Other than 0: float inputs and loosely rounded results move by a few last places.
    pub nudge: u64,
    /// Blocks to go through whatever the conditions say, so that traces line up.
    pub path: Option<&'a [BlockId]>,
}

/// The world around one run of a [`Runnable`].
pub struct Session<'a> {
    setup: Setup<'a>,
    trace: Trace,
    jitter: Random,
    /// By block, how often it has been left.
    visits: Vec<u64>,
    block: BlockId,
    steps: usize,
}

impl<'a> Session<'a> {
    pub(super) fn record(program: &dyn Runnable, setup: Setup<'a>) -> Trace {
        let trace = Trace { path: vec![BlockId(0)], ..Trace::default() };
        let jitter = Random::keyed(&[setup.seed, setup.nudge]);
        let mut session = Self { setup, trace, jitter, visits: vec![0], block: BlockId(0), steps: 0 };
        program.run(&mut session);
        session.trace
    }

    /// The value of a leaf from outside the function.
    pub fn outside(&mut self, leaf: usize, ty: Type) -> Lanes {
        self.sample(&[self.setup.seed, leaf as u64], ty)
    }

    /// What instruction `index` of the current block gives this time.
    pub fn result(&mut self, index: u32, ty: Type) -> Lanes {
        self.sample(&[self.setup.seed, self.block.0.into(), index.into(), self.visits[self.block.index()]], ty)
    }

    fn sample(&mut self, key: &[u64], ty: Type) -> Lanes {
        let (mut random, Setup { seed, extremes, nudge, .. }) = (Random::keyed(key), self.setup);
        let lanes = (0..ty.size()).map(|_| sample(&mut random, ty, seed, extremes));
        lanes.map(|lane| Some(if nudge == 0 { lane } else { nudged(&mut self.jitter, lane) })).collect()
    }

    /// Computes a node, given each operand's type and value.
    pub fn compute(&mut self, node: &Node, args: &[(Type, &[Option<Scalar>])]) -> Lanes {
        self.steps += 1;
        let mut result = evaluate(node, args);
        if node.op.has(Properties::STRUCTURE) {
            return result;
        }
        for (index, lane) in result.iter_mut().enumerate() {
            let mut operands = args.iter().map(|(_, lanes)| lanes[index % lanes.len()]);
            *lane = lane.or_else(|| operands.clone().flatten().find(|&operand| decides_alone(node.op, operand)));
            if lane.is_none() && node.op.has(Properties::GUARDED) {
                if operands.clone().all(|operand| operand.is_some()) {
                    self.trace.trapped.get_or_insert(node.op);
                } else {
                    self.trace.gambled = true;
                }
            }
            // No rule keeps a NaN's payload.
            let shows_payload = node.op == Op::Bitcast && operands.clone().flatten().any(Scalar::is_nan);
            let promise_broken = self.setup.trusts_modes
                && node.op.has(Properties::MODE)
                && (breaks_promise(node, *lane) || operands.any(|operand| breaks_promise(node, operand)));
            if shows_payload || promise_broken {
                *lane = None;
            } else if self.setup.nudge != 0 {
                *lane = lane.map(|lane| self.rounded_otherwise(node, lane));
            }
        }
        result
    }

    /// Another result that the node's mode would allow.
    fn rounded_otherwise(&mut self, node: &Node, lane: Scalar) -> Scalar {
        use Op::{Fadd, Fcos, Fdiv, Fexp2, Ffma, Ffmaz, Flog2, Fmul, Fmulz, Fpow, Frcp, Frsq, Fsin, Fsqrt};
        let rounds = [Fadd, Fcos, Fdiv, Fexp2, Ffma, Ffmaz, Flog2, Fmul, Fmulz, Fpow, Frcp, Frsq, Fsin, Fsqrt];
        let free = if node.op.has(Properties::MODE) { node.mode.usable } else { Freedoms::empty() };
        if lane.ty.is_float() && lane.float() == 0.0 && free.contains(Freedoms::NSZ) {
            Scalar::from_float(lane.ty, self.jitter.pick(&[0.0, -0.0]))
        } else if rounds.contains(&node.op) && free.intersects(Freedoms::CONTRACT | Freedoms::REASSOC) {
            nudged(&mut self.jitter, lane)
        } else {
            lane
        }
    }

    /// Records that instruction `index` of the current block ran on these operands.
    pub fn show<'v>(
        &mut self,
        index: u32,
        removable: bool,
        write_mask: Option<u16>,
        operands: impl IntoIterator<Item = &'v [Option<Scalar>]>,
    ) {
        self.steps += 1;
        let (start, mut written) = (self.trace.lanes.len(), 0);
        for (position, operand) in operands.into_iter().enumerate() {
            if position == 0 {
                written = write_mask.unwrap_or(u16::MAX) & Scalar::mask(operand.len() as u8) as u16;
            }
            let is_shown = |lane: usize| position > 0 || written >> lane & 1 == 1;
            self.trace.lanes.extend(operand.iter().enumerate().map(|(lane, value)| value.filter(|_| is_shown(lane))));
        }
        let (visit, lanes) = (self.trace.path.len() - 1, start..self.trace.lanes.len());
        self.trace.events.push(Event { visit, index, removable, write_mask: written, lanes });
    }

    /// Ends the current block, given the values of the terminator's operands. Returns the next one to run.
    pub fn leave<'v>(
        &mut self,
        terminator: &Terminator,
        operands: impl IntoIterator<Item = &'v [Option<Scalar>]>,
    ) -> Option<BlockId> {
        let start = self.trace.lanes.len();
        self.show(Event::TERMINATOR, false, None, operands);
        self.visits[self.block.index()] += 1;
        let next = match self.setup.path {
            Some(path) => *path.get(self.trace.path.len())?,
            None => choose(terminator, self.trace.lanes.get(start).copied().flatten())?,
        };
        self.visits.resize(self.visits.len().max(next.index() + 1), 0);
        if self.setup.path.is_none() && self.steps > STEP_BUDGET && self.visits[next.index()] > 0 {
            return None;
        }
        self.block = next;
        self.trace.path.push(next);
        Some(next)
    }
}

/// Where a terminator goes. An undefined condition ends the run: nothing after it is determined.
fn choose(terminator: &Terminator, tested: Option<Scalar>) -> Option<BlockId> {
    match terminator {
        Terminator::Exit(..) => None,
        Terminator::Jump(target) => Some(*target),
        Terminator::Branch { targets, .. } => Some(targets[usize::from(tested?.bits == 0)]),
        Terminator::Switch { cases, default, .. } => {
            let tested = tested?;
            Some(cases.iter().find(|case| Scalar::new(tested.ty, case.0) == tested).map_or(*default, |case| case.1))
        }
    }
}

/// Whether one operand is the result whatever the other is, even if that is undefined.
fn decides_alone(op: Op, operand: Scalar) -> bool {
    match op {
        Op::Iand | Op::Imul => operand.bits == 0,
        Op::Ior => operand.bits == Scalar::mask(operand.ty.bits),
        _ => false,
    }
}

/// Whether a lane is a NaN or an infinity that the node's mode rules out.
fn breaks_promise(node: &Node, lane: Option<Scalar>) -> bool {
    lane.filter(|lane| lane.ty.is_float()).map(Scalar::float).is_some_and(|value| {
        !value.is_finite() && node.mode.usable.contains(if value.is_nan() { Freedoms::NNAN } else { Freedoms::NINF })
    })
}
