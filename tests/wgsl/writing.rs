//! `--emit wgsl` writes what the input computes, with its interface, or says why it cannot.

use std::collections::BTreeMap;

use spirv::{Decoration, Op};

use crate::reading::{OVERRIDES, PASS_POSITION};
use crate::{changes, common, count, machine, opt, spirv};

fn wgsl(input: impl AsRef<[u8]>, flags: &str) -> String {
    opt(input, &format!("--emit wgsl {flags}")).ok().text()
}

fn glsl(stage: &str, source: &str) -> Option<Vec<u8>> {
    common::glsl(stage, &format!("#version 450\n{source}")).map(|words| common::to_bytes(&words))
}

fn instructions(shader: impl AsRef<[u8]>) -> f64 {
    eggshade::Program::parse(shader.as_ref()).unwrap().cost(&Default::default()).instructions
}

/// A vertex shader that gains, with some declarations and a first statement.
fn gaining(declarations: &str, statement: &str) -> String {
    format!(
        "{declarations}
        @group(1) @binding(0) var<uniform> m: array<mat4x4f, 3>;
        @vertex fn main2(@location(0) p: vec4f) -> @builtin(position) @invariant vec4f {{ return p; }}
        struct Out {{ @builtin(position) p: vec4f, @location(3) @interpolate(flat) q: vec4f }}
        @vertex fn main(@location(0) p: vec4f) -> Out {{ var q = p; {statement} return Out(p, m[0] * m[1] * m[2] * q); }}"
    )
}

#[test]
fn wgsl_comes_back_cheaper_with_its_names_and_without_a_second_set_of_checks() {
    let source = gaining("", "q.x = m[u32(p.w)][0].x;");
    let result = wgsl(&source, "--point-size");
    assert!(instructions(&result) < 0.8 * instructions(&source), "{result}");
    for kept in ["fn main(", "fn main2(", "@invariant", "@location(3) @interpolate(flat)", "@group(1) @binding(0)"] {
        assert!(result.contains(kept), "{kept}:\n{result}");
    }
    assert!(!result.contains("min(") && !result.contains("= -("), "{result}");
}

#[test]
fn a_source_that_gains_nothing_is_written_as_it_came() {
    let source = format!("// Mine\n{PASS_POSITION}");
    assert_eq!(wgsl(&source, ""), source);
}

#[test]
fn y_is_flipped_only_on_request() {
    let module = common::to_bytes(&spirv(PASS_POSITION, "--no-flip-y"));
    for input in [PASS_POSITION.as_bytes(), &module] {
        for (flags, flips) in [("", 0), ("--flip-y", 1)] {
            assert_eq!(count(&spirv(wgsl(input, flags), "--no-flip-y"), Op::FNegate), flips, "{flags}");
        }
    }
}

#[test]
fn what_an_application_relies_on_is_never_lost() {
    let barrier =
        "@compute @workgroup_size(8) fn sync(@builtin(workgroup_id) g: vec3u) { if g.x > 0 { workgroupBarrier(); } }";
    for (source, cause) in [
        (gaining("override gain = 2.0;", "q *= gain;"), "`gain`"),
        (gaining("@group(0) @binding(5) var<uniform> u: f32;", "q.x += 0 * u;"), "@binding(5)"),
        (gaining(barrier, ""), "barriers"),
    ] {
        let ran = opt(&source, "--emit wgsl").ok();
        assert!(ran.text() == source && ran.stderr.contains(cause), "{}\n{}", ran.stderr, ran.text());
        assert!(ran.stderr.contains("(+0.0%)"), "{}", ran.stderr);
    }
}

#[test]
fn a_preshader_can_take_over_a_binding() {
    let scratch = common::Scratch::new();
    scratch.write("a.wgsl", gaining("", ""));
    scratch.eggshade("opt a.wgsl --emit wgsl --preshader 0:7 -o out/").ok();
    assert_eq!(scratch.files("out"), ["a.wgsl", "a.wgsl.preshader.h", "a.wgsl.preshader.json"]);
    assert!(String::from_utf8_lossy(&scratch.read("out/a.wgsl")).contains("@group(0) @binding(7)"));
}

#[test]
fn overrides_are_set_all_or_none() {
    let all = "--specialize 7=3 --specialize offset=2 --specialize wide=false";
    assert_eq!(changes(&spirv(wgsl(OVERRIDES, all), ""), &[10])[&1], 32);
    assert!(opt(OVERRIDES, "--emit wgsl --specialize 7=3").ends_with(1).stderr.contains("`offset` would be lost"));
}

/// The offsets and strides of a module, in rising order.
fn layout(words: &[u32]) -> Vec<u32> {
    let of = |(op, operands): (Op, &[u32])| match (op, operands) {
        (Op::MemberDecorate, &[_, _, kind, bytes]) if kind == Decoration::Offset as u32 => Some(bytes),
        (Op::Decorate, &[_, kind, bytes]) if kind == Decoration::ArrayStride as u32 => Some(bytes),
        _ => None,
    };
    Vec::from_iter(std::collections::BTreeSet::from_iter(machine::instructions(words).filter_map(of)))
}

#[test]
fn members_of_buffers_keep_their_offsets() {
    let declarations = "struct Part { @size(20) a: f32, @size(28) b: f32 }
        struct Whole { x: f32, @align(64) parts: array<Part, 2>, y: f32 }
        @group(0) @binding(0) var<storage> w: Whole;";
    let source = gaining(declarations, "q.x = w.x + w.parts[1].b + w.y;");
    let result = wgsl(&source, "");
    assert!(result != source);
    assert_eq!(layout(&spirv(result, "")), [0, 20, 48, 64, 160]);

    let block =
        "struct S { float a; }; layout(binding = 0) uniform U { float x; S s[2]; layout(offset = 100) float y; };";
    let main = "layout(location = 0) out float o; void main() { o = x + s[1].a + y; }";
    let Some(module) = glsl("frag", &format!("{block}{main}")) else { return };
    assert_eq!(layout(&spirv(wgsl(module, ""), "")), [0, 16, 100]);
}

#[test]
fn what_wgsl_lacks_is_refused_by_name() {
    let colour = "layout(location = 0) in vec4 v; layout(location = 0) out vec4 o;";
    for (stage, declarations, body, cause) in [
        ("frag", colour, "precise vec4 p = v * v + v; o = p;", "`precise`"),
        (
            "frag",
            "layout(binding = 0) uniform sampler2D t; layout(location = 0) out vec4 o;",
            "o = texture(t, vec2(0));",
            "combined",
        ),
        (
            "frag",
            "layout(binding = 0, row_major) uniform U { mat4 m; }; layout(location = 0) out vec4 o;",
            "o = m[1];",
            "RowMajor",
        ),
        (
            "frag",
            "layout(binding = 0) uniform U { float a[2]; }; layout(location = 0) out float o;",
            "o = a[1];",
            "stride of 16",
        ),
        ("vert", "layout(location = 0) invariant out vec4 o;", "o = gl_Position = vec4(1);", "invariant"),
        ("vert", "layout(location = 0) out B { vec4 o; };", "o = gl_Position = vec4(1);", "is a block"),
        ("comp", "layout(local_size_x_id = 0) in;", "", "workgroup size"),
        (
            "comp",
            "layout(binding = 0) buffer B { int d[3]; };",
            "switch (d[0]) { default: d[1] = 1; case 2: d[2] = 2; }",
            "falls through",
        ),
    ] {
        let Some(module) = glsl(stage, &format!("{declarations} void main() {{ {body} }}")) else { return };
        let message = opt(module, "--emit wgsl").ends_with(1).stderr;
        assert!(message.contains("cannot be written as WGSL") && message.contains(cause), "{message}");
    }
}

#[test]
fn integers_keep_the_signs_that_their_operations_give_them() {
    let body = "layout(binding = 0) buffer B { int a, b; uint c; int r[6]; }; void main() {
        r[0] = int(uint(a) >> 4); r[1] = int(c) >> 4; r[2] = max(int(c), a); r[3] = int(min(uint(a), uint(b)));
        r[4] = bitfieldExtract(int(c), 28, 4); r[5] = -int(c) * b + a * b; }";
    let Some(module) = glsl("comp", body) else { return };
    let contents = [-256i32 as u32, 3, 0xf000_0010];
    assert_eq!(changes(&spirv(wgsl(&module, ""), ""), &contents), changes(&common::to_words(&module), &contents));
}

#[test]
fn write_only_buffers_and_logic_on_vectors_are_respelled() {
    let source = "@group(0) @binding(0) var<storage, read_write> d: array<vec2u, 3>;
        @compute @workgroup_size(1) fn main() {
            let low = d[0] < vec2(5);
            let odd = (d[0] & vec2(1)) == vec2(1);
            d[1] = select(vec2(10u), vec2(11u), low & odd);
            d[2] = select(vec2(10u), vec2(11u), low | odd);
        }";
    let result = wgsl(common::to_bytes(&spirv(source, "")), "");
    assert_eq!(changes(&spirv(result, ""), &[2, 3]), BTreeMap::from([(2, 10), (3, 11), (4, 11), (5, 11)]));
    let Some(module) = glsl("comp", "layout(binding = 0) writeonly buffer B { int o; }; void main() { o = 4; }") else {
        return;
    };
    assert_eq!(changes(&spirv(wgsl(module, ""), ""), &[]), BTreeMap::from([(0, 4)]));
}

#[test]
fn the_largest_float_is_spelled_exactly() {
    let source = "layout(location = 0) out float o; void main() { o = -3.402823466e38; }";
    let Some(module) = glsl("frag", source) else { return };
    assert!(wgsl(module, "").contains("-0x1.fffffep+127f"));
}

#[test]
fn a_signed_modulo_is_exact_and_follows_its_divisor() {
    let source = "layout(binding = 0) buffer B { ivec4 a, b, r; }; void main() { r = a % b + 100; }";
    let Some(module) = glsl("comp", source) else { return };
    let contents = [(1 << 30) + 1, -7, 7, 6, 4, 3, -3, -3].map(i32::cast_unsigned);
    let expected = BTreeMap::from([(8, 101), (9, 102), (10, 98), (11, 100)]);
    assert_eq!(changes(&spirv(wgsl(module, ""), ""), &contents), expected);
}

#[test]
fn a_directory_gets_wgsl_files_and_a_source_is_never_replaced() {
    let scratch = common::Scratch::new();
    scratch.eggshade("opt shaders/mesh.vert.spv shaders/particles.wgsl --emit wgsl -o out").ok();
    assert_eq!(scratch.files("out"), ["mesh.vert.wgsl", "particles.wgsl"]);
    scratch.eggshade("opt shaders/particles.wgsl --emit wgsl -o shaders/particles.wgsl").ends_with(1);
}
