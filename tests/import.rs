//! `rules import`: pasted tuples, and whole scripts that Python runs.
#![cfg(feature = "cli")]

mod common;

use common::Scratch;
use eggshade::RuleSet;
use eggshade::internals::rules::Rule;
use eggshade::internals::tools::check::{Settings, check};
use eggshade::internals::tools::missed::{Imported, Importer};

/// A rule without its name.
fn body(rule: &Rule) -> String {
    rule.to_string()[format!("(rule {} ", rule.name).len()..].strip_suffix(')').unwrap().to_owned()
}

fn only(text: &str) -> Imported {
    let [tuple] = &Importer::default().pasted(text).unwrap()[..] else { panic!("not one tuple in {text}") };
    tuple.clone()
}

/// The rules of the only tuple, or why there are none.
fn rules(text: &str) -> Result<Vec<Rule>, String> {
    let tuple = only(text);
    Ok([tuple.rule?].into_iter().chain(tuple.other_sizes).collect())
}

fn bodies(text: &str) -> Vec<String> {
    rules(text).unwrap().iter().map(body).collect()
}

#[test]
fn tuples_become_rules() {
    let cases = [
        ("(('ior', a, ~0), -1)", "(ior ?a -1) -1"),
        ("(('~fmul', a, 0.0), 0.0),", "(fmul ?a 0.0) 0.0 :needs (nsz nnan ninf contract reassoc)"),
        ("(('fmax(nsz,nnan)', 'x', 1e-6), 'x')", "(fmax ?x 1e-6) ?x :needs (nsz nnan)"),
        ("(('iand@16', ('inot(is_used_once)', a), 8), a)", "(iand (inot ?a@16) 8) ?a"),
        ("(('bcsel@64', a, b, b), ('fcanonicalize', b), 'options->x')", "(bcsel ?a ?b@64 ?b) ?b"),
        ("((\"iadd\", ('iadd', a, '#b'), '#c'), a)", "(iadd (iadd ?a ?b) ?c) ?a :when (and (const ?b) (const ?c))"),
        ("(('flt', 'a(is_not_negative)', 0.0), False)", "(flt ?a 0.0) false :when (not (< ?a 0.0))"),
        ("(('fadd@16', ('b2f', a), b), b)", "(fadd (b2f16 ?a) ?b@16) ?b"),
        ("(('iand', 'a@32', 0x7fffffff), ('fabs', a))", "(iand ?a@32 0x7fffffff) (bitcast (fabs (bitcast ?a)))"),
        (
            "(('ixor(is_only_used_as_float)', 'a@16', 0x8000), ('fneg', a))",
            "(bitcast (ixor ?a@16 32768)) (fneg (bitcast ?a))",
        ),
        ("(('fmul@32', a, 0x3f800000), a)", "(fmul ?a@32 1.0) ?a"),
        ("(('iand(only_lower_8_bits_used)', a, 255), a)", "(u2u8 (iand ?a 255)) (u2u8 ?a)"),
    ];
    for (tuple, rule) in cases {
        assert_eq!(bodies(tuple), [rule]);
    }
}

#[test]
fn a_conversion_without_a_size_gives_a_rule_for_each() {
    let rules = rules("(('fneg', ('b2f', a)), ('bcsel', a, -1.0, -0.0))").unwrap();
    assert_eq!(Vec::from_iter(rules.iter().map(|rule| &rule.name)), ["imported-1", "imported-1.16", "imported-1.64"]);
    assert_eq!(body(&rules[1]), "(fneg (b2f16 ?a)) (bcsel ?a -1.0 -0.0)");
}

#[test]
fn contract_has_mesas_meaning() {
    assert_eq!(
        bodies("(('ffma(contract)', a, b, c), ('fadd', ('fmul', a, b), c))"),
        ["(ffma ?a ?b ?c) (fadd (fmul ?a ?b) ?c) :needs (contract)"]
    );
    let rule = only("(('frcp(contract)', ('frcp', a)), a)").rule.unwrap();
    assert!(rule.needs.is_all() && check(&rule, &Settings::TESTS).verdict.passes(), "{rule}");
}

#[test]
fn a_condition_on_the_driver_and_mesas_own_mark_are_kept() {
    let lowering =
        "(('fdiv', a, b), ('fmul', a, ('frcp', b)), 'options->one && ' +\n '!options->two', TestStatus.XFAIL)";
    let tuple = only(lowering);
    assert_eq!(tuple.condition.as_deref(), Some("options->one && !options->two"));
    assert_eq!(tuple.rule.map(|rule| (rule.name, rule.needs.is_empty())), Ok(("imported-1-xfail".into(), true)));
    assert!(Importer { inexact_lowerings: true }.pasted(lowering).unwrap()[0].rule.as_ref().unwrap().needs.is_all());
}

/// Each is a true statement about an operation or a condition that the importer spells out, and false with `X` changed.
#[test]
fn spelled_out_operations_and_conditions_have_nirs_meaning() {
    let cases = [
        ("(('unpack_64_2x32_split_y', ('pack_64_2x32_split', a, b)), X)", "b", "a"),
        ("(('extract_u8', ('pack_32_4x8_split', a, b, c, d), 2), ('u2u32', X))", "c", "b"),
        ("(('shfr', a, b, 8), ('ior', ('ishl', a, 24), ('ushr', X, 8)))", "b", "a"),
        ("(('ufind_msb_rev', ('ior', a, 0x80000000)), X)", "0", "31"),
        ("(('ifind_msb_rev', ('ior', ('iand', a, 0xbfffffff), 0x80000000)), X)", "1", "0"),
        ("(('f2u8_sat', ('fmax', 'a@32', 300.0)), X)", "255", "44"),
        ("(('f2i16_sat', ('fmin', 'a@32', -1e9)), X)", "-32768", "0"),
        ("(('sudot_4x8_iadd', 0xff00, 0xff00, a), ('iadd', a, X))", "-255", "1"),
        ("(('i2i8', 'a@1'), ('bcsel', a, X, 0))", "-1", "1"),
        ("(('bitnz', ('ishl', 'a@32', 3), 35), ('i2i1', X))", "a", "('inot', a)"),
        ("(('iand', 'a(is_lower_half_zero)', X), 0)", "15", "-1"),
        ("(('iand', 'a(is_unsigned_multiple_of_8)', X), 0)", "7", "15"),
        ("(('fge', 'a(X)', 0.0), True)", "is_a_number_not_negative", "is_not_negative"),
    ];
    for (tuple, right, wrong) in cases {
        let passes = |value| {
            let rules = rules(&tuple.replace('X', value)).unwrap();
            rules.iter().all(|rule| check(rule, &Settings::TESTS).verdict.passes())
        };
        assert!(passes(right) && !passes(wrong), "{tuple}");
    }
}

#[test]
fn what_cannot_be_expressed_says_why() {
    let cases = [
        ("(('frobnicate', a, 0), 0)", "no operation `frobnicate`"),
        ("(('iadd', 'a(is_lucky)', 0), a)", "`is_lucky`"),
        ("(('fdot2', a, b), ('fmul', 'a.x', 'b.x'))", "swizzle"),
        ("((op, a, a), a)", "name of an operation"),
        ("(('iadd@{}'.format(s), a, 0), a)", "name of an operation"),
        ("(('ishl', a, 1 << 5), a)", "--python"),
        ("for n in [1, 2]:\n  rules.append((('ishl', a, n), a))", "what `n` is"),
        ("(('iadd', a, '#b'), a, when('b == 0'))", "C code"),
        ("(('flt@32', a, a), False)", "both 1 and 32 bits"),
        ("(('iadd', a, 0), b)", "unbound variable"),
    ];
    for (tuple, reason) in cases {
        assert!(rules(tuple).is_err_and(|given| given.contains(reason)), "{tuple}: {:?}", rules(tuple));
    }
    assert!(Importer::default().pasted("(('iadd', a, 0), a").unwrap_err().message().contains("never closed"));
    assert!(Importer::default().pasted(&"(".repeat(100_000)).unwrap_err().message().contains("nested"));
    let doubling = format!("({}a{}, a)", "('uabs_usub', ".repeat(40), ", b)".repeat(40));
    assert_eq!(rules(&doubling).unwrap_err(), "it is too large");
}

#[test]
fn no_rule_is_made_of_a_tuple_that_is_something_else() {
    for text in [
        "x = helper(('fneg', a), ('fabs', a))",
        "rules.extend(variants((('fneg', a), ('fabs', a)), 2))",
        "for one, other in [(('fneg', a), ('fabs', a))]:",
        "pair = (('fneg', a), ('fabs', a))",
        "rules += [helper(('fneg', a), ('fabs', a))]",
        "    return (('fneg', a), ('fabs', a))",
    ] {
        assert!(only(text).rule.is_err_and(|reason| reason.contains("--python")), "{text}");
    }
}

#[test]
fn a_paste_becomes_a_file_that_the_checker_reads() {
    let paste = "\u{feff}optimizations.extend([\r
   # Don't (ever) add 'zero'.\r
   (('iadd', a, 0),\r
\t a, '!options->lower_x && ' +\r
    'other'),  # (('isub', a, 0), a),\r
   (('frobnicate', a), a),\r
   (('fadd', a, 0.0), a), (('imul', a, 1), a),";
    let ran = common::run(common::binary().args(["rules", "import", "-"]), paste.as_bytes()).ok();
    assert!(ran.stderr.contains("<stdin>:6: cannot be expressed") && ran.stderr.contains("imported 3 of 4"));
    assert!(ran.text().contains("?a) ; only if !options->lower_x && other\n"), "{}", ran.text());
    let mut set = RuleSet::default();
    let rules = set.add_text("pasted", &ran.text()).unwrap();
    let verdicts: Vec<_> =
        rules.iter().map(|rule| (&*rule.name, check(rule, &Settings::TESTS).verdict.passes())).collect();
    assert_eq!(verdicts, [("imported-3", true), ("imported-7", false), ("imported-7-2", true)]);
    common::run(common::binary().args(["rules", "import", "-"]), b"print('hello')").ends_with(1);
    let ran = common::run(common::binary().args(["rules", "import", "-"]), b"(('frobnicate', a), a)").ends_with(1);
    assert!(ran.stderr.contains("none of its tuples"), "{}", ran.stderr);
}

const SCRIPT: &str = "\
import argparse, nir_algebraic
from nir_opcodes import type_sizes
from beside import twice
open('ran', 'w')
rules = [(twice('ineg', 'a'), 'a', 'options->x', nir_algebraic.TestStatus.XFAIL)]
for size in type_sizes('float'):
    rules.append(((f'fmul@{size}', 'a', 2 ** -1), ('fdiv', 'a', 2.0)))
rules.append((('iadd', 'a', None), 'a'))
unused = [(('fneg', 'a'), ('fabs', 'a'))]
parser = argparse.ArgumentParser()
parser.add_argument('--out', required=True)
print('generating')
open(parser.parse_args().out, 'w').write(nir_algebraic.AlgebraicPass('pass', rules).render())";

#[test]
fn python_runs_a_script_only_on_request_and_gives_the_rules_of_its_passes() {
    if !common::have("python3") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("nir/rules.py", SCRIPT);
    scratch.write("nir/beside.py", "def twice(op, x): return (op, (op, x))");
    scratch.eggshade("rules import nir/rules.py");
    assert!(!scratch.path("ran").exists());

    let ran = scratch.eggshade("rules import --python nir/rules.py").ok();
    let expected = "\
(rule imported-5-xfail (ineg (ineg ?a)) ?a) ; only if options->x
(rule imported-7 (fmul ?a@16 0.5) (fdiv ?a 2.0))
(rule imported-7-2 (fmul ?a@32 0.5) (fdiv ?a 2.0))
(rule imported-7-3 (fmul ?a@64 0.5) (fdiv ?a 2.0))
; line 8 cannot be expressed: `None` is not an operation, a variable or a number
";
    assert_eq!(ran.text(), expected);
    assert_eq!(scratch.files("nir"), ["beside.py", "rules.py"]);

    scratch.write("broken.py", "optimizations += [(('iadd', a, 0), a)]\nmissing()");
    let ran = scratch.eggshade("rules import --python broken.py").ends_with(1);
    assert!(ran.stderr.contains("broken.py\", line 2") && ran.stderr.contains("NameError"), "{}", ran.stderr);
    scratch.write("stretch.py", "optimizations += [((op, a, a), a) for op in ['imin', 'imax']]");
    assert!(scratch.eggshade("rules import --python stretch.py").ok().stderr.contains("imported 2 of 2"));
}
