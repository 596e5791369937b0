//! The flags, the files beside a result, and the example.
#![cfg(feature = "cli")]

use crate::common::{self, Scratch};

const GAINS: &str = "#version 450
    layout(binding = 1) uniform Scene { vec4 light; };
    layout(push_constant) uniform Push { float time; };
    layout(location = 0) in vec4 x;
    layout(location = 0) out vec4 o;
    void main() { o = x * normalize(light) * sin(time); }";

/// `in/a.spv` gains from a preshader, and `in/deep/b.spv` does not.
fn scratch() -> Option<Scratch> {
    let scratch = Scratch::new();
    scratch.write("in/a.spv", common::to_bytes(&common::glsl("frag", GAINS)?));
    scratch
        .write("in/deep/b.spv", common::to_bytes(&common::glsl("frag", &GAINS.replace("normalize(light) * sin", ""))?));
    Some(scratch)
}

#[test]
fn a_result_that_gains_has_its_files_beside_it() {
    let Some(scratch) = scratch() else { return };
    let ran = scratch.eggshade("opt in -o out --preshader 0:7 --verify").ok();
    assert!(ran.stderr.contains("1 with a preshader"), "{}", ran.stderr);
    assert_eq!(scratch.files("out"), ["a.spv", "a.spv.preshader.h", "a.spv.preshader.json", "deep/b.spv"]);
    let json: serde_json::Value = serde_json::from_slice(&scratch.read("out/a.spv.preshader.json")).unwrap();
    assert_eq!(json["function"], "a_preshader");
    assert_eq!([&json["inputs"][0]["set"], &json["inputs"][0]["binding"]], [0, 1]);
    assert_eq!(json["inputs"][1]["push_constants"], true);
    assert_eq!(json["output"], serde_json::json!({"set": 0, "binding": 7, "size": 16}));
    let header = String::from_utf8(scratch.read("out/a.spv.preshader.h")).unwrap();
    assert!(header.contains("static inline void a_preshader(const void *in0, const void *in1, void *out)"));
}

#[test]
fn no_stale_preshader_is_left() {
    let Some(scratch) = scratch() else { return };
    for again in ["opt in/a.spv", "opt in/deep/b.spv --preshader 0:7", "-O in/a.spv"] {
        scratch.eggshade("opt in/a.spv -o out/ --preshader 0:7 --preshader-rust").ok();
        assert_eq!(scratch.files("out").len(), 4);
        scratch.eggshade(&format!("{again} -o out/a.spv")).ok();
        assert_eq!(scratch.files("out"), ["a.spv"], "after {again}");
    }
}

#[test]
fn in_place_a_module_keeps_the_preshader_that_it_reads() {
    let Some(scratch) = scratch() else { return };
    scratch.eggshade("opt in/a.spv -o out/ --preshader 0:7").ok();
    scratch.eggshade("opt out/a.spv -o out/a.spv").ok();
    assert_eq!(scratch.files("out").len(), 3);
    let ran = scratch.eggshade("opt out/a.spv -o out/a.spv --preshader 0:7").ends_with(1);
    assert!(ran.stderr.contains("binding 7 is taken"), "{}", ran.stderr);
    scratch.write("out/a.spv", scratch.read("in/a.spv"));
    scratch.eggshade("opt out/a.spv -o out/a.spv").ok();
    assert_eq!(scratch.files("out"), ["a.spv"]);
}

#[test]
fn wrong_usage_is_refused() {
    let Some(scratch) = scratch() else { return };
    for flags in
        ["--preshader 7 -o x", "--preshader 0:7", "--preshader-size 64 -o x", "--preshader 0:7 --preshader-size 8 -o x"]
    {
        assert_eq!(scratch.eggshade(&format!("opt in/a.spv {flags}")).ends_with(2).text(), "");
    }
}

#[test]
fn advice_comes_only_when_asked_for() {
    let Some(scratch) = scratch() else { return };
    let advice = "is the same for every pixel";
    assert!(!scratch.eggshade("opt in/a.spv -o a.spv").ok().stderr.contains(advice));
    assert!(scratch.eggshade("opt in/a.spv -o a.spv -v").ok().stderr.contains(advice));
    assert!(scratch.eggshade("explain in/a.spv").ok().text().contains(advice));
    assert!(scratch.eggshade("explain in/a.spv --preshader 0:7").ok().text().contains(advice));
}

#[test]
fn the_example_draws_the_same_picture_with_and_without() {
    if !["cmake", "glslangValidator", "cc"].into_iter().all(common::have) {
        return;
    }
    let scratch = Scratch::new();
    scratch.copy("examples/preshader", "example");
    if scratch.bash("cmake -S example -B build").status != Some(0) {
        return common::skip("Vulkan's headers are not installed");
    }
    let ran = scratch.bash("cmake --build build && cd build && ./compare");
    if ran.stderr.contains("vkCreateInstance") || ran.stderr.contains("vkEnumeratePhysicalDevices") {
        return common::skip("there is no Vulkan device");
    }
    assert!(ran.ok().text().contains("and 0 differ"));
}
