//! eggshade in the place of spirv-opt.
#![cfg(feature = "cli")]

mod common;

use common::{Scratch, to_bytes, to_words};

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
    ] {
        let ran = scratch.bash(command).ok();
        assert!(ran.stdout == expected && ran.stderr.is_empty(), "{command}: {}", ran.stderr);
    }
}

#[test]
fn a_pass_that_we_lack_is_refused_by_name() {
    let scratch = Scratch::new();
    for flag in ["--legalize-hlsl", "--loop-unroll", "-Oconfig=passes.txt", "--freeze-spec-const"] {
        let ran = scratch.eggshade(&format!("-O {flag} shaders/mesh.vert.spv -o out.spv")).ends_with(2);
        assert!(ran.stderr.contains(&format!("no `{flag}`")), "{}", ran.stderr);
    }
    assert!(!scratch.path("out.spv").exists());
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
