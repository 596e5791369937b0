//! Vertex shaders to stand before a fragment shader.

use rspirv::dr::Operand;
use spirv::{BuiltIn, Capability, Decoration, ExecutionModel, Op, StorageClass, Word};

use super::interface::Binding;
use super::sketch::{Sketch, built_in, location};
use super::types::{Location, Number};

/// The vertices of the one triangle that [`covering`] draws.
pub(super) const CORNERS: u32 = 3;

const POSITION: Location = Location { number: 0, kind: Number::Float, bits: 32, lanes: 4 };

/// A shader that every driver compiles, to see which statistics it reports.
pub fn smallest_shader() -> Vec<u32> {
    feeding(&[])
}

/// For a device that can only compile whole pipelines. It writes a different unknown value to each lane of each input,
/// so that linking folds and merges nothing.
pub(super) fn feeding(inputs: &[Location]) -> Vec<u32> {
    let mut sketch = Sketch::new(ExecutionModel::Vertex);
    let int = sketch.builder.type_int(32, 1);
    let index = sketch.input(int, built_in(BuiltIn::VertexIndex));
    let mut state = index;
    let outputs = inputs.iter().map(|&input| (input, location(input.number)));
    for (output, place) in outputs.chain([(POSITION, built_in(BuiltIn::Position))]) {
        let conversion = if output.kind == Number::Float { Op::ConvertSToF } else { Op::Bitcast };
        write(&mut sketch, Location { bits: 32, ..output }, place, |sketch, scalar| {
            state = sketch.op(Op::IMul, int, &[state, index]);
            sketch.op(conversion, scalar, &[state])
        });
    }
    sketch.finish()
}

/// It covers the target with one triangle. The buffer at `source` has a word for each corner of each lane of `inputs`.
pub(super) fn covering(inputs: &[Location], source: Binding) -> Vec<u32> {
    let mut sketch = Sketch::new(ExecutionModel::Vertex);
    let (int, word) = (sketch.builder.type_int(32, 1), sketch.builder.type_int(32, 0));
    let corner = sketch.input(int, built_in(BuiltIn::VertexIndex));
    let (buffer, zero) = (word_buffer(&mut sketch, word, source), sketch.builder.constant_bit32(int, 0));
    let pointer = sketch.builder.type_pointer(None, StorageClass::StorageBuffer, word);
    let mut next = 0;
    for &input in inputs {
        let (resize, full) = match input.kind {
            Number::Float => (Op::FConvert, sketch.builder.type_float(32, None)),
            Number::Signed => (Op::SConvert, int),
            Number::Unsigned => (Op::UConvert, word),
        };
        match (input.bits, input.kind) {
            (16, _) => sketch.builder.capability(Capability::StorageInputOutput16),
            (64, Number::Float) => sketch.builder.capability(Capability::Float64),
            (64, _) => sketch.builder.capability(Capability::Int64),
            _ => {}
        }
        write(&mut sketch, input, location(input.number), |sketch, scalar| {
            let first = sketch.builder.constant_bit32(int, next);
            next += CORNERS;
            let index = sketch.op(Op::IAdd, int, &[first, corner]);
            let address = sketch.op(Op::AccessChain, pointer, &[buffer, zero, index]);
            let bits = sketch.op(Op::Load, word, &[address]);
            let value = if full == word { bits } else { sketch.op(Op::Bitcast, full, &[bits]) };
            if scalar == full { value } else { sketch.op(resize, scalar, &[value]) }
        });
    }
    // The corners are (-1, -1), (3, -1) and (-1, 3): each lane has one value at one corner, and another elsewhere.
    let mut lanes = [(1, 3.0, -1.0), (2, 3.0, -1.0), (0, 0.25, 0.5), (0, 1.0, 1.0)].into_iter();
    write(&mut sketch, POSITION, built_in(BuiltIn::Position), |sketch, float| {
        let (special, there, elsewhere) = lanes.next().unwrap_or_default();
        let [there, elsewhere] =
            [there, elsewhere].map(|value: f32| sketch.builder.constant_bit32(float, value.to_bits()));
        let (special, boolean) = (sketch.builder.constant_bit32(int, special), sketch.builder.type_bool());
        let is_there = sketch.op(Op::IEqual, boolean, &[corner, special]);
        sketch.op(Op::Select, float, &[is_there, there, elsewhere])
    });
    sketch.finish()
}

/// `readonly buffer { uint words[]; }`
fn word_buffer(sketch: &mut Sketch, word: Word, (set, binding): Binding) -> Word {
    let words = sketch.builder.type_runtime_array(word);
    let block = sketch.builder.type_struct([words]);
    sketch.builder.decorate(words, Decoration::ArrayStride, [Operand::LiteralBit32(4)]);
    sketch.builder.decorate(block, Decoration::Block, []);
    sketch.builder.member_decorate(block, 0, Decoration::Offset, [Operand::LiteralBit32(0)]);
    sketch.builder.member_decorate(block, 0, Decoration::NonWritable, []);
    let place = [(Decoration::DescriptorSet, set), (Decoration::Binding, binding)];
    sketch.variable(
        StorageClass::StorageBuffer,
        block,
        &place.map(|(what, number)| (what, Operand::LiteralBit32(number))),
    )
}

/// Writes an output, each of whose lanes `lane` makes from the lane's type.
fn write(
    sketch: &mut Sketch,
    output: Location,
    place: (Decoration, Operand),
    mut lane: impl FnMut(&mut Sketch, Word) -> Word,
) {
    let scalar = match output.kind {
        Number::Float => sketch.builder.type_float(output.bits, None),
        kind => sketch.builder.type_int(output.bits, (kind == Number::Signed).into()),
    };
    let lanes: Vec<_> = (0..output.lanes).map(|_| lane(sketch, scalar)).collect();
    let ty = sketch.vector(scalar, output.lanes);
    let value = if let [only] = lanes[..] { only } else { sketch.op(Op::CompositeConstruct, ty, &lanes) };
    sketch.output(ty, place, value);
}
