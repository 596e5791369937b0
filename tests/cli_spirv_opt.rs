//! eggshade in the place of spirv-opt.
#![cfg(feature = "cli")]

mod common;

use std::collections::BTreeSet;

use common::{Scratch, to_bytes, to_words};
use eggshade::internals::front::spirv::instructions;
use spirv::Op;

#[test]
fn spirv_opts_flags_do_the_same_job_in_silence() {
    let scratch = Scratch::new();
    let expected = scratch.eggshade("opt shaders/mesh.vert.spv").ok().stdout;
    for command in [
        "eggshade -O shaders/mesh.vert.spv -o -",
        "eggshade shaders/mesh.vert.spv -o out.spv -O -O && cat out.spv",
        "eggshade -O - -o - <shaders/mesh.vert.spv",
        "eggshade -o - -O <shaders/mesh.vert.spv",
        "eggshade --target-env=vulkan1.1 --preserve-bindings --preserve-spec-constants --preserve-interface \
         --skip-validation --relax-block-layout --scalar-block-layout --skip-block-layout \
         --workgroup-scalar-block-layout -O shaders/mesh.vert.spv -o -",
        "eggshade --merge-return --inline-entry-points-exhaustive --scalar-replacement shaders/mesh.vert.spv \
         --scalar-replacement=100 --loop-unroll-partial 2 --loop-fusion=5 --ccp --ccp --validate-after-all -o -",
    ] {
        let ran = scratch.bash(command).ok();
        assert!(ran.stdout == expected && ran.stderr.is_empty(), "{command}: {}", ran.stderr);
    }
}

#[test]
fn a_pass_that_we_cannot_honour_is_refused_by_name() {
    let scratch = Scratch::new();
    for (flag, more) in
        [("--graphics-robust-access", ""), ("--switch-descriptorset", "=0:1"), ("--new-pass", ""), ("-O3", "")]
    {
        let ran = scratch.eggshade(&format!("-O {flag}{more} shaders/mesh.vert.spv -o out.spv")).ends_with(2);
        assert!(ran.stderr.contains(&format!("no `{flag}`")), "{}", ran.stderr);
    }
    assert!(!scratch.path("out.spv").exists());
}

#[test]
fn every_flag_of_the_installed_spirv_opt_is_taken_or_refused_for_a_reason() {
    if !common::have("spirv-opt") {
        return;
    }
    let help = common::run(std::process::Command::new("spirv-opt").arg("--help"), &[]).text();
    let names = help.lines().filter_map(|line| line.strip_prefix("  --")?.split([' ', '=', '[']).next());
    let mut seen = 0;
    for name in names {
        let message = common::eggshade(&["-O", &format!("--{name}"), "--help"]).stderr;
        assert!(!message.contains("has no") || message.contains(", which "), "{message}");
        seen += 1;
    }
    assert!(seen > 60, "{help}");
}

#[test]
fn a_configuration_file_stands_for_its_flags() {
    let scratch = Scratch::new();
    scratch.write("my passes.cfg", "\u{feff}# Don't inline\r\n--ccp\t--scalar-replacement=0\r\n\r\n-Os --strip-debug");
    scratch.write("nested.cfg", "-Oconfig=nested.cfg");
    scratch.write("bad.cfg", "--relax-float-ops");
    let with = |flags: &str| scratch.bash(&format!("eggshade {flags} shaders/mesh.vert.spv -o -"));
    assert!(with("'-Oconfig=my passes.cfg'").ok().stdout == with("-Os --strip-debug").ok().stdout);
    for (file, status, cause) in [("nested", 1, "nested.cfg"), ("absent", 1, "absent.cfg"), ("bad", 2, "precision")] {
        let message = with(&format!("-Oconfig={file}.cfg")).ends_with(status).stderr;
        assert!(message.contains(cause), "{message}");
    }
}

/// Runs a call in spirv-opt's style, whose result must be valid.
fn call(module: &[u32], flags: &[&str]) -> Vec<u32> {
    let words = to_words(&common::run(common::binary().args(flags).args(["-o", "-"]), &to_bytes(module)).ok().stdout);
    common::validate(&words);
    words
}

fn mesh() -> Vec<u32> {
    to_words(include_bytes!("../examples/shaders/mesh.vert.spv"))
}

/// A module's words from its first function on.
fn code(module: &[u32]) -> &[u32] {
    &module[instructions(module).find(|inst| inst.op() == Some(Op::Function)).unwrap().offset..]
}

fn opcodes(module: &[u32]) -> Vec<Option<Op>> {
    instructions(module).map(|inst| inst.op()).collect()
}

#[test]
fn a_call_that_only_strips_changes_no_code() {
    let (input, strip) = (mesh(), "--strip-debug");
    for flags in
        [&[strip][..], &["--strip-reflect", "--target-env=vulkan1.1", "--skip-validation"], &["--freeze-spec-const"]]
    {
        assert!(code(&call(&input, flags)) == code(&input), "{flags:?}");
    }
    assert!(!opcodes(&call(&input, &[strip])).contains(&Some(Op::Name)));
    let optimized = call(&input, &["-O", strip]);
    assert!(code(&optimized) != code(&input));
    for flag in ["--loop-unroll", "--legalize-hlsl", "--target=generic"] {
        assert!(call(&input, &[strip, flag]) == optimized, "{flag}");
    }
}

#[test]
fn hlsl_is_legalized() {
    let source = "Texture2D t; SamplerState s; struct Both { Texture2D image; SamplerState state; };
        float4 fetch(Both both, float2 uv) { return both.image.Sample(both.state, uv); }
        float4 main(float2 uv : TEXCOORD) : SV_Target { Both both = { t, s }; return fetch(both, uv); }";
    let Some(input) = common::glsl_with("frag", source, &["-D", "-Od", "-e", "main"]) else { return };
    let has_structure = |module: &[u32]| opcodes(module).contains(&Some(Op::TypeStruct));
    assert!(has_structure(&input) && !has_structure(&call(&input, &["--legalize-hlsl"])));
}

#[test]
fn compact_ids_are_those_that_spirv_opt_gives() {
    let source = "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        layout(binding = 0) uniform sampler2D t;
        layout(constant_id = 1) const int N = 3;
        layout(location = 0) flat in ivec2 i;
        layout(location = 0) out vec4 o;
        void main() {
            float a[N * 2];
            for (int k = 0; k < N * 2; k++) a[k] = textureLodOffset(t, vec2(k), 1.0, ivec2(1)).x;
            switch (i.x) { case 1: o = vec4(a[i.y]); break; case 40: o = vec4(int64_t(i.y) << 35); break; default: discard; }
        }";
    let wide_switch = "OpCapability Shader OpCapability Int64 OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid %fn = OpTypeFunction %void %long = OpTypeInt 64 0 %7 = OpConstant %long 7
        %main = OpFunction %void None %fn %entry = OpLabel OpSelectionMerge %end None OpSwitch %7 %end 2 %b 3 %a
        %a = OpLabel OpBranch %end %b = OpLabel OpBranch %end %end = OpLabel OpReturn OpFunctionEnd";
    let (Some(glsl), Some(assembled)) = (common::glsl("frag", source), common::assemble("vulkan1.0", wide_switch))
    else {
        return;
    };
    for input in [call(&glsl, &["-O"]), glsl, assembled] {
        let mut spirv_opt = std::process::Command::new("spirv-opt");
        let expected =
            to_words(&common::run(spirv_opt.args(["--compact-ids", "-o", "-"]), &to_bytes(&input)).ok().stdout);
        let compacted = call(&input, &["--compact-ids"]);
        assert!(compacted[3..] == expected[3..], "{:?}", common::disassemble(&compacted));
    }
}

#[test]
fn the_id_bound_is_met_or_the_call_fails() {
    let least = call(&mesh(), &["-O", "--compact-ids"])[3];
    assert!(call(&mesh(), &["-O"])[3] > least);
    assert_eq!(call(&mesh(), &["-O", &format!("--max-id-bound={least}")])[3], least);
    let scratch = Scratch::new();
    let ran = scratch.eggshade(&format!("-O --max-id-bound={} shaders/mesh.vert.spv -o out.spv", least - 1));
    assert!(ran.ends_with(1).stderr.contains("id bound") && !scratch.path("out.spv").exists());
}

#[test]
fn specialization_constants_get_defaults_and_are_frozen() {
    let source = "#version 450
        layout(constant_id = 1) const int A = 3; layout(constant_id = 2) const float B = 1.5;
        layout(location = 0) out vec2 o; void main() { o = vec2(A, B); }";
    let Some(input) = common::glsl("frag", source) else { return };
    let set = ["--set-spec-const-default-value", "1:-70  9:1", "--set-spec-const-default-value=2:0.25"];
    for (freeze, op) in [(&[][..], "OpSpecConstant"), (&["--freeze-spec-const"], "OpConstant")] {
        let Some(text) = common::disassemble(&call(&input, &[&set, freeze].concat())) else { return };
        assert!(text.contains(&format!("{op} %int -70")) && text.contains(&format!("{op} %float 0.25")), "{text}");
        assert_eq!(text.contains("SpecId"), freeze.is_empty());
    }
    common::eggshade(&["--set-spec-const-default-value", "1=2", "-o", "-"]).ends_with(2);
}

#[test]
fn unused_variables_go_only_on_request() {
    let source = "#version 450
        layout(binding = 0) uniform Used { float a; } used;
        layout(binding = 1) uniform IdleBlock { float b[2]; } idle_buffer;
        layout(binding = 2) uniform sampler2D idle_image;
        layout(push_constant) uniform IdleConstants { float c; } idle_push;
        layout(location = 0) in float v;
        layout(location = 1) in float idle_input;
        layout(location = 2) sample in float idle_per_sample;
        layout(location = 0) out float o;
        layout(location = 1) out float idle_output;
        float never_called() { return idle_push.c; }
        void main() { o = used.a * v; }";
    let bindings = "IdleBlock IdleConstants idle_buffer idle_image";
    for compiler_flags in [&["--keep-uncalled"][..], &["--target-env", "vulkan1.3", "-gV"]] {
        let Some(input) = common::glsl_with("frag", source, compiler_flags) else { return };
        for (flags, expected) in [
            ("-O", format!("{bindings} idle_input idle_output idle_per_sample idle_push")),
            ("--strip-unused", "idle_output idle_per_sample".into()),
            ("-O --strip-unused --preserve-interface", "idle_input idle_output idle_per_sample".into()),
            ("--strip-unused --preserve-bindings", format!("{bindings} idle_output idle_per_sample idle_push")),
            ("--remove-unused-interface-variables", format!("{bindings} idle_per_sample idle_push")),
        ] {
            let result = call(&input, &flags.split(' ').collect::<Vec<_>>());
            let names = instructions(&result).filter(|inst| inst.op() == Some(Op::Name));
            let names: BTreeSet<_> =
                names.map(|inst| eggshade::internals::front::spirv::string(&inst.words[2..])).collect();
            let idle: Vec<_> = names.into_iter().filter(|name| name.to_lowercase().starts_with("idle")).collect();
            assert_eq!(idle.join(" "), expected, "{flags} after {compiler_flags:?}");
        }
    }
}

#[test]
fn each_entry_point_lists_only_the_variables_that_it_reaches() {
    let text = "OpCapability Shader OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %reads \"a\" %in OpEntryPoint Vertex %idle \"b\" %in OpDecorate %in Location 0
        %void = OpTypeVoid %fn = OpTypeFunction %void %float = OpTypeFloat 32
        %pointer = OpTypePointer Input %float %in = OpVariable %pointer Input
        %callee = OpFunction %void None %fn %1 = OpLabel %x = OpLoad %float %in OpReturn OpFunctionEnd
        %reads = OpFunction %void None %fn %2 = OpLabel %y = OpFunctionCall %void %callee OpReturn OpFunctionEnd
        %idle = OpFunction %void None %fn %3 = OpLabel OpReturn OpFunctionEnd";
    let Some(input) = common::assemble("vulkan1.0", text) else { return };
    let result = call(&input, &["--remove-unused-interface-variables"]);
    let entry_points = instructions(&result).filter(|inst| inst.op() == Some(Op::EntryPoint));
    assert_eq!(entry_points.map(|inst| inst.words[4..].len()).collect::<Vec<_>>(), [1, 0]);
}

#[test]
fn a_time_report_names_each_step() {
    let ran = Scratch::new().eggshade("-O --time-report shaders/mesh.vert.spv -o out.spv").ok();
    let steps: Vec<_> = ran.stderr.lines().map(|line| line.split_once(" ms  ").unwrap().1).collect();
    assert_eq!(steps, ["load the rules and the cost model", "read", "optimize and write"]);
}

#[test]
fn a_flag_of_our_own_is_not_taken_for_a_pass() {
    for (flag, advice) in [("--targt", "`--target`?"), ("--emit", "eggshade opt --emit"), ("-q", "eggshade opt -q")] {
        let message = common::eggshade(&["-O", flag, "in.spv", "-o", "out.spv"]).ends_with(2).stderr;
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
fn an_environment_refuses_a_later_version() {
    let scratch = Scratch::new();
    let mut words = to_words(&scratch.read("shaders/mesh.vert.spv"));
    words[1] = 0x1_0300;
    scratch.write("new.spv", to_bytes(&words));
    let refusal = scratch.eggshade("-O --target-env=vulkan1.0 new.spv -o -").ends_with(1).stderr;
    assert!(refusal.contains("SPIR-V 1.3"), "{refusal}");
    assert_eq!(to_words(&scratch.eggshade("-O --target-env=spv1.6 new.spv -o -").ok().stdout)[1], words[1]);
    scratch.eggshade("-O --target-env=vulkan9 new.spv -o -").ends_with(2);
}

#[test]
fn each_strip_flag_removes_its_own_part() {
    let source = std::fs::read_to_string("examples/shaders/light.frag").unwrap();
    let Some(words) = common::glsl_with("frag", &source, &["-gV"]) else { return };
    let scratch = Scratch::new();
    scratch.write("debug.spv", to_bytes(&words));
    for (flag, names, debug_info) in
        [("-O", true, true), ("--strip-debug", false, false), ("--strip-nonsemantic", true, false)]
    {
        let result = to_words(&scratch.eggshade(&format!("-O {flag} debug.spv -o -")).ok().stdout);
        let Some(text) = common::disassemble(&result) else { return };
        assert_eq!((text.contains("OpName"), text.contains("DebugLine")), (names, debug_info), "{flag}");
    }
}

#[test]
fn small_output_is_valid_and_no_larger_than_the_input() {
    let scratch = Scratch::new();
    for shader in ["shaders/mesh.vert.spv", "shaders/light.frag.spv"] {
        let small = scratch.eggshade(&format!("-Os {shader} -o -")).ok().stdout;
        assert!(small.len() <= scratch.read(shader).len(), "{shader}: {} bytes", small.len());
        common::validate(&to_words(&small));
    }
}
