//! With no GPU named, a result goes through SPIRV-Cross to every GLSL that its input went to.

mod common;

use std::process::Command;

use eggshade::{Options, RuleSet, Target};

const ES_100: &[&str] = &["--es", "--version", "100"];
const ES_300: &[&str] = &["--es", "--version", "300"];
const GLSL_330: &[&str] = &["--no-es", "--version", "330", "--no-420pack-extension"];

/// Whether a module translates to a GLSL that glslang then accepts.
fn translates(words: &[u32], stage: &str, language: &[&str]) -> bool {
    let source = common::run(Command::new("spirv-cross").arg("-").args(language), &common::to_bytes(words));
    let compiled = common::run(Command::new("glslangValidator").args(["--stdin", "-S", stage]), &source.stdout);
    source.status == Some(0) && compiled.status == Some(0)
}

/// A shader that runs `code`, beside float work that gains so that the function is written anew.
fn shader(stage: &str, inputs: &str, code: &str) -> Option<Vec<u32>> {
    let source = format!(
        "#version 450
        layout(location = 0) in vec4 v; layout(location = 0) out vec4 o; {inputs}
        void main() {{ {code} o = o * v.x * v.y * v.z; }}"
    );
    common::have("spirv-cross").then(|| common::glsl(stage, &source))?
}

fn optimized(input: &[u32], target: &str) -> Vec<u32> {
    let (output, outcome) =
        eggshade::optimize(input, &Options::new(Target::load(target).unwrap(), RuleSet::builtin())).unwrap();
    assert_eq!(outcome.changed, [true]);
    output
}

fn has_bit_field(words: &[u32]) -> bool {
    eggshade::internals::front::spirv::instructions(words).any(|inst| inst.op() == Some(spirv::Op::BitFieldUExtract))
}

const FIELDS: &str = "o = vec4(float((n >> 4) & 31u), float((n >> 11) & 63u), v.zw);";
const UNSIGNED: &str = "layout(location = 1) flat in uint n;";

#[test]
fn shifts_and_masks_become_a_bit_field_only_where_it_is_known_to_exist() {
    let Some(input) = shader("frag", UNSIGNED, FIELDS) else { return };
    for language in [ES_300, GLSL_330] {
        assert!(translates(&input, "frag", language) && translates(&optimized(&input, "generic"), "frag", language));
    }
    assert!(has_bit_field(&optimized(&input, "rdna2")));
    let shown = shader("frag", UNSIGNED, &format!("{FIELDS} o.z = float(bitfieldExtract(n, 3, 9));")).unwrap();
    let text = common::disassemble(&optimized(&shown, "generic")).unwrap();
    assert_eq!(text.matches("OpBitFieldUExtract").count(), 3, "{text}");
}

#[test]
fn plain_integers_gain_no_shift_mask_or_unsigned_operation() {
    let inputs = "layout(binding = 0) uniform U { int i, j; };";
    for code in [
        "o = vec4(float(i * 4), float(j * -8), v.zw);",
        "o = i == 0 && j == 0 ? v : v.wzyx;",
        "o = i >= 3 && i < 9 ? v : v.wzyx;",
        "o = vec4(float(i < j ? i : j), float(i < 0 ? -i : i), v.zw);",
        "o = v * float(v.w > 0.5 ? 3 : 7) + float(int(v.z > 0.0) + int(v.y > 0.0));",
        "o = vec4(float(int(fract(v.w) * 9.0) / 2), v.yzw);",
        "o = vec4(float(int(v.w) * 3 + int(v.z) * 3), v.yzw);",
    ] {
        for stage in ["vert", "frag"] {
            let Some(input) = shader(stage, inputs, code) else { return };
            assert!(translates(&input, stage, ES_100), "{code}");
            let output = optimized(&input, "generic");
            assert!(translates(&output, stage, ES_100), "{code}\n{}", common::disassemble(&output).unwrap());
        }
    }
}
