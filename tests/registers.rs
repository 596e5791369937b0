//! The estimate of a shader's registers, and what they cost.

mod common;

use eggshade::internals::egraph::cost::pressure;
use eggshade::internals::ir::{Cfg, InstKind, Op, Schedule, Step};
use eggshade::internals::target::CostKey;
use eggshade::{Emit, Estimate, Options, Program, RuleSet, Target};

fn model(text: &str) -> Target {
    Target::parse("test", text).unwrap_or_else(|error| panic!("{error}"))
}

/// A fragment shader with inputs `i` and `n`, a uniform `u`, an image `t` and an output `o`.
fn shader(body: &str) -> Option<Program> {
    let source = format!(
        "#version 450
         layout(location=0) in vec4 i; layout(location=1) flat in int n; layout(location=0) out vec4 o;
         layout(binding=0) uniform sampler2D t; layout(binding=1) uniform U {{ ivec4 u; }};
         vec4 at(float x) {{ return texture(t, vec2(x, 0.0)); }}
         void main() {{ {body} }}"
    );
    Some(Program::from_words(&common::glsl("frag", &source)?).unwrap())
}

fn lanes(body: &str, target: &Target) -> Option<f64> {
    let program = shader(body)?;
    let function = &program.shader().functions[0];
    Some(pressure(function, &Cfg::of(function), &target.fragment).lanes)
}

#[test]
fn a_lane_holds_a_register_from_its_definition_to_its_last_use() {
    for (body, expected) in [
        ("o = at(0.0);", 4),
        ("o.x = at(0.0).x;", 1),
        ("o = -at(0.0).wzyx;", 4),
        ("o = (at(0.0) * at(1.0)) * at(2.0);", 8),
        ("o = at(0.0) * (at(1.0) * at(2.0));", 12),
        ("o.x = (at(0.0) * (at(1.0) * at(2.0))).x;", 3),
        ("vec4 early = i; o = at(0.0) * at(1.0); o *= early;", 8),
        // `a` is needed again in the next trip, beside the product, two samples and the counter.
        ("vec4 a = at(0.0), p = i; for (int k = 0; k < n; k++) { p *= a; p *= at(p.x) * at(p.y); } o = p;", 17),
    ] {
        let Some(lanes) = lanes(body, &model("features.source_modifiers = true")) else { return };
        assert_eq!(lanes, f64::from(expected), "{body}");
    }
}

#[test]
fn uniform_arithmetic_holds_none_where_a_scalar_unit_runs_it() {
    let body = "ivec4 k = u * u; o = at(0.0) * intBitsToFloat(k);";
    let Some(plain) = lanes(body, &model("scalar_unit = []")) else { return };
    assert_eq!((plain, lanes(body, &model("scalar_unit = ['imul']"))), (8.0, Some(4.0)));
}

#[test]
fn the_model_turns_lanes_into_registers() {
    let target = model("registers = { reserved = 3, per_lane = 2, per_input = 10, per_uniform = 100 }");
    let Some(program) = shader("o = at(i.x) * intBitsToFloat(u.xyxy);") else { return };
    assert_eq!(program.cost(&target).registers, 3.0 + 2.0 * 4.0 + 10.0 + 200.0);
}

#[test]
fn registers_cost_occupancy_and_then_spills() {
    let text = "instructions.spill = 3\nregisters = { file = 100, steps = [[20, 1.5], [40, 2]] }";
    let cost = |target: &Target, registers| target.compute.with_registers(10.0, registers);
    let speed = model(text);
    assert_eq!([10.0, 20.0, 27.0, 100.0, 110.0].map(|count| cost(&speed, count)), [10.0, 12.5, 15.0, 20.0, 80.0]);
    let count = model(&format!("objective = 'instructions'\n{text}"));
    assert_eq!([30.0, 110.0].map(|registers| cost(&count, registers)), [10.0, 40.0]);
}

#[test]
fn equal_expressions_of_two_loops_count_where_the_source_has_them() {
    let pass = "for (int k = 0; k < u.x; k++) p *= sin(a) * at(p.x);";
    let [once, twice] = [1, 2]
        .map(|times| lanes(&format!("vec4 a = at(0.0), p = i; {} o = p * a;", pass.repeat(times)), &Target::default()));
    assert_eq!(once, twice);
}

#[test]
fn a_gain_must_outweigh_its_registers_and_the_risk() {
    let target = model("margin = 0.05\nregisters = { file = 500, steps = [[100, 2]] }");
    let estimate = |products: f64, sums: f64, registers: f64| {
        let mut estimate = Estimate::default();
        estimate.add(&target.vertex, CostKey::Op(Op::Fmul), products, 1.0);
        estimate.add(&target.vertex, CostKey::Op(Op::Fadd), sums, 1.0);
        estimate.registers = registers;
        estimate
    };
    let is_taken =
        |result: Estimate, registers| result.is_worth_writing(&estimate(100.0, 100.0, registers), &target.vertex);
    assert!(is_taken(estimate(99.0, 100.0, 20.0), 20.0), "it only drops work");
    assert!(!is_taken(estimate(90.0, 109.0, 20.0), 20.0), "it trades nine for ten");
    assert!(!is_taken(estimate(99.0, 100.0, 200.0), 200.0), "its registers are tight");
    assert!(is_taken(estimate(80.0, 100.0, 200.0), 200.0));
    assert!(!is_taken(estimate(50.0, 100.0, 200.0), 20.0), "it halves the occupancy");
}

/// The input and the result, as a driver would get them.
fn optimized(body: &str) -> Option<[Program; 2]> {
    let (input, options) = (shader(body)?, Options::new(Target::builtin("rdna2").unwrap(), RuleSet::builtin()));
    let result = input.optimize(Emit::Spirv, &options).unwrap();
    assert!(result.outcome.changed[0] && input.verify(&result, options.float).unwrap() > 0);
    Some([input, Program::parse(&result.bytes).unwrap()])
}

fn peak(program: &Program) -> f64 {
    let function = &program.shader().functions[0];
    pressure(function, &Cfg::of(function), &Target::builtin("rdna2").unwrap().fragment).lanes
}

/// How many lanes of sines a shader computes inside its loops.
fn sines_in_loops(program: &Program) -> usize {
    let function = &program.shader().functions[0];
    let cfg = Cfg::of(function);
    let schedule = Schedule::new(function, &cfg);
    let steps =
        cfg.order.iter().filter(|&&block| cfg.loop_depth(block) > 0).flat_map(|block| &schedule.steps[block.index()]);
    let nodes =
        steps.filter_map(|step| if let Step::Value(value) = step { Some(function.graph[*value]) } else { None });
    nodes.filter(|node| node.op == Op::Fsin).map(|node| node.ty.size()).sum()
}

/// Algebra that gains, so that the shader is written.
const GAIN: &str = "o = o * i.x + o * i.y + o * i.z + o * i.w + (o * i.y) * i.z + (o * i.x) * i.w;";

#[test]
fn work_leaves_a_loop_only_as_far_as_there_are_registers() {
    let body = |sines: usize| {
        let factors: String = (0..sines).map(|number| format!("p = cos(p) * sin(a + {number}.5);")).collect();
        format!("float a = at(0.0).x, p = i.x; for (int k = 0; k < n; k++) {{ {factors} }} o = at(p * a); {GAIN}")
    };
    let Some(([_, few], [input, many])) = optimized(&body(3)).zip(optimized(&body(30))) else { return };
    assert_eq!(sines_in_loops(&few), 0);
    assert!((10..30).contains(&sines_in_loops(&many)) && peak(&many) <= peak(&input) + 5.0);
}

#[test]
fn values_sink_to_their_uses_where_the_source_holds_too_many() {
    let early: String = (0..16).map(|number| format!("vec4 t{number} = sin(a + {number}.5);")).collect();
    let late: String = (0..16).map(|number| format!("o = at(o.x + o.y * o.z + o.w) * t{number};")).collect();
    let Some([input, result]) = optimized(&format!("vec4 a = at(0.0); {early} o = i; {late} {GAIN}")) else { return };
    assert!(peak(&input) >= 64.0 && peak(&result) <= 24.0, "{} {}", peak(&input), peak(&result));
}

#[test]
fn a_sum_of_samples_is_not_made_a_matrix_product_that_holds_them_all() {
    let weighed = |row: usize, column: usize| format!("at({row}.{column}) * i[{column}] * w[{row}]");
    let terms: String =
        (0..4).flat_map(|row| (0..4).map(move |column| format!("o += {};", weighed(row, column)))).collect();
    let Some([input, result]) = optimized(&format!("vec4 w = at(9.0); o = vec4(0.0); {terms}")) else { return };
    let samples =
        |program: &Program| program.shader().functions[0].insts().filter(|inst| inst.kind == InstKind::Texture).count();
    assert!(
        samples(&result) == samples(&input) && peak(&result) <= peak(&input) + 8.0,
        "{} {}",
        peak(&input),
        peak(&result)
    );
}

#[test]
fn a_local_array_takes_registers_or_scratch_memory() {
    let target = model("registers = { reserved = 0, per_lane = 1 }");
    let cost = |length: usize, element: &str, index: &str| {
        let body =
            format!("float a[{length}]; for (int k = 0; k < n; k++) a[{index}] = {element}; o = vec4(a[{index}]);",);
        let estimate = shader(&body)?.cost(&target);
        Some((estimate.counts[CostKey::Scratch.index()], estimate.registers >= length as f64))
    };
    let Some(small) = cost(20, "i.x", "u.x") else { return };
    assert_eq!(
        [Some(small), cost(200, "i.x", "u.x"), cost(200, "i.x", "7")],
        [(20.0, true), (200.0, false), (0.0, false)].map(Some)
    );
    let table = shader("const float a[3] = float[](1.5, 2.5, 7.0); o = vec4(a[n]);").unwrap();
    assert_eq!(table.cost(&target).counts[CostKey::Scratch.index()], 0.0);
}
