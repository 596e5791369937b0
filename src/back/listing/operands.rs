//! Turning lanes from anywhere into sources that an instruction can read, with moves where it cannot.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::code::{Alu, Block, Data, Line, Listing, Modifiers, Register, Source};
use crate::ir::{BlockId, Cfg, Op, Scalar, Type};
use crate::target::Model;

/// Where one lane of a value is to be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Register(Register, u8, Modifiers),
    Constant(u64),
    Undef,
}

pub(super) type Lanes = SmallVec<[Lane; 4]>;

/// The first `count` lanes of a register.
pub(super) fn lanes_of(register: Register, count: usize) -> Lanes {
    (0..count as u8).map(|lane| Lane::Register(register, lane, Modifiers::default())).collect()
}

/// Adds lines to a listing.
pub(super) struct Emitter<'a> {
    pub model: &'a Model,
    cfg: &'a Cfg,
    pub listing: Listing,
    /// The block being written, and its lines so far.
    pub block: BlockId,
    pub lines: Vec<Line>,
    /// The registers that hold uniforms, in rising order.
    pub uniforms: Vec<Register>,
    /// Where lanes were last put together.
    gathered: FxHashMap<(Type, Lanes), (BlockId, Register)>,
}

impl<'a> Emitter<'a> {
    pub fn new(model: &'a Model, cfg: &'a Cfg, blocks: usize) -> Self {
        let listing =
            Listing { blocks: vec![Block::default(); blocks], order: cfg.order.clone(), ..Listing::default() };
        Self {
            model,
            cfg,
            listing,
            block: BlockId(0),
            lines: Vec::new(),
            uniforms: Vec::new(),
            gathered: FxHashMap::default(),
        }
    }

    /// A source for `reader`, which is an operation or, as `None`, the skeleton.
    pub fn source(&mut self, reader: Option<Op>, ty: Type, lanes: &[Lane]) -> Source {
        match as_source(ty, lanes) {
            Some(source) if self.can_read(reader, &source) => source,
            _ => self.gather(ty, lanes),
        }
    }

    fn can_read(&self, reader: Option<Op>, source: &Source) -> bool {
        let Some(op) = reader else { return source.modifiers == Modifiers::default() };
        let (model, is_ternary) = (self.model, Model::is_three_source(op));
        match &source.data {
            Data::Immediate(lanes) => {
                let constants = lanes.iter().flatten().map(|&bits| Scalar::new(source.ty, bits));
                model.is_one_literal(constants) && (model.takes_literal(is_ternary) || !self.is_literal(source))
            }
            Data::Register(register, lanes) => {
                let is_splat = lanes.iter().all(|&lane| lane == lanes[0]);
                let is_spread_uniform = !is_splat && self.uniforms.binary_search(register).is_ok();
                let in_one_word = source.ty.bits != 16 || lanes.iter().all(|lane| lane / 2 == lanes[0] / 2);
                source.modifiers.operations(source.ty).all(|modifier| model.takes_modifier(op, modifier, source.ty))
                    && (model.features.vec4 || in_one_word)
                    && (!is_spread_uniform || model.takes_uniform_vector(is_ternary))
            }
        }
    }

    /// Whether a source is a constant that is not inline.
    pub fn is_literal(&self, source: &Source) -> bool {
        let Data::Immediate(lanes) = &source.data else { return false };
        !lanes.iter().flatten().all(|&bits| self.model.is_inline(Scalar::new(source.ty, bits)))
    }

    /// A register that holds just these lanes.
    pub fn gather(&mut self, ty: Type, lanes: &[Lane]) -> Source {
        let key = (ty, Lanes::from_slice(lanes));
        let known = self.gathered.get(&key).filter(|(block, _)| self.cfg.dominates(*block, self.block));
        let register = known.map(|known| known.1).unwrap_or_else(|| {
            let register = self.listing.add_register(lanes.len());
            self.lines.extend(moves(self.model, register, ty, lanes).into_iter().map(Line::Alu));
            self.gathered.insert(key, (self.block, register));
            register
        });
        as_source(ty, &lanes_of(register, lanes.len())).expect("one register")
    }

    /// Lines that do what `copies` would do all at once.
    pub fn in_sequence(&mut self, mut copies: Vec<Alu>) -> Vec<Line> {
        let mut written: FxHashMap<Register, u32> = copies.iter().map(|copy| (copy.dest, 0)).collect();
        copies.retain(|copy| copy.sources[0].plain() != Some((copy.dest, &copy.mask)));
        // Those that read a destination go first, so that few find it overwritten.
        copies.sort_by_key(|copy| copy.sources[0].register().is_none_or(|(read, _)| !written.contains_key(&read)));
        let mut saves = Vec::new();
        for copy in &mut copies {
            let is_lost =
                |(read, lanes): (Register, &_)| written.get(&read).is_some_and(|done| done & bits(lanes) != 0);
            if copy.sources[0].register().map(|(read, lanes)| (read, &lanes[..])).is_some_and(is_lost) {
                let dest = self.listing.add_register(copy.mask.len());
                saves.push(Alu { dest, mask: (0..copy.mask.len() as u8).collect(), ..copy.clone() });
                copy.sources[0] = as_source(copy.ty, &lanes_of(dest, copy.mask.len())).expect("one register");
            }
            *written.entry(copy.dest).or_default() |= bits(&copy.mask);
        }
        saves.into_iter().chain(copies).map(Line::Alu).collect()
    }
}

/// A bit for each of these lanes.
pub(super) fn bits(lanes: &[u8]) -> u32 {
    lanes.iter().fold(0, |bits, lane| bits | 1 << lane)
}

/// The lanes as one source, if they are all constant, or all in one register under the same modifiers.
fn as_source(ty: Type, lanes: &[Lane]) -> Option<Source> {
    let (data, modifiers) = match lanes.iter().find(|lane| matches!(lane, Lane::Register(..))) {
        Some(&Lane::Register(register, first, modifiers)) => {
            let picks = lanes.iter().map(|&lane| match lane {
                Lane::Register(other, pick, marks) if (other, marks) == (register, modifiers) => Some(pick),
                Lane::Undef => Some(first),
                _ => None,
            });
            (Data::Register(register, picks.collect::<Option<_>>()?), modifiers)
        }
        _ => {
            let constants = lanes.iter().map(|&lane| if let Lane::Constant(bits) = lane { Some(bits) } else { None });
            (Data::Immediate(constants.collect()), Modifiers::default())
        }
    };
    Some(Source { ty, data, modifiers, extract: None })
}

/// Write-masked moves that put `lanes` into `dest`: one for all lanes that a single source can give.
pub(super) fn moves(model: &Model, dest: Register, ty: Type, lanes: &[Lane]) -> Vec<Alu> {
    let width = usize::from(model.width(None, ty));
    let shares_move = |a: usize, b: usize| {
        a / width == b / width
            && match (lanes[a], lanes[b]) {
                (Lane::Register(r, x, m), Lane::Register(s, y, n)) => {
                    (r, m) == (s, n) && (model.features.vec4 || x / 2 == y / 2)
                }
                (Lane::Constant(x), Lane::Constant(y)) => {
                    model.is_one_literal([x, y].map(|bits| Scalar::new(ty, bits)))
                }
                _ => false,
            }
    };
    let mut pending: SmallVec<[usize; 4]> = (0..lanes.len()).filter(|&lane| lanes[lane] != Lane::Undef).collect();
    let mut moves = Vec::new();
    while let Some(&first) = pending.first() {
        let (together, rest): (SmallVec<[usize; 4]>, _) =
            pending.iter().copied().partition(|&lane| shares_move(first, lane));
        let source = as_source(ty, &together.iter().map(|&lane| lanes[lane]).collect::<Lanes>()).expect("one source");
        let mask = together.iter().map(|&lane| lane as u8).collect();
        moves.push(Alu { op: None, ty, saturate: false, dest, mask, sources: smallvec![source] });
        pending = rest;
    }
    moves
}
