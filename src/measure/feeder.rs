//! A vertex shader to stand before a fragment shader, where a device can only compile whole pipelines.

use spirv::{BuiltIn, ExecutionModel, Op};

use super::interface::{Location, Number};
use super::sketch::{Sketch, built_in, location};

/// A shader that every driver compiles, to see which statistics it reports.
pub fn smallest_shader() -> Vec<u32> {
    feeding(&[])
}

/// It writes a different unknown value to each lane of each input, so that linking folds and merges nothing.
pub(super) fn feeding(inputs: &[Location]) -> Vec<u32> {
    let mut sketch = Sketch::new(ExecutionModel::Vertex);
    let int = sketch.builder.type_int(32, 1);
    let index = sketch.input(int, built_in(BuiltIn::VertexIndex));
    let mut state = index;
    let position = Location { number: 0, kind: Number::Float, bits: 32, lanes: 4 };
    let outputs = inputs.iter().map(|&input| (input, location(input.number)));
    for (output, place) in outputs.chain([(position, built_in(BuiltIn::Position))]) {
        let (scalar, conversion) = match output.kind {
            Number::Float => (sketch.builder.type_float(32, None), Op::ConvertSToF),
            kind => (sketch.builder.type_int(32, (kind == Number::Signed).into()), Op::Bitcast),
        };
        let lane = |_| {
            state = sketch.op(Op::IMul, int, &[state, index]);
            sketch.op(conversion, scalar, &[state])
        };
        let lanes: Vec<_> = (0..output.lanes).map(lane).collect();
        let ty = sketch.vector(scalar, output.lanes);
        let value = if let [only] = lanes[..] { only } else { sketch.op(Op::CompositeConstruct, ty, &lanes) };
        sketch.output(ty, place, value);
    }
    sketch.finish()
}
