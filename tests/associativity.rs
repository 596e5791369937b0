//! Rules match any part of a chain, and chains are regrouped only as their freedoms allow.

mod common;

use eggshade::internals::ir::Stage;
use eggshade::{FloatMode, Options, Program, RuleSet, Target};

const RULES: &str = "
(rule pythagoras (fadd (fmul (fsin ?a) (fsin ?a)) (fmul (fcos ?a) (fcos ?a))) 1.0 :needs (nnan ninf reassoc))
(rule or-minus-and (isub (ior ?a ?b) (iand ?a ?b)) (ixor ?a ?b))
(rule carries (iadd (iadd (ixor ?a ?b) (iand ?a ?b)) (iand ?b ?a)) (iadd ?a ?b))
(rule least-of-three (ige (imin (imin (iabs ?a) (iabs ?b)) (imax ?a ?b)) (imin ?a ?b)) true :when (>= ?a 0))
(rule double-angle (fmul (fsin ?a) (fcos ?a)) (fmul (fsin (fadd ?a ?a)) 0.5) :needs (nnan ninf reassoc))";
const SINE: &str = "(fmul (fsin a) (fsin a))";
const COSINE: &str = "(fmul (fcos a) (fcos a))";

fn optimized_with(rules: RuleSet, float: FloatMode, expression: &str) -> String {
    let options = Options { float, ..Options::new(Target::builtin("icl").unwrap(), rules) };
    let program = Program::expression(expression, Stage::Fragment).unwrap();
    let optimized = program.optimize(program.format().default_emit(), &options).unwrap();
    program.verify(&optimized, float).unwrap();
    String::from_utf8(optimized.bytes).unwrap()
}

fn optimized(float: FloatMode, expression: &str) -> String {
    let mut rules = RuleSet::builtin();
    rules.add_text("mine", RULES).unwrap();
    optimized_with(rules, float, expression)
}

/// The terms joined from the left, and from the right.
fn groupings(op: &str, terms: &[String]) -> [String; 2] {
    let terms = || terms.iter().cloned();
    [
        terms().reduce(|all, term| format!("({op} {all} {term})")),
        terms().reduce(|all, term| format!("({op} {term} {all})")),
    ]
    .map(Option::unwrap)
}

#[test]
fn two_terms_match_wherever_they_stand_in_a_chain() {
    const LENGTH: usize = 6;
    let cases = [
        ("fadd", [SINE, COSINE], "fcos"),
        ("iadd", ["(ior a b)", "(ineg (iand a b))"], "ior"),
        ("fmul", ["(fsin a)", "(fcos a)"], "fcos"),
    ];
    for (op, pair, gone) in cases {
        for (first, second) in (0..LENGTH).flat_map(|second| (0..second).map(move |first| (first, second))) {
            let mut terms: Vec<String> = (0..LENGTH).map(|at| format!("x{at}")).collect();
            (terms[first], terms[second]) = pair.map(str::to_owned).into();
            for chain in groupings(op, &terms) {
                let result = optimized(FloatMode::Default, &chain);
                assert!(!result.contains(gone), "{chain} became {result}");
            }
        }
    }
}

#[test]
fn signs_longer_patterns_and_several_matches_are_found() {
    for (expression, gone) in [
        ("(isub (isub x (ior a b)) (isub y (iand a b)))", "ior"),
        ("(iadd (iadd (iadd (iand a b) x) (iadd (ixor a b) y)) (iand a b))", "iand"),
        ("(isub (isub (iadd (iadd (ior a b) x) (ior c d)) (iand a b)) (iand c d))", "ior"),
        ("(fmul (fmul (fneg (fsin a)) x) (fcos a))", "fcos"),
        ("(ige (imin (imin (imax (iand a 7) b) (iabs b)) (iabs (iand a 7))) (imin (iand a 7) b))", "imin"),
    ] {
        let result = optimized(FloatMode::Default, expression);
        assert!(!result.contains(gone), "{expression} became {result}");
    }
}

#[test]
fn a_chain_that_may_not_be_regrouped_is_not_matched_through() {
    let mut rules = RuleSet::builtin();
    rules.add_text("mine", RULES).unwrap();
    assert!(rules.disable("fadd-assoc"));
    let apart = format!("(fadd (fadd {SINE} x) {COSINE})");
    assert!(optimized_with(rules, FloatMode::Default, &apart).contains("fcos"));
    assert!(optimized(FloatMode::Exact, &apart).contains("fcos"));
    let rounds = format!("(fadd (fadd {SINE} 12582912.0) {COSINE})");
    assert!(optimized(FloatMode::Default, &rounds).contains("fcos"));
}

#[test]
fn no_declared_law_regroups_exact_arithmetic() {
    for law in [
        "(rule nothing (fmul (fmul ?a ?b) ?c) (fmul ?c (fmul ?b ?a)) :chain)",
        "(rule careless (fmul (fmul ?a ?b) ?c) (fmul ?a (fmul ?b ?c)) :chain)",
    ] {
        let mut rules = RuleSet::builtin();
        assert!(rules.disable("fmul-assoc"));
        rules.add_text("mine", law).unwrap();
        let result = optimized_with(rules, FloatMode::Exact, "(fmul (fmul (fmul x 3.0) y) 7.0)");
        assert!(result.contains("3.0") && result.contains("7.0"), "{law}: {result}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_proof_shows_the_regrouping_and_then_the_rule() {
    let scratch = common::Scratch::new();
    scratch.write("mine.rules", "(rule or-minus-and (isub (ior ?a ?b) (iand ?a ?b)) (ixor ?a ?b))");
    let ran = scratch.bash("eggshade explain '(isub (iadd (ior a b) x) (iand a b))' --rules mine.rules --format json");
    let explained: serde_json::Value = serde_json::from_slice(&ran.ok().stdout).unwrap();
    let steps = explained["outputs"][0]["stages"][0]["steps"].as_array().unwrap();
    let rules: Vec<&str> = steps.iter().map(|step| step["rule"].as_str().unwrap()).collect();
    assert_eq!(rules, ["iadd-assoc", "or-minus-and"]);
}
