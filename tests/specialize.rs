//! Baking specialization constants.

mod common;

use eggshade::{Options, Setting, Specialization, SpecializeError, optimize};

const KERNEL: &str = "#version 450
    layout(local_size_x_id = 7, local_size_y = 2) in;
    layout(constant_id = 0) const int TAPS = 1;
    layout(constant_id = 1) const float GAIN = 1.0;
    layout(constant_id = 2) const bool CLAMPS = true;
    layout(constant_id = 3) const uint MASK = 1;
    const int BOTH_SIDES = TAPS * 2 + 1;
    shared float tile[BOTH_SIDES];
    layout(binding = 0) buffer Data { float data[]; };
    void main() {
        tile[gl_LocalInvocationIndex % BOTH_SIDES] = data[gl_GlobalInvocationID.x & MASK];
        barrier();
        float sum = 0.0;
        for (int i = 0; i < BOTH_SIDES; i++) sum += tile[i] * GAIN;
        if (CLAMPS) sum = sqrt(sum);
        data[gl_WorkGroupSize.x] = sum;
    }";

fn settings(texts: &[&str]) -> Vec<Setting> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

fn baking(texts: &[&str]) -> Specialization {
    Specialization { baked: settings(texts), ..Specialization::default() }
}

/// The valid result, as text with single spaces.
fn specialized(words: &[u32], specialization: &Specialization) -> Option<String> {
    let result = specialization.apply(words).unwrap();
    assert_eq!(result.unused, []);
    common::validate(&result.words);
    common::validate(&optimize(&result.words, &Options::default()).unwrap().0);
    Some(common::disassemble(&result.words)?.split_whitespace().collect::<Vec<_>>().join(" ") + " ")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(&format!("{part} ")), "no `{part}` in {text}");
    }
}

#[test]
fn a_constant_is_baked_by_id_or_name_with_all_that_follows_from_it() {
    let Some(words) = common::glsl("comp", KERNEL) else { return };
    let Some(text) = specialized(&words, &baking(&["TAPS=1", "0=4", "GAIN=-0.5", "CLAMPS=false"])) else { return };
    let constants = ["%BOTH_SIDES = OpConstant %int 9", "%GAIN = OpConstant %float -0.5", "%CLAMPS = OpConstantFalse"];
    assert_has(&text, &constants);
    assert_has(&text, &["%MASK = OpSpecConstant %uint 1", "SpecId 3", "SpecId 7"]);
    assert_eq!(text.matches("SpecId").count(), 2);
}

#[test]
fn a_baked_workgroup_size_becomes_the_execution_mode() {
    for environment in ["vulkan1.0", "vulkan1.3"] {
        let Some(words) = common::glsl_with("comp", KERNEL, &["--target-env", environment]) else { return };
        let Some(text) = specialized(&words, &baking(&["7=0x40"])) else { return };
        assert_has(&text, &["OpExecutionMode %main LocalSize 64 2 1"]);
        assert!(!text.contains("SpecId 7") && !text.contains("OpSpecConstantComposite"), "{text}");
    }
}

#[test]
fn a_new_default_stays_open_until_it_is_frozen() {
    let Some(words) = common::glsl("comp", KERNEL) else { return };
    let open = Specialization { defaults: settings(&["0=3", "2=0", "99=1"]), ..Specialization::default() };
    let Some(text) = specialized(&words, &open) else { return };
    assert_has(&text, &["%TAPS = OpSpecConstant %int 3", "%CLAMPS = OpSpecConstantFalse", "SpecId 0"]);
    let Some(text) = specialized(&words, &Specialization { freeze: true, ..open }) else { return };
    assert_has(&text, &["%BOTH_SIDES = OpConstant %int 7", "%GAIN = OpConstant %float 1"]);
    assert!(!text.contains("Spec"), "{text}");
}

#[test]
fn vectors_and_every_width_fold() {
    let source = r#"OpCapability Shader
        OpCapability Int16
        OpCapability Int64
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpName %wide "wide"
        OpName %picked "picked"
        OpName %shifted "shifted"
        OpName %above "above"
        OpName %undefined "undefined"
        OpDecorate %short SpecId 0
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %bool = OpTypeBool
        %i16 = OpTypeInt 16 1
        %i64 = OpTypeInt 64 1
        %pair = OpTypeVector %i64 2
        %zero = OpConstant %i64 0
        %three = OpConstant %i16 3
        %null = OpConstantNull %pair
        %short = OpSpecConstant %i16 1
        %wide = OpSpecConstantOp %i64 SConvert %short
        %half = OpSpecConstantOp %pair CompositeInsert %wide %null 1
        %both = OpSpecConstantComposite %pair %wide %wide
        %product = OpSpecConstantOp %pair IMul %half %both
        %swapped = OpSpecConstantOp %pair VectorShuffle %product %null 1 2
        %picked = OpSpecConstantOp %i64 CompositeExtract %swapped 0
        %shifted = OpSpecConstantOp %i64 ShiftLeftLogical %picked %three
        %above = OpSpecConstantOp %bool SGreaterThan %zero %wide
        %undefined = OpSpecConstantOp %i64 SDiv %wide %zero
        %main = OpFunction %void None %fn
        %entry = OpLabel
        OpReturn
        OpFunctionEnd"#;
    let Some(words) = common::assemble("vulkan1.0", source) else { return };
    let Some(text) = specialized(&words, &baking(&["0=-7"])) else { return };
    assert_has(&text, &["%wide = OpConstant %long -7", "%picked = OpConstant %long 49", "%above = OpConstantTrue"]);
    assert_has(&text, &["%shifted = OpConstant %long 392", "%undefined = OpSpecConstantOp"]);
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_the_reason() {
    let Some(words) = common::glsl("comp", KERNEL) else { return };
    for (setting, reason) in [
        ("TAPS=1.5", "TAPS=1.5: the constant is an integer from -2147483648 to 2147483647"),
        ("MASK=-1", "an integer from 0 to 4294967295"),
        ("CLAMPS=2", "a boolean"),
        ("GAIN=true", "a 32-bit float"),
        ("GAIN=1e39", "a 32-bit float"),
        ("TAPS=-1", "an array's length is -1"),
        ("7=0", "a workgroup's size is 0"),
    ] {
        let message = baking(&[setting]).apply(&words).unwrap_err().to_string();
        assert!(message.contains(reason), "{setting} gave: {message}");
    }
    for text in ["TAPS", "=1", "TAPS=", "TAPS=many"] {
        assert_eq!(text.parse::<Setting>(), Err(SpecializeError::Syntax(text.into())));
    }
}

#[test]
fn a_setting_that_names_nothing_is_handed_back() {
    let Some(words) = common::glsl("comp", KERNEL) else { return };
    let result = baking(&["9=1", "BOTH_SIDES=3"]).apply(&words).unwrap();
    assert_eq!((result.words, result.unused), (words, settings(&["9=1", "BOTH_SIDES=3"])));
}

#[test]
fn a_damaged_module_is_still_refused_once_it_is_frozen() {
    let Some(words) = common::glsl("comp", KERNEL) else { return };
    let frozen = Specialization { freeze: true, ..Specialization::default() };
    for length in 0..words.len() {
        let result = frozen.apply(&words[..length]).unwrap();
        assert!(eggshade::Program::from_words(&result.words).is_err(), "{length} words");
    }
}

#[test]
fn a_branch_on_a_baked_constant_folds_before_the_optimizer_runs() {
    let Some(words) = common::glsl("comp", KERNEL) else { return };
    for (setting, has_root) in [("CLAMPS=false", false), ("CLAMPS=true", true)] {
        let program = eggshade::Program::from_words(&baking(&[setting]).apply(&words).unwrap().words).unwrap();
        let code = eggshade::internals::ir::print(&program.shader().functions[0], &program.shader().globals);
        assert_eq!(code.contains("fsqrt"), has_root, "{code}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_flag_bakes_a_constant_and_refuses_an_unknown_one() {
    let Some(words) = common::glsl("comp", KERNEL) else { return };
    let scratch = common::Scratch::new();
    scratch.write("a.spv", common::to_bytes(&words));
    scratch.eggshade("opt a.spv -o b.spv --specialize CLAMPS=false --specialize 7=8 --verify").ok();
    let Some(text) = common::disassemble(&common::to_words(&scratch.read("b.spv"))) else { return };
    assert!(text.contains("LocalSize 8 2 1") && text.matches("SpecId").count() == 3, "{text}");
    assert!(scratch.eggshade("opt a.spv -o c.spv --specialize TAP=3").ends_with(1).stderr.contains("TAP"));
    assert!(!scratch.path("c.spv").exists());
}
