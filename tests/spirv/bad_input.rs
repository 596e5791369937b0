//! Broken modules get an error that names the cause, and never a panic.

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::spirv::{Error, Module};
use eggshade::internals::ir::interpret::Random;
use eggshade::internals::ir::verify;
use eggshade::internals::passes::Passes;

use crate::{common, compute, or_skip};

/// Everything that is done with a module.
fn round_trip(words: &[u32]) -> Result<Vec<u32>, Error> {
    let mut module = Module::parse(words)?;
    let shader = module.lift(Passes::default())?;
    shader.functions.iter().for_each(|function| verify(function).unwrap());
    Ok(module.write(&shader, &vec![true; shader.functions.len()], &WriteOptions::default()).words)
}

fn sample(flags: &[&str]) -> Option<Vec<u32>> {
    let source = "#version 450
        layout(location = 0) in vec4 a; layout(location = 0) out vec4 color;
        layout(binding = 0) uniform U { mat4 m; int n; }; layout(binding = 1) uniform samplerCube sky;
        layout(constant_id = 0) const int k = 2;
        struct S { vec2 v; float f[2]; };
        float f(S s) { for (int i = 0; i < n / (k + 1); i++) if (s.v[i] > 0.0 && a.x < 1.0) return s.f[1]; return 1.0; }
        void main() {
            S s = S(a.xy, float[](a.z, 2.0));
            switch (n << 1) { case 0: s.v.x = clamp(a.w, 0.0, 1.0); case 1: break; default: discard; }
            color = m * texture(sky, a.xyz) * f(s);
            color.y = -color.y;
        }";
    common::glsl_with("frag", source, flags)
}

#[test]
fn what_is_not_spirv_is_refused() {
    assert_eq!(Module::from_bytes(b"#version 450\n").unwrap_err(), Error::NotSpirv);
    assert_eq!(Module::parse(&[]).unwrap_err(), Error::NotSpirv);
    assert_eq!(Module::from_bytes(&[3, 2, 0x23, 7, 0]).unwrap_err(), Error::CutShort);
}

#[test]
fn a_module_cut_anywhere_is_refused() {
    let words = or_skip!(sample(&[]));
    for length in 1..words.len() {
        assert!(Module::parse(&words[..length]).is_err(), "{length} of {} words", words.len());
    }
    assert_eq!(Module::parse(&words[..words.len() - 1]).unwrap_err().to_string(), "the SPIR-V module is cut short");
}

#[test]
fn a_wrong_id_is_named_with_the_cause() {
    let load = "%x = OpLoad %float %shared\n";
    for (code, cause) in [
        ("OpStore %shared %nothing", "is used but never defined"),
        ("%y = OpFAdd %float %x %y", "is used where it is not defined on every path"),
        ("%y = OpIAdd %uint %x %x", "has operands of the wrong type"),
        ("%y = OpFAdd %uint %x %x", "has operands of the wrong type"),
        ("%y = OpFAdd %shared %x %x", "is used as a type, and is none"),
        ("%y = OpLoad %float %x", "is no pointer"),
        ("%y = OpFunctionCall %void %main", "is a function that calls itself"),
        ("OpBranch %x\n%next = OpLabel", "is used as a label"),
        ("OpBranchConditional %x %next %next\n%next = OpLabel", "is branched on, and has the wrong type"),
    ] {
        let used = if code.starts_with("%y") && !code.contains("void") { "\nOpStore %shared %y" } else { "" };
        let message = round_trip(&or_skip!(compute("", "", "", &[load, code, used].concat()))).unwrap_err().to_string();
        assert!(message.starts_with("invalid SPIR-V: id %") && message.contains(cause), "{code}: {message}");
    }
}

#[test]
fn a_type_may_hold_only_earlier_types_and_announced_pointers() {
    for (globals, cause) in [
        ("%early = OpTypeStruct %late\n%late = OpTypeInt 32 1", "is used before it is defined"),
        ("%early = OpTypeRuntimeArray %late\n%late = OpTypeStruct %uint", "is used before it is defined"),
        ("OpTypeForwardPointer %late Workgroup\n%late = OpTypeStruct %uint", "is announced as a pointer type"),
    ] {
        let message = round_trip(&or_skip!(compute("", "", globals, ""))).unwrap_err().to_string();
        assert!(message.contains(cause), "{globals}: {message}");
    }
}

#[test]
fn a_module_that_is_left_alone_for_a_wrong_call_can_be_stripped() {
    let code = "%x = OpExtInst %float %set 4000\n%a = OpFunctionCall %void %main\n%b = OpFunctionCall %void %other
        OpReturn\nOpFunctionEnd\n%other = OpFunction %void None %signature\n%start = OpLabel";
    let mut words = or_skip!(compute("%set = OpExtInstImport \"NonSemantic.X\"", "", "", code));
    *words.iter_mut().find(|word| **word == u32::from_le_bytes(*b"NonS")).unwrap() = u32::from_le_bytes(*b"OurS");
    let mut module = Module::parse(&words).unwrap();
    let shader = module.lift(Passes::default()).unwrap();
    assert!(module.left_alone().is_some());
    assert_eq!(module.write(&shader, &[], &WriteOptions { strip_debug: true, ..WriteOptions::default() }).words, words);
}

#[test]
fn a_huge_id_bound_is_refused() {
    let mut words = or_skip!(compute("", "", "", ""));
    words[3] = u32::MAX;
    assert_eq!(round_trip(&words).unwrap_err().to_string(), "the module's id bound is above the limit of 4194303");
}

#[test]
fn no_changed_word_causes_a_panic() {
    let (mut random, mut refused, mut accepted) = (Random::keyed(&[1]), 0, 0);
    for (flags, rounds) in [(&[][..], 1000), (&["-gV"], 200)] {
        let original = or_skip!(sample(flags));
        for _ in 0..rounds {
            let mut words = original.clone();
            for _ in 0..=random.below(2) {
                let at = 5 + random.below(words.len() - 5);
                let id = random.below(original[3] as usize) as u32;
                words[at] = random.pick(&[id, id, words[at].wrapping_add(1), words[at] & !0xffff | id, 0, u32::MAX]);
            }
            *(if round_trip(&words).is_ok() { &mut accepted } else { &mut refused }) += 1;
        }
    }
    assert!(refused > 100 && accepted > 100, "{refused} refused, {accepted} accepted");
}

#[test]
fn entry_points_without_a_function_come_back_as_they_were() {
    // Found by fuzzing: two entry points, an unknown opcode between them, and nothing after the memory model.
    let header = [0x0723_0203, 0x0001_0600, 0x0208_000b, 0, 0x900];
    let body = [0x0005_000f, 1, 1, 1, 1, 0x0002_0012, 1, 0x0004_000f, 3, 1, 1, 0x0004_000e, 1, 3, 0x201];
    let words = [&header[..], &body].concat();
    assert_eq!(round_trip(&words).unwrap(), words);
}
