//! Shaders that share a position expression still share it afterwards, whatever else they do.

mod common;

use std::collections::HashMap;

use eggshade::internals::analysis::safety::partition;
use eggshade::internals::ir::interpret::Random;
use eggshade::internals::ir::{Shader, Slot};
use eggshade::internals::pipeline::{Scope, Variant};
use eggshade::{Options, Program, RuleSet, Target};

/// How many random shaders are built around each position.
const SURROUNDINGS: u64 = 5;

const HEADER: &str = "#version 450
layout(location = 0) in vec3 p; layout(location = 1) in vec3 n; layout(location = 2) in vec4 weights;
layout(location = 3) in ivec4 joints;
layout(binding = 0) uniform Camera { mat4 P, V, M; vec4 wind; float time; int count; };
layout(binding = 1) uniform Bones { mat4 bones[8]; };
layout(binding = 2) uniform sampler2D heights;
layout(binding = 3) readonly buffer Instances { mat4 instances[]; };
layout(binding = 4) buffer Feedback { vec4 feedback[]; };
layout(location = 0) out vec4 outputs[8];
out float gl_ClipDistance[4];
struct Out { mat4 m; vec4 list[3]; };
struct Nest { Out inner; };
vec4 place(mat4 m, vec4 at) { return m * at; }
vec3 sway(vec3 at) { if (at.y < 0.0) return at; return at + wind.xyz * sin(time) * at.y * wind.w; }
float hash(float x) { return fract(sin(x) * 43758.5); }
vec4 shade(vec4 x) { for (int i = 0; i < count; i++) x = x * wind * time + x.yzwx * time; return x; }
";

/// Each sets `world` and `clip`.
const POSITIONS: [&str; 6] = [
    "vec4 world = vec4(count > 2 ? p * time : n * wind.x * wind.y, 1.0);
     vec4 clip = p.y < 0.0 ? P * V * world : P * V * M * world;",
    "vec4 world = M * vec4(p, 1.0), clip = P * V * world;",
    "vec4 world = place(M, vec4(sway(p), 1.0)), clip = place(P * V, world);",
    "mat4 skin = bones[joints.x] * weights.x + bones[joints.y] * weights.y;
     vec4 world = M * skin * vec4(p, 1.0), clip = P * V * world;",
    "vec4 world = vec4(p, 1.0); for (int i = 0; i < count; i++) world += bones[i] * M * vec4(n, 0.0) * weights.x * time;
     world.y += textureLod(heights, p.xz * wind.x * wind.y, 0.0).x; vec4 clip = P * V * world;",
    "float x = p.x * time * 2.0 + p.y * time * 2.0 + p.z * wind.x; vec4 world = vec4(x, p.y / wind.y / wind.z, p.z, 1.0);
     vec4 clip = vec4(world.x * 0.5 * wind.w, world.y, 0.0, 1.0);",
];

/// Terms that need nothing of the position, though they may repeat a part of it.
const EARLY_TERMS: [&str; 9] = [
    "P * V * vec4(n, 0.0)",
    "(P * V)[joints.z]",
    "V * M * weights",
    "vec4(sway(n), time * wind.x)",
    "place(V, weights)",
    "shade(weights)",
    "vec4(p.y * time * 2.0, wind.x * wind.y, p.x * time, 1.0 / wind.y)",
    "vec4(hash(p.x * time * 2.0))",
    "vec4(isnan(M * vec4(p, 1.0)))",
];
const LATE_TERMS: [&str; 5] =
    ["world", "clip / clip.w", "V * world", "floor(world / 3.0)", "shade(world) * hash(world.x)"];

/// Up to `outputs` stores of sums of random terms, some of them under a branch.
fn stores(random: &mut Random, terms: &[&str], outputs: std::ops::Range<usize>) -> String {
    let mut text = String::new();
    for output in outputs.take(random.below(4)) {
        let sum: Vec<&str> = (0..=random.below(3)).map(|_| random.pick(terms)).collect();
        let guard = random.pick(&["", "", "if (count > 2)", "if (p.y < 0.0)"]);
        text += &format!("{guard} outputs[{output}] = {};\n", sum.join(" + "));
    }
    text
}

/// Seed 0 gives the position alone, as a depth pre-pass has it.
fn surrounded(position: &str, seed: u64) -> String {
    let mut random = Random::keyed(&[seed, position.len() as u64]);
    let late = [&EARLY_TERMS[..], &LATE_TERMS, &LATE_TERMS].concat();
    let [before, between, after] = [(&EARLY_TERMS[..], 0..3), (&late, 3..5), (&late, 5..8)]
        .map(|(terms, outputs)| if seed == 0 { String::new() } else { stores(&mut random, terms, outputs) });
    format!("{HEADER}void main() {{\n{before}{position}\n{between}gl_Position = clip;\n{after}}}")
}

/// The arithmetic behind these operands, each distinct expression on a line. Two loads of one variable count as one:
/// which of them reading a module unites says nothing about the values.
fn code(shader: &Shader, slots: &[Slot]) -> Vec<String> {
    let function = shader.functions.last().unwrap();
    let (mut names, mut lines) = (HashMap::<_, String>::new(), Vec::new());
    for value in function.graph.reachable(slots.iter().map(|&slot| function[slot])) {
        let node = &function.graph[value];
        let head = function.leaf(value).map_or(node.to_string(), |leaf| leaf.name.clone().unwrap_or("leaf".into()));
        let args: Vec<&str> = node.args().iter().map(|arg| names[arg].as_str()).collect();
        let line = format!("{} {head} {args:?}", node.ty);
        let is_address = node.op.is_leaf() && !node.ty.is_float();
        if !is_address && !lines.contains(&line) {
            lines.push(line.clone());
        }
        names.insert(value, lines.iter().position(|known| *known == line).map_or(head, |number| format!("#{number}")));
    }
    lines
}

fn position_code(words: &[u32]) -> Vec<String> {
    let program = Program::from_words(words).unwrap();
    code(program.shader(), &partition(program.shader()).last().unwrap().position)
}

fn options(target: &str) -> Options {
    Options::new(Target::load(target).unwrap(), RuleSet::builtin())
}

/// Each scope in turn, with more and more changes.
fn variant(index: usize) -> Variant {
    let mut variant = [Scope::Gains, Scope::PositionOnly, Scope::VectorsOnly, Scope::Everything][index % 4].into();
    Variant::CHANGES.iter().take(index).for_each(|change| change(&mut variant));
    variant
}

#[test]
fn one_position_expression_gives_one_position_code() {
    let mut rewritten = 0;
    for position in POSITIONS {
        let sources: Vec<String> = (0..=SURROUNDINGS).map(|seed| surrounded(position, seed)).collect();
        let Some(modules) = sources.iter().map(|source| common::glsl("vert", source)).collect::<Option<Vec<_>>>()
        else {
            return;
        };
        for target in ["generic", "hsw", "rdna2"] {
            let optimized = |index: usize| {
                let options = Options { variant: variant(index), ..options(target) };
                position_code(&eggshade::optimize(&modules[index], &options).unwrap().0)
            };
            let alone = optimized(0);
            rewritten += usize::from(alone != position_code(&modules[0]));
            for (index, source) in sources.iter().enumerate().skip(1) {
                assert_eq!(optimized(index).join("\n"), alone.join("\n"), "{target}:\n{}", &source[HEADER.len()..]);
            }
        }
    }
    assert!(rewritten >= 2 * POSITIONS.len(), "only {rewritten} positions were rewritten at all");
}

/// A position with an `@` in it, and unrelated code to put there.
const INTRUSIONS: [(&str, &str); 9] = [
    (
        "gl_Position = P * V * vec4(p, 1.0); gl_Position.z = gl_Position.z * time + gl_Position.w * time; @",
        "gl_ClipDistance[count] = n.x;",
    ),
    ("Out o; o.m = P * V; @ gl_Position = o.m * weights;", "o.list[count] = weights; outputs[0] = o.list[joints.x];"),
    (
        "Nest a = Nest(Out(P * V, vec4[](wind, wind, weights))), b = a; @ gl_Position = b.inner.m * weights;",
        "outputs[0] = b.inner.list[count];",
    ),
    (
        "vec4 a = instances[count][0] * p.x; @ gl_Position = a + instances[count][0] * p.y;",
        "feedback[joints.x] = P * V * weights;",
    ),
    (
        "vec4 t[2] = vec4[](wind, weights), a = t[count] * p.x; @ gl_Position = P * V * (a + t[count] * p.y);",
        "outputs[0] = weights;",
    ),
    (
        "@ vec4 c; if (count > 0) c = P * V * M * vec4(p, 1.0); else c = P * V * vec4(p, 1.0); gl_Position = c;",
        "outputs[0] = P * V * weights;",
    ),
    (
        "@ vec4 c = weights; if (count > 0) c = sin(P * V * vec4(n, 1.0)); gl_Position = c + P * V * vec4(p, 1.0);",
        "outputs[0] = P * wind + V * wind;",
    ),
    (
        "gl_Position = P * V * vec4(p.x / wind.x / wind.y, p.y / wind.z + p.z / wind.z, p.z, 1.0); @",
        "outputs[0] = weights / wind.x / wind.y; outputs[1] = weights / wind.z;",
    ),
    (
        "vec4 whole, other; modf(P * V * weights, whole); @ gl_Position = P * V * whole;",
        "modf(P * V * vec4(n, 0.0) + P * V * wind, other); outputs[0] = other;",
    ),
];

#[test]
fn unrelated_loads_stores_and_indices_leave_a_position_as_it_is() {
    let options = options("generic");
    for (position, unrelated) in INTRUSIONS {
        let optimized = |inserted: &str| {
            let words =
                common::glsl("vert", &format!("{HEADER}void main() {{ {} }}", position.replace('@', inserted)))?;
            let (output, _) = eggshade::optimize(&words, &options).unwrap();
            common::validate(&output);
            Some(position_code(&output).join("\n"))
        };
        assert_eq!(optimized(unrelated), optimized(""), "{position}");
    }
}

#[test]
fn what_feeds_an_invariant_output_stays_as_it_is() {
    let source = surrounded(POSITIONS[4], 1).replace("void main", "invariant gl_Position;\nvoid main");
    let source = source.replace("gl_Position = clip;", "gl_Position = clip; outputs[7] = V * M * V * weights;");
    let Some(words) = common::glsl("vert", &source) else { return };
    let invariant_code = |words: &[u32]| {
        let program = Program::from_words(words).unwrap();
        let part = partition(program.shader()).pop().unwrap();
        assert_eq!(part.position, []);
        code(program.shader(), &part.invariant)
    };
    let (optimized, _) = eggshade::optimize(&words, &options("generic")).unwrap();
    assert_ne!(optimized, words);
    assert!(invariant_code(&words).iter().any(|line| line.contains("fmatmul")));
    assert_eq!(invariant_code(&optimized), invariant_code(&words));
}

/// The float constants that feed the position of a shader with this body.
fn constants_behind_position(body: &str) -> Option<Vec<f32>> {
    let words = common::glsl("vert", &format!("{HEADER}void main() {{ {body} }}"))?;
    let program = Program::from_words(&words).unwrap();
    let part = partition(program.shader()).pop().unwrap();
    let lines = code(program.shader(), &[part.position, part.invariant].concat());
    let mut constants: Vec<f32> = lines
        .iter()
        .filter(|line| line.starts_with("f32 "))
        .filter_map(|line| line.split(' ').nth(1)?.parse().ok())
        .collect();
    constants.sort_by(f32::total_cmp);
    Some(constants)
}

#[test]
fn the_slice_holds_the_branches_that_choose_the_position_and_no_others() {
    let body = "
        if (p.x > 101.0) outputs[0] = weights * 102.0;
        vec4 at = weights;
        if (p.x > 1.0) { if (p.y > 2.0) at.x = textureLod(heights, p.xy * 3.0, 4.0).x; }
        for (float t = 103.0; t < time; t += 104.0) outputs[1] += t;
        while (at.w < 5.0) { if (at.z > 6.0) break; at *= 7.0; }
        float list[4]; list[count] = p.z * 8.0; at.y = list[joints.x];
        if (p.z > 9.0) return;
        gl_Position = at;
        if (p.z > 105.0) return;
        outputs[2] = gl_Position * 106.0;";
    let Some(constants) = constants_behind_position(body) else { return };
    assert_eq!(constants, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]);
}
