//! Lifting variables, access chains, loads, stores and calls, and the instructions on structures and arrays.
//!
//! ```text
//! SPIR-V   %p = OpAccessChain %u %1 %2;  %x = OpLoad %p
//! IR       %v = load u[1];  %x = %v.z
//! ```
//!
//! A load or a store names its whole address. One lane of an input or a uniform is taken from a load of its whole
//! vector, as drivers do, so that a lane is the same value however the source reads it.

use ::spirv::{Op as Spv, StorageClass as Class};
use smallvec::SmallVec;

use super::{Error, Lifter};
use crate::front::spirv::code::{Id, Inst};
use crate::front::spirv::symbols::Marks;
use crate::ir::{self, Action, Builder, DataType, Global, Leaf, Operand, Scalar, Space, Type, Value, Word};

/// Where a pointer points.
#[derive(Clone)]
pub struct Pointer {
    /// A pointer that is a value, and the indices that lead on from it.
    pub address: SmallVec<[Value; 4]>,
    /// Whether its variable, or a member on the way, may be volatile.
    is_volatile: bool,
    /// If the last index is a constant lane of a vector that never changes, that vector's type.
    constant_vector: Option<Id>,
}

impl Lifter<'_, '_> {
    /// Lifts an instruction that passes understand. `false` if it is none.
    pub(super) fn lift_typed(&mut self, inst: &Inst<'_>) -> Result<bool, Error> {
        let is_pinned = self.symbols[inst.result].marks.contains(Marks::PINNED);
        let lifted = match inst.op {
            Spv::Variable => self.variable(inst).map(Some),
            Spv::AccessChain | Spv::InBoundsAccessChain => self.access_chain(inst, is_pinned),
            Spv::CopyObject if !is_pinned && self.symbols[inst.args[0]].ty == inst.ty => self.alias(inst).map(Some),
            Spv::Undef if !is_pinned => {
                self.undefined(inst);
                Ok(Some(()))
            }
            Spv::Load if inst.is_plain_access() => self.load(inst, is_pinned),
            Spv::Store if inst.is_plain_access() => {
                let (value, ty) = (self.value(inst.args[1])?, self.symbols[inst.args[1]].ty);
                self.store(inst.args[0], value, ty, inst.memory_operands())
            }
            Spv::CopyMemory if inst.args.len() == 2 => self.copy_memory(inst.args[0], inst.args[1]),
            Spv::FunctionCall => self.call(inst).map(Some),
            Spv::CompositeConstruct | Spv::CompositeExtract | Spv::CompositeInsert | Spv::CopyLogical if !is_pinned => {
                self.aggregate(inst)
            }
            _ if !is_pinned => self.pair(inst),
            _ => Ok(None),
        };
        Ok(lifted?.is_some())
    }

    /// Appends an instruction, whose result has the id `result` unless that is 0.
    pub(super) fn typed(&mut self, action: Action, args: Vec<Value>, result: Id, tag: u32) {
        let result = (result != 0).then(|| self.leaf(result, Leaf::default()));
        self.push(ir::Inst { tag, ..ir::Inst::new(action, args, result, self.here.line) });
    }

    /// The same, for a result of type `ty` that the source has no id for.
    pub(super) fn unnamed(&mut self, action: Action, args: Vec<Value>, ty: Id) -> Value {
        let data = Some(self.declarations.ty(ty));
        let result = self.function.add_leaf(self.symbols[ty].numeric, Leaf { data, ..Leaf::default() });
        self.push(ir::Inst::new(action, args, Some(result), self.here.line));
        result
    }

    fn variable(&mut self, inst: &Inst<'_>) -> Result<(), Error> {
        let (id, initializer) = (inst.result, &inst.args[1..]);
        let is_global = |id: &Id| self.symbols[*id].offset != 0 && self.symbols[*id].op != Spv::Variable;
        // Nothing may be stored in a constant table.
        let is_table = self.symbols[id].marks.contains(Marks::NON_WRITABLE) && initializer.iter().all(is_global);
        let variable = self.declarations.declare_variable(id, if is_table { initializer } else { &[] });
        let is_local = |&variable: &ir::VariableId| self.declarations.globals[variable].space == Space::Function;
        let variable = variable.filter(is_local).ok_or_else(|| self.ill_typed(id))?;
        let pointer =
            self.leaf(id, Leaf { global: Some(Global::Variable(variable)), uniform: true, ..Leaf::default() });
        if !is_table {
            self.typed(Action::Declare, vec![pointer], 0, 0);
        }
        for &value in initializer.iter().take(usize::from(!is_table)) {
            (self.symbols.pointee(id).map(|it| it.1) == Some(self.symbols[value].ty))
                .then_some(())
                .ok_or_else(|| self.ill_typed(id))?;
            let value = self.value(value)?;
            self.typed(Action::Store, vec![value, pointer], 0, 0);
        }
        Ok(())
    }

    fn alias(&mut self, copy: &Inst<'_>) -> Result<(), Error> {
        let pointer = self.pointer(copy.args[0])?;
        match pointer {
            Some(pointer) => _ = self.pointers.insert(copy.result, (pointer, self.here.block)),
            None => {
                let value = self.value(copy.args[0])?;
                self.define(copy.result, value);
            }
        }
        Ok(())
    }

    fn undefined(&mut self, inst: &Inst<'_>) {
        let ty = self.declarations.ty(inst.ty);
        let constant =
            self.declarations.globals.add_constant(ir::Constant { ty, contents: ir::Contents::Undefined, tag: 0 });
        let value = self.global(Global::Constant(constant), Type::OPAQUE, Leaf { data: Some(ty), ..Leaf::default() });
        self.define(inst.result, value);
    }

    /// `None` if `id` is no pointer to a type.
    fn pointer(&mut self, id: Id) -> Result<Option<Pointer>, Error> {
        let Some((class, _)) = self.symbols.pointee(id).filter(|&(_, pointee)| pointee != 0) else { return Ok(None) };
        if let Some((pointer, block)) = self.pointers.get(&id) {
            return self.check_dominance(id, *block).map(|()| Some(pointer.clone()));
        }
        let is_unknown = self.symbols[id].op != Spv::Variable && !matches!(class, Class::Function | Class::Private);
        let is_volatile =
            self.symbols[id].marks.contains(Marks::VOLATILE) || (is_unknown && self.declarations.has_volatile);
        Ok(Some(Pointer { address: SmallVec::from_elem(self.value(id)?, 1), is_volatile, constant_vector: None }))
    }

    /// The pointer for a plain access to a value of type `ty`; `None` if the access must pass through as it is.
    fn plain_pointer(&mut self, id: Id, ty: Id) -> Result<Option<Pointer>, Error> {
        let fits =
            self.symbols.pointee(id).is_some_and(|it| it.1 == ty) && !self.symbols[ty].marks.contains(Marks::VOLATILE);
        Ok(self.pointer(id)?.filter(|pointer| fits && !pointer.is_volatile))
    }

    fn access_chain(&mut self, chain: &Inst<'_>, is_pinned: bool) -> Result<Option<()>, Error> {
        let (symbols, base) = (self.symbols, chain.args[0]);
        let (Some(mut pointer), Some((class, mut ty))) = (self.pointer(base)?, symbols.pointee(base)) else {
            return Ok(None);
        };
        for &id in &chain.args[1..] {
            let (index, value) = (symbols.index(id), self.value(id)?);
            let (graph, whole) = (&mut self.function.graph, ty);
            let is_integer = graph.ty(value).is_scalar() && Operand::Int.admits(graph.ty(value));
            let Some(part) = symbols.part(whole, index).filter(|_| is_integer) else { return Ok(None) };
            let member = index.and_then(|index| symbols.members.get(&(whole, index)));
            pointer.is_volatile |= member.is_some_and(|member| member.marks.contains(Marks::VOLATILE));
            pointer.address.push(index.map_or(value, |index| graph.constant(Scalar::new(Type::I32, index.into()))));
            let is_lane = symbols[whole].op == Spv::TypeVector && symbols[whole].numeric != Type::OPAQUE;
            pointer.constant_vector =
                (is_lane && index.is_some() && index < symbols.part_count(whole)).then_some(whole);
            ty = part;
        }
        if symbols.pointee(chain.result) != Some((class, ty)) {
            return Err(self.ill_typed(chain.result));
        }
        let variable = crate::analysis::variable_of(&self.function, pointer.address[0]);
        let never_changes = variable.is_some_and(|variable| self.declarations.globals[variable].space.is_read_only());
        pointer.constant_vector = pointer.constant_vector.filter(|_| never_changes && !is_pinned);
        pointer.is_volatile |= symbols[chain.result].marks.contains(Marks::VOLATILE);
        if is_pinned {
            self.typed(Action::Address, pointer.address.to_vec(), chain.result, 0);
            pointer.address = SmallVec::from_elem(self.value(chain.result)?, 1);
        }
        self.pointers.insert(chain.result, (pointer, self.here.block));
        Ok(Some(()))
    }

    /// An access chain as a value, for an instruction that takes a pointer.
    pub(super) fn pointer_value(&mut self, id: Id) -> Result<Option<Value>, Error> {
        let Some(Pointer { address, .. }) =
            self.pointers.contains_key(&id).then(|| self.pointer(id)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        Ok(Some(match address[..] {
            [whole] => whole,
            _ => self.unnamed(Action::Address, address.to_vec(), self.symbols[id].ty),
        }))
    }

    /// The tag that spells an alignment or a cache hint.
    fn memory_tag(&mut self, operands: &[u32]) -> u32 {
        if operands.iter().all(|&word| word == 0) {
            0
        } else {
            self.spell(0, 0, operands.iter().copied().map(Word::Fixed).collect())
        }
    }

    fn load(&mut self, inst: &Inst<'_>, is_pinned: bool) -> Result<Option<()>, Error> {
        let Some(mut pointer) = self.plain_pointer(inst.args[0], inst.ty)? else { return Ok(None) };
        let tag = self.memory_tag(inst.memory_operands());
        if let Some(vector) = pointer.constant_vector.filter(|_| tag == 0 && !is_pinned) {
            let lane = pointer.address.pop().and_then(|lane| self.function.constant_index(lane)).unwrap_or(0);
            let whole = self.unnamed(Action::Load, pointer.address.to_vec(), vector);
            let (tag, relaxed) = (inst.result, self.symbols[inst.result].marks.contains(Marks::RELAXED));
            self.function.leaf_mut(whole).into_iter().for_each(|leaf| (leaf.tag, leaf.relaxed) = (tag, relaxed));
            let value = self.function.graph.lane(whole, lane as u8);
            self.define(inst.result, value);
        } else {
            self.typed(Action::Load, pointer.address.to_vec(), inst.result, tag);
        }
        Ok(Some(()))
    }

    /// Stores a value of type `ty`. `None` if that is no plain store.
    pub(super) fn store(&mut self, pointer: Id, value: Value, ty: Id, operands: &[u32]) -> Result<Option<()>, Error> {
        let Some(pointer) = self.plain_pointer(pointer, ty)? else { return Ok(None) };
        let tag = self.memory_tag(operands);
        self.typed(Action::Store, [&[value], &pointer.address[..]].concat(), 0, tag);
        Ok(Some(()))
    }

    fn copy_memory(&mut self, target: Id, source: Id) -> Result<Option<()>, Error> {
        let Some((_, ty)) = self.symbols.pointee(source) else { return Ok(None) };
        let (Some(_), Some(source)) = (self.plain_pointer(target, ty)?, self.plain_pointer(source, ty)?) else {
            return Ok(None);
        };
        let value = self.unnamed(Action::Load, source.address.to_vec(), ty);
        self.store(target, value, ty, &[])
    }

    fn call(&mut self, call: &Inst<'_>) -> Result<(), Error> {
        let (symbols, callee) = (self.symbols, call.args[0]);
        let given = [call.ty].into_iter().chain(call.args[1..].iter().map(|&arg| symbols[arg].ty));
        if !self.module.signature(callee).iter().copied().eq(given) {
            return Err(self.ill_typed(call.result));
        }
        let args = call.args[1..].iter().map(|&arg| self.value(arg)).collect::<Result<_, _>>()?;
        let result = if symbols[call.ty].op == Spv::TypeVoid { 0 } else { call.result };
        self.typed(Action::Call(callee), args, result, 0);
        Ok(())
    }

    fn aggregate(&mut self, inst: &Inst<'_>) -> Result<Option<()>, Error> {
        let (symbols, ids) = (self.symbols, inst.ids().collect::<SmallVec<[Id; 8]>>());
        let (type_of, path) = (|at: usize| symbols[ids[at]].ty, &inst.args[ids.len()..]);
        let mut walk = |whole: Id| {
            path.iter().try_fold(whole, |ty, &index| {
                let data = self.declarations.ty(ty);
                let is_understood = self.declarations.globals.types[data] != DataType::Opaque;
                symbols.part(ty, Some(index)).filter(|_| is_understood && Some(index) < symbols.part_count(ty))
            })
        };
        let has_parts = |ty: Id| symbols.part_count(ty) == Some(ids.len() as u32);
        let (action, whole, fits) = match inst.op {
            Spv::CompositeConstruct => {
                let parts_fit = (0..ids.len()).all(|at| symbols.part(inst.ty, Some(at as u32)) == Some(type_of(at)));
                (Action::Construct, inst.ty, has_parts(inst.ty) && parts_fit && !ids.is_empty())
            }
            Spv::CompositeExtract => {
                (Action::Extract, type_of(0), !path.is_empty() && walk(type_of(0)) == Some(inst.ty))
            }
            Spv::CompositeInsert => (
                Action::Insert,
                inst.ty,
                !path.is_empty() && type_of(1) == inst.ty && walk(inst.ty) == Some(type_of(0)),
            ),
            _ => (Action::Copy, inst.ty, symbols.match_logically(inst.ty, type_of(0))),
        };
        if !fits || !symbols.is_aggregate(whole) {
            return Ok(None);
        }
        let mut args = ids.iter().map(|&id| self.value(id)).collect::<Result<Vec<_>, _>>()?;
        args.extend(path.iter().map(|&index| self.function.graph.constant(Scalar::new(Type::I32, index.into()))));
        self.typed(action, args, inst.result, 0);
        Ok(Some(()))
    }
}
