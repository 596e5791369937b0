//! The rule language: what is read, what is refused and where, and what is built.

use eggshade::Program;
use eggshade::internals::analysis::facts::Facts;
use eggshade::internals::ir::{Builder, Graph, Mode, Scalar, Stage, Type, Value};
use eggshade::internals::pipeline::{Options, Pass, optimize_shader};
use eggshade::internals::rules::{Rule, RuleSet, Timing, parse_expression, print_expression, upgrade_hints};

fn read(text: &str) -> Vec<Rule> {
    RuleSet::default().add_text("test.rules", text).unwrap_or_else(|mistake| panic!("{mistake}")).to_vec()
}

/// Builds a rule's right side over the operands of `expression`'s root, bound in order.
fn built(rule: &str, expression: &str) -> Option<String> {
    let mut graph = Graph::default();
    let parsed = parse_expression(expression, &mut graph).unwrap();
    let node = graph[parsed.root];
    let right = read(rule)[0].instantiate(&mut graph, node.args(), node.ty, Mode::FREE)?;
    Some(print_expression(&graph, right, &parsed.inputs))
}

#[test]
fn a_mistake_is_shown_at_its_spot() {
    // The spot is where `^` stands.
    for (text, message) in [
        ("(rule r (^fmull ?a ?b) ?a)", "unknown operation `fmull`"),
        ("(rule r (fneg ^(fadd ?a)) ?a)", "takes 2 operands, not 1"),
        ("(rule r (fneg ?a) ^?b)", "unbound variable `?b`"),
        ("(rule r (fneg ?a) ?a :when (const ^?b))", "unbound variable"),
        ("(rule r (fneg ?a) ?a) ; (\n(rule ^r (fabs ?a) ?a)", "duplicate name"),
        ("(rule r (fneg ?a) (fabs ?a) :two-way)\n(rule ^r-rev (fabs ?a) ?a)", "duplicate name"),
        ("(rule r (fneg ?a) ?a)\n\t^)", "closes nothing"),
        ("^(rule r (fneg ?a) ?a\n(rule s (fabs ?a) ?a)", "never closed"),
        ("(rule r (fneg ?a) ?a) ^stray", "expected `(rule"),
        ("(rule r (fneg ?a) ?a ^?a)", "expected `:needs`"),
        ("(rule r (fadd ?a ^(iadd ?b ?b)) ?a)", "wrong type"),
        ("(rule r (flt ?a ?b) ^?a)", "wrong type"),
        ("(rule r (iadd ?a ^1.5) ?a)", "wrong type"),
        ("(rule r (iand ?a@8 ^256) ?a)", "wrong type"),
        ("(rule r (fneg ^?a@8) ?a)", "wrong type"),
        ("(rule r (fneg ^?a@24) ?a)", "a bit size is"),
        ("(rule r (iadd ?a ^1x) ?a)", "not a number"),
        ("(rule r (fneg ^a) a)", "a variable such as"),
        ("(rule r ^?a (fneg ?a))", "must be an operation"),
        ("(rule r (fneg ?a) ?a :needs (nsz ^fast))", "unknown freedom"),
        ("(rule r (fneg ?a) ?a :needs (nsz) ^:needs (nnan))", "given twice"),
        ("(rule r (fneg ?a) ?a ^:when)", "needs a value"),
        ("(rule r (fneg ?a) ?a :when (^positive ?a))", "unknown guard"),
        ("(rule r (fneg ?a) ?a :when ^(fabs ?a))", "wrong type"),
        ("(rule r (fadd ?a ?b) ^(fneg ?a) :two-way)", "unbound in the reverse"),
        ("(rule r (iadd ?a ^(const ?a)) ?a)", "cannot be matched"),
        ("(rule r (fneg ?a) ^undef)", "not made"),
        ("(rule ^\"r\" (fneg ?a) ?a)", "quoted"),
        ("(rule r ^() ?a)", "missing"),
        ("(rule r (fneg ?a) ?a :cleanup ^:fused)", "only one of"),
        ("(rule r (fneg ?a) ?a :pass ^vectorise)", "unknown pass"),
        ("(rule r (fneg ?a) ^(fabs ?a) :two-way :subsume)", "cannot `:subsume`"),
    ] {
        let (before, mut set) = (text.split('^').next().unwrap(), RuleSet::default());
        let mistake = set.add_text("my.rules", &text.replace('^', "")).expect_err(text);
        let spot = (before.split('\n').count(), before.rsplit('\n').next().unwrap().len() + 1);
        assert!(mistake.message().contains(message), "{mistake}");
        assert_eq!((mistake.file(), (mistake.line(), mistake.column())), (Some("my.rules"), spot), "{text}");
        assert!(set.rules().is_empty(), "{text}");
    }
}

#[test]
fn cut_or_garbled_text_is_read_or_refused() {
    let text = "(rule é (imul ?a@32:2 ?c) (ishl ?a (log2 ?c)) :when (and (not (< ?c 0)) (const ?c)) :needs ()) ; é\n";
    let characters: Vec<char> = text.chars().collect();
    let mut refused = 0;
    for at in 0..characters.len() {
        for filler in ["", "(", ")", " ", "@", ":", "?", "é", "\"", "()"] {
            let garbled = String::from_iter(&characters[..at]) + filler + &String::from_iter(&characters[at + 1..]);
            refused += usize::from(RuleSet::default().add_text("x", &garbled).is_err());
            refused += usize::from(
                parse_expression(&garbled[garbled.find("(i").unwrap_or(0)..], &mut Graph::default()).is_err(),
            );
        }
    }
    assert!(refused > 1000, "{refused}");
    assert!(RuleSet::default().add_text("x", &"(".repeat(1_000_000)).unwrap_err().message().contains("deep"));
}

#[test]
fn files_as_editors_save_them_mean_the_same() {
    let clean = "; why\n(rule a (fneg (fneg ?a)) ?a) ; so\n(rule b (fadd ?a 0.0) ?a\n  :needs (nsz))\n";
    for variant in
        [clean.replace('\n', "\r\n"), clean.replace(' ', "\t"), format!("\u{feff}{clean}"), clean.trim().into()]
    {
        assert_eq!(read(&variant), read(clean), "{variant:?}");
    }
    assert_eq!(read(clean).iter().map(|rule| rule.line).collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn the_builtin_rules_are_those_of_the_directory_and_well_typed() {
    let texts =
        |rules: &[Rule]| rules.iter().map(|rule| format!("{}:{} {rule}", rule.file, rule.line)).collect::<Vec<_>>();
    let mut set = RuleSet::default();
    let read =
        set.add_path(concat!(env!("CARGO_MANIFEST_DIR"), "/rules").as_ref()).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(texts(read), texts(RuleSet::builtin().rules()));
}

#[test]
fn every_builtin_rule_prints_as_text_that_reads_back() {
    for rule in RuleSet::builtin().rules() {
        let again = &read(&rule.to_string())[0];
        assert_eq!(again.to_string(), rule.to_string());
        assert_eq!((again.needs, again.chain, again.variables.len()), (rule.needs, rule.chain, rule.variables.len()));
        assert_eq!((again.timing, again.subsumes, again.pass), (rule.timing, rule.subsumes, rule.pass));
    }
}

#[test]
fn a_rule_or_a_file_can_be_disabled() {
    let mut set = RuleSet::default();
    set.add_text("dir/one.rules", "(rule a (fneg ?a) (fmul ?a -1.0) :two-way) (rule b (fabs (fneg ?a)) (fabs ?a))")
        .unwrap();
    set.add_text("two.rules", "(rule c (inot (inot ?a)) ?a)").unwrap();
    for (name, left) in
        [("a", "b c"), ("a-rev", "a b c"), ("one", "c"), ("dir/two.rules", "a a-rev b"), ("x", "a a-rev b c")]
    {
        let mut set = set.clone();
        assert_eq!(set.disable(name), name != "x");
        assert_eq!(set.rules().iter().map(|rule| &*rule.name).collect::<Vec<_>>().join(" "), left);
    }
}

#[test]
fn a_file_of_0_2_0_loads_whole_and_its_name_only_earns_a_hint() {
    let text = "(rule a (fneg (fneg ?a)) ?a) (rule b (iadd (iadd ?a ?b) ?c) (iadd ?a (iadd ?b ?c)) :chain)";
    for (file, options) in [
        ("mine", &[][..]),
        ("undef", &[]),
        ("lowering-mine", &["`:lowering`"]),
        ("cleanup-cancellations", &["`:cleanup`", "`:subsume`"]),
    ] {
        let rules = RuleSet::default().add_text(file, text).unwrap().to_vec();
        let read: Vec<_> = rules.iter().map(|rule| (rule.timing, rule.subsumes, rule.pass, rule.chain)).collect();
        assert_eq!(read, [(Timing::Algebra, false, None, false), (Timing::Algebra, false, None, true)]);
        let hints = upgrade_hints(&rules);
        assert_eq!(hints.len(), options.len(), "{hints:?}");
        assert!(hints.iter().zip(options).all(|(hint, option)| hint.contains(option)), "{hints:?}");
    }
    let upgraded = "(rule a (fneg (fneg ?a)) ?a :cleanup :subsume) (rule b (fabs (fabs ?a)) (fabs ?a))";
    assert!(upgrade_hints(RuleSet::default().add_text("cleanup-cancellations", upgraded).unwrap()).is_empty());
}

#[test]
fn a_rule_may_have_the_name_of_a_built_in_one_and_both_stay() {
    let (mut set, text) = (RuleSet::builtin(), "(rule ramp-above (inot (inot ?a)) ?a)");
    set.add_text("mine", text).unwrap();
    assert_eq!(set.rules().len(), RuleSet::builtin().rules().len() + 1);
    assert_eq!(&*set.get("ramp-above").unwrap().file, "mine");
    assert_eq!(&*set.get("builtin/ramp-above").unwrap().file, "float-ramps");
    assert!(set.add_text("again", text).unwrap_err().message().contains("duplicate name"));
}

#[test]
fn only_a_rule_whose_sides_are_a_law_regroups_chains() {
    for (sides, is_law) in [
        ("(fmul (fmul ?a ?b) ?c) (fmul ?a (fmul ?b ?c))", true),
        ("(imin ?x (imin ?y ?z)) (imin (imin ?z ?x) ?y)", true),
        ("(iadd (imul ?k ?a) (imul ?b ?k)) (imul ?k (iadd ?b ?a))", true),
        ("(fmul (fmul ?a ?b) ?c) (fmul ?c (fmul ?b ?a))", false),
        ("(fmul (fmul ?a ?a) ?c) (fmul ?a (fmul ?a ?c))", false),
        ("(fmul (fmul ?a@64 ?b) ?c) (fmul ?a (fmul ?b ?c))", false),
        ("(fmul (fmul ?a ?b) ?c) (fmul ?a (fmul ?b ?c)) :when (power-of-two ?b)", false),
        ("(fadd (fmul ?a ?c) (fmul ?b ?c)) (fadd (fmul ?b ?c) (fmul ?a ?c))", false),
    ] {
        assert_eq!(read(&format!("(rule r {sides} :chain)"))[0].chain, is_law, "{sides}");
    }
    let laws = RuleSet::builtin().rules().iter().filter(|rule| rule.file.ends_with("-chains")).all(|rule| rule.chain);
    assert!(laws);
}

#[test]
fn guards_must_be_known_to_hold() {
    let number = |value: f64| Facts::exactly(Scalar::from_float(Type::F32, value));
    let unit = number(0.0).join(&number(1.0));
    let maybe_nan = unit.join(&number(f64::NAN));
    for (guard, facts, holds) in [
        ("(>= ?a 0.0)", unit, true),
        ("(> ?a 0.0)", unit, false),
        ("(not (> ?a 0.0))", unit, false),
        ("(>= ?a 0.0)", maybe_nan, false),
        ("(not (< ?a 0.0))", maybe_nan, true),
        ("(not-negative ?a)", number(-0.0), false),
        ("(or (> ?a 5.0) (finite (fmul ?a 2.0)))", unit, true),
        ("(power-of-two ?a)", number(0.25).join(&number(-8.0)), true),
        ("(not (power-of-two ?a))", number(0.25).join(&number(3.0)), false),
        ("(not-const ?a)", Facts::unknown(Type::F32), true),
        ("(uniform ?a)", Facts::unknown(Type::F32), false),
        ("(and (scalar ?a) (= (bits ?a) 32))", Facts::unknown(Type::F32), true),
    ] {
        let rule = &read(&format!("(rule r (fabs ?a) ?a :when {guard})"))[0];
        assert_eq!(rule.admits(&[(Type::F32, &facts)]), holds, "{guard}");
    }
    assert!(!read("(rule r (fabs ?a@16) ?a)")[0].admits(&[(Type::F32, &unit)]));
}

#[test]
fn right_sides_are_typed_folded_and_splatted() {
    let shift = "(rule r (imul ?a ?c) (ishl ?a (log2 ?c)))";
    let divide = "(rule r (fdiv ?a ?c) (fmul ?a (const (frcp ?c))))";
    for (rule, expression, expected) in [
        (shift, "(imul a@16:2 (vec2 4 8))", Some("(ishl a@16:2 (vec2 2 3))")),
        (shift, "(imul a 0)", None),
        (shift, "(imul a b)", None),
        (divide, "(fdiv a 4.0)", Some("(fmul a 0.25)")),
        (divide, "(fdiv a 0.0)", None),
        (divide, "(fdiv a@16 60000.0)", None),
        ("(rule r (fmul ?a ?b) ?a)", "(fmul s v:3)", Some("(.xxx s)")),
        ("(rule r (fmul ?a ?b) ?a)", "(fmul s m:2x2)", None),
        ("(rule r (iadd ?a ?b) (iand ?a 0xffff))", "(iadd a@8 b)", None),
        ("(rule r (fdot ?a ?b) (fdot ?a 1.0))", "(fdot2 a b)", Some("(fdot a:2 (.xx 1.0))")),
    ] {
        assert_eq!(built(rule, expression).as_deref(), expected, "{rule} on {expression}");
    }
}

#[test]
fn expressions_infer_types_and_read_back() {
    for (text, ty, printed) in [
        ("(fsat (fneg (fmul a b)))", "f32", "(fsat (fneg (fmul a b)))"),
        ("(fsub a (fmul b c@16))", "f16", "(fadd a@16 (fneg (fmul b@16 c@16)))"),
        ("(bcsel c 1 undef)", "i32", "(bcsel c 1 undef)"),
        ("(iadd (bitcast x@64) 1)", "i64", "(iadd (bitcast x@64) 1)"),
        ("(.zx (fadd v 1.0))", "f32x2", "(.zx (fadd v:3 1.0))"),
        ("(fmatmul m:4x3 (vec4 x 0 0 1))", "f32x3", "(fmatmul m:4x3 (vec4 x 0.0 0.0 1.0))"),
        ("(column1 m:2x2)", "f32x2", "(column1 m:2x2)"),
        ("(fmul (fsin t0) (fsin t0))", "f32", "(let ((t1 (fsin t0))) (fmul t1 t1))"),
    ] {
        for text in [text, printed] {
            let mut graph = Graph::default();
            let parsed = parse_expression(text, &mut graph).unwrap_or_else(|mistake| panic!("{mistake}"));
            assert_eq!(graph.ty(parsed.root).to_string(), ty, "{text}");
            assert_eq!(print_expression(&graph, parsed.root, &parsed.inputs), printed);
        }
    }
    for (text, column) in [("(fneg (fadd a:2 b:3))", 7), ("(iadd a 1.5)", 9), ("(.w v:3)", 2), ("a b", 3), ("", 1)] {
        assert_eq!(parse_expression(text, &mut Graph::default()).unwrap_err().column(), column, "{text}");
    }
}

#[test]
fn long_and_shared_expressions_stay_small() {
    let sum = (0..500).fold("x".to_owned(), |sum, term| format!("(fadd {sum} x{term})"));
    let mut graph = Graph::default();
    let parsed = parse_expression(&sum, &mut graph).unwrap();
    assert_eq!(print_expression(&graph, parsed.root, &parsed.inputs), sum);
    let square = |value: Value, _| graph.op(eggshade::internals::ir::Op::Fmul, &[value, value], Mode::FREE);
    let power = (0..100).fold(parsed.root, square);
    assert!(print_expression(&graph, power, &parsed.inputs).len() < sum.len() + 3000);
}

#[test]
fn a_rule_runs_as_its_text_says_whatever_its_file_is_called() {
    let fires = |file: &str, options: &str, disabled: &[Pass]| {
        let mut rules = RuleSet::default();
        rules.add_text(file, &format!("(rule r (isub (ior ?a ?b) (iand ?a ?b)) (ixor ?a ?b) {options})")).unwrap();
        let program = Program::expression("(isub (ior a b) (iand a b))", Stage::Fragment).unwrap();
        let options = Options { rules: rules.into(), disabled: disabled.into(), ..Options::default() };
        optimize_shader(&mut program.shader().clone(), &options).rewrites > 0
    };
    for file in ["mine", "lowering-mine", "preamble-mine", "fused-mine", "saturate", "cleanup-extracts", "undef"] {
        assert!(fires(file, "", &Pass::ALL), "{file}");
    }
    assert!(fires("mine", ":pass undef", &[Pass::Saturate]) && !fires("mine", ":pass undef", &[Pass::Undef]));
    // The generic target has integer sums, and no preamble.
    assert!(!fires("mine", ":lowering", &[]) && !fires("mine", ":preamble", &[]));
}
