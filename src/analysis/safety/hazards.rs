//! How far back each kind of sensitive use reaches, and what it takes from the operations on the way.

use super::flow::{Flow, Marks, Place, Reached};
use super::shapes::{factors, magnitudes, mix_ends};
use super::{ROUNDING, Withheld};
use crate::ir::{Builder, Freedoms, Graph, InstKind, Kind, Memory, Node, Op, Properties, Slot, Type, Value};

/// A factor from here up turns a last-bit change into a visible one. Hashes use 43758.5 and the like, while
/// scales to 8, 10 or 12 bits of colour stay below.
const MAGNIFYING_FACTOR: f64 = 4097.0;

bitflags::bitflags! {
    /// What a later operation can tell about a value.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Hazards: u8 {
        /// Every bit, and whether it is NaN or infinite.
        const BITS = 1;
        /// It chooses between values whose bits are seen, so a NaN must choose as it did.
        const CHOICE = 1 << 1;
        /// Its last bits, wherever it lies: it feeds a hash.
        const MAGNIFIED = 1 << 2;
        /// Its last bit, if it lies exactly on a step.
        const STEP = 1 << 3;
        /// Whether it is exactly zero.
        const ZERO = 1 << 4;
        /// Whether it is below zero, even by a last bit.
        const SIGN = 1 << 5;
        /// Its relative error, however small it is: it divides.
        const DIVISOR = 1 << 6;
    }
}

impl Hazards {
    /// As a walk's marks, which have one byte for each lane.
    pub fn in_every_lane(self) -> Marks {
        Marks::from_le_bytes([self.bits(); 4])
    }

    fn in_any_lane(marks: Marks) -> Self {
        marks.to_le_bytes().into_iter().map(Self::from_bits_retain).collect()
    }

    /// The freedoms of a node that could change what is seen.
    fn forbid(self, graph: &Graph, node: &Node) -> Freedoms {
        let (op, mut freedoms) = (node.op, Freedoms::empty());
        freedoms.set(Freedoms::NNAN | Freedoms::NINF, self.contains(Self::CHOICE));
        freedoms.set(ROUNDING, self.intersects(Self::MAGNIFIED | Self::STEP) && !is_whole(op));
        if self.contains(Self::ZERO) && !keeps_zero(op) {
            freedoms |= ROUNDING;
        }
        if (self.intersects(Self::SIGN | Self::DIVISOR) && may_cancel_exactly(graph, node))
            || (self.contains(Self::DIVISOR) && mix_ends(graph, node).is_some())
        {
            freedoms |= Freedoms::REASSOC;
        }
        if self.contains(Self::BITS) { Freedoms::all() } else { freedoms }
    }

    /// The hazards of a node's operands, given those of its result.
    fn through(mut self, graph: &Graph, node: &Node) -> Self {
        if self.contains(Self::ZERO) && !keeps_zero(node.op) {
            self = (self - Self::ZERO) | Self::STEP;
        }
        if !keeps_zero(node.op) || matches!(node.op, Op::Fabs | Op::Flength) {
            self -= Self::SIGN | Self::DIVISOR;
        }
        if self.contains(Self::STEP) && magnifies(graph, node) {
            self |= Self::MAGNIFIED;
        }
        match node.op {
            // The rounding is a sink of its own, and hides all else about its operand.
            op if is_whole(op) => self & (Self::BITS | Self::CHOICE),
            // Nobody can aim these results at a step.
            Op::Fsin | Op::Fcos | Op::Fexp | Op::Frsq | Op::Fnormalize => self - Self::STEP,
            Op::Fstep | Op::Fsign => self.of_condition(),
            _ => self,
        }
    }

    /// The hazards of a condition that chooses a value with these.
    fn of_condition(self) -> Self {
        if self.intersects(Self::BITS | Self::CHOICE) { Self::CHOICE } else { Self::empty() }
    }
}

/// Whether a node scales by a constant large enough to show last bits.
pub(super) fn magnifies(graph: &Graph, node: &Node) -> bool {
    let is_magnifying = |factor: f64| if node.op == Op::Fdiv { factor.recip() } else { factor } >= MAGNIFYING_FACTOR;
    factors(node).iter().flat_map(|&factor| magnitudes(graph, factor)).any(is_magnifying)
}

/// Whether a node holds a difference that may be exactly zero, and would not be in another order: `x - c`, where a
/// multiple of `c` would have to be rounded, or `(x - y) + small`.
fn may_cancel_exactly(graph: &Graph, node: &Node) -> bool {
    let is_negative = |&term: &Value| match graph.constants(term) {
        Some(lanes) => lanes.iter().any(|lane| lane.float() < 0.0),
        None => graph[term].op == Op::Fneg,
    };
    let is_difference = |node: &Node| node.op == Op::Fadd && node.args().iter().any(is_negative);
    let is_inexact = |&term: &Value| magnitudes(graph, term).any(|size| libm::frexp(size).0 > 0.5);
    (is_difference(node) && node.args().iter().any(is_inexact))
        || (node.op == Op::Fadd && node.args().iter().any(|&term| is_difference(&graph[term])))
}

/// Whether an operation rounds to a whole number.
pub(super) fn is_whole(op: Op) -> bool {
    op.has(Properties::STEPPED) && !matches!(op, Op::Ffract | Op::Fmodf | Op::Fmod | Op::Frem)
}

/// Whether the result is zero just when an operand is, however it is rounded.
fn keeps_zero(op: Op) -> bool {
    use Op::{Bcsel, Fabs, Fdiv, Flength, Fmul, Fmulz, Fneg, Fsqrt};
    op.has(Properties::STRUCTURE) || matches!(op, Fmul | Fmulz | Fdiv | Fneg | Fabs | Fsqrt | Flength | Bcsel)
}

/// How far back a hazard is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// As far as a position's slice goes. Past that it would meet unrelated code.
    UpToMemory,
    Everywhere,
}

/// Follows each sink back to all that flows into it, and withholds there what could change its answer.
pub(super) fn spread(flow: &Flow<'_>, sinks: Vec<(Place, Marks)>, reach: Reach, withheld: &mut [Withheld]) -> Reached {
    let functions = &flow.shader.functions;
    let reached = flow.walk(sinks, |place, marks, operand, source| {
        let marks = match place {
            Place::Value(index, value) => through_value(&functions[index].graph, value, marks, operand),
            _ => marks,
        };
        match source {
            Place::Memory(memory) if reach == Reach::UpToMemory && memory != Memory::POSITION => 0,
            Place::Value(index, value) => of_type(functions[index].graph[value].ty, marks),
            Place::Runs(..) | Place::Slot(_, Slot::Terminator(..)) if !matches!(place, Place::Memory(_)) => {
                each_lane(marks, Hazards::of_condition)
            }
            Place::Runs(..) => 0,
            Place::Slot(index, Slot::Inst(block, at, _)) => {
                let is_sampled = functions[index][block].insts[at as usize].kind == InstKind::Texture;
                if is_sampled && matches!(place, Place::Value(..)) {
                    0
                } else {
                    Hazards::in_any_lane(marks).in_every_lane()
                }
            }
            _ => marks,
        }
    });
    for (&place, &marks) in &reached {
        if let Place::Value(index, value) = place {
            let graph = &functions[index].graph;
            withheld[index].add(value, Hazards::in_any_lane(marks).forbid(graph, &graph[value]));
        }
    }
    reached
}

/// The marks of a value's operand, lane by lane where lanes stay apart.
fn through_value(graph: &Graph, value: Value, marks: Marks, operand: usize) -> Marks {
    let (node, lanes) = (&graph[value], marks.to_le_bytes());
    if let Some(swizzle) = node.swizzle() {
        let moved = swizzle.iter().zip(lanes).map(|(&from, lane)| Marks::from(lane) << (8 * (from % 4)));
        return moved.fold(0, |all, lane| all | lane);
    }
    match node.op {
        Op::Input | Op::Mat | Op::Column => marks,
        Op::Vec => lanes[operand].into(),
        op if op.is_lanewise() => each_lane(marks, |hazards| hazards.through(graph, node)),
        _ => Hazards::in_any_lane(marks).through(graph, node).in_every_lane(),
    }
}

/// The marks that a value of this type can bear. Integers bear none: each way from a float to one is a sink.
fn of_type(ty: Type, marks: Marks) -> Marks {
    let marks = match ty.lanes {
        1 => Hazards::in_any_lane(marks).in_every_lane(),
        lanes => marks & (Marks::MAX >> (8 * (4 - lanes.min(4)))),
    };
    match ty.kind {
        Kind::Int if ty.is_bool() => each_lane(marks, Hazards::of_condition),
        Kind::Int => 0,
        Kind::Float | Kind::Opaque => marks,
    }
}

fn each_lane(marks: Marks, change: impl Fn(Hazards) -> Hazards) -> Marks {
    Marks::from_le_bytes(marks.to_le_bytes().map(|lane| change(Hazards::from_bits_retain(lane)).bits()))
}
