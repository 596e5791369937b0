//! The estimate of a shader's registers, and what they cost.

mod common;

use eggshade::cost::pressure;
use eggshade::ir::{Cfg, Schedule};
use eggshade::{Program, Target};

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
    let cfg = Cfg::of(function);
    Some(pressure(function, &cfg, &Schedule::new(function, &cfg), &target.fragment).lanes)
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
    assert_eq!([10.0, 20.0, 30.0, 100.0, 110.0].map(|count| cost(&speed, count)), [10.0, 12.5, 15.0, 20.0, 80.0]);
    let count = model(&format!("objective = 'instructions'\n{text}"));
    assert_eq!([30.0, 110.0].map(|registers| cost(&count, registers)), [10.0, 40.0]);
}
