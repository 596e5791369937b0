//! What may be packed, and what a pack and its operands cost: in instructions, or in SPIR-V words.

use smallvec::SmallVec;

use super::Goal;
use super::flow::{Flow, Id, Lane, Lanes, Role};
use super::packs::{Packs, sources};
use crate::ir::{Graph, Node, Op, Scalar, Type};
use crate::target::{CostKey, Model};

/// A model's prices are counted in these parts of one, so that sums are exact in any order.
pub(super) const PARTS: f64 = 256.0;
/// The words of a SPIR-V instruction besides its operands: opcode, type and result.
const HEAD_WORDS: i64 = 3;
/// `OpCompositeExtract`; and `OpVectorShuffle`, less its lanes.
const PICK_WORDS: i64 = HEAD_WORDS + 2;

/// A way to count.
#[derive(Clone, Copy)]
pub(super) enum Prices<'a> {
    /// Instructions work on up to four lanes, with free swizzles.
    Vec4(&'a Model),
    /// Instructions work on one lane, or on the two halves of a word.
    Packed(&'a Model),
    /// SPIR-V words.
    Words,
}

/// The lanes that an operand is made of. Operands that are made alike are made once.
pub(super) type Form = [Option<Lane>; 4];

/// One part of what a pack costs.
pub(super) enum Charge {
    /// Paid by this pack.
    Own(i64),
    /// Paid once for all who want this form.
    Shared(Form, i64),
    /// A pack is read where it is.
    Read(Id),
    /// A pack's lanes are moved into a form. That is free if nothing else reads them: they are made there.
    Move(Id, Form),
}

type Charges = SmallVec<[Charge; 8]>;

impl<'a> Prices<'a> {
    /// `None` if packing cannot serve the goal on this target.
    pub fn new(model: &'a Model, goal: Goal) -> Option<Self> {
        match goal {
            Goal::Size => Some(Self::Words),
            Goal::Speed if model.features.vec4 => Some(Self::Vec4(model)),
            Goal::Speed => model.features.packed_16.then_some(Self::Packed(model)),
        }
    }

    /// The most lanes of a pack.
    pub fn width(self) -> u8 {
        if matches!(self, Self::Packed(_)) { 2 } else { Type::MAX_LANES }
    }

    pub fn can_pack(self, graph: &Graph, node: &Node) -> bool {
        node.op.is_lanewise()
            && match self {
                Self::Words => node.ty.is_scalar(),
                Self::Packed(model) => {
                    node.ty.is_scalar() && model.width(Some(node.op), node.ty) > 1 && model.has(node.op)
                }
                // Four 64-bit lanes do not fit a register.
                Self::Vec4(model) => {
                    node.ty.size() < model.width(Some(node.op), node.ty).into()
                        && node.ty.bits < 64
                        && node.args().iter().all(|&arg| graph[arg].ty.bits < 64)
                }
            }
    }

    /// The price of one move.
    pub fn moving(self) -> i64 {
        self.of(CostKey::Move)
    }

    fn of(self, key: CostKey) -> i64 {
        match self {
            Self::Vec4(model) | Self::Packed(model) => (model.cost_of(key) * PARTS) as i64,
            Self::Words => 0,
        }
    }

    /// Whether the operation is only a mark on the source of another.
    fn is_modifier(self, op: Op) -> bool {
        let (Self::Vec4(model) | Self::Packed(model)) = self else { return false };
        op == Op::Bitcast || model.is_modifier(op)
    }

    /// Whether an item is an instruction that can write its result to any lanes of any register.
    pub fn writes_anywhere(self, flow: &Flow, id: Id) -> bool {
        let (op, role) = (flow[id].node.op, flow[id].role);
        let computes = (op.is_lanewise() && !self.is_modifier(op)) || matches!(op, Op::Fdot | Op::Flength);
        computes && role != Role::Settled
    }

    /// Everything that a pack costs, its operands included.
    pub fn charges(self, flow: &Flow, packs: &Packs<'_>, pack: Id) -> Charges {
        let (item, mut charges) = (&flow[pack], SmallVec::new());
        let op = Some(item.node.op).filter(|_| item.role != Role::Slot);
        let mut own = match (self, op) {
            (_, None) => 0,
            (Self::Words, _) => HEAD_WORDS + item.operands.len() as i64,
            (_, Some(op)) => i64::from(!self.is_modifier(op)) * self.of(CostKey::Op(op)),
        };
        for lanes in packs.operands(pack) {
            match self {
                Self::Words => word_charges(packs, op, &lanes, &mut charges),
                Self::Packed(model) if op.is_some() && model.width(op, item.node.ty) == 1 => {}
                Self::Packed(_) => charges.extend(self.pair_charges(flow, &lanes)),
                Self::Vec4(model) => {
                    // A folded clamp is a move that its producer absorbs.
                    let clamps = op == Some(Op::Fsat)
                        && matches!(sources(&lanes)[..], [only] if model.saturates(flow[only].node.op));
                    own *= i64::from(!clamps);
                    self.register_charges(flow, &lanes, op, clamps || op.is_none(), &mut charges);
                }
            }
        }
        charges.push(Charge::Own(own));
        charges
    }

    /// Each half of a packed operand is picked for free, as long as both are in one word.
    fn pair_charges(self, flow: &Flow, lanes: &Lanes) -> impl Iterator<Item = Charge> {
        let word = |lane: Lane| (flow[lane.source].node.op != Op::Const).then_some((lane.source, lane.index / 2));
        let halves = lanes.as_chunks().0.iter().filter(move |[low, _]| flow[low.source].node.ty.bits == 16);
        let apart = halves.filter(move |&&[low, high]| word(low) != word(high));
        apart.map(move |pair| Charge::Shared(form(pair), self.moving()))
    }

    /// The moves that `lanes` need on vec4, as a source of `op`. With `moved` the reader itself is one.
    fn register_charges(self, flow: &Flow, lanes: &Lanes, op: Option<Op>, moved: bool, out: &mut Charges) {
        let Self::Vec4(model) = self else { return };
        let (mut constants, mut registers) = (SmallVec::<[Scalar; 4]>::new(), sources(lanes));
        registers.retain(|&mut source| {
            constants.extend(flow[source].node.constant());
            !matches!(flow[source].node.op, Op::Const | Op::Undef)
        });
        let (is_ternary, is_splat) =
            (op.is_some_and(Model::is_three_source), lanes.iter().all(|&lane| lane == lanes[0]));
        let fits_one_immediate = model.is_one_literal(constants.iter().copied());
        let is_immediate = registers.is_empty() && fits_one_immediate && model.takes_literal(is_ternary);
        if !constants.is_empty() && !is_immediate {
            let moves = if fits_one_immediate { 1 } else { constants.len() as i64 };
            out.push(Charge::Shared(form(if is_splat { &lanes[..1] } else { lanes }), moves * self.moving()));
        }
        let refuses = |source: Id| flow[source].uniform && !is_splat && !model.takes_uniform_vector(is_ternary);
        match registers[..] {
            [only] if constants.is_empty() && !moved && !refuses(only) => out.push(Charge::Read(only)),
            _ => out.extend(registers.iter().map(|&source| Charge::Move(source, form(lanes)))),
        }
    }
}

fn word_charges(packs: &Packs<'_>, op: Option<Op>, lanes: &Lanes, out: &mut Charges) {
    if packs.is_whole(lanes) {
        return;
    }
    let (count, from) = (lanes.len() as i64, sources(lanes));
    let is_wide = |source: Id| packs.width(source) > 1;
    let extract = |lane: &Lane| is_wide(lane.source).then(|| Charge::Shared(form(&[*lane]), PICK_WORDS));
    let is_splat = lanes.iter().all(|&lane| lane == lanes[0]);
    if count == 1 || (is_splat && op == Some(Op::Fmul)) {
        return out.extend(extract(&lanes[0]));
    }
    if from.len() <= 2 && from.iter().all(|&source| is_wide(source)) {
        return out.push(Charge::Shared(form(lanes), PICK_WORDS + count));
    }
    let mut words = HEAD_WORDS;
    for run in lanes.chunk_by(|a, b| a.source == b.source) {
        if packs.is_whole(run) {
            words += 1;
        } else {
            words += run.len() as i64;
            out.extend(run.iter().filter_map(extract));
        }
    }
    out.push(Charge::Shared(form(lanes), words));
}

fn form(lanes: &[Lane]) -> Form {
    std::array::from_fn(|index| lanes.get(index).copied())
}
