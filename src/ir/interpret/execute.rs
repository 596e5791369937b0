//! The instructions that the IR understands: loads, stores, aggregates and calls.
//!
//! A structure, an array or a pointer is one opaque lane, whose bits name an [`Object`]. So any value fits in a
//! listing's registers.

use smallvec::smallvec;

use super::Session;
use super::layout::Pointer;
use super::memory::Place;
use super::samples::hash;
use super::session::Object;
use super::trace::Ending;
use crate::ir::{Action, Builder, DataType, Inst, Lanes, Scalar, Space, Type, TypeId, Value};

/// The values of an instruction's operands.
pub(super) type Operands<'a> = [&'a [Option<Scalar>]];

impl Session<'_> {
    /// Runs instruction `index` of the current block. Returns its result, if it has one.
    pub fn execute(&mut self, index: u32, operands: &[&[Option<Scalar>]]) -> Lanes {
        let (function, block) = self.here();
        let inst = &function[block].insts[index as usize];
        self.trace.steps += 1;
        let result = if self.trace.ending.is_none() { self.perform(inst, operands) } else { None };
        let Some(ty) = inst.result.map(|result| function.graph.ty(result)) else { return Lanes::new() };
        let fits =
            |lanes: &Lanes| lanes.len() == ty.size() && lanes.iter().flatten().all(|lane| lane.ty == ty.scalar());
        result.filter(fits).unwrap_or_else(|| smallvec![None; ty.size()])
    }

    /// `None` is an undefined result, or none.
    fn perform(&mut self, inst: &Inst, operands: &Operands<'_>) -> Option<Lanes> {
        let scalars = match inst.action {
            Action::Foreign => return self.foreign(inst, operands),
            Action::Call(tag) => {
                let callee = self.program.shader.functions.iter().position(|function| function.tag == tag)?;
                return self.call(callee, operands.iter().map(|&lanes| lanes.into()).collect()).pop();
            }
            Action::Address => {
                let pointer = self.address(inst.args[0], operands);
                return Some(self.pointer_value(pointer.map_or(0, |pointer| pointer.identity), pointer));
            }
            Action::Declare => {
                let root = self.address(inst.args[0], operands)?.root;
                *self.lives.entry(root).or_default() += 1;
                return None;
            }
            Action::Store => {
                let scalars = self.scalars(operands[0], self.data(inst.args[0]));
                match self.address(inst.args[1], &operands[1..]) {
                    Some(pointer) => self.store(pointer, &scalars, inst.write_mask),
                    None => self.end(Ending::Undefined),
                }
                return None;
            }
            Action::Load => {
                let pointer = self.address(inst.args[0], operands)?;
                self.load(pointer)
            }
            Action::Construct | Action::Copy => {
                inst.args.iter().zip(operands).flat_map(|(&arg, lanes)| self.scalars(lanes, self.data(arg))).collect()
            }
            Action::Extract => {
                let span = self.span(inst.args[0], &operands[1..])?;
                match self.object(operands[0]) {
                    Some(Object::Aggregate(scalars)) => scalars.get(span)?.into(),
                    _ => operands[0].get(span).filter(|_| self.aggregate(self.data(inst.args[0])).is_none())?.into(),
                }
            }
            Action::Insert => {
                let span = self.span(inst.args[1], &operands[2..])?;
                let [part, mut whole] = [0, 1].map(|index| self.scalars(operands[index], self.data(inst.args[index])));
                whole.get_mut(span)?.iter_mut().zip(part).for_each(|(lane, new)| *lane = new);
                whole
            }
        };
        Some(self.value_of(scalars, self.data(inst.result?)))
    }

    /// The declared type of a value of the current function.
    pub(super) fn data(&self, value: Value) -> Option<TypeId> {
        self.here().0.leaf(value)?.data
    }

    fn aggregate(&self, data: Option<TypeId>) -> Option<TypeId> {
        data.filter(|&ty| self.layout.types.is_aggregate(ty))
    }

    pub(super) fn object(&self, lanes: &[Option<Scalar>]) -> Option<&Object> {
        self.objects.get(&lanes.first()?.filter(|lane| lane.ty == Type::OPAQUE)?.bits)
    }

    fn span(&mut self, whole: Value, indices: &Operands<'_>) -> Option<std::ops::Range<usize>> {
        let path: Option<Vec<_>> = indices.iter().map(|lanes| Some(lanes[0]?.bits)).collect();
        self.layout.span(self.aggregate(self.data(whole)), self.here().0.graph.ty(whole), &path?)
    }

    /// The types of the scalars of a value.
    pub(super) fn scalar_types(&mut self, ty: Type, data: Option<TypeId>) -> Vec<Type> {
        match data {
            Some(data) => self.places(Pointer::new(Space::Function, 0, data)).iter().map(|place| place.ty).collect(),
            None => vec![ty.scalar(); ty.size()],
        }
    }

    /// The scalars of a value, whether it is an aggregate or not.
    pub(super) fn scalars(&mut self, lanes: &[Option<Scalar>], data: Option<TypeId>) -> Lanes {
        let scalars: Lanes = match (self.object(lanes), self.aggregate(data)) {
            (Some(Object::Aggregate(scalars)), _) => scalars.clone(),
            (_, Some(_)) => smallvec![None; self.scalar_types(Type::OPAQUE, data).len()],
            _ => lanes.into(),
        };
        self.trace.steps += scalars.len() / 16;
        scalars
    }

    /// The value that has these scalars.
    pub(super) fn value_of(&mut self, scalars: Lanes, data: Option<TypeId>) -> Lanes {
        if self.aggregate(data).is_none() {
            return scalars;
        }
        self.add_object(hash(("aggregate", self.objects.len())), Object::Aggregate(scalars))
    }

    pub(super) fn pointer_value(&mut self, identity: u64, pointer: Option<Pointer>) -> Lanes {
        // Two variables may share a binding, and see it through different types.
        self.add_object(hash((identity, pointer.map(|pointer| pointer.ty))), Object::Pointer(pointer))
    }

    fn add_object(&mut self, bits: u64, object: Object) -> Lanes {
        self.objects.insert(bits, object);
        smallvec![Some(Scalar { ty: Type::OPAQUE, bits })]
    }

    /// Where a pointer and its indices lead; `None` if that is undefined or out of bounds. A pointer that the run did
    /// not make itself points to memory of its own.
    pub(super) fn address(&mut self, root: Value, address: &Operands<'_>) -> Option<Pointer> {
        let start = match (self.object(address[0]), self.data(root).map(|ty| &self.layout.types[ty])) {
            (Some(&Object::Pointer(known)), _) => known?,
            (_, Some(&DataType::Pointer { space, pointee })) => {
                let space = if space.is_local() { Space::Other } else { space };
                Pointer::new(space, address[0][0]?.bits, pointee?)
            }
            _ => return None,
        };
        address[1..].iter().try_fold(start, |whole, index| self.layout.part(whole, index[0]?.bits))
    }

    pub(super) fn load(&mut self, pointer: Pointer) -> Lanes {
        let places = self.places(pointer);
        let read = |place: Place| {
            let scalar = self.cells.read(place, self.world)?;
            let is_input = self.setup.nudge != 0 && !self.cells.holds(place);
            Some(if is_input { self.blurred(hash((place.root, place.offset)), scalar) } else { scalar })
        };
        places.into_iter().map(read).collect()
    }

    pub(super) fn store(&mut self, pointer: Pointer, scalars: &[Option<Scalar>], write_mask: Option<u16>) {
        for (lane, (place, &scalar)) in self.places(pointer).into_iter().zip(scalars).enumerate() {
            if write_mask.is_none_or(|mask| mask.unbounded_shr(lane as u32) & 1 == 1) {
                self.cells.write(place, scalar);
            }
        }
    }
}
