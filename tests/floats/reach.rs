//! Protection reaches all that it must, and no further.

use eggshade::internals::analysis::safety::{partition, protect};
use eggshade::internals::front::spirv::Module;
use eggshade::internals::ir::{Freedoms, Op, Shader};
use eggshade::internals::passes::Passes;

use crate::common;

const HEADER: &str = "#version 450
layout(location = 0) in vec4 v; layout(location = 0) out vec4 o; layout(location = 1) out uint bits;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) buffer Scratch { float scratch[]; };
float hash(float x) { return fract(sin(x) * 43758.5); }
";

/// What the product `v.x * 1.25`, called `probe`, may not use.
fn withheld(body: &str, passes: Passes) -> Option<Freedoms> {
    let words = common::glsl("frag", &format!("{HEADER}void main() {{ float probe = v.x * 1.25; {body} }}"))?;
    let mut shader: Shader = Module::parse(&words).unwrap().lift(passes).unwrap();
    let partitions = partition(&shader);
    protect(&mut shader, &partitions, false);
    shader
        .functions
        .iter()
        .find_map(|function| {
            let graph = &function.graph;
            let is_probe = |arg: &_| graph[*arg].constant().is_some_and(|constant| constant.float() == 1.25);
            let mut nodes = graph.reachable(function.roots()).into_iter().map(|value| graph[value]);
            let probe = nodes.find(|node| node.op == Op::Fmul && node.args().iter().any(is_probe))?;
            Some(probe.mode.granted - probe.mode.usable)
        })
        .or_else(|| panic!("no probe in {body}"))
}

#[track_caller]
fn assert_withheld(bodies: &[&str], expected: Freedoms) {
    for body in bodies {
        let Some(found) = withheld(body, Passes::default()) else { return };
        assert_eq!(found, expected, "{body}");
    }
}

const ROUNDING: Freedoms = Freedoms::REASSOC.union(Freedoms::CONTRACT);

#[test]
fn what_a_class_test_or_a_bit_cast_sees_loses_everything() {
    let bodies = [
        "o.x = isnan(probe + v.y) ? 0.0 : 1.0;",
        "o = vec4(isinf(vec4(probe) * v));",
        "bits = floatBitsToUint(floor(probe));",
        "int exponent; frexp(probe, exponent); bits = exponent;",
    ];
    assert_withheld(&bodies, Freedoms::all());
}

#[test]
fn what_chooses_a_tested_value_keeps_its_nan() {
    let bodies = [
        "o.x = float(isnan(probe > v.w ? v.y : v.z));",
        "float x = v.y; if (probe > v.w) x = texture(image, v.zw).x; o.x = float(isnan(x));",
    ];
    assert_withheld(&bodies, Freedoms::NNAN | Freedoms::NINF);
}

#[test]
fn what_a_hash_or_a_step_sees_keeps_its_rounding() {
    let bodies = [
        "o.x = hash(atan(probe, v.y));",
        "o.x = hash(dFdx(probe));",
        "scratch[int(v.y)] = probe; memoryBarrier(); o.x = hash(scratch[0]);",
        "float list[4]; list[int(v.y)] = probe; o.x = hash(list[int(v.z)]);",
        "bits = uint(probe);",
    ];
    assert_withheld(&bodies, ROUNDING);
}

#[test]
fn a_hash_is_followed_through_calls() {
    let found = withheld("o.x = hash(probe);", Passes { inline: false, ..Passes::default() });
    assert!(found.is_none_or(|found| found == ROUNDING), "{found:?}");
}

#[test]
fn ordinary_uses_cost_no_freedom() {
    let bodies = [
        "bits = packUnorm4x8(vec4(probe)) ^ packHalf2x16(vec2(probe));",
        "o.x = hash(texture(image, vec2(probe)).x);",
        "o.x = hash(probe > v.y ? v.z : v.w);",
        "o.x = floor(sin(probe) * 4.0);",
        "vec2 both = vec2(probe, v.y) * v.zw; o.xy = vec2(both.x, hash(both.y));",
        "o.x = probe == 0.0 ? v.y : v.z;",
        "o.x = v.y / (probe + 1e-6);",
        "o.x = probe + hash(v.y);",
    ];
    assert_withheld(&bodies, Freedoms::empty());
}
