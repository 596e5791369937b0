//! Two passes that share a position get the same bits for it, whatever else they do.

use eggshade::Optimized;
use eggshade::internals::analysis::safety;
use eggshade::internals::ir::{Builder, Op, Shader};

use crate::host::evaluate;
use crate::moving::{checked, limited, options, source};

const POSITIONS: [&str; 3] = [
    "gl_Position = u.proj * u.view * u.model * x;",
    "vec4 world = u.model * vec4(x.xyz * u.a.xyz / u.time, 1.0); gl_Position = u.proj * (u.view * world);",
    "gl_Position = u.proj * (x + sin(u.a * u.time) * u.b);",
];

const OTHER_OUTPUTS: [&str; 3] = [
    "o = u.view * u.model * x;",
    "o = x / u.time + u.proj * u.view * u.a;",
    "o = exp(sin(u.a)) * x + exp(sin(u.b)) * x.yzwx + sqrt(abs(u.view[0])) * x.z + cos(u.proj[1]) * x.x;",
];

/// The position's arithmetic, with each load as its address.
fn form(shader: &Shader) -> Vec<String> {
    let (function, parts) = (&shader.functions[0], &safety::partition(shader)[0]);
    let order = function.graph.reachable(function.values(&parts.position));
    let place = |value| order.iter().position(|&other| other == value).unwrap();
    let nodes = order.iter().map(|&value| function.graph.node(value).map(|arg| place(arg).into()));
    nodes
        .map(|node| if node.op == Op::Input { node.ty.to_string() } else { format!("{node}{:?}", node.args()) })
        .collect()
}

/// The block's words, for some uniforms.
fn block(optimized: &Optimized) -> Vec<u32> {
    let uniforms: Vec<u32> = (1..65).map(|word| (word as f32).sin().to_bits()).collect();
    optimized.preshader.as_ref().map(|preshader| evaluate(preshader, &uniforms)).unwrap_or_default()
}

#[test]
fn other_outputs_change_neither_the_form_nor_the_loaded_bits() {
    for options in [options("hsw"), limited(64), limited(48)] {
        for position in POSITIONS {
            let Some(depth) = source("vert", position) else { return };
            let depth = checked(&depth, &options);
            for other in OTHER_OUTPUTS {
                let main = checked(&source("vert", &format!("{other}\n{position}")).unwrap(), &options);
                assert_eq!(form(&main.shader), form(&depth.shader), "{position} beside {other}");
                let (whole, offsets) = (block(&main), depth.preshader.iter().flat_map(|it| it.values()));
                let mut words = offsets.map(|value| value.offset as usize / 4);
                assert!(words.all(|word| whole[word] == block(&depth)[word]), "{position} beside {other}");
            }
        }
    }
}

#[test]
fn a_position_moves_whole_or_not_at_all() {
    let Some(program) = source("vert", POSITIONS[0]) else { return };
    assert_eq!(checked(&program, &limited(64)).preshader.unwrap().values().len(), 16);
    assert_eq!(checked(&program, &limited(48)).preshader, None);
}

#[test]
fn an_invariant_position_stays() {
    let source = "#version 450
        layout(binding = 0) uniform Scene { mat4 proj, view; };
        layout(location = 0) in vec4 x;
        invariant gl_Position;
        void main() { gl_Position = proj * view * x; }";
    let Some(words) = crate::common::glsl("vert", source) else { return };
    assert_eq!(checked(&eggshade::Program::from_words(&words).unwrap(), &options("icl")).preshader, None);
}

#[cfg(feature = "wgsl")]
#[test]
fn the_positions_of_one_module_share_rows_or_are_refused() {
    let source = "struct Scene { proj: mat4x4f, view: mat4x4f, light: mat4x4f }
        @group(0) @binding(0) var<uniform> u: Scene;
        @vertex fn depth(@location(0) x: vec4f) -> @builtin(position) vec4f { return u.proj * u.view * x; }
        @vertex fn main(@location(0) x: vec4f) -> @builtin(position) vec4f { return u.proj * u.view * x; }
        @vertex fn shadow(@location(0) x: vec4f) -> @builtin(position) vec4f { return u.light * u.view * x; }";
    let program = eggshade::Program::parse(source.as_bytes()).unwrap();
    assert_eq!(checked(&program, &limited(128)).preshader.unwrap().output().size, 128);
    let refusal = program.optimize(eggshade::Emit::Spirv, &limited(64)).unwrap_err().to_string();
    assert!(refusal.contains("a preshader's block of 128 bytes, and the limit is 64"), "{refusal}");
}
