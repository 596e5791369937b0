//! What moves to the host, and what stays.

use eggshade::{Emit, FloatMode, Optimized, Options, Preshader, PreshaderOptions, Program, RuleSet, Target};

use crate::common;

const BLOCKS: &str = "#version 450
    #extension GL_EXT_control_flow_attributes : enable
    layout(binding = 0) uniform Scene { mat4 proj, view, model; vec4 a, b; float time; int count; uint width; } u;
    layout(set = 1, binding = 2) uniform Lights { layout(row_major) mat3x4 turn; vec4 weights[40]; };
    layout(push_constant) uniform Push { layout(offset = 16) float gain; int mode; } push;";

pub fn options(target: &str) -> Options {
    let options = Options::new(Target::load(target).unwrap(), RuleSet::builtin());
    Options { preshader: Some(PreshaderOptions::new(0, 7)), ..options }
}

pub fn limited(max_bytes: u32) -> Options {
    Options { preshader: Some(PreshaderOptions { max_bytes, ..PreshaderOptions::new(0, 7) }), ..options("icl") }
}

pub fn source(stage: &str, body: &str) -> Option<Program> {
    let interface = "layout(location = 0) in vec4 x; layout(location = 0) out vec4 o;";
    let words = common::glsl_with(stage, &format!("{BLOCKS}\n{interface}\nvoid main() {{\n{body}\n}}"), &["-g"])?;
    Some(Program::from_words(&words).unwrap())
}

/// A result that is valid, and that computes the same once its preshader has run.
#[track_caller]
pub fn checked(program: &Program, options: &Options) -> Optimized {
    let optimized = program.optimize(Emit::Spirv, options).unwrap();
    assert_eq!(optimized.outcome.warnings, [""; 0]);
    common::validate(&common::to_words(&optimized.bytes));
    assert!(program.verify(&optimized, options.float).unwrap() > 0);
    let has_block = text(&optimized).contains("Binding 7");
    assert_eq!(has_block, optimized.preshader.is_some());
    optimized
}

/// The instructions of a result, less the source text.
pub fn text(optimized: &Optimized) -> String {
    let text = common::disassemble(&common::to_words(&optimized.bytes)).unwrap_or_default();
    text.split_once("OpName").map(|(_, code)| code.to_owned()).unwrap_or_default()
}

#[track_caller]
fn moves(body: &str, gone: &[&str]) -> Option<Preshader> {
    let program = source("frag", body)?;
    let results = ["rdna2", "icl"].map(|target| checked(&program, &options(target)));
    for optimized in &results {
        let text = text(optimized);
        assert!(optimized.preshader.is_some() && !gone.iter().any(|word| text.contains(word)), "{body}\n{text}");
        assert!(optimized.outcome.after.instructions < optimized.outcome.before.instructions);
    }
    results[1].preshader.clone()
}

#[track_caller]
fn stays(body: &str, options: &Options) {
    let Some(program) = source("frag", body) else { return };
    let plain = program.optimize(Emit::Spirv, &Options { preshader: None, ..options.clone() }).unwrap();
    let optimized = checked(&program, options);
    assert_eq!(optimized.preshader, None, "{body}");
    assert_eq!(optimized.bytes, plain.bytes);
}

fn meanings(preshader: &Preshader) -> Vec<&str> {
    preshader.values().iter().map(|value| &*value.meaning).collect()
}

#[test]
fn floats_move_from_blocks_and_push_constants() {
    let body = "o = x * normalize(u.a) * sin(u.time * push.gain) + turn * u.b.xyz * x.y;";
    let Some(preshader) = moves(body, &["Sin", "Sqrt", "Normalize"]) else { return };
    let inputs: Vec<String> = preshader.inputs().iter().map(|it| format!("{}: {}", it.block, it.size)).collect();
    assert_eq!(inputs, ["set 0, binding 0: 228", "set 1, binding 2: 60", "the push constants: 20"]);
    assert_eq!(preshader.output().size, 32);
    assert!(meanings(&preshader).contains(&"(turn * u.b.xyz).z"), "{:?}", meanings(&preshader));
}

#[test]
fn regrouping_makes_more_of_the_shader_uniform() {
    let Some(preshader) = moves("o = u.proj * (u.view * (u.model * x));", &[]) else { return };
    assert_eq!(preshader.output().size, 64);
    let value = preshader.values().iter().find(|value| value.meaning == "(u.proj * u.view * u.model)[2].y");
    assert_eq!(value.map(|value| value.line), Some(Some(8)), "{:?}", meanings(&preshader));
    let Some(preshader) = moves("o = u.a * x * u.b * push.gain;", &[]) else { return };
    assert_eq!(preshader.values().len(), 4);
}

#[test]
fn integers_and_conditions_move() {
    let body = "bool on = u.a.x < u.a.y && u.count % 3 == push.mode || u.width / uint(u.count) > 2u;
                o = on ? x : x.wzyx * float(u.count / 7 + int(u.time));";
    moves(body, &["OpUDiv", "OpSDiv", "OpSMod", "OpLogicalAnd", "OpConvertFToS"]);
}

#[test]
fn a_uniform_index_is_followed() {
    moves("o = x * exp(weights[u.count & 31] + weights[u.width & 7u].y);", &["Exp"]);
}

#[test]
fn a_branch_that_uniforms_decide_moves() {
    let body = "vec4 k;
        switch (push.mode) {
            case 1: k = sin(u.a) * cos(u.b) * exp(u.a); break;
            case 2: if (x.x > 0.9) discard; k = u.view * u.model * u.a; break;
            default: if (u.time > 0.5) k = sqrt(abs(u.proj * u.a)); else k = normalize(u.model * u.b);
        }
        o = x * k;";
    moves(body, &["Sin", "Sqrt", "OpPhi"]);
}

#[test]
fn a_loop_that_uniforms_decide_moves() {
    let sum = "vec4 sum = vec4(0.0); for (int i = 0; i < min(u.count, 40); i++) sum += sin(weights[i]); o = x * sum;";
    moves(sum, &["Sin", "OpLoopMerge"]);
    let nested = "float sum = 0.0; int i = 0;
        if (push.mode > 0) for (; i < min(u.count, 9); i++) {
            if (weights[i].x > 0.8) break;
            for (int j = i; j < min(int(u.width), 9); j++) { if (j == 2) continue; sum += exp(weights[i + j].y); }
        }
        o = x * sum + float(i);";
    moves(nested, &["Exp", "OpLoopMerge"]);
}

#[test]
fn a_loop_keeps_what_changes_from_trip_to_trip() {
    let body = "float scale = u.time; o = x;
        for (int i = 0; i < min(u.count, 9); i++) { scale = sin(scale); o = o * scale + normalize(u.a); }
        o *= cos(scale);";
    moves(body, &["Cos", "Sqrt", "Normalize"]);
}

#[test]
fn the_host_runs_no_loop_that_the_shader_may_skip() {
    let endless = "float t = u.time; while (t < 9.0) t = t * 2.0 + sin(t) * u.a.x; o = x * t;";
    let Some(program) = source("frag", &format!("if (x.x > 2.0) {{ {endless} }}")) else { return };
    assert_eq!(program.optimize(Emit::Spirv, &options("icl")).unwrap().preshader, None);
    let Some(program) = source("frag", &format!("if (u.time > 0.0) {{ {endless} }}")) else { return };
    let preshader = program.optimize(Emit::Spirv, &options("icl")).unwrap().preshader.unwrap();
    assert!(preshader.to_c().contains("while"));
    // With all zeros the loop would never end.
    assert_eq!(crate::host::evaluate(&preshader, &[0; 64]), [0; 4]);
}

#[test]
fn precise_and_protected_work_stays() {
    let icl = options("icl");
    stays("precise vec4 k = u.a * u.b * u.time + u.a * u.a; o = x * k;", &icl);
    stays("o = x * ((u.a + 12582912.0) - 12582912.0);", &icl);
    stays("o = u.proj * u.view * x / u.a;", &Options { float: FloatMode::Exact, ..icl });
    let Some(program) = source("frag", "o = x * fract(sin(u.a * u.time) * 43758.5) * normalize(u.b);") else { return };
    assert!(text(&checked(&program, &options("icl"))).contains("Sin"));
}

#[test]
fn a_shader_that_gains_too_little_gets_none() {
    stays("o = x + u.a * u.b;", &options("icl"));
    stays("o = x * (u.time * push.gain);", &options("rdna2"));
    stays("o = x * normalize(u.a);", &options("adreno"));
}

#[test]
fn the_most_valuable_values_go_in_first() {
    let body = "o = x * (u.a + u.b) + x.yzwx * sin(exp(sqrt(abs(u.proj[0])))) + x.zwxy * (u.a - u.view[0]);";
    let Some(program) = source("frag", body) else { return };
    let optimized = checked(&program, &limited(16));
    assert!(!text(&optimized).contains("Sin"));
    assert_eq!(optimized.preshader.unwrap().output().size, 16);
    assert_eq!(checked(&program, &limited(256)).preshader.unwrap().output().size, 48);
}

#[test]
fn a_taken_binding_is_refused_by_name() {
    let Some(program) = source("frag", "o = x;") else { return };
    for (set, binding, name) in [(0, 0, "`u`"), (1, 2, "`Lights`")] {
        let options = Options { preshader: Some(PreshaderOptions::new(set, binding)), ..Options::default() };
        let message = program.optimize(Emit::Spirv, &options).unwrap_err().to_string();
        assert!(message.contains(&format!("set {set}, binding {binding} is taken by {name}")), "{message}");
    }
}

#[test]
fn verifying_runs_the_preshader() {
    let Some(program) = source("frag", "o = x * sin(u.a);") else { return };
    let mut optimized = checked(&program, &options("icl"));
    let wrong = optimized.preshader.unwrap().to_json().replace("fsin", "fcos");
    optimized.preshader = Some(Preshader::from_json(&wrong).unwrap());
    assert!(program.verify(&optimized, FloatMode::Default).is_err());
}

#[test]
fn advice_is_in_the_sources_names_and_lines() {
    let Some(program) = source("vert", "gl_Position = u.proj * u.view * x;\no = x * normalize(u.a);") else { return };
    let advice = program.preshader_advice(&Options { preshader: None, ..options("icl") }).unwrap().to_string();
    assert!(advice.starts_with("line 8: `u.proj * u.view` is the same for every vertex: 6"), "{advice}");
    assert!(advice.contains("line 9: `normalize(u.a)`") && advice.contains("a block of 80 bytes"), "{advice}");
    assert_eq!(source("vert", "gl_Position = u.proj * x;").unwrap().preshader_advice(&Options::default()), None);
}
