//! Running shaders on whatever Vulkan device there is. No test here depends on how long anything takes.
#![cfg(feature = "vulkan")]

mod common;

use common::{Ran, Scratch};
use eggshade::internals::tools::measure::{Estimated, Timing, Vulkan};

/// Shaders for each stage, in which `X` stands for a float expression of `x`.
const VERTEX: &str = "
    layout(location=0) in vec3 p; layout(location=1) in ivec2 n; layout(location=2) in mat2 m;
    layout(binding=0) uniform U { layout(row_major) mat4x3 view; float weights[9]; };
    layout(location=0) out Block { mat2 turned; flat int id; } o; layout(location=3) out float last[2];
    void main() {
        float x = p.x * weights[n.x];
        gl_Position = vec4(view * vec4(p, 1), 1); o.turned = m * m; o.id = n.y + gl_VertexIndex; last[0] = 0;
        if (n.y < 3) { last[1] = x; return; }
        last[1] = X;
    }";
const POSITION: &str = "layout(location=0) in float x; void main() { gl_Position = vec4(1, 2, X, 1); }";
const FRAGMENT: &str = "
    layout(location=0) in vec3 uv; layout(location=2) flat in int which;
    layout(location=0) out uvec2 id; layout(location=2) out vec4 colour;
    layout(binding=0) uniform sampler2D plain[2]; layout(binding=1) uniform samplerCube cube;
    layout(set=1, binding=0) uniform texture2DArray depths; layout(set=1, binding=1) uniform samplerShadow comparing;
    layout(binding=2) uniform usampler3D volume; layout(binding=3) uniform sampler2DMS samples;
    layout(binding=4, input_attachment_index=1) uniform subpassInput earlier; layout(binding=5) uniform samplerBuffer texels;
    layout(push_constant) uniform P { vec2 scale; };
    float shadow(texture2DArray t, samplerShadow s) { return texture(sampler2DArrayShadow(t, s), vec4(uv, 0.5)); }
    void main() {
        float x = texture(plain[1], uv.xy * scale).x + texture(cube, uv).y + shadow(depths, comparing);
        x += texelFetch(samples, ivec2(1), 2).x + subpassLoad(earlier).x + texelFetch(texels, which).x;
        id = texture(volume, uv).xy + which; colour = vec4(uv, X);
        if (gl_FragCoord.x < 2) discard;
    }";
const DEPTH: &str = "layout(location=0) in float x; void main() { gl_FragDepth = X; }";
const COMPUTE: &str = "
    layout(local_size_x_id=0) in; struct Item { vec3 p; uint n; };
    layout(binding=0) buffer B { float scale; Item items[]; };
    void main() { uint i = gl_GlobalInvocationID.x; float x = items[i].p.x * scale; items[i].n++; items[i].p.z = X; }";
const IMAGE: &str = "
    layout(local_size_x=4, local_size_y=4) in;
    layout(binding=0, rgba16f) uniform image2D source; layout(binding=1, rgba8) uniform image2D target;
    void main() { ivec2 at = ivec2(gl_GlobalInvocationID); float x = imageLoad(source, at).x; imageStore(target, at, vec4(X)); }";
const SHADERS: [(&str, &str); 6] = [
    ("buffer.comp", COMPUTE),
    ("colour.frag", FRAGMENT),
    ("depth.frag", DEPTH),
    ("image.comp", IMAGE),
    ("position.vert", POSITION),
    ("varying.vert", VERTEX),
];

fn scratch() -> Option<Scratch> {
    let has_device = Vulkan::load().and_then(|vulkan| vulkan.devices()).is_ok_and(|devices| !devices.is_empty());
    if !has_device {
        common::skip("there is no Vulkan device");
    }
    (has_device && common::have("glslangValidator")).then(Scratch::new)
}

fn write(scratch: &Scratch, path: &str, source: &str, flags: &[&str]) {
    let words = common::glsl_with(path.rsplit('.').next().unwrap(), &format!("#version 450\n{source}"), flags).unwrap();
    scratch.write(&format!("{path}.spv"), common::to_bytes(&words));
}

fn write_all(scratch: &Scratch, directory: &str, expression: &str, flags: &[&str]) {
    for (name, source) in SHADERS {
        write(scratch, &format!("{directory}/{name}"), &source.replace('X', expression), flags);
    }
}

/// The cells of one column of the CSV on standard output.
fn column(ran: &Ran, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(&ran.stdout[..]);
    let at = reader.headers().unwrap().iter().position(|title| title == name).expect(name);
    reader.records().map(|record| record.unwrap()[at].to_owned()).collect()
}

fn assert_intervals(ran: &Ran, name: &str) {
    let figures = |suffix| column(ran, &format!("{name}{suffix}")).into_iter().map(|cell| cell.parse::<f64>().unwrap());
    for ((low, value), high) in figures("_low").zip(figures("")).zip(figures("_high")) {
        assert!(0.0 < low && low <= value && value <= high && high.is_finite(), "{}", ran.text());
    }
}

#[test]
fn outputs_agree_up_to_rounding_in_every_stage() {
    let Some(scratch) = scratch() else { return };
    write_all(&scratch, "before", "(x * 0.3 + x * 0.4)", &[]);
    write_all(&scratch, "after", "(x * 0.7)", &["--target-env", "vulkan1.2"]);
    let ran = scratch.eggshade("measure --run --side 16 before after").ok();
    assert_eq!(column(&ran, "outputs"), ["agree"; SHADERS.len()], "{}", ran.text());
    assert_eq!(column(&ran, "stage"), ["compute", "fragment", "fragment", "compute", "vertex", "vertex"]);
    assert_intervals(&ran, "speedup");
}

#[test]
fn a_wrong_result_is_found_in_every_kind_of_output() {
    let Some(scratch) = scratch() else { return };
    write_all(&scratch, "before", "(x * 0.7)", &[]);
    write_all(&scratch, "after", "(x * 0.6)", &[]);
    let ran = scratch.eggshade("report --run --side 16 before after --format csv").ends_with(1);
    let places = ["binding 0", "colour output 2", "the depth", "binding 1", "vertex outputs", "vertex outputs"];
    let outputs = column(&ran, "outputs");
    assert_eq!(outputs.len(), places.len(), "{}", ran.stderr);
    for ((cell, place), (name, _)) in outputs.iter().zip(places).zip(SHADERS) {
        assert!(cell.starts_with("differ") && cell.contains(place) && ran.stderr.contains(name), "{cell}");
    }
}

#[test]
fn a_shader_that_magnifies_rounding_agrees_and_one_that_writes_nothing_is_unknown() {
    let Some(scratch) = scratch() else { return };
    for (side, scaled) in [("before", "x * 0.3 + x * 0.4"), ("after", "x * 0.7")] {
        write(
            &scratch,
            &format!("{side}/hash.comp"),
            &COMPUTE.replace('X', &format!("sin(({scaled}) * 43758.5)")),
            &[],
        );
        write(&scratch, &format!("{side}/idle.comp"), "void main() {}", &[]);
    }
    let ran = scratch.eggshade("measure --run --side 16 before after").ok();
    assert_eq!(column(&ran, "outputs"), ["agree", "unknown: no finite value was written"]);
}

#[test]
fn a_shader_that_hangs_is_stopped_and_named() {
    // A real GPU would have to be reset.
    let is_software =
        Vulkan::load().and_then(|vulkan| vulkan.devices()).is_ok_and(|all| all.iter().any(|one| one.is_software));
    let Some(scratch) = scratch().filter(|_| is_software) else { return };
    // lavapipe ends a loop after 65,535 trips, so it also takes a million invocations to keep it busy.
    let endless = "layout(binding=0) buffer B { uint n; uint sum; };
        void main() { while (n > 0) while (n > 0) while (n > 0) atomicAdd(sum, 1); }";
    let ending = endless.replace("while", "if");
    write(&scratch, "before/stuck.comp", &ending, &[]);
    write(&scratch, "after/stuck.comp", endless, &[]);
    let ran = scratch.eggshade("measure --run --device llvmpipe --side 1024 --timeout 10 before after").ends_with(1);
    assert!(ran.stderr.contains("after/stuck.comp.spv: stopped while running `main`"), "{}", ran.stderr);
}

#[test]
fn times_of_two_runs_can_be_reported_and_a_shader_that_cannot_run_is_named() {
    let Some(scratch) = scratch() else { return };
    write(&scratch, "some/fine.vert", &POSITION.replace('X', "x"), &[]);
    let addressed = "#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer R { float x; }; layout(push_constant) uniform P { R r; }; void main() { r.x = 1; }";
    write(&scratch, "some/addressed.comp", addressed, &[]);
    let ran = scratch.eggshade("measure --run --side 16 some").ends_with(1);
    assert!(ran.stderr.contains("addressed.comp.spv") && ran.stderr.contains("by address"), "{}", ran.stderr);
    assert_eq!(column(&ran, "shader"), ["fine.vert.spv"]);
    assert_intervals(&ran, "time");
    scratch.write("times.csv", &ran.stdout);
    assert!(scratch.eggshade("report times.csv times.csv").ok().text().contains("total time in shared programs"));
}

#[cfg(feature = "wgsl")]
#[test]
fn entry_points_that_share_a_binding_each_run_on_their_own_resources() {
    let Some(scratch) = scratch() else { return };
    let source = "@group(0) @binding(0) var t: texture_2d<f32>;
        @group(0) @binding(0) var<storage, read_write> d: array<f32>;
        @group(0) @binding(1) var<storage, read_write> o: array<f32>;
        @compute @workgroup_size(64) fn a(@builtin(global_invocation_id) g: vec3u) { o[g.x] = textureLoad(t, g.xy, 0).x; }
        @compute @workgroup_size(64) fn b(@builtin(global_invocation_id) g: vec3u) { d[g.x] = d[g.x] * 2.0 + o[g.y]; }";
    scratch.write("two.wgsl", source);
    let ran = scratch.eggshade("report two.wgsl --run --side 16 --format csv").ok();
    assert_eq!([column(&ran, "entry_point"), column(&ran, "outputs")], [["a", "b"], ["agree"; 2]]);
}

#[test]
fn the_driver_can_choose_by_time() {
    let Some(scratch) = scratch() else { return };
    let ran =
        scratch.eggshade("opt shaders/light.frag.spv -o out.spv --driver --run --side 16 --effort low --verify").ok();
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    common::validate(&common::to_words(&scratch.read("out.spv")));
    scratch.eggshade("opt shaders/light.frag.spv -o out.spv --run").ends_with(2);
}

#[test]
fn the_interval_of_a_median_has_the_ranks_of_the_sign_test() {
    for (count, low, high) in [(6, 1, 6), (10, 2, 9), (30, 10, 21)] {
        let found = Estimated::median((1..=count).rev().map(f64::from).collect());
        assert_eq!(found, Estimated { value: f64::from(count + 1) / 2.0, low: low.into(), high: high.into() });
    }
}

#[test]
fn a_drifting_clock_and_an_interrupted_round_do_not_move_a_speed_up() {
    let before: Vec<f64> = (1..=30).map(f64::from).collect();
    let mut after: Vec<f64> = before.iter().map(|time| time / 2.0).collect();
    after[7] *= 100.0;
    let timing =
        Timing { entry_point: "main".into(), stage: "vertex".into(), rounds: vec![before, after], agreement: None };
    assert_eq!(timing.speedup(), Estimated { value: 2.0, low: 2.0, high: 2.0 });
}
