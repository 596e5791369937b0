//! Random straight-line code: arithmetic, aggregates, memory and calls. None of it has undefined behaviour.

use spirv::{Op, StorageClass};

use crate::module::{Id, Module, Place, Type, instruction};
use crate::random::Random;

#[derive(Clone, Copy)]
pub enum Parameter {
    Value(Type),
    Pointer(StorageClass, Type),
}

pub struct Signature {
    pub id: Id,
    pub result: Option<Type>,
    pub parameters: Vec<Parameter>,
}

/// What the dominating code has defined.
#[derive(Clone, Default)]
pub struct Scope {
    pub values: Vec<(Type, Id)>,
    /// Values that are known to be under 4.
    pub indices: Vec<Id>,
    /// Values that are known not to be zero.
    pub divisors: Vec<Id>,
    /// Variables and pointer parameters. Only these can be passed to a function.
    pub variables: Vec<Place>,
    pub chains: Vec<Place>,
}

/// Writes one block.
pub struct Coder<'a> {
    pub module: &'a mut Module,
    pub callees: &'a [Signature],
    /// How many more calls the function may make, which bounds the time that a run takes.
    pub calls: &'a mut usize,
    pub scope: Scope,
    pub words: Vec<u32>,
    /// Whether it keeps away from memory, as the arms of a branch that can be flattened do.
    pub is_pure: bool,
    /// Twin blocks share this one.
    pub random: Random,
    /// This one makes them differ in a few operands.
    pub variation: Random,
}

impl Coder<'_> {
    pub fn effect(&mut self, op: Op, operands: &[u32]) {
        instruction(&mut self.words, op, operands);
    }

    fn result(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.module.id();
        self.effect(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn compute(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let type_id = self.module.ty(ty);
        let id = self.result(op, type_id, operands);
        self.scope.values.push((ty, id));
        id
    }

    pub fn with_number(&mut self, op: Op, value: Id, number: u32) -> Id {
        let number = self.module.uint(number);
        self.compute(op, Type::Uint, &[value, number])
    }

    /// A constant or an earlier value, often a recent one.
    pub fn operand(&mut self, ty: Type) -> Id {
        let choice = self.random.bits() ^ u64::from(self.variation.one_in(8));
        self.scope.operand(ty, self.module, &mut Random::new(&[choice]))
    }

    pub fn value(&mut self, ty: Type) -> Id {
        match (self.random.below(12), ty) {
            (0..3, _) => self.operand(ty),
            (3..6, _) if self.is_pure => self.operand(ty),
            (3..6, _) if ty != Type::Bool || self.random.one_in(3) => match self.place(ty, false) {
                Some(place) => self.load(place),
                None => self.operand(ty),
            },
            (6, _) if self.module.is_recent || ty.parts().is_empty() => {
                let operands = [self.value(Type::Bool), self.operand(ty), self.operand(ty)];
                self.compute(Op::Select, ty, &operands)
            }
            (_, Type::Bool) => self.condition(),
            (7, Type::Uint) => self.extract(),
            (8, Type::Uint) => self.division(),
            (_, Type::Uint) | (7 | 8, Type::Vector) => self.arithmetic(ty),
            (9, _) => {
                let index = self.random.below(ty.parts().len());
                let operands = [self.value(ty.parts()[index]), self.operand(ty), index as u32];
                self.compute(Op::CompositeInsert, ty, &operands)
            }
            (10, _) => {
                let original = self.operand(ty);
                self.compute(Op::CopyObject, ty, &[original])
            }
            _ => {
                let parts: Vec<_> = ty.parts().iter().map(|&part| self.operand(part)).collect();
                self.compute(Op::CompositeConstruct, ty, &parts)
            }
        }
    }

    fn arithmetic(&mut self, ty: Type) -> Id {
        let operands = [self.value(ty), self.operand(ty)];
        if ty == Type::Uint && self.random.one_in(6) {
            let op = self.random.pick(&[Op::ShiftLeftLogical, Op::ShiftRightLogical, Op::ShiftRightArithmetic]);
            let count = self.index(4);
            return self.compute(op, ty, &[operands[0], count]);
        }
        let ops = [Op::IAdd, Op::IAdd, Op::ISub, Op::IMul, Op::IMul, Op::BitwiseXor, Op::BitwiseAnd, Op::BitwiseOr];
        let op = self.random.pick(&ops);
        self.compute(op, ty, &operands)
    }

    fn division(&mut self) -> Id {
        let dividend = self.operand(Type::Uint);
        let divisor = match self.scope.divisors.last() {
            Some(&guarded) => guarded,
            None => self.module.uint(self.random.pick(&[1, 2, 3, 7, 16])),
        };
        let op = self.random.pick(&[Op::UDiv, Op::UMod]);
        self.compute(op, Type::Uint, &[dividend, divisor])
    }

    fn extract(&mut self) -> Id {
        let ty = self.random.pick(&[Type::Vector, Type::Array, Type::Struct, Type::Table]);
        let whole = self.value(ty);
        self.number_from(ty, whole)
    }

    /// A number that is, or is a part of, a value.
    fn number_from(&mut self, mut ty: Type, value: Id) -> Id {
        let mut operands = vec![value];
        if ty == Type::Uint {
            return value;
        }
        if ty == Type::Bool {
            operands.extend([1, 2].map(|number| self.module.uint(number)));
            return self.compute(Op::Select, Type::Uint, &operands);
        }
        if ty == Type::Vector && self.random.one_in(2) {
            operands.push(self.index(2));
            return self.compute(Op::VectorExtractDynamic, Type::Uint, &operands);
        }
        while ty != Type::Uint {
            let index = self.random.below(ty.parts().len());
            operands.push(index as u32);
            ty = ty.parts()[index];
        }
        self.compute(Op::CompositeExtract, ty, &operands)
    }

    fn condition(&mut self) -> Id {
        let (op, operands) = match self.random.below(8) {
            0 => (Op::LogicalNot, vec![self.value(Type::Bool)]),
            1 => {
                let op = self.random.pick(&[Op::LogicalAnd, Op::LogicalOr, Op::LogicalNotEqual]);
                (op, vec![self.value(Type::Bool), self.operand(Type::Bool)])
            }
            2..5 => {
                let (value, bit) = (self.value(Type::Uint), self.random.pick(&[1, 2]));
                (Op::IEqual, vec![self.with_number(Op::BitwiseAnd, value, bit), self.module.uint(0)])
            }
            _ => {
                let op = self.random.pick(&[Op::ULessThan, Op::SLessThan, Op::UGreaterThanEqual, Op::INotEqual]);
                (op, vec![self.value(Type::Uint), self.operand(Type::Uint)])
            }
        };
        self.compute(op, Type::Bool, &operands)
    }

    /// A value under `length`, which is 2 or 4.
    pub fn index(&mut self, length: usize) -> Id {
        match (self.random.below(4), self.scope.indices.last()) {
            (0 | 1, Some(&known)) if length == 4 => known,
            (1 | 2, _) => {
                let value = self.operand(Type::Uint);
                self.with_number(Op::BitwiseAnd, value, length as u32 - 1)
            }
            _ => self.module.uint(self.random.below(length) as u32),
        }
    }

    fn place(&mut self, ty: Type, is_written: bool) -> Option<Place> {
        let Scope { variables, chains, .. } = &self.scope;
        let recent = &chains[chains.len().saturating_sub(3)..];
        let mut roots = [&self.module.globals[..], variables, variables, recent].concat();
        roots.retain(|root| root.ty.contains(ty) && !(is_written && root.class == StorageClass::Uniform));
        let root = (!roots.is_empty()).then(|| self.random.pick(&roots))?;
        let place = self.descend(root, ty);
        self.scope.chains.push(place);
        Some(place)
    }

    /// A random part of `root` that has the type `wanted`, through one access chain or several.
    fn descend(&mut self, root: Place, wanted: Type) -> Place {
        if root.ty == wanted {
            return root;
        }
        let (mut ty, mut operands) = (root.ty, vec![root.id]);
        while ty != wanted && (operands.len() == 1 || !self.random.one_in(4)) {
            let fitting: Vec<_> = (0..ty.parts().len()).filter(|&part| ty.parts()[part].contains(wanted)).collect();
            let part = self.random.pick(&fitting);
            operands.push(if ty.is_struct() { self.module.uint(part as u32) } else { self.index(fitting.len()) });
            ty = ty.parts()[part];
        }
        let inner = self.chain(root.class, ty, &operands);
        self.descend(inner, wanted)
    }

    fn chain(&mut self, class: StorageClass, ty: Type, operands: &[Id]) -> Place {
        let op = if self.random.one_in(8) { Op::InBoundsAccessChain } else { Op::AccessChain };
        let pointer = self.module.pointer(class, ty);
        Place { id: self.result(op, pointer, operands), class, ty }
    }

    fn parts(&mut self, place: Place) -> Vec<Place> {
        let part = |(index, &ty)| {
            let index = self.module.uint(index);
            self.chain(place.class, ty, &[place.id, index])
        };
        (0..).zip(place.ty.parts()).map(part).collect()
    }

    /// Whether the type in memory is another than that of the value.
    fn has_own_type(&mut self, place: Place) -> bool {
        self.module.type_in(place.class, place.ty) != self.module.ty(place.ty)
    }

    pub fn load(&mut self, place: Place) -> Id {
        if !self.has_own_type(place) {
            return self.compute(Op::Load, place.ty, &[place.id]);
        }
        if self.module.is_recent {
            let ty = self.module.type_in(place.class, place.ty);
            let loaded = self.result(Op::Load, ty, &[place.id]);
            return self.compute(Op::CopyLogical, place.ty, &[loaded]);
        }
        let parts: Vec<_> = self.parts(place).into_iter().map(|part| self.load(part)).collect();
        self.compute(Op::CompositeConstruct, place.ty, &parts)
    }

    pub fn store(&mut self, place: Place, mut value: Id) {
        let has_own_type = self.has_own_type(place);
        if has_own_type && !self.module.is_recent || !place.ty.parts().is_empty() && self.random.one_in(6) {
            for (index, part) in (0..).zip(self.parts(place)) {
                let value = self.compute(Op::CompositeExtract, part.ty, &[value, index]);
                self.store(part, value);
            }
            return;
        }
        if has_own_type {
            let ty = self.module.type_in(place.class, place.ty);
            value = self.result(Op::CopyLogical, ty, &[value]);
        }
        self.effect(Op::Store, &[place.id, value]);
    }

    pub fn statement(&mut self) {
        let ty = self.random.pick(&Type::COMMON);
        match self.random.below(12) {
            _ if self.is_pure => _ = self.value(ty),
            0..3 if *self.calls > 0 && !self.callees.is_empty() => self.call(),
            3 => _ = self.value(ty),
            4 if self.random.one_in(2) => self.atomic(),
            4 => self.copy(ty),
            5..8 => self.record_any(),
            _ => {
                let value = self.value(ty);
                if let Some(place) = self.place(ty, true) {
                    self.store(place, value);
                }
            }
        }
    }

    pub fn record_any(&mut self) {
        let value = self.value(Type::Uint);
        self.record(Type::Uint, value);
    }

    /// Mixes a value into the log, where no later store hides it.
    pub fn record(&mut self, ty: Type, value: Id) {
        let value = self.number_from(ty, value);
        let place = self.descend(self.module.log, Type::Uint);
        let uint = self.module.ty(Type::Uint);
        let (old, factor) = (self.result(Op::Load, uint, &[place.id]), self.module.uint(31));
        let scaled = self.result(Op::IMul, uint, &[old, factor]);
        let new = self.result(Op::IAdd, uint, &[scaled, value]);
        self.store(place, new);
    }

    fn copy(&mut self, ty: Type) {
        let (Some(target), Some(source)) = (self.place(ty, true), self.place(ty, false)) else { return };
        if self.module.type_in(target.class, ty) == self.module.type_in(source.class, ty) {
            self.effect(Op::CopyMemory, &[target.id, source.id]);
        }
    }

    fn atomic(&mut self) {
        let mut buffers = self.module.globals.clone();
        buffers.retain(|global| global.class == StorageClass::StorageBuffer);
        let buffer = self.random.pick(&buffers);
        let place = self.descend(buffer, Type::Uint);
        let (scope, relaxed) = (self.module.uint(spirv::Scope::Device as u32), self.module.uint(0));
        let operands = [place.id, scope, relaxed, self.operand(Type::Uint)];
        self.compute(Op::AtomicIAdd, Type::Uint, &operands);
    }

    fn call(&mut self) {
        let callee = &self.callees[self.random.below(self.callees.len())];
        let mut operands = vec![callee.id];
        for &parameter in &callee.parameters {
            let argument = match parameter {
                Parameter::Value(ty) => self.value(ty),
                Parameter::Pointer(class, ty) => {
                    let mut fitting = [&self.scope.variables[..], &self.module.globals].concat();
                    fitting.retain(|place| (place.class, place.ty) == (class, ty));
                    if fitting.is_empty() {
                        return;
                    }
                    self.random.pick(&fitting).id
                }
            };
            operands.push(argument);
        }
        *self.calls -= 1;
        if let Some(ty) = callee.result {
            self.compute(Op::FunctionCall, ty, &operands);
        } else {
            let void = self.module.declare_type(Op::TypeVoid, &[]);
            self.result(Op::FunctionCall, void, &operands);
        }
    }

    /// Writes small whole numbers to the position, if there is one.
    pub fn store_position(&mut self) {
        let Some(position) = self.module.position else { return };
        let (float, vector) = self.module.float_types();
        let lanes = [(); 4].map(|()| {
            let value = self.operand(Type::Uint);
            let small = self.with_number(Op::BitwiseAnd, value, 0x3ff);
            self.result(Op::ConvertUToF, float, &[small])
        });
        let value = self.result(Op::CompositeConstruct, vector, &lanes);
        self.effect(Op::Store, &[position, value]);
    }
}

impl Scope {
    pub fn operand(&self, ty: Type, module: &mut Module, random: &mut Random) -> Id {
        let fitting = self.values.iter().rev().filter(|value| value.0 == ty).map(|value| value.1);
        let fitting: Vec<_> = fitting.take(random.pick(&[0, 2, 4, 4, 16, usize::MAX])).collect();
        if fitting.is_empty() { module.constant(ty, random) } else { random.pick(&fitting) }
    }
}
