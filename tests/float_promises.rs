//! What a module promises about its floats, and what SPIR-V defines, still holds in the result.

mod common;

use eggshade::{FloatMode, Options, RuleSet, Target};

const TARGETS: [&str; 6] = ["generic", "hsw", "skl", "icl", "rdna2", "apple"];

const PRESERVE: &str = "#extension GL_EXT_spirv_intrinsics : require
    spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = [4466], 4461, 32);";

/// A fragment shader that runs `code`, beside integer work that gains so that the function is written anew.
fn fragment(head: &str, code: &str) -> Option<Vec<u32>> {
    let source = format!(
        "#version 450
        {head}
        layout(location = 0) in vec4 v; layout(location = 1) in vec4 w; layout(location = 2) flat in uvec4 n;
        layout(location = 0) out vec4 o; layout(location = 1) out uvec4 m; layout(location = 2) out uvec4 gain;
        void main() {{ gain = n * n * 3u + n * n * 5u + n * n * 9u; {code} }}"
    );
    common::glsl_with("frag", &source, &["--target-env", "vulkan1.2"])
}

fn on(target: &str) -> Options {
    Options::new(Target::load(target).unwrap(), RuleSet::builtin())
}

/// The assembly of a valid result, in which the function was rewritten.
#[track_caller]
fn optimized(input: &[u32], options: &Options) -> Option<String> {
    let (output, outcome) = eggshade::optimize(input, options).unwrap();
    assert_eq!(outcome.changed, [true]);
    common::validate(&output);
    common::disassemble(&output)
}

fn count(text: &str, word: &str) -> usize {
    text.split_whitespace().filter(|&other| other == word).count()
}

/// The words of the instruction that defines `id`.
fn definition<'a>(text: &'a str, id: &str) -> Vec<&'a str> {
    let mut lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    lines.find(|words| words.starts_with(&[id, "="])).unwrap()
}

/// The instructions that have `word` in them.
fn with<'a>(text: &'a str, word: &str) -> Vec<Vec<&'a str>> {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    lines.filter(|words| words.contains(&word)).collect()
}

#[test]
fn strict_constants_fold_only_where_all_drivers_agree() {
    for (expression, instruction, stays) in [
        ("fma(h, 2.0, 1.0)", "Fma", false),
        ("sin(k)", "Sin", true),
        ("k / 7.0", "OpFDiv", true),
        ("h / 2.0", "OpFDiv", false),
        ("mix(k, 7.3, k)", "FMix", true),
    ] {
        let code = format!("float k = 1.1, h = 2.5; o = v; o.x = {expression};");
        let Some(input) = fragment("", &code) else { return };
        let Some(exact) = optimized(&input, &Options { float: FloatMode::Exact, ..Options::default() }) else { return };
        assert_eq!(count(&exact, instruction), usize::from(stays), "{expression}\n{exact}");
        assert_eq!(count(&optimized(&input, &Options::default()).unwrap(), instruction), 0, "{expression}");
    }
}

#[test]
fn a_multiply_add_of_constants_is_neither_fused_nor_split() {
    for ty in ["float", "vec2"] {
        let code = format!("{ty} k = {ty}(vec2(1.1, 2.0)); precise {ty} f = fma(k, k, {ty}(-1.21)); o = vec2(f).xyxy;");
        let Some(input) = fragment("", &code) else { return };
        for target in TARGETS {
            let Some(text) = optimized(&input, &on(target)) else { return };
            assert!(count(&text, "Fma") > 0, "{target}\n{text}");
        }
    }
}

#[test]
fn round_leaves_its_halves_to_the_driver() {
    let code = "float h = 2.5, k = 2.6; o = vec4(round(v.x), round(h), round(k), roundEven(v.x));";
    let Some(input) = fragment("", code) else { return };
    for target in TARGETS {
        let Some(text) = optimized(&input, &on(target)) else { return };
        assert_eq!((count(&text, "Round"), count(&text, "RoundEven")), (2, 1), "{target}\n{text}");
    }
}

#[test]
fn preserved_special_values_stay_with_instructions_that_vulkan_binds() {
    let code = "o.x = w.x * (1.0 - w.z) + w.y * w.z; o.y = v.y - floor(v.y); o.zw = v.zw * w.w;";
    let Some(input) = fragment(PRESERVE, &code.replace("* w.w", "* w.ww")) else { return };
    for target in TARGETS {
        let Some(text) = optimized(&input, &on(target)) else { return };
        for unbound in ["FMix", "Fma", "Fract", "OpVectorTimesScalar"] {
            assert_eq!(count(&text, unbound), 0, "{target}\n{text}");
        }
    }
    assert_eq!(count(&optimized(&fragment("", code).unwrap(), &on("skl")).unwrap(), "FMix"), 1);
}

#[test]
fn a_minimum_that_a_rule_brings_in_ignores_nan() {
    let Some(input) = fragment("", "bool a = v.x / w.x < v.z, b = v.y < v.z; o = a || b ? v : w;") else { return };
    let mut rules = RuleSet::builtin();
    let Some(text) = optimized(&input, &on("icl")) else { return };
    assert_eq!(count(&text, "FMin"), 0, "{text}");
    rules.add_text("mine", "(rule either (ior (flt ?a ?x) (flt ?b ?x)) (flt (fmin ?a ?b) ?x))").unwrap();
    let text = optimized(&input, &Options { rules: rules.into(), ..on("icl") }).unwrap();
    assert_eq!((count(&text, "FMin"), count(&text, "NMin")), (0, 1), "{text}");
}

#[test]
fn a_power_of_zero_needs_no_logarithm_of_zero() {
    let Some(input) = fragment("", "o = vec4(pow(max(v.x, 0.0), 20.0));") else { return };
    for target in TARGETS {
        let Some(text) = optimized(&input, &on(target)) else { return };
        assert_eq!((count(&text, "Pow"), count(&text, "Log2")), (1, 0), "{target}\n{text}");
    }
}

#[test]
fn a_conversion_is_not_replaced_by_one_that_is_defined_less_often() {
    let code = "float f = floor(v.x); uint a = uint(f); o = vec4(f); m = uvec4(v.x < 0.0 ? 0u : a, uint(v.x), 0, 0);";
    let Some(input) = fragment("", code) else { return };
    for target in TARGETS {
        let Some(text) = optimized(&input, &on(target)) else { return };
        let [conversion] = &with(&text, "OpConvertFToU")[..] else { panic!("{text}") };
        assert!(!definition(&text, conversion[4]).contains(&"Floor"), "{target}\n{text}");
    }
}

#[test]
fn a_masked_shift_keeps_its_mask() {
    for mask in ["n.y & 31u", "n.y % 32u", "n.y & 63u"] {
        let code = format!(
            "uint bit = 1u << n.y; m = uvec4(n.y < 32u ? bit * n.x : 0u, n.y < 32u ? bit : 0u, n.x << ({mask}), 0u);"
        );
        let Some(input) = fragment("", &code) else { return };
        for target in TARGETS {
            let Some(text) = optimized(&input, &on(target)) else { return };
            let is_masked = |shift: &&Vec<&str>| definition(&text, shift[5]).contains(&"OpBitwiseAnd");
            assert_eq!(with(&text, "OpShiftLeftLogical").iter().filter(is_masked).count(), 1, "{target}\n{text}");
            assert_eq!(count(&text, "%uint_63"), 0, "{target}\n{text}");
        }
    }
}

#[test]
fn the_operand_of_a_derivative_keeps_its_length() {
    let head = "layout(binding = 0) uniform samplerCube sky;";
    for (reader, roots) in [
        ("textureLod(sky, d, 0.0)", 0),
        ("texture(sky, d)", 1),
        ("texture(sky, d, 1.0)", 1),
        ("textureQueryLod(sky, d).xyxy", 1),
        ("textureGrad(sky, d, w.xyz, w.zyx)", 1),
        ("textureLod(sky, d, 0.0) + dFdx(d).xyzz", 1),
    ] {
        let Some(input) = fragment(head, &format!("vec3 d = normalize(v.xyz); o = {reader};")) else { return };
        let Some(text) = optimized(&input, &Options::default()) else { return };
        assert_eq!(count(&text, "InverseSqrt") + count(&text, "Normalize"), roots, "{reader}\n{text}");
    }
}

/// A compute shader that stores `%result`, which `code` makes of `%x` and `%y`, beside a product that gains.
fn compute(environment: &str, [capability, extension]: [&str; 2], annotations: &str, code: &str) -> Option<Vec<u32>> {
    let text = format!(
        "OpCapability Shader
        OpCapability {capability}
        OpExtension \"{extension}\"
        %glsl = OpExtInstImport \"GLSL.std.450\"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1
        {annotations}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %bool = OpTypeBool
        %float = OpTypeFloat 32
        %vec2 = OpTypeVector %float 2
        %int = OpTypeInt 32 1
        %three = OpConstant %int 3
        %six = OpConstant %int 6
        %minus_one = OpConstant %float -1
        %minus_ones = OpConstantComposite %vec2 %minus_one %minus_one
        %to_vec2 = OpTypePointer Workgroup %vec2
        %to_int = OpTypePointer Workgroup %int
        %a = OpVariable %to_vec2 Workgroup
        %b = OpVariable %to_vec2 Workgroup
        %c = OpVariable %to_int Workgroup
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %x = OpLoad %vec2 %a
        %y = OpLoad %vec2 %b
        %i = OpLoad %int %c
        %square = OpIMul %int %i %i
        %j = OpIMul %int %square %three
        %k = OpIMul %int %square %six
        %sum = OpIAdd %int %j %k
        OpStore %c %sum
        %small = OpSLessThan %bool %i %three
        {code}
        OpStore %a %result
        OpReturn
        OpFunctionEnd"
    );
    common::assemble(environment, &text)
}

#[test]
fn a_select_under_a_denormal_mode_fits_the_version() {
    let code = "OpSelectionMerge %merge None
        OpBranchConditional %small %then %merge
        %then = OpLabel
        OpBranch %merge
        %merge = OpLabel
        %result = OpPhi %vec2 %x %then %y %entry";
    let controls = ["DenormPreserve", "SPV_KHR_float_controls"];
    let Some(input) = compute("spv1.3", controls, "OpExecutionMode %main DenormPreserve 32", code) else { return };
    let Some(text) = optimized(&input, &Options::default()) else { return };
    assert_eq!(count(&text, "OpSelect") + count(&text, "OpPhi"), 1, "{text}");
}

/// The operands of the `FPFastMathMode` on each instruction with this opcode, in a module that uses float controls 2.
/// Older SPIR-V tools do not know that capability, so it is put in as a number.
fn fast_math_modes(annotations: &str, code: &str, op: spirv::Op) -> Option<Vec<Option<u32>>> {
    let mut input = compute("spv1.3", ["Float64", "SPV_KHR_float_controls2"], annotations, code)?;
    assert_eq!(input[8], spirv::Capability::Float64 as u32);
    input[8] = spirv::Capability::FloatControls2 as u32;
    let (output, outcome) = eggshade::optimize(&input, &Options::default()).unwrap();
    assert_eq!(outcome.changed, [true]);
    let all = |op| eggshade::internals::front::spirv::instructions(&output).filter(move |inst| inst.op() == Some(op));
    let mode_of = |id: u32| {
        let wanted = [id, spirv::Decoration::FPFastMathMode as u32];
        all(spirv::Op::Decorate).find_map(|inst| inst.operands().strip_prefix(&wanted[..]).map(|flags| flags[0]))
    };
    Some(all(op).map(|inst| mode_of(inst.operands()[1])).collect())
}

#[test]
fn fast_math_modes_stay_on_operations_that_do_not_round() {
    let strict = "OpDecorate %strict FPFastMathMode None";
    let scalars = "%p = OpCompositeExtract %float %x 0\n%q = OpCompositeExtract %float %y 0";
    for (code, op) in [
        ("OpFNegate %float %p", spirv::Op::FNegate),
        ("OpExtInst %float %glsl FAbs %p", spirv::Op::ExtInst),
        ("OpSelect %float %small %p %q", spirv::Op::Select),
    ] {
        let code = format!("{scalars}\n%strict = {code}\n%result = OpCompositeConstruct %vec2 %strict %p");
        let Some(modes) = fast_math_modes(strict, &code, op) else { return };
        assert_eq!(modes, [Some(0)], "{code}");
    }
    // A strict product by -1 becomes a negation, which must still keep zeros, infinities and NaN.
    let code = "%strict = OpFMul %vec2 %x %minus_ones\n%result = OpExtInst %vec2 %glsl Exp2 %strict";
    let modes = fast_math_modes(strict, code, spirv::Op::FNegate).unwrap();
    let special = spirv::FPFastMathMode::NSZ | spirv::FPFastMathMode::NOT_NAN | spirv::FPFastMathMode::NOT_INF;
    assert!(
        !modes.is_empty() && modes.iter().all(|mode| mode.is_some_and(|mode| mode & special.bits() == 0)),
        "{modes:?}"
    );
}
