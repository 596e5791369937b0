//! Runs a piece of GLSL on chosen inputs, before and after each way of optimizing it.

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::spirv::Module;
use eggshade::internals::ir::interpret::{Random, run};
use eggshade::internals::ir::{Builder, Function, InstKind, Scalar, Shader};
use eggshade::internals::passes::Passes;
use eggshade::internals::pipeline::{FloatMode, Options, Variant, optimize_shader};
use eggshade::internals::rules::RuleSet;
use eggshade::internals::target::Target;

use crate::common;

const TARGETS: [&str; 3] = ["hsw", "icl", "rdna2"];
/// Random members of each e-class show a wrong rewrite even where the cost model would not pick it today.
const CHAOS_SEEDS: u64 = 2;
const SAMPLES: u64 = 8;

const HEADER: &str = "#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : enable
layout(location = 0) in float a; layout(location = 1) in float b; layout(location = 2) in float c;
layout(location = 3) in float d; layout(location = 4) in float e; layout(location = 5) in float f;
layout(location = 6) in vec3 u; layout(location = 7) in vec3 v; layout(location = 8) in vec3 w;
layout(location = 9) in int i; layout(location = 10) in int j; layout(location = 11) in int k;
layout(location = 12) in mat4 P; layout(location = 16) in mat4 V; layout(location = 20) in mat4 M;
layout(location = 24) in vec4 bait;
layout(location = 0) out vec4 varied; layout(location = 1) out float caught;
layout(push_constant) uniform Settings { float setting; };
";

/// Values by the name of an input. Those not named are drawn from [0.5, 1.5).
pub type Inputs<'a> = &'a [(&'a str, &'a [f64])];

/// A module, and all that the optimizer makes of it.
pub struct Bench {
    before: Shader,
    after: Vec<(String, Shader)>,
}

impl Bench {
    /// `body` sets `vec4 o`, which is stored to a varying, and in a second shader to the position.
    pub fn new(helpers: &str, body: &str) -> Option<Self> {
        Self::under(FloatMode::Default, helpers, body)
    }

    pub fn under(float: FloatMode, helpers: &str, body: &str) -> Option<Self> {
        Self::for_targets(&TARGETS, float, helpers, body)
    }

    pub fn for_targets(targets: &[&str], float: FloatMode, helpers: &str, body: &str) -> Option<Self> {
        let modules = [compile(helpers, body, "varied")?, compile(helpers, body, "gl_Position")?];
        let mut after: Vec<(String, Vec<u32>)> = Vec::new();
        for (words, target) in modules.iter().flat_map(|words| targets.iter().map(move |target| (words, target))) {
            let base = Options { float, ..Options::new(Target::load(target).unwrap(), RuleSet::builtin()) };
            let random = (0..CHAOS_SEEDS).map(|seed| (Variant { fused: true, ..Variant::default() }, Some(seed)));
            for (variant, chaos) in random.chain([(Variant::default(), None)]) {
                let written = optimize(words, &Options { variant, chaos, ..base.clone() });
                if written != *words && after.iter().all(|known| known.1 != written) {
                    after.push((format!("{target}, {variant:?}, chaos {chaos:?}"), written));
                }
            }
        }
        assert!(!after.is_empty(), "nothing was rewritten, so nothing would be shown");
        common::validate(&after[0].1);
        let function = |words: &[u32]| lift(words).1;
        Some(Self {
            before: function(&modules[0]),
            after: after.into_iter().map(|(how, words)| (how, function(&words))).collect(),
        })
    }

    /// Asserts that `holds(before, after)` for the four lanes of `o`, on many draws of the unnamed inputs.
    #[track_caller]
    pub fn check(&self, inputs: Inputs<'_>, holds: impl Fn(usize, f64, f64) -> bool) -> &Self {
        for seed in 0..SAMPLES {
            let before = output(&self.before, inputs, seed);
            for (how, function) in &self.after {
                let after = output(function, inputs, seed);
                let shader = || function.clone();
                let agrees = (0..4).all(|lane| holds(lane, before[lane], after[lane]));
                assert!(
                    agrees,
                    "{before:?} became {after:?} ({how}, draw {seed}):\n{}",
                    eggshade::internals::back::nir::print(&shader())
                );
            }
        }
        self
    }

    /// `o` before, and after each way of optimizing, with the name of that way.
    pub fn results(&self, inputs: Inputs<'_>) -> (Vec<f64>, Vec<(&str, Vec<f64>)>) {
        let after = self.after.iter().map(|(how, function)| (how.as_str(), output(function, inputs, 0)));
        (output(&self.before, inputs, 0), after.collect())
    }

    /// Whether some way of optimizing changes a bit.
    pub fn changes_bits(&self) -> bool {
        (0..SAMPLES)
            .any(|seed| self.after.iter().any(|after| output(&after.1, &[], seed) != output(&self.before, &[], seed)))
    }

    /// Asserts that no bit changes.
    #[track_caller]
    pub fn keeps_bits(&self, inputs: Inputs<'_>) -> &Self {
        self.check(inputs, |_, before, after| before.to_bits() == after.to_bits())
    }

    /// Asserts that results are finite, and move by at most `error` of their size.
    #[track_caller]
    pub fn stays_within(&self, inputs: Inputs<'_>, error: f64) -> &Self {
        self.check(inputs, |_, before, after| before.is_finite() && (after - before).abs() <= error * before.abs())
    }

    /// Asserts the first lanes of the result, before and after.
    #[track_caller]
    pub fn gives(&self, inputs: Inputs<'_>, expected: &[f64]) -> &Self {
        self.check(inputs, |lane, before, after| {
            expected.get(lane).is_none_or(|&value| before == value && after == value)
        })
    }
}

/// A vertex shader around `body`. The bait always gains, so that the module is rewritten.
pub fn compile(helpers: &str, body: &str, output: &str) -> Option<Vec<u32>> {
    let bait = "caught = exp2(bait.x) * exp2(bait.y) * exp2(bait.z) * exp2(bait.w);";
    common::glsl(
        "vert",
        &format!("{HEADER}{helpers}\nvoid main() {{ vec4 o = vec4(1.0); {body}\n{output} = o; {bait} }}"),
    )
}

pub fn lift(words: &[u32]) -> (Module, Shader) {
    let mut module = Module::parse(words).unwrap();
    let shader = module.lift(Passes::default()).unwrap();
    (module, shader)
}

pub fn optimize(words: &[u32], options: &Options) -> Vec<u32> {
    let (module, mut shader) = lift(words);
    let outcome = optimize_shader(&mut shader, options);
    assert_eq!(outcome.warnings, Vec::<String>::new());
    module.write(&shader, &outcome.changed, &WriteOptions::default()).words
}

/// The output of four lanes, with each input replaced by a constant. An undefined lane reads as NaN.
fn output(shader: &Shader, inputs: Inputs<'_>, seed: u64) -> Vec<f64> {
    let function = &shader.functions[0];
    let mut bound = function.clone();
    let renamed = bound.graph.rewrite(function.roots(), |graph, old, node| {
        let name = function.leaf_index(old).and_then(|leaf| function.leaves[leaf].name.as_deref());
        let Some(name) = name.filter(|_| is_input(function, old)) else { return graph.add(node) };
        let given = inputs.iter().find(|input| input.0 == name).map(|input| input.1);
        let mut random = Random::keyed(&[seed, name.bytes().map(u64::from).sum()]);
        let lanes = (0..node.ty.size()).map(|lane| {
            let number = given.map_or(0.5 + f64::from(random.bits() as u32) / 2f64.powi(32), |given| given[lane]);
            let is_float = node.ty.is_float();
            graph.constant(if is_float {
                Scalar::from_float(node.ty, number)
            } else {
                Scalar::new(node.ty, number as i64 as u64)
            })
        });
        let lanes: Vec<_> = lanes.collect();
        graph.gather(node.ty, &lanes)
    });
    bound.rename(&function.slots(), &renamed);
    let trace = run(&Shader { functions: vec![bound], ..shader.clone() }, 0);
    assert_eq!(trace.trapped, None, "undefined behaviour on {inputs:?}");
    let lanes = trace.outputs().into_iter().max_by_key(|lanes| lanes.len()).unwrap();
    (0..4).map(|lane| lanes.get(lane).copied().flatten().map_or(f64::NAN, Scalar::float)).collect()
}

fn is_input(function: &Function, value: eggshade::internals::ir::Value) -> bool {
    let mut insts = function.blocks.iter().flat_map(|block| &block.insts);
    insts.any(|inst| inst.result == Some(value) && matches!(inst.kind, InstKind::LoadInput | InstKind::LoadUniform))
}
