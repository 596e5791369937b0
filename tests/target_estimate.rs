//! The estimate counts what a driver leaves of branches and loops.

mod common;

use eggshade::internals::ir::Op;
use eggshade::internals::target::{CostKey, Target};

/// The sines, branches and loops of a fragment shader that changes `x`.
fn counts(declarations: &str, body: &str) -> Option<[f64; 3]> {
    let source = format!(
        "#version 450\n#extension GL_EXT_control_flow_attributes : require
         layout(location=0) in float i; layout(location=1) flat in int n; layout(location=0) out float o;
         {declarations} void main() {{ float x = i; {body} o = x; }}"
    );
    let cost = eggshade::Program::from_words(&common::glsl("frag", &source)?).unwrap().cost(&Target::default());
    let count = |key: CostKey| cost.counts[key.index()];
    Some([count(CostKey::Op(Op::Fsin)), count(CostKey::Branch) + count(CostKey::PureBranch), count(CostKey::Loop)])
}

#[test]
fn constant_loops_are_unrolled_if_short_or_asked_to_be() {
    for (body, expected) in [
        ("for (int k = 0; k < 5; k++) x = sin(x);", [5, 0, 0]),
        ("for (int k = 0; k < 0; k++) x = sin(x);", [0, 0, 0]),
        ("for (int k = 0; k < 5; k++) x += sin(i);", [1, 0, 0]),
        // Mesa unrolls no loop that holds another.
        ("for (int k = 0; k < 4; k++) for (int l = 0; l < k; l++) x = sin(x);", [1, 2, 2]),
        ("for (int k = 0; k < 6; k++) { if (k % 3 == 0) continue; x = sin(x); }", [4, 0, 0]),
        ("for (int k = 0; k < 3; k++) { x = sin(x); if (x < 0.0) break; }", [3, 3, 0]),
        ("for (int k = 0; k < 100; k++) x = sin(x);", [1, 1, 1]),
        ("[[unroll]] for (int k = 0; k < 100; k++) x = sin(x);", [100, 0, 0]),
        ("[[dont_unroll]] for (int k = 0; k < 5; k++) x = sin(x);", [1, 1, 1]),
        ("[[unroll]] for (int k = 0; k < n; k++) x = sin(x);", [1, 1, 1]),
        ("for (int k = 0; k < n; k++) x = sin(x);", [1, 1, 1]),
        ("for (int k = 0; k < n; k++) for (int l = 0; l < 3; l++) x = sin(x);", [3, 1, 1]),
        ("if (n > 0) x = sin(float(int(x) / n));", [1, 1, 0]),
        ("while (x < 0.5) x = sin(x); for (int k = 0; k < 2; k++) x = sin(x * i);", [3, 1, 1]),
    ] {
        let Some(counts) = counts("", body) else { return };
        assert_eq!(counts, expected.map(f64::from), "{body}");
    }
}

#[test]
fn specialization_constants_count_at_their_defaults() {
    let constants = "layout(constant_id=0) const bool SHARP = false; layout(constant_id=1) const int MODE = 2;";
    for (body, expected) in [
        ("if (SHARP) x = sin(x);", [0, 0, 0]),
        ("if (!SHARP) x = sin(x);", [1, 0, 0]),
        ("if (SHARP && x > 0.0) x = sin(x);", [0, 0, 0]),
        ("switch (MODE) { case 1: x = sin(x); break; case 2: x = sin(sin(x)); }", [2, 0, 0]),
        ("for (int k = 0; k < MODE * 2 + 1; k++) x = sin(x);", [5, 0, 0]),
    ] {
        let Some(counts) = counts(constants, body) else { return };
        assert_eq!(counts, expected.map(f64::from), "{body}");
    }
}

#[test]
fn the_skeleton_is_counted_by_what_it_really_moves() {
    let source = "#version 450
        layout(location=0) in vec4 i; layout(location=0) out vec4 o; layout(binding=0) uniform sampler2D t;
        void main() {
            float x = texture(t, i.xy).r + texture(t, i.yx).r;
            if (x > 0.0) x = x * x;
            o = vec4(atan(x) * 2.0, i.z, 0.0, 1.0);
        }";
    let Some(words) = common::glsl("frag", source) else { return };
    let cost = eggshade::Program::from_words(&words).unwrap().cost(&Target::default());
    let names = ["load_input", "texture_operand", "any_texture", "any_uniform", "fatan", "forward_output"];
    let counts = names.map(|name| cost.counts[CostKey::from_name(name).unwrap().index()]);
    assert_eq!(counts, [3.0, 4.0, 1.0, 0.0, 1.0, 3.0]);
    assert_eq!(cost.counts[CostKey::Branch.index()], 0.0);
}

#[test]
fn multiply_adds_share_a_constant_that_none_has_room_for() {
    let source = "#version 450
        layout(location=0) in vec4 i; layout(location=0) out vec4 o; void main() { o = i * 0.7 + 0.21; }";
    let Some(words) = common::glsl("frag", source) else { return };
    let cost = eggshade::Program::from_words(&words).unwrap().cost(&Target::builtin("rdna2").unwrap());
    assert_eq!([CostKey::Op(Op::Ffma), CostKey::Move].map(|key| cost.counts[key.index()]), [4.0, 1.0]);
}

#[test]
fn a_result_is_priced_with_the_freedoms_that_its_driver_has() {
    // The hash withholds them from the optimizer, which must then keep both divisions.
    let source = "#version 450
        layout(location=0) in vec4 i; layout(location=0) out vec4 o;
        void main() { o = vec4(fract(sin(i.xy / i.z) * 43758.5), pow(length(i.xy), 2.0) * exp2(i.z) * exp2(i.w), tanh(i.x * i.w + i.y * i.w)); }";
    let Some(words) = common::glsl("frag", source) else { return };
    let options = eggshade::Options { target: Target::builtin("icl").unwrap().into(), ..Default::default() };
    let (written, outcome) = eggshade::optimize(&words, &options).unwrap();
    assert_eq!(outcome.changed, [true]);
    let read_back = eggshade::Program::from_words(&written).unwrap().cost(&options.target);
    assert_eq!(outcome.after.instructions, read_back.instructions);
}
