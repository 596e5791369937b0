//! Giving an instruction its operands: constants, splats, lanes and casts, each written when first needed.

use ::spirv::Op as Spv;
use smallvec::SmallVec;

use super::function::Writer;
use super::plan::Literal;
use crate::front::spirv::code::{Id, Words};
use crate::ir::{Builder, Kind, Op, Scalar, Type, Value};

/// A vector that a lane comes from, and which of its lanes.
type Pick = (Value, u32);

impl Writer<'_> {
    fn is_literal(&self, value: Value) -> bool {
        self.plan.literals[usize::from(value)] != Literal::No
    }

    /// Whether a value is written with a signed type; `None` if it can have either at no cost.
    pub(super) fn sign(&self, value: Value) -> Option<bool> {
        let node = &self.function.graph[value];
        match node.op {
            _ if self.is_literal(value) || !has_sign(node.ty) => None,
            Op::Swizzle => self.sign(node.args()[0]),
            _ => Some(self.symbols.is_signed(self.symbols[self.ids[usize::from(value)]].ty)),
        }
    }

    /// The id of `value`, spread to `lanes` lanes if it is a scalar, and signed or not if it is an integer.
    pub(super) fn operand(&mut self, value: Value, lanes: u8, signed: bool) -> Id {
        let (node, own) = (self.function.graph[value], self.ids[usize::from(value)]);
        if self.plan.is_remade(value) {
            return self.handle(value);
        }
        let (ty, signed) = (node.ty.with_lanes(lanes), signed && has_sign(node.ty));
        if self.is_literal(value) {
            return self.literal(value, ty, signed);
        }
        let needs_cast = self.sign(value).is_some_and(|sign| sign != signed);
        if own != 0 && !needs_cast && ty == node.ty {
            return own;
        }
        if let Some(id) = self.available(value, lanes, signed) {
            return id;
        }
        let source = node.args().first().copied().unwrap_or(value);
        let (op, operands): (Spv, Words) = match node.swizzle() {
            _ if ty != node.ty => {
                (Spv::CompositeConstruct, Words::from_elem(self.operand(value, 1, signed), lanes.into()))
            }
            Some(_) if self.function.graph.ty(source).is_scalar() => return self.operand(source, lanes, signed),
            _ if needs_cast => (Spv::Bitcast, [self.operand(value, lanes, !signed)][..].into()),
            Some(picks) if picks.len() > 1 => {
                let whole = self.whole(source, signed);
                (Spv::VectorShuffle, [whole, whole].into_iter().chain(picks.into_iter().map(u32::from)).collect())
            }
            _ if source == value => {
                self.used_too_early = true;
                return own;
            }
            _ => {
                let inner = self.function.graph[source];
                let through_column = inner.op == Op::Column && !self.is_literal(source);
                let whole = self.whole(if through_column { inner.args()[0] } else { source }, signed);
                let column = through_column.then_some(inner.imm as u32);
                (Spv::CompositeExtract, [whole].into_iter().chain(column).chain([node.imm as u32]).collect())
            }
        };
        let id = self.emit(op, ty, signed, &operands);
        self.derived.insert((value, lanes, signed), (self.block, id));
        id
    }

    fn available(&self, value: Value, lanes: u8, signed: bool) -> Option<Id> {
        let &(block, id) = self.derived.get(&(value, lanes, signed))?;
        self.cfg.dominates(block, self.block).then_some(id)
    }

    pub(super) fn whole(&mut self, value: Value, signed: bool) -> Id {
        self.operand(value, self.function.graph.ty(value).lanes, signed)
    }

    fn literal(&mut self, value: Value, ty: Type, signed: bool) -> Id {
        let Some(scalars) = self.function.graph.constants(value) else {
            let ty = self.symbols.numeric_type(ty, signed);
            return self.symbols.undef(ty);
        };
        let scalars: SmallVec<[Scalar; 4]> = scalars.into_iter().cycle().take(ty.size()).collect();
        self.constant(ty, &scalars, signed)
    }

    pub(super) fn constant(&mut self, ty: Type, scalars: &[Scalar], signed: bool) -> Id {
        if ty.is_scalar() {
            return self.symbols.constant(scalars[0], signed);
        }
        let part = if ty.is_matrix() { ty.with_columns(1) } else { ty.scalar() };
        let parts: Words = scalars.chunks(part.size()).map(|scalars| self.constant(part, scalars, signed)).collect();
        let ty = self.symbols.numeric_type(ty, signed);
        self.symbols.intern(Spv::ConstantComposite, ty, &parts)
    }

    /// Writes a `vec` or a `mat`, in the fewest words.
    pub(super) fn gather(&mut self, value: Value, signed: bool) -> Id {
        let node = self.function.graph[value];
        let (ty, lanes) = (node.ty, node.args());
        let picks: SmallVec<[Option<Pick>; 4]> = lanes.iter().map(|&lane| self.pick(lane, signed)).collect();
        // Lanes that are at hand anyway make the shortest construct.
        let at_hand =
            |(&lane, pick): (&Value, &Option<Pick>)| pick.is_none() || self.available(lane, 1, signed).is_some();
        if !lanes.iter().zip(&picks).all(at_hand)
            && let Some((op, operands)) = self.shuffle(&picks, signed).or_else(|| self.insert(lanes, &picks, signed))
        {
            return self.emit(op, ty, signed, &operands);
        }
        let (mut parts, mut first) = (Words::new(), 0);
        for run in picks.chunk_by(|a, b| a.zip(*b).is_some_and(|(a, b)| a.0 == b.0)) {
            let scalars = &lanes[first..first + run.len()];
            first += run.len();
            let missing = scalars.iter().filter(|&&lane| self.available(lane, 1, signed).is_none()).count();
            match run[0] {
                Some((source, _)) if self.is_all_of(source, run) => parts.push(self.whole(source, signed)),
                Some(_)
                    if missing > 1
                        && let Some((op, operands)) = self.shuffle(run, signed) =>
                {
                    parts.push(self.emit(op, ty.with_lanes(run.len() as u8), signed, &operands));
                }
                _ => parts.extend(scalars.iter().map(|&part| self.whole(part, signed))),
            }
        }
        self.emit(Spv::CompositeConstruct, ty, signed, &parts)
    }

    fn pick(&self, lane: Value, signed: bool) -> Option<Pick> {
        let node = &self.function.graph[lane];
        let fits = node.op == Op::Swizzle && node.ty.is_scalar() && self.sign(lane).is_none_or(|sign| sign == signed);
        fits.then(|| (node.args()[0], node.imm as u32))
    }

    fn lane_count(&self, vector: Value) -> u32 {
        self.function.graph.ty(vector).lanes.into()
    }

    fn is_all_of(&self, source: Value, picks: &[Option<Pick>]) -> bool {
        picks.iter().copied().eq((0..self.lane_count(source)).map(|lane| Some((source, lane))))
    }

    /// A shuffle, if all lanes come from two vectors.
    fn shuffle(&mut self, picks: &[Option<Pick>], signed: bool) -> Option<(Spv, Words)> {
        let picks: SmallVec<[Pick; 4]> = picks.iter().copied().collect::<Option<_>>()?;
        let first = picks[0].0;
        let second = picks.iter().map(|pick| pick.0).find(|&source| source != first).unwrap_or(first);
        let index = |&(source, lane): &Pick| match source {
            _ if source == first => Some(lane),
            _ => (source == second).then(|| self.lane_count(first) + lane),
        };
        let indices: Words = picks.iter().map(index).collect::<Option<_>>()?;
        Some((
            Spv::VectorShuffle,
            [self.whole(first, signed), self.whole(second, signed)].into_iter().chain(indices).collect(),
        ))
    }

    /// An insert, if all lanes but one are those of a vector of the same size.
    fn insert(&mut self, lanes: &[Value], picks: &[Option<Pick>], signed: bool) -> Option<(Spv, Words)> {
        let count = lanes.len() as u32;
        let (source, new) = picks.iter().flatten().find_map(|&(source, _)| {
            let mut others = (0..count).filter(|&lane| picks[lane as usize] != Some((source, lane)));
            others
                .next()
                .filter(|_| others.next().is_none() && self.lane_count(source) == count)
                .map(|new| (source, new))
        })?;
        Some((
            Spv::CompositeInsert,
            [self.whole(lanes[new as usize], signed), self.whole(source, signed), new][..].into(),
        ))
    }
}

pub fn has_sign(ty: Type) -> bool {
    ty.kind == Kind::Int && !ty.is_bool()
}
