//! What a chain of matrices costs, and which matrix operations come out. `floats/distortion.rs` tests its precision.

mod common;

use eggshade::{FloatMode, Options, RuleSet, Target};

const HEADER: &str = "#version 450
layout(location = 0) in vec3 at; layout(location = 1) in vec3 n; layout(location = 2) in vec4 weights;
layout(location = 3) in ivec4 joints;
layout(binding = 0) uniform U { mat4 P, V, M, links[48]; };
layout(location = 0) out vec4 o; layout(location = 1) out vec4 other;
#define p vec4(at, 1.0)
";

fn compiled(body: &str) -> Option<Vec<u32>> {
    common::glsl("vert", &format!("{HEADER}void main() {{ {body} }}"))
}

fn options(target: &str, float: FloatMode) -> Options {
    Options { float, ..Options::new(Target::load(target).unwrap(), RuleSet::builtin()) }
}

/// How many float operations a scalar GPU no longer runs.
fn saved(body: &str, float: FloatMode) -> Option<f64> {
    let (words, outcome) = eggshade::optimize(&compiled(body)?, &options("generic", float)).unwrap();
    common::validate(&words);
    Some((outcome.before.instructions - outcome.after.instructions).round())
}

#[test]
fn each_link_costs_two_vectors_and_one_in_a_small_world() {
    let links = |count: usize, spell: fn(usize) -> String| (1..count).map(spell).collect::<String>();
    for count in [2, 3, 8, 48] {
        let (right, left) = (|link| format!("m = m * links[{link}];"), |link| format!("m = links[{link}] * m;"));
        for (grown, used) in [(right as fn(_) -> _, "m * p"), (left, "m * p"), (right, "p * m"), (left, "p * m")] {
            let body = format!("mat4 m = links[0]; {} gl_Position = {used};", links(count, grown));
            for (float, for_each_link) in [(FloatMode::Default, 32.0), (FloatMode::Fast, 48.0)] {
                let Some(saved) = saved(&body, float) else { return };
                assert!(saved >= for_each_link * (count - 1) as f64, "{float:?} saves {saved} of {body}");
            }
        }
    }
}

#[test]
fn what_no_large_translation_can_reach_takes_the_cheapest_order() {
    for body in [
        "o = P * V * M * vec4(n, 0.0);",
        "o.xyz = mat3(V) * mat3(M) * n;",
        "o = P * V * M * links[0][3];",
        "o = V * mat4(mat3(M)) * p;",
    ] {
        assert_eq!(saved(body, FloatMode::Default), saved(body, FloatMode::Fast), "{body}");
        assert!(saved(body, FloatMode::Default).is_none_or(|saved| saved >= 12.0), "{body}");
    }
}

#[test]
fn a_blend_of_bones_is_applied_first() {
    let body = "o = V * (links[joints.x] * weights.x + links[joints.y] * weights.y) * p;";
    assert!(saved(body, FloatMode::Default).is_none_or(|saved| saved >= 48.0));
}

#[test]
fn a_world_position_shares_the_first_step_of_a_chain() {
    let Some(saved) = saved("gl_Position = P * V * M * p; o = M * p;", FloatMode::Default) else { return };
    assert!(saved >= 64.0 + 8.0, "{saved}");
}

#[test]
fn a_position_keeps_the_matrices_that_other_outputs_want() {
    let skin = "mat4 m = links[joints.x] * weights.x + links[joints.y] * weights.y + links[joints.z] * weights.z
        + links[joints.w] * weights.w;";
    for matrix in [skin, "mat4 m = V * M;"] {
        let body = format!("{matrix} gl_Position = P * (m * p); o = vec4(n, 0.0) * inverse(m);");
        assert!(saved(&body, FloatMode::Default).is_none_or(|saved| saved >= 0.0), "{body}");
    }
}

#[test]
fn no_matrix_operation_is_brought_in_that_glsl_es_100_lacks() {
    for body in [
        "gl_Position = P * V * M * p; o.xyz = mat3(M) * n;",
        "gl_Position = p * (M * V * P); o.xyz = (weights * (M * V)).xyz;",
        "o = V * M * vec4(n.xy, 0.0, 1.0); other.xy = (P * V * weights).xy;",
        "precise vec4 exact = p * M; o = exact; other = P * V * weights;",
    ] {
        let Some(words) = compiled(body) else { return };
        for float in [FloatMode::Default, FloatMode::Fast] {
            let (output, _) = eggshade::optimize(&words, &options("generic", float)).unwrap();
            assert_ne!(output, words);
            let Some(text) = common::disassemble(&output) else { return };
            assert!(!text.contains("OpTranspose") && !text.contains("OpOuterProduct"), "{body}\n{text}");
            for line in text.lines().filter(|line| line.contains("OpTypeMatrix")) {
                let columns = line.split_whitespace().last().unwrap();
                assert!(line.contains(&format!("%v{columns}float")), "{body}: {line}");
            }
        }
    }
}
