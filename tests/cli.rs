//! `opt`, `expr` and `cost`, as a user meets them.
#![cfg(feature = "cli")]

mod common;

use common::{Scratch, binary, eggshade, run, to_words};

const MESH: &[u8] = include_bytes!("../examples/shaders/mesh.vert.spv");

/// `a * undef + b`: with zero it is `b`, and with NaN a constant.
const UNDEF: &str =
    "32 %1 = undefined\n32 %2 = fmul %a, %1\n32 %3 = fsin %b\n32 %4 = fadd %2, %3\n@store_output (%4)\n";

/// A rule too odd to be built in.
const EVEN_PRODUCT: &str = "(rule even-product (iand (imul ?a (iadd ?a 1)) 1) 0)";

/// The two instruction counts of a summary line.
fn counts(summary: &str) -> (u32, u32) {
    let words: Vec<&str> = summary.split_whitespace().collect();
    let arrow = words.iter().position(|&word| word == "->").unwrap();
    (words[arrow - 1].parse().unwrap(), words[arrow + 1].parse().unwrap())
}

#[test]
fn the_first_example_loses_two_fifths() {
    let ran = eggshade(&["opt", "examples/shaders/mesh.vert.spv", "--verify"]).ok();
    let (before, after) = counts(&ran.stderr);
    assert!(5 * after < 3 * before && ran.stderr.contains("values verified"), "{}", ran.stderr);
    common::validate(&to_words(&ran.stdout));
}

#[test]
fn files_streams_byte_orders_and_the_library_give_the_same_bytes() {
    let scratch = Scratch::new();
    scratch.eggshade("opt shaders/mesh.vert.spv -o out.spv").ok();
    let expected = scratch.read("out.spv");
    assert_ne!(expected, MESH);
    let big_endian: Vec<u8> = to_words(MESH).into_iter().flat_map(u32::to_be_bytes).collect();
    for input in [MESH, &big_endian] {
        assert!(run(binary().args(["opt", "-"]), input).ok().stdout == expected);
    }
    assert!(eggshade::optimize(&to_words(MESH), &Default::default()).unwrap().0 == to_words(&expected));
}

#[test]
fn the_format_is_told_by_content() {
    let scratch = Scratch::new();
    scratch.write("module.nir", MESH);
    scratch.write("text.spv", scratch.read("shaders/saturate.nir"));
    assert!(eggshade::is_spirv(&scratch.eggshade("opt module.nir").ok().stdout));
    assert!(scratch.eggshade("opt text.spv").ok().text().contains("= fsat"));
    assert!(scratch.eggshade("opt module.nir --emit nir").ok().text().starts_with("shader: MESA_SHADER_VERTEX"));
    assert!(scratch.eggshade("opt text.spv --emit spirv").ends_with(1).stderr.contains("only SPIR-V and WGSL"));
}

#[test]
#[cfg(feature = "wgsl")]
fn wgsl_becomes_spirv_however_it_was_saved() {
    let scratch = Scratch::new();
    let clean = scratch.eggshade("opt shaders/particles.wgsl").ok();
    let (before, after) = counts(&clean.stderr);
    assert!(after < before);
    common::validate(&to_words(&clean.stdout));
    let text = String::from_utf8(scratch.read("shaders/particles.wgsl")).unwrap();
    scratch.write("windows.txt", format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n").replace("    ", "\t")));
    assert!(scratch.eggshade("opt windows.txt").ok().stdout == clean.stdout);
    scratch.write("bad.wgsl", "fn main() {\n  let a = b;\n}");
    assert!(scratch.eggshade("opt bad.wgsl").ends_with(1).stderr.starts_with("error: bad.wgsl:2:11: "));
}

#[test]
#[cfg(feature = "wgsl")]
fn wgsl_gets_the_oldest_version_of_spirv_that_can_hold_it() {
    let compute = |enables: &str, body: &str| {
        let buffer = "@group(0) @binding(0) var<storage, read_write> b: array<f32>;";
        format!("{enables} {buffer} @compute @workgroup_size(8) fn main() {{ {body} }}")
    };
    let miss = "enable wgpu_ray_tracing_pipeline; struct Hit { t: f32 } var<incoming_ray_payload> hit: Hit;
        @miss @incoming_payload(hit) fn main() { hit.t = 1.0; }";
    let task = "enable wgpu_mesh_shader; var<task_payload> count: u32;
        @task @payload(count) @workgroup_size(1) fn main() -> @builtin(mesh_task_size) vec3u { count = 1; return vec3u(1); }";
    for (source, minor) in [
        (compute("", "b[0] = b[1];"), 0),
        (compute("", "b[0] = subgroupAdd(b[1]);"), 3),
        (compute("", "b[0] = quadSwapX(b[1]);"), 3),
        (compute("", "subgroupBarrier();"), 3),
        (compute("enable f16;", "b[0] = f32(f16(b[1]) * 3h);"), 3),
        (miss.into(), 4),
        (task.into(), 4),
    ] {
        let words = to_words(&run(binary().args(["opt", "-"]), source.as_bytes()).ok().stdout);
        assert_eq!(words[1], 0x1_0000 | minor << 8, "{source}");
        common::validate(&words);
    }
    assert!(run(binary().args(["opt", "-"]), b"fn helper() {}").ends_with(1).stderr.contains("no entry point"));
}

#[test]
#[cfg(feature = "wgsl")]
fn a_long_wgsl_expression_overflows_no_stack() {
    let sum = |terms| format!("fn sum(x: u32) -> u32 {{ return x{}; }} const wrong: u32 = sum(1);", "+x".repeat(terms));
    let refusal = |terms| eggshade::Program::parse(sum(terms).as_bytes()).err().unwrap().to_string();
    assert!(refusal(30_000).starts_with("1:"));
    assert!(refusal(600_000).contains("limit of 1 MiB"));
}

#[test]
fn bad_input_gets_one_line_with_the_file_and_the_cause() {
    let scratch = Scratch::new();
    scratch.write("short.spv", &MESH[..MESH.len() - 6]);
    scratch.write("empty.spv", "");
    scratch.write("picture.spv", b"\x89PNG\r\n");
    std::fs::File::create(scratch.path("huge.spv")).unwrap().set_len(1 << 40).unwrap();
    for (file, cause) in [
        ("short.spv", "cut short"),
        ("empty.spv", "empty"),
        ("picture.spv", "not SPIR-V"),
        ("huge.spv", "limit of 64 MiB"),
        ("absent.spv", "os error 2"),
        ("shaders/mesh.vert", "glslangValidator -V"),
    ] {
        let message = scratch.eggshade(&format!("opt {file} -o out.spv")).ends_with(1).stderr;
        assert!(message.starts_with(&format!("error: {file}: ")) && message.contains(cause), "{message}");
        assert_eq!(message.lines().count(), 1, "{message}");
    }
    assert!(!scratch.path("out.spv").exists());
}

#[test]
#[cfg(unix)]
fn a_files_name_cannot_steer_a_terminal() {
    let scratch = Scratch::new();
    scratch.write("in/good\x1b[2J.spv", MESH);
    scratch.write("in/bad\x1b[2J.spv", "");
    let ran = scratch.eggshade("cost in").ends_with(1);
    assert!(ran.text().contains(r"good\u{1b}[2J") && ran.stderr.contains(r"bad\u{1b}[2J"), "{ran:?}");
}

#[test]
fn a_tree_is_mirrored_and_a_bad_file_stops_no_other() {
    let scratch = Scratch::new();
    scratch.write("in/a/bad.spv", &MESH[..40]);
    scratch.write("in/a/b/good.spv", MESH);
    scratch.write("in/no-ending", MESH);
    scratch.write("in/notes.txt", "not a shader");
    let ran = scratch.eggshade("opt in -o out/deep").ends_with(1);
    assert!(ran.stderr.starts_with("error: in/a/bad.spv: ") && ran.stderr.contains("1 failed"), "{}", ran.stderr);
    assert!(!ran.stderr.contains(['\x1b', '\r']), "progress belongs on a terminal");
    assert_eq!(scratch.files("out/deep"), ["a/b/good.spv", "no-ending"]);
}

#[test]
fn text_forms_take_their_own_ending_and_never_share_a_name() {
    let scratch = Scratch::new();
    for name in ["in/a.spv", "in/b.spv", "in/b.spirv", "other/a.spv"] {
        scratch.write(name, MESH);
    }
    scratch.eggshade("opt in -o out --emit nir").ok();
    assert_eq!(scratch.files("out"), ["a.nir", "b.spirv.nir", "b.spv.nir"]);
    assert!(scratch.eggshade("opt in other -o out").ends_with(2).stderr.contains("would both be written"));
}

#[test]
fn results_inside_the_input_are_not_optimized_again() {
    let scratch = Scratch::new();
    scratch.write("in/a.spv", MESH);
    for _ in 0..2 {
        scratch.eggshade("opt in -o in/out").ok();
    }
    assert_eq!(scratch.files("in"), ["a.spv", "out/a.spv"]);
}

#[test]
fn the_thread_count_changes_no_byte() {
    let script = "RAYON_NUM_THREADS=1 eggshade opt shaders -o one; RAYON_NUM_THREADS=4 eggshade opt shaders -o four";
    Scratch::new().bash(&format!("{script}; diff -r one four")).ok();
}

#[test]
fn wrong_usage_has_status_2_and_names_the_mistake() {
    let scratch = Scratch::new();
    for (arguments, named) in [
        ("", "Usage"),
        ("optt shaders/mesh.vert.spv", "'opt'"),
        ("opt shaders", "-o DIRECTORY"),
        ("opt shaders/mesh.vert.spv --target rdna9", "rdna2"),
        ("opt shaders/mesh.vert.spv --disable vectorise", "`vectorize`"),
        ("opt shaders/mesh.vert.spv --undef none", "cheapest"),
        ("opt shaders/mesh.vert.spv --bisect true", "-o OUT"),
        ("opt shaders/mesh.vert.spv -o shaders/mesh.vert.spv --bisect true", "must not be the input"),
    ] {
        let message = scratch.eggshade(arguments).ends_with(2).stderr;
        assert!(message.contains(named), "{arguments}: {message}");
    }
}

#[test]
fn an_expression_is_rewritten_unless_its_rules_are_off() {
    let optimized = |flags: &[&str]| eggshade(&[&["expr", "(fmin (fmax a 0.0) 1.0)"], flags].concat()).ok().text();
    assert_eq!(optimized(&[]), "(fsat a)\n");
    assert!(!optimized(&["--disable", "saturate"]).contains("fsat"));
    assert!(eggshade(&["expr", "(fmull a b)"]).ends_with(1).stderr.starts_with("error: 1:2: "));
    assert!(eggshade(&["expr", "a*b+c"]).ends_with(1).stderr.contains("(fadd (fmul a b) c)"));
    assert_eq!(eggshade(&["expr", "-1.5"]).ok().text(), "-1.5\n");
}

#[test]
fn a_users_rule_is_tested_before_it_is_used() {
    let scratch = Scratch::new();
    scratch.write("wrong.rules", "(rule my-rule (ior ?a ?b) (iadd ?a ?b))");
    let refusal = scratch.eggshade("opt shaders/mesh.vert.spv -o out.spv --rules wrong.rules").ends_with(1);
    assert!(refusal.stderr.contains("my-rule") && !scratch.path("out.spv").exists());
    scratch.eggshade("opt shaders/saturate.nir --rules wrong.rules --disable wrong,my-rule").ok();
    scratch.write("right.rules", EVEN_PRODUCT);
    let expression = "eggshade expr '(iand (imul a (iadd a 1)) 1)' --rules right.rules";
    assert_eq!(scratch.bash(expression).ok().text(), "0\n");
    assert!(scratch.bash(&format!("{expression} --disable even-product")).ok().text().contains("iand"));
}

#[test]
fn nan_is_a_default_only_for_study_and_a_printed_hash_forbids_it() {
    let scratch = Scratch::new();
    scratch.write("undef.nir", UNDEF);
    let free = scratch.eggshade("opt undef.nir").ok();
    assert!(!free.text().contains("fsin"), "{}", free.text());
    scratch.write("hashes", free.stderr.split("hash ").nth(1).unwrap());
    for flags in ["--no-nan-for hashes", "--undef zero", "--disable undef"] {
        assert!(scratch.eggshade(&format!("opt undef.nir {flags}")).ok().text().contains("fsin"), "{flags}");
    }
    let program = eggshade::Program::parse(MESH).unwrap();
    assert_eq!(program.settings(eggshade::Emit::Nir, &Default::default()).undef, Some(eggshade::Policy::Zero));
}

#[test]
fn cost_agrees_with_opt_and_keeps_names_as_text() {
    let scratch = Scratch::new();
    scratch.write("in/=1,2.spv", MESH);
    let (before, _) = counts(&scratch.eggshade("opt in -o out --target icl").ok().stderr);
    let csv = scratch.eggshade("cost in --target icl --format csv").ok().text();
    assert!(
        csv.starts_with(&format!("shader,instructions,cycles,size,hash,registers\n\"'=1,2.spv\",{before},")),
        "{csv}"
    );
}

#[test]
fn bisecting_names_the_rule_and_the_shader() {
    let scratch = Scratch::new();
    scratch.write("in/a.spv", MESH);
    scratch.write("in/b.nir", "32 %1 = iadd %a, 1\n32 %2 = imul %a, %1\n32 %3 = iand %2, 1\n@store_output (%3)\n");
    scratch.write("in/c.nir", UNDEF);
    scratch.write("even.rules", EVEN_PRODUCT);
    let command = r#"eggshade opt in -o '$(out)' --rules even.rules --bisect 'grep -q iand "$1/b.nir"'"#;
    let verdict = scratch.bash(command).ok().text();
    assert!(verdict.contains("rule even-product, in b.nir"), "{verdict}");
    scratch.bash("grep -q iand '$(out)/b.nir'").ok();
    let passing = scratch.eggshade("opt in/b.nir -o out.nir --bisect true").ok();
    assert!(passing.text().contains("passes with all"));
    assert!(scratch.eggshade("opt in/b.nir -o out.nir --bisect false").ends_with(1).stderr.contains("no rewrite"));
}

#[test]
fn verifying_catches_a_wrong_rule() {
    let mut rules = eggshade::RuleSet::default();
    rules.add_text("wrong", "(rule wrong (fsin ?a) ?a)").unwrap();
    let options = eggshade::Options::new(eggshade::Target::default(), rules);
    let program = eggshade::Program::expression("(fsin a)", Default::default()).unwrap();
    let optimized = program.optimize(eggshade::Emit::Expression, &options).unwrap();
    assert_eq!(optimized.bytes, b"a\n");
    assert_eq!(program.verify(&optimized, options.float).unwrap_err().function, "main");
}

#[test]
fn bash_completes_commands() {
    let script = "source <(eggshade completions bash); COMP_WORDS=(eggshade expl); COMP_CWORD=1
        _eggshade eggshade expl eggshade; echo ${COMPREPLY[@]}";
    assert_eq!(Scratch::new().bash(script).ok().text(), "explain\n");
}
