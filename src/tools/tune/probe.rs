//! Shaders that repeat one step, so that a longer and a shorter one differ by the cost of that step alone.
//!
//! ```text
//! step:    (fmin (fmul x y) z)
//! shader:  x0 = min(x0 * y, z); x1 = min(x1 * y, z); ...; again, and again; output x0 + x1 + ...
//! ```

use rspirv::dr::Operand;
use spirv::{BuiltIn, Capability, Decoration, ExecutionModel, StorageClass};

use crate::front::spirv::Module;
use crate::ir::{Builder, Function, Graph, InstKind, Mode, Node, Op, Properties, Scalar, Stage, Type, Value};
use crate::rules::parse_expression;
use crate::tools::measure::sketch::{Sketch, built_in, location};

/// Chains that do not wait for one another, so that no GPU has to pad them with idle instructions.
const CHAINS: usize = 6;

/// Rounds of the shorter and the longer shader. The first rounds pay for what is set up once.
const ROUNDS: [usize; 2] = [2, 6];

/// The names of the inputs that all chains share.
const SHARED: [&str; 3] = ["y", "z", "w"];

/// How many more steps the longer shader takes.
pub(super) const EXTRA_STEPS: f64 = (CHAINS * (ROUNDS[1] - ROUNDS[0])) as f64;

/// One step in one stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Probe {
    /// Vertex or fragment.
    pub(super) stage: Stage,
    /// The next value of `x`. It may use `n` and `m`, other chains' values; `y`, `z` and `w`, which are inputs; and,
    /// new each time, a uniform `u`, a float `c`, and small integers `j` and `k`. Each is converted to fit its use.
    pub(super) step: String,
    /// Whether its operations are `RelaxedPrecision`.
    is_relaxed: bool,
}

impl Probe {
    pub(super) fn new(stage: Stage, step: &str) -> Self {
        Self { stage, step: step.into(), is_relaxed: false }
    }

    pub(super) fn relaxed(self) -> Self {
        Self { is_relaxed: true, ..self }
    }

    /// A name that can be a file's.
    pub fn name(&self) -> String {
        let words = self.step.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        let words = words.chain(self.is_relaxed.then_some("relaxed"));
        format!("{:?}-{}", self.stage, words.collect::<Vec<_>>().join("-")).to_lowercase()
    }

    /// The shorter and the longer module.
    pub fn modules(&self) -> [Vec<u32>; 2] {
        let mut step = Graph::default();
        let expression = parse_expression(&self.step, &mut step).expect("the steps are well formed");
        let relax = |graph: &mut Graph, _, mut node: Node| {
            node.mode.relaxed = self.is_relaxed && node.op.has(Properties::MODE);
            graph.add(node)
        };
        let root = step.rewrite([expression.root], relax)[usize::from(expression.root)];
        let frame = frame(self.stage, &expression.inputs);
        ROUNDS.map(|rounds| {
            let mut module = Module::parse(&frame).expect("the frame is valid");
            let mut shader = module.lift(Default::default()).expect("the frame is valid");
            repeat(&mut shader.functions[0], (&step, root), &expression.inputs, rounds);
            module.write(&shader, &[true], &Default::default()).words
        })
    }
}

/// A shader that loads every value that a step may use, and stores their sum.
fn frame(stage: Stage, names: &[(String, Type)]) -> Vec<u32> {
    let is_vertex = stage == Stage::Vertex;
    let mut sketch = Sketch::new(if is_vertex { ExecutionModel::Vertex } else { ExecutionModel::Fragment });
    for (bits, capability) in [(16, Capability::Float16), (64, Capability::Float64)] {
        if names.iter().any(|(_, ty)| ty.bits == bits) {
            sketch.builder.capability(capability);
        }
    }
    let float = sketch.builder.type_float(32, None);
    let vec4 = sketch.vector(float, 4);
    let mut values: Vec<_> =
        (0..CHAINS + SHARED.len()).map(|number| sketch.input(vec4, location(number as u32))).collect();
    if names.iter().any(|(name, _)| name == "u") {
        let members = (CHAINS * ROUNDS[1]) as u32;
        let block = sketch.builder.type_struct((0..members).map(|_| vec4));
        sketch.builder.decorate(block, Decoration::Block, []);
        let first = [Decoration::DescriptorSet, Decoration::Binding].map(|place| (place, Operand::LiteralBit32(0)));
        let variable = sketch.variable(StorageClass::Uniform, block, &first);
        let (int, pointer) =
            (sketch.builder.type_int(32, 1), sketch.builder.type_pointer(None, StorageClass::Uniform, vec4));
        for member in 0..members {
            let offset = Operand::LiteralBit32(member * size_of::<[f32; 4]>() as u32);
            sketch.builder.member_decorate(block, member, Decoration::Offset, [offset]);
            let index = sketch.builder.constant_bit32(int, member);
            let address = sketch.op(spirv::Op::AccessChain, pointer, &[variable, index]);
            values.push(sketch.op(spirv::Op::Load, vec4, &[address]));
        }
    }
    let sum = values[1..].iter().fold(values[0], |sum, &value| sketch.op(spirv::Op::FAdd, vec4, &[sum, value]));
    sketch.output(vec4, if is_vertex { built_in(BuiltIn::Position) } else { location(0) }, sum);
    sketch.finish()
}

/// Replaces what the frame stores by the sum of the chains.
fn repeat(function: &mut Function, (step, root): (&Graph, Value), names: &[(String, Type)], rounds: usize) {
    let Function { graph, blocks, .. } = function;
    let loaded = |kind| blocks[0].insts.iter().filter(move |inst| inst.kind == kind).filter_map(|inst| inst.result);
    let (inputs, uniforms): (Vec<_>, Vec<_>) =
        (loaded(InstKind::LoadInput).collect(), loaded(InstKind::LoadUniform).collect());
    let (mut chains, shared) = (inputs[..CHAINS].to_vec(), &inputs[CHAINS..]);
    for round in 0..rounds {
        let next = |chain: usize| {
            let number = round * CHAINS + chain;
            let bind = |(name, ty): &(String, Type)| {
                let value = match name.as_str() {
                    "x" => chains[chain],
                    "n" => chains[(chain + 1) % CHAINS],
                    "m" => chains[(chain + 2) % CHAINS],
                    "j" => graph.constant(Scalar::new(Type::I32, 2 + number as u64)),
                    "k" => graph.constant(Scalar::new(Type::I32, 64 - number as u64)),
                    "u" => uniforms[number],
                    "c" => graph.float(Type::F32, 1.1 + number as f64),
                    name => shared[SHARED.iter().position(|&known| known == name).expect("a step uses known names")],
                };
                convert(graph, value, *ty)
            };
            let bound: Vec<Value> = names.iter().map(bind).collect();
            copy(graph, step, root, &bound)
        };
        chains = (0..CHAINS).map(next).collect();
    }
    let as_float = graph.ty(chains[0]);
    let sum = chains[1..].iter().fold(chains[0], |sum, &chain| {
        graph.op(if as_float.is_float() { Op::Fadd } else { Op::Iadd }, &[sum, chain], Mode::FREE)
    });
    let store = blocks[0].insts.iter_mut().rfind(|inst| inst.kind == InstKind::StoreOutput);
    store.expect("the frame has an output").args[0] = convert(graph, sum, Type::F32.with_lanes(4));
}

/// Builds `root` of `from` in `graph`, over `inputs`.
fn copy(graph: &mut Graph, from: &Graph, root: Value, inputs: &[Value]) -> Value {
    let mut copies = vec![root; from.len()];
    for value in from.reachable([root]) {
        let node = from[value].map(|arg| copies[usize::from(arg)]);
        copies[usize::from(value)] = if node.op == Op::Input { inputs[node.imm as usize] } else { graph.add(node) };
    }
    copies[usize::from(root)]
}

/// A value as another type, in the way that makes the least code.
fn convert(graph: &mut Graph, value: Value, ty: Type) -> Value {
    let from = graph.ty(value);
    let lanes: Vec<u8> = (0..ty.lanes).map(|lane| lane % from.lanes).collect();
    let value = graph.swizzle(value, &lanes);
    match Op::conversion("f2f", ty.bits) {
        _ if from.kind != ty.kind => graph.op(Op::Bitcast, &[value], Mode::FREE),
        Some(resize) if from.bits != ty.bits => graph.op(resize, &[value], Mode::FREE),
        _ => value,
    }
}
