//! `rules discover`.

#![cfg(feature = "cli")]

mod common;

use eggshade::internals::tools::check::{self, Settings as Checking};
use eggshade::internals::tools::discover::{Census, Discovery, Settings, discover};
use eggshade::{Emit, Options, Program, RuleSet, Stage, Target};

/// Rules are only tested here, so that the results are the same with and without z3.
const SETTINGS: Settings = Settings { expressions: 100, least_count: 1, check: Checking::TESTS };

fn options(rules: RuleSet) -> Options {
    Options::new(Target::load("icl").unwrap(), rules)
}

/// The shipped rules with these names.
fn only(names: &[&str]) -> RuleSet {
    let mut rules = RuleSet::builtin();
    rules.retain(|rule| names.contains(&&*rule.name));
    rules
}

fn program(expression: &str) -> Program {
    Program::expression(expression, Stage::Fragment).unwrap()
}

fn found_in(programs: impl IntoIterator<Item = Program>, options: &Options) -> Vec<Discovery> {
    let mut census = Census::default();
    programs.into_iter().for_each(|program| census.merge(Census::after_optimizing(program.shader(), options)));
    discover(&census, options, &SETTINGS, &indicatif::ProgressBar::hidden())
}

/// The rules that an optimizer with no rules at all lacks for an expression, without their names.
fn rules_for(expression: &str) -> Vec<String> {
    let found = found_in([program(expression)], &options(RuleSet::default()));
    let text = |Discovery { rule, .. }: &Discovery| rule.to_string().replace(&format!("rule {} ", rule.name), "");
    found.iter().map(text).collect()
}

#[test]
fn constants_and_sizes_are_generalized() {
    let rule = "((ishl (ushr ?a ?b) ?b) (iand ?a (const (ishl -1 ?b))) :when (const ?b))";
    assert_eq!(rules_for("(ishl (ushr x 5) 5)"), [rule]);
}

#[test]
fn a_float_rule_has_the_fewest_freedoms() {
    assert_eq!(
        rules_for("(fmul (fexp2 x) (fexp2 y))"),
        ["((fmul (fexp2 ?a) (fexp2 ?b)) (fexp2 (fadd ?a ?b)) :needs (reassoc))"]
    );
    assert_eq!(rules_for("(inot (feq x (fsin y)))"), Vec::<String>::new(), "a `not` is free on this GPU");
    assert_eq!(rules_for("(ior (flt x z) (flt y z))"), ["((ior (flt ?a ?b) (flt ?c ?b)) (flt (fmin ?a ?c) ?b))"]);
}

#[test]
fn a_known_range_becomes_the_weakest_guard() {
    let rule = "((iand ?a ?b) ?a :when (= (iand ?a (inot ?b)) 0))";
    assert_eq!(rules_for("(iand (u2u32 x@8) 0xfff)"), [rule]);
}

#[test]
fn a_rule_that_mends_a_nan_replaces_its_left_side() {
    let found = found_in([program("(fmul x (frsq x))")], &options(RuleSet::default()));
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (it.rule.spell(&it.rule.rhs), it.rule.subsumes))),
        [("(fsqrt ?a)".into(), true)]
    );
}

#[test]
fn vectors_have_rules_too() {
    let found = rules_for("(fdot (fmul u:3 s) v:3)");
    let rule = "((fdot (fmul ?a ?b) ?c) (fmul (fdot ?b ?c) ?a) :when (scalar ?a) :needs (";
    assert!(found.iter().any(|found| found.starts_with(rule)), "{found:?}");
}

#[test]
fn a_part_that_is_computed_anyway_saves_nothing_and_may_be_used() {
    let rules = |text: &str| found_in([Program::parse(text.as_bytes()).unwrap()], &options(RuleSet::default()));
    let product = "%1 = fexp2 %x\n%2 = fexp2 %y\n%3 = fmul %1, %2\n";
    assert_eq!(rules(product).len(), 1);
    assert_eq!(rules(&format!("{product}%4 = fsin %1\n%5 = fcos %2")).len(), 0);
    let found = rules("%1 = iadd %x, %y\n%2 = isub %1, %y\n%3 = imax %1, %z");
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.rule.rhs.operands().len())), [0]);
}

#[test]
fn what_the_present_rules_derive_is_dropped_and_the_rest_is_ranked() {
    let texts = ["(ishl (ushr x 5) 5)", "(imax (imax x 3) 9)", "(imax (imax x 70) 4)", "(imin (imax (imax y 6) 7) z)"];
    let ranked = |rules| {
        let found = found_in(texts.map(program), &options(rules));
        Vec::from_iter(found.iter().map(|it| (it.rule.name.clone(), it.count, it.shaders.len())))
    };
    assert_eq!(ranked(RuleSet::default()), [("imax-of-imax".into(), 3, 3), ("ishl-of-ushr".into(), 1, 1)]);
    assert_eq!(ranked(only(&["imax-consts"])), [("ishl-of-ushr".into(), 1, 1)]);
}

/// Each shipped rule here is taken away, and an expression that needs it is shown. The rules that are found must do as
/// well on another expression, with other constants.
#[test]
fn shipped_rules_that_are_taken_away_are_found_again() {
    let cases = [
        ("rcp-sqrt", "(frcp (fsqrt x))", "(frcp (fsqrt (fsin y)))"),
        ("select-imin", "(bcsel (ilt x y) x y)", "(bcsel (ilt x 9) x 9)"),
        ("select-factor", "(bcsel c (fmul x z) (fmul y z))", "(bcsel (flt x y) (fmul x 3.0) (fmul y 3.0))"),
        ("zero-xor", "(ieq (ixor x y) 0)", "(ieq (ixor x@16 y) 0)"),
        ("ior-factor", "(iand (ior x z) (ior y z))", "(iand (ior x 12) (ior y 12))"),
        ("ushr-ushr", "(ushr (ushr x 3) 7)", "(ushr (ushr x 9) 2)"),
        ("minus-floor", "(fsub x (ffloor x))", "(fsub (fsin x) (ffloor (fsin x)))"),
        ("imul-of-select", "(imul (bcsel c 3 5) 7)", "(imul (bcsel c 11 -6) 9)"),
    ];
    let names = cases.map(|(name, ..)| name);
    let (shipped, mut rules) = (options(only(&names)), RuleSet::default());
    for Discovery { rule, .. } in found_in(cases.map(|(_, seen, _)| program(seen)), &options(RuleSet::default())) {
        assert!(check::check(&rule, &Checking { seed: 1, ..Checking::TESTS }).verdict.passes(), "{rule}");
        rules.add_text("found", &rule.to_string()).unwrap();
    }
    for (name, _, other) in cases {
        // The estimate would count a rule that drivers have as known, so this counts operations.
        let cost = |options: &Options| {
            let text = program(other).optimize(Emit::Expression, options).unwrap().bytes;
            text.iter().filter(|&&byte| byte == b'(').count()
        };
        assert!(cost(&shipped) < cost(&options(RuleSet::default())), "{name} saves nothing in {other}");
        assert!(cost(&options(rules.clone())) <= cost(&shipped), "{name} is not found again");
    }
}

#[cfg(feature = "vulkan")]
#[test]
fn both_sides_of_a_find_become_valid_shaders() {
    let texts =
        ["(ishl (ushr x@16 5) 5)", "(fmax (fsqrt x@64) (fsqrt y))", "(fdot (fmul u:3 s) v:3)", "(iand (iand c@1 d) d)"];
    let found = found_in(texts.map(program), &options(RuleSet::default()));
    assert!(found.len() >= texts.len(), "{found:?}");
    for Discovery { example, rule, .. } in found {
        let modules = example.modules().unwrap();
        modules.iter().for_each(|words| common::validate(words));
        let cost = |words: Vec<u32>| Program::from_words(&words).unwrap().cost(&Target::default()).instructions;
        assert_ne!(modules[0], modules[1], "{rule}");
        let [before, after] = modules.map(cost);
        assert!(after <= before, "{rule}");
    }
}

#[test]
fn the_command_writes_the_same_rule_file_on_any_number_of_threads() {
    let scratch = common::Scratch::new();
    scratch.write("in/a.nir", "%1 = fadd %x, %y\n%2 = ior %i, %j\n%3 = iand %i, %j\n%4 = isub %2, %3");
    scratch.write("in/b.nir", "%1 = ior %i, %j\n%2 = iand %i, %j\n%3 = iadd %1, %2");
    scratch.write("in/damaged.spv", "no shader");
    let run = |threads: u8| {
        scratch.bash(&format!("RAYON_NUM_THREADS={threads} eggshade rules discover in --target icl")).ends_with(1)
    };
    let ran = run(1);
    assert!(
        ran.stderr.contains("damaged.spv") && ran.text().starts_with("; 2 new rules found in 2 shaders."),
        "{ran:?}"
    );
    assert_eq!(ran.text(), run(3).text());
    scratch.write("new.rules", ran.text());
    scratch.eggshade("rules check new.rules --samples 50").ok();
    let again = scratch.eggshade("rules discover in/a.nir in/b.nir --target icl --rules new.rules").ok();
    assert_eq!(again.text(), "; 0 new rules found in 2 shaders.\n");
    scratch.eggshade("rules discover in/a.nir --rules new.rules -o new.rules").ends_with(2);
    scratch.eggshade("rules discover in/a.nir -o in/b.nir").ends_with(2);
}
