//! `explain`, and the commands that count and relate rules.

#![cfg(feature = "cli")]

mod common;

use std::fmt::Write;
use std::fs;

use common::eggshade;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Sound rules that the built-in ones lack. The two halves save something only together.
const RULES: &str = "
(rule alone       (fsin (fsign (fsign ?a))) (fsin (fsign ?a)))
(rule first-half  (fcos (fsign (fsign ?a))) (fcos (fmin (fsign (fsign ?a)) inf)) :needs (nnan))
(rule second-half (fmin (fsign (fsign ?a)) inf) (fsign ?a) :needs (nnan))
(rule useless     (fexp2 ?a) (fexp2 (fmax ?a -inf)) :needs (nnan))
(rule unseen      (flog2 (fneg (fneg ?a))) (flog2 ?a))
(rule strict      (fsqrt (fabs (fadd ?a 0.0))) (fsqrt (fabs ?a)))
";

fn run_json(args: &[&str]) -> Value {
    serde_json::from_slice(&eggshade(&[args, &["--format", "json"]].concat()).ok().stdout).unwrap()
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect()
}

fn row<'a>(rows: &'a Value, key: &str, name: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row[key] == name).unwrap_or_else(|| panic!("no {name} in {rows}"))
}

/// A directory with these files, and its path.
fn directory(files: &[(&str, &str)]) -> (TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    let path = directory.path().display().to_string();
    (directory, path)
}

/// NIR that applies some operations in turn to an input, and stores the result.
fn chain(operations: &[&str]) -> String {
    let mut text = "32 %0 = @load_input\n".to_owned();
    for (number, operation) in operations.iter().enumerate() {
        writeln!(text, "32 %{} = {operation} %{number}", number + 1).unwrap();
    }
    text + &format!("@store_output (%{})\n", operations.len())
}

#[test]
fn an_expression_gets_its_chain_and_its_costs() {
    let explained = run_json(&["explain", "(fsat (fneg (fmul a b)))", "--target", "icl", "--disable", "neg-into-mul"]);
    let output = &explained["outputs"][0];
    assert_eq!([0, 1].map(|side| output["costs"][side]["instructions"].as_f64().unwrap().round()), [2.0, 1.0]);
    assert_eq!(explained["changes"][0]["rules"], json!(["sat-neg-mul"]));
    let stage = &output["stages"][0];
    assert_eq!(column(&stage["steps"], "rule"), ["sat-neg-mul"]);
    assert_eq!(stage["steps"][0]["from"], "(fsat (fneg (fmul a b)))");
    assert_eq!([&stage["steps"][0]["from"], &stage["steps"][0]["to"]], [&stage["before"], &stage["after"]]);
}

#[test]
fn a_shader_is_explained_in_its_own_names() {
    let text = eggshade(&["explain", "examples/shaders/mesh.vert.spv", "--proof"]).ok().text();
    for expected in
        ["store_output Position (alone: ", "apply-in-turn", "(fmatmul projection (fmatmul view (fmatmul model"]
    {
        assert!(text.contains(expected), "no {expected:?} in {text}");
    }
}

#[test]
fn changes_come_largest_first_with_the_sources_names_and_lines() {
    let source = "#version 450
        layout(location=0) in vec4 tint; layout(location=1) in float depth; layout(location=2) in mat3 turn;
        layout(location=0) out vec4 near; layout(location=1) out vec3 far; layout(location=2) out float fog;
        void main() {
            float fade = sin(depth) + cos(depth) * tint.w;
            vec4 faded = tint * fade * depth;
            near = faded; fog = sqrt(abs(fade)) * sqrt(abs(fade));
            far = turn * turn * tint.xyz;
        }";
    let Some(words) = common::glsl_with("frag", source, &["-g"]) else { return };
    let scratch = common::Scratch::new();
    scratch.write("a.spv", common::to_bytes(&words));
    let explained: Value =
        serde_json::from_slice(&scratch.eggshade("explain a.spv --format json").ok().stdout).unwrap();
    let changes = explained["changes"].as_array().unwrap();
    let savings =
        Vec::from_iter(changes.iter().map(|change| change["saving"]["instructions"].as_f64().unwrap().round()));
    assert!(savings.is_sorted_by(|a, b| a >= b) && savings[0] > 10.0, "{savings:?}");
    let summary = |change: &Value| (change["line"].clone(), change["expressions"][0].clone());
    assert_eq!(
        summary(&changes[0]),
        (json!(8), json!({"name": "far", "before": "turn * turn * tint.xyz", "after": "turn * (turn * tint.xyz)"}))
    );
    let regrouped = changes.iter().find(|change| change["line"] == 6).unwrap();
    let [before, after] = ["before", "after"].map(|side| regrouped["expressions"][0][side].as_str().unwrap());
    assert!(before.ends_with("* depth") && after.ends_with("* tint") && after.contains("fade"), "{regrouped}");
    assert_eq!((&regrouped["rules"], &regrouped["expressions"][0]["name"]), (&json!(["fmul-assoc"]), &json!("faded")));

    let text = scratch.eggshade("explain a.spv").ok().text();
    assert!(
        text.contains("at line 7\n   was  fog = sqrt(abs(fade)) * sqrt(abs(fade))\n   now  fog = abs(fade)\n"),
        "{text}"
    );
    assert!(!text.contains('$') && !text.contains("(fmul"), "{text}");
}

#[test]
fn infix_notation_keeps_the_grouping() {
    let rule = "(rule needless (fsign (fsign ?a)) (fsign ?a))";
    let (_keep, path) = directory(&[("my.rules", rule)]);
    for (operand, infix) in [
        ("(fdiv (fsub a b) c)", "(a - b) / c"),
        ("(fdiv a (fmul b c))", "a / (b * c)"),
        ("(fsub a (fadd b c))", "a - (b + c)"),
        ("(bcsel (flt a b) (fneg a) -2.0)", "a < b ? -a : -2.0"),
    ] {
        let expression = format!("(fsign (fsign {operand}))");
        let explained = run_json(&["explain", &expression, "--float", "exact", "--rules", &format!("{path}/my.rules")]);
        let change = &explained["changes"][0];
        let shown = change["operands"][0]["value"].as_str().or(change["expressions"][0]["after"].as_str()).unwrap();
        assert_eq!(shown, format!("sign({infix})"));
    }
}

#[test]
fn the_graph_of_a_shader_fits_a_page_unless_the_proof_is_asked_for() {
    let boxes = |flags: &[&str]| {
        let dot = eggshade(&[&["explain", "examples/shaders/light.frag.spv"], flags, &["--dot"]].concat()).ok().text();
        dot.matches("label=").count()
    };
    assert!((3..=44).contains(&boxes(&[])) && boxes(&["--proof"]) > 200);
}

#[test]
fn being_watched_does_not_change_the_result() {
    for shader in ["examples/shaders/mesh.vert.spv", "examples/shaders/light.frag.spv"] {
        let program = eggshade::Program::parse(&fs::read(shader).unwrap()).unwrap();
        let options = eggshade::Options::default();
        let watched = eggshade::internals::tools::explore::explain(&program, &options).shader;
        let plain = eggshade::internals::tools::explore::optimized(&program, &options);
        assert_eq!(eggshade::internals::back::nir::print(&watched), eggshade::internals::back::nir::print(&plain));
    }
}

#[test]
fn every_name_in_a_proof_is_defined_once() {
    let explained = run_json(&["explain", "examples/shaders/light.frag.spv"]);
    let stages =
        explained["outputs"].as_array().unwrap().iter().flat_map(|output| output["stages"].as_array().unwrap());
    let mut defined: Vec<&str> = stages.flat_map(|stage| column(&stage["definitions"], "name")).collect();
    let text = explained.to_string();
    let name = |(at, _)| &text[at..at + 1 + text[at + 1..].find(|letter: char| !letter.is_ascii_digit()).unwrap()];
    let mut used: Vec<&str> = text.match_indices('$').map(name).collect();
    [&mut used, &mut defined].into_iter().for_each(|names| names.sort());
    used.dedup();
    assert!(!used.is_empty());
    assert_eq!(used, defined);
}

#[test]
fn a_deep_and_shared_expression_has_a_short_proof() {
    // As a tree this has 2^2000 nodes, and the one rewrite is at the very bottom.
    let mut text = "32 %0 = @load_input\n32 %1 = fneg %0\n32 %2 = fneg %1\n".to_owned();
    (2..2002).for_each(|number| writeln!(text, "32 %{} = fpow %{number}, %{number}", number + 1).unwrap());
    let (_keep, path) = directory(&[("deep.nir", &(text + "@store_output (%2002)\n@store_output (%2001)\n"))]);
    let explained = run_json(&["explain", &format!("{path}/deep.nir")]);
    let [first, second] = [0, 1].map(|output| &explained["outputs"][output]["stages"][0]);
    assert_eq!(column(&first["steps"], "rule"), ["neg-neg"]);
    assert_eq!((&second["steps"], &second["shares_steps"]), (&json!([]), &json!(true)));
    assert!(explained.to_string().len() < 1_000_000);
}

#[test]
fn two_expressions_meet_or_say_why_not() {
    let equal = run_json(&["explain", "(fadd (fadd a b) c)", "(fadd (fadd c b) a)"]);
    assert_eq!((&equal["meeting"], column(&equal["steps"], "rule")), (&json!("equal"), vec!["fadd-assoc"]));
    assert_eq!(equal["needs"], json!(["nsz", "reassoc"]));

    let backward = run_json(&["explain", "a", "(iadd a 0)"]);
    assert_eq!(backward["steps"], json!([{"rule": "iadd-zero", "backward": true, "from": "a", "to": "(iadd a 0)"}]));

    let meeting = |args: &[&str]| run_json(&[&["explain"], args].concat())["meeting"].as_str().unwrap().to_owned();
    assert_eq!(meeting(&["(ftranspose (ftranspose m:4x4))", "m"]), "equal");
    assert_eq!(meeting(&["(fadd a b)", "(fadd a c)"]), "saturated");
    assert_eq!(meeting(&["(fadd (fadd a b) c)", "(fadd (fadd c b) a)", "--float", "exact"]), "saturated");
    let sum = ('b'..='l').fold("a".to_owned(), |sum, term| format!("(fadd {sum} {term})"));
    assert_eq!(meeting(&[&sum, "z", "--effort", "low"]), "out_of_nodes");
}

#[test]
fn mistakes_are_named() {
    for (args, status, expected) in [
        (&["explain", "(fadd a b)", "(fmull a b)"][..], 1, "fmull"),
        (&["explain", "(fadd a b)", "(iadd a b)"], 1, "do not fit together"),
        (&["explain", "missing.spv"], 1, "missing.spv"),
        (&["explain", "examples/shaders"], 2, "one shader"),
        (&["explain", "examples/shaders/mesh.vert.spv", "examples/shaders/mesh.vert.spv"], 2, "two expressions"),
        (&["explain", "--dot", "(fneg a)", "(fneg b)"], 2, "after the expressions"),
        (&["rules", "list", "--only", "no-such-rule"], 2, "no-such-rule"),
        (&["rules", "list", "--only", "saturat"], 2, "the nearest is `saturate`"),
        (&["explain", "(fneg a)", "--html=-", "--dot"], 2, "cannot both be printed"),
    ] {
        let ran = eggshade(args).ends_with(status);
        assert!(ran.stderr.contains(expected), "{args:?}: {}", ran.stderr);
    }
}

#[test]
fn the_list_follows_the_flags() {
    let listed = run_json(&["rules", "list", "--only", "saturate,neg-neg", "--disable", "sat-neg-add"]);
    let names = column(&listed, "rule");
    assert!(names.contains(&"sat-neg-mul") && names.contains(&"neg-neg"));
    assert!(!names.contains(&"sat-neg-add") && !names.contains(&"mul-one"));
    assert_eq!(row(&listed, "rule", "neg-neg")["text"], "(rule neg-neg (fneg (fneg ?a)) ?a :cleanup)");
}

/// Shaders that the rules of `mine.rules` work on, and the flags that load those.
fn study() -> (TempDir, [String; 3]) {
    let (keep, path) = directory(&[
        ("mine.rules", RULES),
        ("together.nir", &chain(&["fsign", "fsign", "fcos"])),
        ("alone.nir", &chain(&["fsign", "fsign", "fsin"])),
        ("idle.nir", &chain(&["fexp2"])),
    ]);
    (keep, [format!("--rules={path}/mine.rules"), "--only=mine".into(), path])
}

#[test]
fn statistics_tell_helpful_rules_from_idle_ones() {
    let (_keep, flags) = study();
    let statistics = run_json(&["rules", "stats", &flags[0], &flags[1], &flags[2]]);
    let figures = |name| {
        let rule = row(&statistics["rules"], "rule", name);
        json!([rule["matched_in"], rule["helped_in"], rule["steps"], rule["never_helps"], rule["blows_up"]])
    };
    assert_eq!(statistics["shaders"], 3);
    assert_eq!(figures("alone"), json!([1, 1, 1, false, false]));
    assert_eq!(figures("first-half"), json!([1, 1, 1, false, false]));
    assert_eq!(figures("useless"), json!([1, 0, 0, true, false]));
    assert_eq!(figures("unseen"), json!([0, 0, 0, false, false]));
}

#[test]
fn a_rule_that_doubles_the_graph_is_named() {
    let swell = "(rule swell (fsin ?a) (fsin (fmax (fmin ?a (fmax ?a (fcos ?a))) (fmin ?a (fexp2 ?a)))) :needs (nnan ninf nsz))";
    let (_keep, path) = directory(&[("mine.rules", swell), ("long.nir", &chain(&["fsin"; 100]))]);
    let statistics = run_json(&["rules", "stats", &path, "--rules", &format!("{path}/mine.rules")]);
    assert_eq!(row(&statistics["rules"], "rule", "swell")["blows_up"], true);
}

#[test]
fn ablation_prices_rules_files_and_pairs() {
    let (_keep, flags) = study();
    let ablation = run_json(&["rules", "ablate", &flags[0], &flags[1], &flags[2]]);
    let saves = |row: &Value| row["saves"]["instructions"].as_f64().unwrap();
    let [alone, first, second] =
        ["alone", "first-half", "second-half"].map(|name| row(&ablation["rules"], "name", name));
    assert!(saves(alone) > 0.5 && saves(first) > 0.5);
    assert_eq!((&alone["rerun"], &alone["helped"], &alone["hurt"]), (&json!(1), &json!(1), &json!(0)));
    assert_eq!(ablation["pairs"].as_array().unwrap().len(), 1);
    assert_eq!(ablation["pairs"][0]["rules"], json!(["first-half", "second-half"]));
    assert_eq!([saves(second), saves(&ablation["pairs"][0])], [saves(first); 2]);
    // The file's worth counts the pair's once.
    assert!((saves(row(&ablation["files"], "name", "mine")) - saves(alone) - saves(first)).abs() < 1e-6);
    assert!(!column(&ablation["rules"], "name").contains(&"useless"));

    let thorough = run_json(&["rules", "ablate", &flags[0], &flags[1], &flags[2], "--thorough"]);
    assert_eq!(saves(row(&thorough["rules"], "name", "useless")), 0.0);
}

#[test]
fn the_graph_has_enablings_undoings_and_derived_rules() {
    let (_keep, flags) = study();
    let only = "--only=mine,sat-neg-mul,sat-needless";
    let graph = run_json(&["rules", "graph", &flags[0], only, &flags[2]]);
    assert_eq!(graph["enablings"], json!([{"rule": "first-half", "enables": "second-half", "steps": 1, "shaders": 1}]));

    // The second acts inside the first one's result, and neither fires on these shaders.
    let undoing = json!({
        "rules": ["sat-neg-mul", "neg-out-of-mul"],
        "example": ["(fsat (fneg (fmul a b)))", "(fsat (fmul (fneg a) b))"],
    });
    assert!(graph["undoings"].as_array().unwrap().contains(&undoing), "{}", graph["undoings"]);

    assert_eq!(row(&graph["derived"], "rule", "unseen")["by"], json!(["neg-neg"]));
    // Others cover one only for some operands, and another only with freedoms that it does not ask for.
    for rule in ["sat-needless", "strict", "first-half"] {
        assert!(!column(&graph["derived"], "rule").contains(&rule), "{}", graph["derived"]);
    }
}

#[test]
fn one_bad_shader_does_not_stop_the_others() {
    let (_keep, path) = directory(&[("good.nir", &chain(&["fneg", "fneg"])), ("bad.spv", "\x03\x02\x23\x07")]);
    let ran = eggshade(&["rules", "stats", &path]).ends_with(1);
    assert!(ran.stderr.contains("bad.spv") && ran.text().starts_with("1 shader: "), "{ran:?}");
}
