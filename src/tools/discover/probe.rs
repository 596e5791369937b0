//! Shaders that differ only in one expression, so that a driver can say which side of a rule is shorter.
//!
//! ```text
//! inputs:   a vector for each variable; each of its lanes feeds one copy of the expression
//! outputs:  the results; and the bits of all that is computed anyway, so that both shaders need it
//! ```

use spirv::{Capability, ExecutionModel};

use super::example::Example;
use super::term::Term;
use crate::front::spirv::Module;
use crate::ir::{Builder, Function, Graph, InstKind, Mode, Op, Type, Value};
use crate::tools::measure::sketch::{Sketch, location};

/// How often a shader has the expression, so that a move or a wait more or less counts for little.
pub const COPIES: u8 = 4;

impl Example {
    /// A fragment shader with the expression as it was seen, and one with its cheaper form. `None` if SPIR-V cannot
    /// say one of them.
    pub fn modules(&self) -> Option<[Vec<u32>; 2]> {
        let frame = self.frame();
        let [before, after] = [&self.site.term, &self.result].map(|term| {
            let mut module = Module::parse(&frame).ok()?;
            let mut shader = module.lift(Default::default()).ok()?;
            self.fill(&mut shader.functions[0], term)?;
            let written = module.write(&shader, &[true], &Default::default());
            written.refused.is_empty().then_some(written.words)
        });
        Some([before?, after?])
    }

    fn input_count(&self) -> u32 {
        let types = (0..self.site.term.variable_count()).filter_map(|number| self.site.term.type_of(number));
        types.map(|ty| u32::from(ty.lanes)).sum()
    }

    /// A shader that loads every input, and stores their sum in both outputs.
    fn frame(&self) -> Vec<u32> {
        let mut sketch = Sketch::new(ExecutionModel::Fragment);
        let sizes = [
            (Type::int(8), Capability::Int8),
            (Type::int(16), Capability::Int16),
            (Type::int(64), Capability::Int64),
            (Type::float(16), Capability::Float16),
            (Type::float(64), Capability::Float64),
        ];
        for (ty, capability) in sizes {
            // A float is read as an integer of its size, too.
            let needs_it = |part: &Term| part.ty().bits == ty.bits && (part.ty().is_float() || !ty.is_float());
            if self.site.term.parts().chain(self.result.parts()).any(needs_it) {
                sketch.builder.capability(capability);
            }
        }
        let float = sketch.builder.type_float(32, None);
        let vector = sketch.vector(float, COPIES.into());
        let inputs: Vec<_> =
            (0..self.input_count().max(1)).map(|number| sketch.input(vector, location(number))).collect();
        let sum = inputs[1..].iter().fold(inputs[0], |sum, &input| sketch.op(spirv::Op::FAdd, vector, &[sum, input]));
        (0..2).for_each(|number| sketch.output(vector, location(number), sum));
        sketch.finish()
    }

    fn fill(&self, function: &mut Function, term: &Term) -> Option<()> {
        let Function { graph, blocks, .. } = function;
        let loads = blocks[0].insts.iter().filter(|inst| inst.kind == InstKind::LoadInput);
        let (inputs, terms): (Vec<Value>, _) =
            (loads.filter_map(|inst| inst.result).collect(), self.site.with_surroundings(term));
        let mut outputs = [Vec::new(), Vec::new()];
        for copy in 0..COPIES {
            let (mut unused, mut variables) = (inputs.iter(), Vec::new());
            for ty in (0..self.site.term.variable_count()).filter_map(|number| self.site.term.type_of(number)) {
                let lanes: Vec<Value> =
                    unused.by_ref().take(ty.lanes.into()).map(|&input| graph.lane(input, copy)).collect();
                let floats = graph.vec(&lanes);
                variables.push(from_floats(graph, floats, ty)?);
            }
            let mode = Mode::granting(self.site.granted);
            let values: Vec<Value> = terms
                .iter()
                .map(|term| term.build_over(graph, mode, &|_, _, number| variables[number as usize]))
                .collect();
            outputs[0].push(as_one_float(graph, &values[..1])?);
            outputs[1].push(as_one_float(graph, &values[1..])?);
        }
        let stores = blocks[0].insts.iter_mut().filter(|inst| inst.kind == InstKind::StoreOutput);
        stores.zip(outputs).for_each(|(store, lanes)| store.args[0] = graph.vec(&lanes));
        Some(())
    }
}

/// A value of another type, of which a driver knows nothing.
fn from_floats(graph: &mut Graph, floats: Value, ty: Type) -> Option<Value> {
    if ty.is_bool() {
        let zero = graph.float(Type::F32, 0.0);
        return graph.try_op(Op::Flt, &[floats, zero], Mode::FREE, 0);
    }
    let (value, family) =
        if ty.is_float() { (floats, "f2f") } else { (graph.op(Op::Bitcast, &[floats], Mode::FREE), "i2i") };
    if ty.bits == 32 { Some(value) } else { graph.try_op(Op::conversion(family, ty.bits)?, &[value], Mode::FREE, 0) }
}

/// A float that depends on every bit of these values.
fn as_one_float(graph: &mut Graph, values: &[Value]) -> Option<Value> {
    let mut words = Vec::new();
    for scalar in values.iter().flat_map(|&value| graph.scalars(value)).collect::<Vec<_>>() {
        let bits = if graph.ty(scalar).is_float() { graph.op(Op::Bitcast, &[scalar], Mode::FREE) } else { scalar };
        words.push(match graph.ty(bits).bits {
            32 => bits,
            1 => graph.op(Op::B2i32, &[bits], Mode::FREE),
            64 => {
                let half = Term::number(Type::I32, 32).build(graph, Mode::FREE);
                let high = graph.op(Op::Ushr, &[bits, half], Mode::FREE);
                let both = graph.op(Op::Ixor, &[bits, high], Mode::FREE);
                graph.op(Op::U2u32, &[both], Mode::FREE)
            }
            _ => graph.op(Op::U2u32, &[bits], Mode::FREE),
        });
    }
    let all = words.into_iter().reduce(|all, word| graph.op(Op::Ixor, &[all, word], Mode::FREE))?;
    Some(graph.op(Op::Bitcast, &[all], Mode::FREE))
}
