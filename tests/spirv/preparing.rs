//! What inlining, promotion and numbering leave.

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::spirv::Module;
use eggshade::internals::ir::{InstKind, Op};
use eggshade::internals::passes::Passes;
use spirv::Op as Spv;

use crate::{common, count, count_kind, fragment, function, lift, nodes, or_skip, rewrite};

const CALLS: &str = "struct Light { vec3 direction; float weights[2]; };
    vec4 total = vec4(0.0);
    void add(Light light, int which) { total.xyz += light.direction * light.weights[which]; }
    float pick(float x) { if (x < 0.0) return sin(x); return cos(x); }
    void main() { Light light = Light(a.xyz, float[](b.x, pick(b.y))); add(light, 0); add(light, 1); color = total; }";

#[test]
fn calls_and_variables_become_arithmetic() {
    let output = rewrite(&or_skip!(fragment(CALLS)));
    assert_eq!([Spv::Function, Spv::FunctionCall, Spv::Store].map(|op| count(&output, op)), [1, 0, 1]);
    assert_eq!(count(&output, Spv::Variable), 4, "the interface, and nothing else");
    assert_eq!([Spv::BranchConditional, Spv::Switch, Spv::LoopMerge].map(|op| count(&output, op)), [1, 0, 0]);
}

#[test]
fn each_pass_can_be_turned_off() {
    let input = or_skip!(fragment(CALLS));
    for (inline, promote, functions) in [(false, true, 3), (true, false, 1), (false, false, 3)] {
        let mut module = Module::parse(&input).unwrap();
        let shader = module.lift(Passes { inline, promote }).unwrap();
        assert_eq!(shader.functions.len(), functions);
        let output = module.write(&shader, &vec![true; functions], &WriteOptions::default()).words;
        common::validate(&output);
        assert!(count(&output, Spv::Store) > 1);
    }
}

#[test]
fn an_unchanged_module_is_the_same_words() {
    let input = or_skip!(fragment(CALLS));
    let (module, shader) = lift(&input);
    assert_eq!(module.write(&shader, &[false], &WriteOptions::default()).words, input);
    let small = module.write(&shader, &[false], &WriteOptions { for_size: true, ..WriteOptions::default() }).words;
    assert_eq!(small, rewrite(&input));
    assert!(small.len() < input.len());
}

#[test]
fn an_array_with_a_variable_index_stays_in_memory() {
    let input =
        or_skip!(fragment("void main() { float t[2] = float[](a.x, a.y); t[n.x] = 1.0; color = vec4(t[n.y]); }"));
    let lifted = function(&input);
    assert_eq!([InstKind::Store, InstKind::Load].map(|kind| count_kind(&lifted, kind)), [2, 1]);
    rewrite(&input);
}

#[test]
fn an_uninitialized_lane_is_an_undef_of_its_own() {
    let lifted = function(&or_skip!(fragment("void main() { vec4 v; v.x = a.x; v.y = b.x; color = v; }")));
    assert_eq!(nodes(&lifted, Op::Undef).iter().map(|undef| undef.ty.lanes).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn an_output_that_is_read_back_is_stored_once() {
    let source = "#version 450\nlayout(location = 0) in vec4 p;
        void main() { gl_Position = p; gl_Position.y = -gl_Position.y; }";
    let input = or_skip!(common::glsl("vert", source));
    let lifted = function(&input);
    assert_eq!([InstKind::StoreOutput, InstKind::Load].map(|kind| count_kind(&lifted, kind)), [1, 0]);
    assert_eq!(count(&rewrite(&input), Spv::FNegate), 1);
}

#[test]
fn only_the_member_of_an_output_that_has_a_variable_index_is_loaded_again() {
    let source = "#version 450\nlayout(location = 0) in vec4 p; out float gl_ClipDistance[2];
        void main() { gl_Position = p; gl_ClipDistance[0] = p.z; gl_ClipDistance[gl_VertexIndex] = gl_Position.y;
            gl_Position.x = gl_ClipDistance[0]; }";
    let output = rewrite(&or_skip!(common::glsl("vert", source)));
    assert_eq!([InstKind::StoreOutput, InstKind::Load].map(|kind| count_kind(&function(&output), kind)), [3, 1]);
}

#[test]
fn an_output_is_read_back_across_branches_and_stored_once() {
    for last in ["color.z = color.w;", "color.z = a.w;"] {
        let source = format!("void main() {{ if (n.x > 0) color = sin(a); else color = b; {last} }}");
        let output = rewrite(&or_skip!(fragment(&source)));
        assert_eq!([Spv::Phi, Spv::Store].map(|op| count(&output, op)), [1, 1]);
        assert_eq!(count_kind(&function(&output), InstKind::Load), 0);
    }
}

#[test]
fn repeated_loads_are_one_value() {
    let source = "layout(binding = 0) uniform U { vec4 v[4]; } u;
        void main() { color = a * a.x + u.v[n.x + 1] * u.v[n.x + 1].y; if (a.y > 0.0) color += u.v[n.x + 1]; }";
    let lifted = function(&or_skip!(fragment(source)));
    assert_eq!([InstKind::LoadInput, InstKind::LoadUniform].map(|kind| count_kind(&lifted, kind)), [2, 1]);
}

#[test]
fn loads_are_not_shared_across_what_may_change_them() {
    let loads = |qualifier: &str, between: &str| {
        let source = format!(
            "#version 450
            layout(binding = 0) {qualifier} buffer A {{ float x; }};
            layout(binding = 1) buffer B {{ float y; }};
            void main() {{ float first = x; {between} y = first * x; }}"
        );
        Some(count_kind(&function(&common::glsl("comp", &source)?), InstKind::Load))
    };
    assert_eq!(or_skip!(loads("", "")), 1);
    for (qualifier, between) in [("readonly", "y = 0.0;"), ("", "barrier();"), ("volatile", ""), ("coherent", "")] {
        assert_eq!(or_skip!(loads(qualifier, between)), 2, "{qualifier} {between}");
    }
}

#[test]
fn a_sampled_image_stays_in_its_users_block() {
    let source = "layout(binding = 0) uniform texture2D image; layout(binding = 1) uniform sampler filtering;
        vec2 place() { if (a.x > 0.0) return sin(a.xy); return b.xy; }
        void main() { color = texture(sampler2D(image, filtering), place()); }";
    assert_eq!(count(&rewrite(&or_skip!(fragment(source))), Spv::FunctionCall), 0);
}

#[test]
fn a_discard_is_not_inlined_into_a_continue_construct() {
    let source = "int next(int i) { if (i == n.y) discard; return i + 1; }
        void main() { color = vec4(next(0)); for (int i = 0; i < n.x; i = next(i)) color += a; }";
    assert_eq!(count(&rewrite(&or_skip!(fragment(source))), Spv::FunctionCall), 1);
}

#[test]
fn idle_branches_become_selects_and_constant_ones_go() {
    let source = "vec4 f(bool on) { if (on) return sin(a); return cos(a); }
        void main() { vec4 v = f(true), w = b; if (n.x > 0) v = w; color = v; }";
    let output = rewrite(&or_skip!(fragment(source)));
    assert_eq!([Spv::Label, Spv::Select, Spv::ExtInst].map(|op| count(&output, op)), [1, 1, 1]);
}

#[test]
fn unrelated_code_in_a_branch_does_not_change_the_form_of_a_position() {
    for (unrelated, phis) in [("", 1), ("other = sin(a);", 2)] {
        let source = format!(
            "#version 450\nlayout(location = 0) in vec4 a; layout(location = 0) out vec4 other;
            void main() {{ vec4 p = a, q = a * a; if (a.x > 0.0) {{ p = q; {unrelated} }} gl_Position = p; }}"
        );
        assert_eq!(count(&rewrite(&or_skip!(common::glsl("vert", &source))), Spv::Phi), phis);
    }
}

#[test]
fn only_the_cases_that_change_a_value_store_it() {
    let source = "void main() { vec4 v = a;
        switch (n.x) { case 0: v = sin(v); break; case 1: break; case 2: break; default: break; } color = v; }";
    let output = rewrite(&or_skip!(fragment(source)));
    assert_eq!([Spv::Phi, Spv::Store].map(|op| count(&output, op)), [0, 3]);
}

#[test]
fn a_case_stores_only_the_lanes_that_it_changes() {
    let source = "void main() { vec4 v = a; switch (n.x) { case 0: v.y = b.x; v.w = 2.0; break; } color = v; }";
    let output = rewrite(&or_skip!(fragment(source)));
    assert_eq!([Spv::AccessChain, Spv::Store].map(|op| count(&output, op)), [2, 4]);
}

#[test]
fn a_large_function_that_is_often_called_stays_a_call_unless_there_is_a_position() {
    let (body, calls) = ("x = sin(x) * x + 1.0;".repeat(60), "v = f(v);".repeat(20));
    let code = |output: &str| {
        format!("vec4 f(vec4 x) {{ {body} return x; }} void main() {{ vec4 v = a; {calls} {output} = v; }}")
    };
    assert_eq!(count(&rewrite(&or_skip!(fragment(&code("color")))), Spv::FunctionCall), 20);
    let vertex = format!("#version 450\nlayout(location = 0) in vec4 a;\n{}", code("gl_Position"));
    assert_eq!(count(&rewrite(&or_skip!(common::glsl("vert", &vertex))), Spv::FunctionCall), 0);
}
