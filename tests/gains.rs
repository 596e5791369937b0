//! Each shader under `cases/gains` comes out about as cheap as a rewrite of its source, and computes what it did.

mod common;

use eggshade::{Emit, Options, Program, Target};

#[test]
fn each_case_costs_no_more_than_a_tenth_above_its_rewrite() {
    let mut tried = 0;
    for entry in std::fs::read_dir("tests/cases/gains").unwrap() {
        let path = entry.unwrap().path().display().to_string();
        let Some((stem, stage)) = path.split_once(".before.") else { continue };
        let compile = |side: &str| {
            let source = std::fs::read_to_string(format!("{stem}.{side}.{stage}")).unwrap();
            Some(Program::from_words(&common::glsl_with(stage, &source, &["--target-env", "vulkan1.1"])?).unwrap())
        };
        let (Some(before), Some(after)) = (compile("before"), compile("after")) else { return };
        for name in ["icl", "rdna2"] {
            let options = Options { target: Target::builtin(name).unwrap().into(), ..Options::default() };
            let optimized = before.optimize(Emit::Spirv, &options).unwrap();
            common::validate(&common::to_words(&optimized.bytes));
            before.verify(&optimized, options.float).unwrap();
            let (ours, rewritten) = (optimized.outcome.after.instructions, after.cost(&options.target).instructions);
            assert!(optimized.outcome.changed.contains(&true), "{stem} is unchanged for {name}");
            assert!(ours <= 1.1 * rewritten, "{stem} on {name}: {ours} instructions, and {rewritten} rewritten");
        }
        tried += 1;
    }
    assert_eq!(tried, 12);
}

#[test]
fn a_signed_division_is_a_shift_only_where_the_dividend_cannot_be_negative() {
    for (dividend, is_natural) in [
        ("int(gl_FragCoord.x)", true),
        ("ivec4(gl_FragCoord).y", true),
        ("textureSize(image, 0).y", true),
        ("int(gl_FragCoord.z)", false),
        ("int(gl_FragCoord[n])", false),
        ("textureSize(texels)", false),
    ] {
        let source = format!(
            "#version 450
             layout(binding = 0) uniform sampler2D image; layout(binding = 1) uniform samplerBuffer texels;
             layout(location = 0) flat in int n; layout(location = 0) out int o;
             void main() {{ o = {dividend} / 8; }}"
        );
        let Some(words) = common::glsl("frag", &source) else { return };
        let options = Options { target: Target::builtin("rdna2").unwrap().into(), ..Options::default() };
        let program = Program::from_words(&words).unwrap();
        let optimized = program.optimize(Emit::Spirv, &options).unwrap();
        program.verify(&optimized, options.float).unwrap();
        let Some(text) = common::disassemble(&common::to_words(&optimized.bytes)) else { return };
        let rounds_toward_zero = text.contains("OpSDiv") || text.contains("OpIAdd");
        assert_eq!(rounds_toward_zero, !is_natural, "{dividend}:\n{text}");
    }
}
