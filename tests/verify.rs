//! `Program::verify` runs the module that was written. It finds planted faults, and lets other shapes of the same
//! program pass.

mod common;

use eggshade::{Emit, FloatMode, Mismatch, Options, Program};

/// Verifies `after` as if the optimizer had made it of `before`.
fn verdict(before: &[u32], after: &[u32]) -> Result<usize, Mismatch> {
    let program = Program::from_words(before).unwrap();
    let mut optimized = program.optimize(Emit::Spirv, &Options::default()).unwrap();
    optimized.bytes = common::to_bytes(after);
    program.verify(&optimized, FloatMode::Default)
}

/// The first statements name the variables without a binding, so that each has one id in all these shaders.
fn fragment(body: &str) -> Option<Vec<u32>> {
    let source = format!(
        "#version 450
        #extension GL_EXT_nonuniform_qualifier : require
        layout(location = 0) in vec4 v; layout(location = 1) flat in int n;
        layout(location = 0) out vec4 o; layout(location = 1) out vec4 p;
        layout(binding = 0) uniform sampler2D t; layout(binding = 1) uniform sampler2D u;
        layout(binding = 2) uniform U {{ layout(row_major) mat4 rows; mat4 columns; vec4 table[4]; }};
        layout(binding = 3) buffer B {{ uint count; uint words[]; }};
        layout(binding = 3) buffer Pairs {{ uvec2 pairs[]; }};
        layout(binding = 4, rgba32f) uniform image2D picture;
        layout(binding = 5) buffer Many {{ uint own[]; }} many[2];
        struct S {{ vec2 a; float list[3]; }};
        void twice(inout float x) {{ x += x; }}
        void main() {{ o = p = v * n; float x = v.x; twice(x); {body} }}"
    );
    common::glsl("frag", &source)
}

fn compute(body: &str) -> Option<Vec<u32>> {
    let source = format!(
        "#version 450
        layout(local_size_x = 8) in; layout(binding = 0) buffer B {{ uint words[]; }};
        shared uint near[8];
        void main() {{ uint i = gl_LocalInvocationIndex; if (i > 99u) near[0] = 0u; {body} }}"
    );
    common::glsl("comp", &source)
}

/// Each row has a body, another that does the same, and one that does not.
#[track_caller]
fn assert_tells_apart(compile: fn(&str) -> Option<Vec<u32>>, rows: &[[&str; 3]]) {
    for row in rows {
        let [Some(before), Some(same), Some(wrong)] = row.map(compile) else { return };
        let agreed = verdict(&before, &same).unwrap_or_else(|alarm| panic!("`{}`: {alarm}", row[1]));
        assert!(agreed > 0, "nothing was compared in `{}`", row[0]);
        assert!(verdict(&before, &wrong).is_err(), "`{}` passes for `{}`", row[2], row[0]);
    }
}

#[test]
fn control_flow_may_differ() {
    assert_tells_apart(
        fragment,
        &[
            ["for (int i = 0; i < 2; i++) o += table[i];", "o += table[0] + table[1];", "o += table[0] + table[2];"],
            ["if (v.x < v.y) o = v; else o = -v;", "o = v * (step(v.y, v.x) * -2.0 + 1.0);", "o = v;"],
            ["for (int i = 0; i < (n & 3); i++) o.x++;", "o.x += n & 3;", "for (int i = 0; i != (n & 3); i += 4) {}"],
            [
                "if (v.x < 0.4) discard; if (v.y < 0.4) discard;",
                "if (min(v.x, v.y) < 0.4) discard;",
                "if (max(v.x, v.y) < 0.4) discard;",
            ],
            ["if (n != 0) o.x = 7 / n;", "if (n != 0) o.x = 7 / n + 0;", "int q = 7 / n; if (n != 0) o.x = q;"],
        ],
    );
}

#[test]
fn variables_and_calls_are_real() {
    assert_tells_apart(
        fragment,
        &[
            ["x = v.y; twice(x); o.y = x;", "o.y = 2.0 * v.y;", "o.y = v.y;"],
            [
                "S s = S(v.xy, float[](v.y, v.z, v.w)), r = s; s.list[n & 1] = 0.0; o.x = r.list[1] + s.list[0];",
                "o.x = v.z + ((n & 1) == 0 ? 0.0 : v.y);",
                "o.x = v.z + v.y;",
            ],
            ["o.x = 1.0; p.x = o.x; o.x = 2.0;", "o.x = 2.0; p.x = 1.0;", "p.x = 2.0; o.x = 1.0;"],
        ],
    );
}

#[test]
fn buffers_are_bytes() {
    assert_tells_apart(
        fragment,
        &[
            ["words[1] = n; words[2] = count;", "pairs[1] = uvec2(n, count);", "pairs[1] = uvec2(count, n);"],
            [
                "words[n & 1] = 5u; count = words[0];",
                "words[n & 1] = 5u; count = pairs[0].y;",
                "count = words[0]; words[n & 1] = 5u;",
            ],
            ["nonuniformEXT int i = n & 1; many[i].own[0] = 1u;", "many[n & 1].own[0] = 1u;", "many[0].own[0] = 1u;"],
            ["count = 1u; count = 2u;", "count = 2u;", "count = 2u; words[0] = 2u;"],
            ["mat4 m = rows; o.x = m[1][2];", "o.x = rows[1][2];", "o.x = rows[2][1];"],
            ["mat4 m = columns; o = m[n & 3];", "o = columns[n & 3];", "o = rows[n & 3];"],
            [
                "count = 1u; if (v.x < 0.5) discard;",
                "count = 1u; if (v.x < 0.5) { o = v; discard; }",
                "if (v.x < 0.5) discard; count = 1u;",
            ],
        ],
    );
}

#[test]
fn a_sample_follows_from_its_operands() {
    assert_tells_apart(
        fragment,
        &[
            [
                "if (n > 1) o = texture(t, v.xy); else o = texture(t, v.zw);",
                "o = texture(t, n > 1 ? v.xy : v.zw);",
                "o = texture(t, n > 1 ? v.zw : v.xy);",
            ],
            [
                "o = texture(t, v.xy * v.z * v.w);",
                "o = texture(t, v.xy * (v.z * v.w));",
                "o = texture(u, v.xy * v.z * v.w);",
            ],
            ["o = texture(t, v.xy) + texture(t, v.xy);", "o = 2.0 * texture(t, v.xy);", "o = 2.0 * texture(t, v.yx);"],
            [
                "o = textureGather(t, v.xy, 1);",
                "o = textureGather(t, v.xy * 1.0, 1);",
                "o = textureGather(t, v.xy, 2);",
            ],
            ["o.xy = dFdx(v.xy);", "o.x = dFdx(v.x); o.y = dFdx(v.y);", "o.xy = dFdy(v.xy);"],
        ],
    );
}

#[test]
fn effects_keep_their_order() {
    let [write, read] = ["imageStore(picture, ivec2(n), v);", "o = imageLoad(picture, ivec2(0));"];
    assert_tells_apart(
        fragment,
        &[
            [&format!("{write} {read}"), &format!("{read} {write} {read}"), &format!("{read} {write}")],
            [
                "atomicAdd(count, 1u); o.x = count;",
                "o.x = count; atomicAdd(count, 1u); o.x = count;",
                "o.x = count; atomicAdd(count, 1u);",
            ],
            ["atomicAdd(words[n & 1], 1u);", "atomicAdd(words[1 & n], 1u);", "atomicAdd(words[0], 1u);"],
            ["atomicAdd(count, 1u);", "atomicAdd(count, 3u - 2u);", ""],
        ],
    );
}

#[test]
fn a_barrier_shows_what_the_workgroup_has_stored() {
    let read = "barrier(); words[i] = near[7u - i];";
    assert_tells_apart(
        compute,
        &[
            [
                &format!("if (i == 0u) for (int k = 0; k < 8; k++) near[k] = 0u; {read}"),
                &format!("near[i] = 0u; {read}"),
                &format!("near[i / 2u] = 0u; {read}"),
            ],
            ["near[i] = i; barrier(); near[i] = 1u;", "near[i] = i; barrier();", "barrier(); near[i] = 1u;"],
        ],
    );
}

#[test]
fn a_task_shader_ends_with_its_payload_and_its_counts() {
    let task = |body: &str| {
        let source = format!(
            "#version 460\n#extension GL_EXT_mesh_shader : require
            layout(binding = 0) uniform U {{ uint n; }}; taskPayloadSharedEXT uint payload;
            void main() {{ payload = 0u; {body} }}"
        );
        common::glsl_with("task", &source, &["--target-env", "vulkan1.3"])
    };
    let emitting = |value, count| format!("payload = {value}; EmitMeshTasksEXT({count}, 1u, 1u);");
    let [before, same] = [emitting("n + n", "n"), emitting("2u * n", "n")];
    assert_tells_apart(task, &[[&before, &same, &emitting("n", "n")], [&before, &same, &emitting("n + n", "1u")]]);
}

#[test]
fn what_is_understood_only_on_constants_means_the_same_on_variables() {
    let insert = |offset| format!("int k = 3; count = bitfieldInsert(count, words[0], {offset}, 4);");
    assert_tells_apart(fragment, &[[&insert("k"), &insert("3"), &insert("4")]]);
}

#[test]
fn a_mix_may_be_spelled_either_way() {
    let body = |mixed| format!("float a = 1e9 * v.x, t = clamp(v.z + 2.0, 0.0, 1.0); o.x = {mixed};");
    assert_tells_apart(fragment, &[[&body("mix(a, v.y, t)"), &body("a + t * (v.y - a)"), &body("mix(v.y, a, t)")]]);
}

#[test]
fn a_branch_that_rounding_decides_is_no_difference() {
    let body = |ratio| format!("atomicAdd(count, 1u); if ({ratio} < 1.0) discard; o = texture(t, v.xy);");
    let wrong = body("v.x / v.x").replace("1u", "2u");
    assert_tells_apart(fragment, &[[&body("v.x / v.x"), &body("v.x * (1.0 / v.x)"), &wrong]]);
}

/// Assembles a case, and the same with one line as version 0.2.0 wrote it.
fn miscompiled(name: &str, environment: &str, right: &str, wrong: &str) -> Option<[Vec<u32>; 2]> {
    let text = std::fs::read_to_string(format!("tests/cases/faults/{name}.spvasm")).unwrap();
    assert!(text.contains(right));
    Some([common::assemble(environment, &text)?, common::assemble(environment, &text.replace(right, wrong))?])
}

#[test]
fn past_miscompiles_are_found() {
    let cases = [
        ("switch-merges-at-loop-header", "spv1.3", "%case %c7 %cont", "%case %x %cont", "gets 100 instead of 7"),
        ("if-merges-at-loop-header", "spv1.3", "%then %i1 %cont", "%then %i %cont", "a loop that does not end"),
        ("volatile-through-pointer", "spv1.6", "%l2 = OpLoad %f %q", "%l2 = OpCopyObject %f %l1", "in place of"),
        ("callback-reads-global", "spv1.6", "OpStore %scale %d", "", "no defined value"),
    ];
    for (name, environment, right, wrong, message) in cases {
        let modules = common::have_current_spirv_tools().then(|| miscompiled(name, environment, right, wrong));
        let Some([before, after]) = modules.flatten() else { return };
        assert!(verdict(&before, &before).unwrap() > 0);
        let found = verdict(&before, &after).unwrap_err().to_string();
        assert!(found.contains(message), "{name}: {found}");
    }
}
