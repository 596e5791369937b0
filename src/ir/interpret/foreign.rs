//! The instructions that the IR does not understand.
//!
//! One that has an effect goes into the trace. It gives a seeded result, and leaves seeded values behind its pointers.
//! One that has none, such as a sample, may be repeated, merged or moved, so its result follows from its operands
//! alone. It does so smoothly, or a coordinate that rounds another way would give another texel altogether.

use smallvec::smallvec;

use super::Session;
use super::execute::Operands;
use super::layout::Pointer;
use super::samples::hash;
use super::session::Object;
use super::trace::{Ending, Event};
use crate::ir::{Builder, DataType, Inst, InstKind, Lanes, Linkage, Scalar, Space, Type, Word};

/// Parts of the names of the effects at which other invocations and other shaders may read what was stored.
const PUBLISHING: [&str; 5] = ["Barrier", "Emit", "Trace", "Execute", "ReportIntersection"];
/// Into how many steps the smooth function is cut, for a result that is no float.
const STEPS: f64 = 8.0;

impl Session<'_> {
    pub(super) fn foreign(&mut self, inst: &Inst, operands: &Operands<'_>) -> Option<Lanes> {
        match (&*inst.name, operands) {
            ("Select", &[&[condition], yes, no]) => return Some(if condition?.bits == 1 { yes } else { no }.into()),
            // The graph has this only with a constant field, which inlining can make of a variable one.
            ("BitFieldInsert", &[base, field, &[offset], &[count]]) => {
                return Some(
                    base.iter().zip(field).map(|(&base, &field)| insert(base?, field?, offset?, count?)).collect(),
                );
            }
            ("CopyObject", &[original]) => return Some(original.into()),
            // Nothing that a helper invocation does can be seen.
            ("DemoteToHelperInvocation", _) => {
                self.discard(Lanes::new());
                return None;
            }
            _ => {}
        }
        let (identity, callbacks) = self.identify(inst);
        let (mut lanes, pointers) = self.shown_operands(inst, operands);
        callbacks.into_iter().for_each(|callback| lanes.extend(self.call_with_samples(callback)));
        let (ty, data) = match inst.result {
            Some(result) => (self.here().0.graph.ty(result), self.data(result)),
            None => (Type::OPAQUE, None),
        };
        if inst.name == "Bitcast" && ty != Type::OPAQUE && lanes.iter().flatten().all(|lane| lane.ty != Type::OPAQUE) {
            return recut(&lanes, ty);
        }
        if !inst.removable {
            let key = self.effect(inst, identity, lanes, &pointers);
            return inst.result.map(|_| self.sampled(key, ty, data));
        }
        let epoch = inst.reads.and_then(|memory| self.epochs.get(&memory)).copied().unwrap_or(0);
        let (key, types) = (hash((identity, epoch)), self.scalar_types(ty, data));
        let scalars = if inst.kind == InstKind::Derivative && lanes.len() == types.len() {
            lanes.iter().zip(types).map(|(&lane, ty)| self.function_of(key, &[lane], &[ty])?[0]).collect()
        } else {
            self.function_of(key, &lanes, &types)?
        };
        let is_size = inst.name.starts_with("ImageQuerySize");
        let natural = |size: Scalar| if is_size { Scalar::new(size.ty, size.bits & i32::MAX as u64) } else { size };
        Some(self.value_of(scalars.into_iter().map(|lane| lane.map(natural)).collect(), data))
    }

    /// A number for what an instruction does, and the functions that it calls back.
    fn identify(&self, inst: &Inst) -> (u64, Vec<usize>) {
        let shader = &self.program.shader;
        let Some(spelling) = shader.globals.foreign(inst.tag) else {
            return (hash((&inst.name, inst.tag)), Vec::new());
        };
        let fixed = spelling.words.iter().map(|&word| if let Word::Fixed(word) = word { Some(word) } else { None });
        let fixed: Vec<_> = fixed.collect();
        let is_callback = |&index: &usize| {
            let function = &shader.functions[index];
            function.linkage == Linkage::External && fixed.contains(&Some(function.tag))
        };
        (hash((&inst.name, &fixed)), (0..shader.functions.len()).filter(is_callback).collect())
    }

    /// The scalars of the operands, with a pointer's place and contents for the pointer; and the pointers.
    fn shown_operands(&mut self, inst: &Inst, operands: &Operands<'_>) -> (Lanes, Vec<Option<Pointer>>) {
        let (mut lanes, mut pointers) = (Lanes::new(), Vec::new());
        for (&arg, &operand) in inst.args.iter().zip(operands) {
            let data = self.data(arg);
            let is_pointer = matches!(self.object(operand), Some(Object::Pointer(_)))
                || data.is_some_and(|ty| matches!(self.layout.types[ty], DataType::Pointer { pointee: Some(_), .. }));
            if !is_pointer {
                lanes.extend(self.scalars(operand, data));
                continue;
            }
            let pointer = self.address(arg, &[operand]);
            // A local variable may have been split, or copied by inlining.
            let place =
                |pointer: Pointer| if pointer.space.is_local() { 0 } else { hash((pointer.root, pointer.offset)) };
            lanes.push(pointer.map(|pointer| Scalar { ty: Type::OPAQUE, bits: place(pointer) }));
            if let Some(pointer) = pointer.filter(|_| inst.kind != InstKind::Free) {
                lanes.extend(self.load(pointer));
            }
            pointers.push(pointer);
        }
        (lanes, pointers)
    }

    /// Records an effect. Returns the key of its result.
    fn effect(&mut self, inst: &Inst, identity: u64, mut lanes: Lanes, pointers: &[Option<Pointer>]) -> u64 {
        let key = hash((identity, self.trace.events.len()));
        if pointers.iter().any(Option::is_none) {
            self.end(Ending::Undefined);
        } else if self.is_neighbour && inst.name == "ControlBarrier" {
            self.end(Ending::Finished);
        }
        if self.trace.ending.is_some() {
            return key;
        }
        let width = inst.args.first().map_or(0, |&value| self.here().0.graph.ty(value).size()).min(16);
        let write_mask = inst.write_mask.unwrap_or(u16::MAX) & Scalar::mask(width as u8) as u16;
        lanes
            .iter_mut()
            .zip(0..width)
            .filter(|(_, lane)| write_mask >> lane & 1 == 0)
            .for_each(|(lane, _)| *lane = None);
        let mut event = Event { name: inst.name.clone(), identity, lanes, write_mask, ..Event::default() };
        if PUBLISHING.iter().any(|part| inst.name.contains(part)) {
            let owns_outputs = self.world.owns_outputs;
            event.memory = self.cells.within(|space| match space {
                Space::Output => !owns_outputs,
                _ => !space.is_local() && !space.is_read_only(),
            });
            self.trace.steps += event.memory.len() / 16;
        }
        self.trace.events.push(event);
        if let Some(memory) = inst.writes {
            *self.epochs.entry(memory).or_default() += 1;
        }
        for (number, &pointer) in pointers.iter().flatten().enumerate().filter(|(_, it)| !it.space.is_read_only()) {
            let types = self.scalar_types(Type::OPAQUE, Some(pointer.ty));
            self.store(pointer, &self.samples(hash((key, number)), types), None);
        }
        key
    }

    /// Scalars of some types, as the function of `operands` that `key` names; `None` if an operand is undefined.
    fn function_of(&self, key: u64, operands: &[Option<Scalar>], types: &[Type]) -> Option<Lanes> {
        let (inputs, mut key, mut floats) = (self.world.inputs, key, Vec::new());
        for &operand in operands {
            match operand? {
                operand if !operand.ty.is_float() => key = hash((key, operand.bits)),
                operand if inputs.is_exact => key = hash((key, (!operand.is_nan()).then_some(operand.bits))),
                operand => floats.push(Some(operand.float()).filter(|float| float.is_finite())?),
            }
        }
        if floats.is_empty() {
            return Some(self.samples(key, types.iter().copied()));
        }
        let mut result = smallvec![];
        for (lane, &ty) in types.iter().enumerate() {
            let (key, (low, high)) = (hash((key, lane)), inputs.float_range());
            let mut random = inputs.random(key);
            let phase = random.between(0.0, std::f64::consts::TAU);
            let angle = floats.iter().fold(phase, |sum, float| sum + float * random.between(0.3, 1.3));
            let height = 0.5 + 0.5 * libm::sin(angle);
            result.push(Some(match ty.is_float() {
                true => self.blurred(key, Scalar::from_float(ty, low + (high - low) * height)),
                false => inputs.sample(hash((key, (height * STEPS) as u32)), ty),
            }));
        }
        Some(result)
    }
}

/// The same bits in lanes of another size, as constants are folded through such a cast. No rule keeps a NaN's payload.
fn recut(lanes: &[Option<Scalar>], ty: Type) -> Option<Lanes> {
    let lanes: Vec<Scalar> = lanes.iter().map(|lane| lane.filter(|lane| !lane.is_nan())).collect::<Option<_>>()?;
    let bits = lanes.iter().flat_map(|lane| (0..lane.ty.bits).map(move |bit| lane.bits >> bit & 1)).collect::<Vec<_>>();
    let lane = |bits: &[u64]| Some(Scalar::new(ty, bits.iter().rfold(0, |high, bit| high << 1 | bit)));
    Some(bits.chunks(ty.bits.into()).map(lane).collect())
}

fn insert(base: Scalar, field: Scalar, offset: Scalar, count: Scalar) -> Option<Scalar> {
    (offset.bits.checked_add(count.bits)? <= base.ty.bits.into()).then_some(())?;
    let [mask, field] = [Scalar::mask(count.bits as u8), field.bits].map(|bits| bits.unbounded_shl(offset.bits as u32));
    Some(Scalar::new(base.ty, base.bits & !mask | field & mask))
}
