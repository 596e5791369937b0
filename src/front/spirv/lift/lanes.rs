//! Lifting constants, and the instructions that only move lanes and columns.

use ::spirv::Op as Spv;
use smallvec::SmallVec;

use super::{Error, Lifter};
use crate::front::spirv::code::{Id, Inst};
use crate::ir::{Builder, Op, Scalar, Type, Value};

/// In a shuffle, a lane that may hold anything.
const UNDEFINED_LANE: u32 = u32::MAX;

impl Lifter<'_, '_> {
    pub(super) fn constant(&mut self, id: Id, ty: Type) -> Result<Value, Error> {
        let symbols = self.symbols;
        let value = match (symbols[id].op, symbols.operands(id)) {
            (Spv::ConstantNull, _) => {
                let zero = self.function.graph.constant(Scalar::new(ty, 0));
                Some(self.function.graph.gather(ty, &[zero; 16][..ty.size()]))
            }
            (Spv::ConstantComposite, parts) if parts.iter().all(|&part| symbols.numeric(part).size() < ty.size()) => {
                let parts: SmallVec<[Value; 4]> =
                    parts.iter().map(|&part| self.value(part)).collect::<Result<_, _>>()?;
                self.construct(ty, &parts)
            }
            _ => symbols.scalar(id).map(|scalar| self.function.graph.constant(scalar)),
        };
        value.ok_or_else(|| self.ill_typed(id))
    }

    /// The value of a construct, an extract, an insert or a shuffle; `None` if it is ill typed.
    pub(super) fn move_lanes(&mut self, inst: &Inst, args: &[Value], ty: Type) -> Option<Value> {
        let literals = &inst.args[args.len()..];
        match inst.op {
            Spv::CompositeConstruct => self.construct(ty, args),
            Spv::CompositeExtract => literals.iter().try_fold(args[0], |whole, &index| self.part(whole, index)),
            Spv::CompositeInsert => self.insert(args[1], literals, args[0]),
            _ => {
                let count = u32::from(self.function.graph.ty(args[0]).lanes);
                let lanes = literals.iter().map(|&lane| match lane {
                    UNDEFINED_LANE => Some(self.function.graph.undef(ty.scalar())),
                    _ if lane < count => self.part(args[0], lane),
                    _ => self.part(args[1], lane - count),
                });
                let lanes: SmallVec<[Value; 4]> = lanes.collect::<Option<_>>()?;
                self.construct(ty, &lanes)
            }
        }
    }

    /// A column or a lane, if the value has it.
    fn part(&mut self, whole: Value, index: u32) -> Option<Value> {
        let graph = &mut self.function.graph;
        (index < graph.part_count(whole)).then(|| graph.part(whole, &[index]))
    }

    fn insert(&mut self, whole: Value, path: &[u32], new: Value) -> Option<Value> {
        let Some((&index, rest)) = path.split_first() else { return Some(new) };
        let ty = Some(self.function.graph.ty(whole)).filter(|ty| !ty.is_scalar())?;
        let mut parts = self.function.graph.parts(whole);
        let part = parts.get_mut(index as usize)?;
        *part = self.insert(*part, rest, new)?;
        self.construct(ty, &parts)
    }

    fn construct(&mut self, ty: Type, parts: &[Value]) -> Option<Value> {
        let (op, parts) = match ty.is_matrix() {
            true => (Op::Mat, SmallVec::<[Value; 4]>::from_slice(parts)),
            false => (Op::Vec, parts.iter().flat_map(|&part| self.function.graph.parts(part)).collect()),
        };
        let graph = &mut self.function.graph;
        graph.try_op(op, &parts, crate::ir::Mode::FREE, 0).filter(|&value| graph.ty(value) == ty)
    }
}
