//! What the shader or the user takes away is never used.

use eggshade::internals::pipeline::FloatMode;

use crate::bench::{Bench, Inputs};
use crate::glsl;

/// Each lane changes under some freedom.
const LOOSE: &str = "vec4(a * c + b * c, d / 3.0 / e, (P * V * vec4(u, 1.0)).x + dot(v * a, w), f * 0.0 + 0.0 * a)";
const SPECIALS: [Inputs<'_>; 4] =
    [&[], &[("f", &[f64::INFINITY])], &[("f", &[f64::NAN])], &[("f", &[-1.0]), ("a", &[-2.0])]];

fn keeps_all_bits(bench: &Bench) {
    SPECIALS.iter().for_each(|inputs| _ = bench.keeps_bits(inputs));
}

#[test]
fn by_default_the_loose_expression_does_change() {
    assert!(glsl!(&format!("o = {LOOSE};")).changes_bits());
}

#[test]
fn precise_keeps_every_rounding() {
    glsl!("precise vec4 exact = vec4(a * c + b * c, d / 3.0 / e, a * b * 3.0 * 7.0, (d + 0.3) + 0.4); o = exact;")
        .keeps_bits(&[]);
}

#[test]
fn an_invariant_output_keeps_every_bit() {
    keeps_all_bits(&glsl!("invariant gl_Position; invariant varied;", &format!("o = {LOOSE};")));
}

#[test]
fn exact_floats_change_no_bit() {
    let more =
        "o += vec4(mix(a, b, c), pow(d, 2.0), smoothstep(0.1, 3.0, e), exp(a) * exp(b)) * length(normalize(u) * f);
                o.x += a < f ? a : f; o.y -= clamp(-(a * b), 0.0, 1.0); o.z *= 1.0 / sqrt(c);";
    for body in [format!("o = {LOOSE};"), format!("o = {LOOSE}; {more}")] {
        let Some(bench) = Bench::under(FloatMode::Exact, "", &body) else { return };
        keeps_all_bits(&bench);
    }
}

/// A declaration that asks for one of `SPV_KHR_float_controls`' modes at 32 bits.
fn float_control(capability: u32, mode: u32) -> String {
    format!(
        "#extension GL_EXT_spirv_intrinsics : enable
         spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = [{capability}], {mode}, 32);"
    )
}

#[test]
fn signed_zeros_infinities_and_nan_are_preserved_on_request() {
    let preserve = float_control(
        spirv::Capability::SignedZeroInfNanPreserve as u32,
        spirv::ExecutionMode::SignedZeroInfNanPreserve as u32,
    );
    let bench = glsl!(&format!("\n{preserve}"), "o = vec4(a * 0.0, a + 0.0, a - a, a / a);");
    for special in [-0.0, -1.0, f64::INFINITY, f64::NAN] {
        bench.keeps_bits(&[("a", &[special])]);
    }
}

#[test]
fn another_rounding_mode_keeps_every_operation() {
    let toward_zero =
        float_control(spirv::Capability::RoundingModeRTZ as u32, spirv::ExecutionMode::RoundingModeRTZ as u32);
    glsl!(&format!("\n{toward_zero}"), "o = vec4(a * c + b * c, d * 0.3 * 0.7, (e + 0.3) + 0.4, f / 3.0);")
        .keeps_bits(&[]);
}

#[test]
fn relaxed_precision_is_not_regrouped() {
    glsl!("mediump float x = a, y = b, z = c; mediump float r = x * z * 3.0 * 7.0, s = x / 3.0 / y; o.x = r; o.y = s;")
        .keeps_bits(&[]);
}
