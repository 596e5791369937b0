//! `missed` and `rules import`.

#![cfg(feature = "cli")]

mod common;

use eggshade::RuleSet;
use eggshade::missed::import;
use serde_json::Value;

/// What `missed` finds in some listings, with only these rules.
fn missed(listings: &[&str], rules: &str) -> Vec<Value> {
    let directory = tempfile::tempdir().unwrap();
    for (listing, number) in listings.iter().zip(0..) {
        std::fs::write(directory.path().join(format!("{number}.nir")), listing).unwrap();
    }
    std::fs::write(directory.path().join("mine.rules"), rules).unwrap();
    let mut command = common::binary();
    command.current_dir(&directory).args(["missed", ".", "--target", "icl", "--format", "json", "-o", "found.rules"]);
    command.args(["--rules", "mine.rules"]);
    let mut files: Vec<String> = RuleSet::builtin().rules().iter().map(|rule| rule.file.to_string()).collect();
    files.dedup();
    let found: Value =
        serde_json::from_slice(&common::run(command.args(["--disable", &files.join(",")]), &[]).ok().stdout).unwrap();
    let patterns = found["patterns"].as_array().unwrap().clone();
    let written = RuleSet::default().add_path(&directory.path().join("found.rules")).unwrap().len();
    assert_eq!(written, patterns.iter().map(|pattern| pattern["forms"].as_array().unwrap().len()).sum::<usize>());
    patterns
}

const EXTREMES: &str = "(rule maxes (imax (imax ?a ?b) ?c) (imax ?a (const (imax ?b ?c))))
    (rule mins (imin (imin ?a ?b) ?c) (imin ?a (const (imin ?b ?c))))
    (rule products (fmul (fmul ?a ?b) ?c) (fmul ?a (const (fmul ?b ?c))) :needs (nsz nnan ninf reassoc))";

#[test]
fn constants_and_sizes_are_generalized_with_the_least_freedoms() {
    let patterns = missed(&["%1 = fmul %x, 3.0\n%2 = fmul 5.0, %1\n%3 = fsin %2"], EXTREMES);
    assert_eq!(patterns.len(), 1);
    let form = &patterns[0]["forms"][0];
    let rule =
        "(fmul (fmul ?a ?b) ?c) (fmul ?a (const (fmul ?b ?c))) :when (and (const ?b) (const ?c)) :needs (reassoc)";
    assert_eq!(form["rule"], format!("(rule missed-1 {rule})"));
    assert_eq!(form["algebraic"], "(('~fmul', ('fmul(is_used_once)', a, '#b'), '#c'), ('fmul', a, ('fmul', b, c))),");
    assert!(import(form["algebraic"].as_str().unwrap()).unwrap()[0].rule.is_ok());
}

#[test]
fn widths_and_mirror_images_merge_and_rank_by_count() {
    let listings = [
        "%1 = fmul %x, 3.0\n%2 = fmul %1, 5.0",
        "%1 = imax %x, 3\n%2 = imax %1, 5\n%3 = imin %y, 7\n%4 = imin %3, 2",
        "16 %1 = imax %x, 9\n16 %2 = imax %1, 4",
    ];
    let patterns = missed(&listings, EXTREMES);
    assert_eq!(Vec::from_iter(patterns.iter().map(|pattern| &pattern["count"])), [3, 1]);
    assert_eq!(patterns[0]["shaders"], serde_json::json!(["1.nir", "2.nir"]));
}

#[test]
fn a_size_stays_where_only_the_result_needs_it() {
    let patterns = missed(&["16 %1 = u2u16 %x\n16 %2 = u2u16 %1"], "(rule same (u2u16 ?a@16) ?a)");
    assert_eq!(patterns[0]["forms"][0]["algebraic"], "(('u2u16', 'a@16'), a),");
}

#[test]
fn a_constant_that_plays_no_part_makes_no_second_pattern() {
    let listing = "%4 = imax %x, 7\n%5 = imin %4, %x";
    let other = "%1 = imax %x, %y\n%2 = imin %1, %x";
    let patterns = missed(&[listing, other], "(rule absorb (imin (imax ?a ?b) ?a) ?a)");
    assert_eq!(Vec::from_iter(patterns.iter().map(|pattern| &pattern["count"])), [2]);
}

#[test]
fn what_is_shared_or_exact_is_not_missed() {
    let listings = ["%1 = imax %x, 3\n%2 = imax %1, 5\n%3 = ineg %1", "%1 = fmul %x, 3.0 // exact\n%2 = fmul %1, 5.0"];
    assert_eq!(missed(&listings, EXTREMES), [] as [Value; 0]);
}

#[test]
fn the_drivers_own_lowering_is_not_reversed() {
    let rules = "(rule sign (bcsel (flt ?a 0.0) -1.0 (b2f32 (flt 0.0 ?a))) (fsign ?a@32) :needs (nsz))";
    let lowered = "%1 = flt %x, 0.0\n%2 = flt 0.0, %x\n%3 = b2f32 %2\n%4 = bcsel %1, -1.0, %3";
    assert_eq!(missed(&[lowered], rules).len(), 0);
    // A driver that leaves the operation elsewhere has only overlooked this one.
    assert_eq!(missed(&[lowered, "%1 = fsign %x"], rules).len(), 1);
}

/// The rule of the only tuple, without its name, or why there is none.
fn imported(text: &str) -> Result<String, String> {
    let [tuple] = &import(text).unwrap()[..] else { panic!("not one tuple in {text}") };
    let rule = tuple.rule.clone()?;
    Ok(rule.to_string()[format!("(rule {} ", rule.name).len()..].strip_suffix(')').unwrap().to_owned())
}

#[test]
fn tuples_become_rules() {
    let cases = [
        ("(('ior', a, ~0), -1)", "(ior ?a -1) -1"),
        ("(('~fmul', a, 0.0), 0.0),", "(fmul ?a 0.0) 0.0 :needs (nsz nnan ninf contract reassoc)"),
        ("(('fmax(nsz,nnan)', 'x', 1e-6), 'x')", "(fmax ?x 1e-6) ?x :needs (nsz nnan)"),
        ("(('iand@16', ('inot(is_used_once)', a), 1 << 3), a)", "(iand (inot ?a@16) 8) ?a"),
        ("(('bcsel@64', a, b, b), ('fcanonicalize', b), 'options->x')", "(bcsel ?a ?b@64 ?b) ?b"),
        ("((\"iadd\", ('iadd', a, '#b'), '#c'), a)", "(iadd (iadd ?a ?b) ?c) ?a :when (and (const ?b) (const ?c))"),
        ("(('fneg', ('b2f', 'a@1')), ('bcsel', a, -1.0, -0.0))", "(fneg (b2f32 ?a@1)) (bcsel ?a -1.0 -0.0)"),
        ("(('flt', 'a(is_not_negative)', 0.0), False)", "(flt ?a 0.0) false :when (not (< ?a 0.0))"),
        (
            "(('udiv', a, '#b(is_pos_power_of_two)'), ('ushr', a, ('find_lsb', b)))",
            "(udiv ?a ?b) (ushr ?a (log2 ?b)) :when (and (const ?b) (and (power-of-two ?b) (> ?b 0)))",
        ),
    ];
    for (tuple, rule) in cases {
        assert_eq!(imported(tuple).as_deref(), Ok(rule));
    }
}

#[test]
fn what_cannot_be_expressed_says_why() {
    let cases = [
        ("(('uadd_carry', a, 0), 0)", "no operation `uadd_carry`"),
        ("(('iadd', 'a(is_lucky)', 0), a)", "`is_lucky`"),
        ("(('fdot2', a, b), ('fmul', 'a.x', 'b.x'))", "swizzle"),
        ("((op, a, a), a)", "name of an operation"),
        ("(('iadd@{}'.format(s), a, 0), a)", "name of an operation"),
        ("for n in [1, 2]:\n  rules.append((('ishl', a, n), a))", "`n` is a Python variable"),
        ("(('iadd', a, '#b'), a, when('b == 0'))", "C code"),
        ("(('flt@32', a, a), False)", "never has the size"),
        ("(('iadd', a, 0), b)", "unbound variable"),
    ];
    for (tuple, reason) in cases {
        assert!(imported(tuple).is_err_and(|given| given.contains(reason)), "{tuple}: {:?}", imported(tuple));
    }
    assert!(import("(('iadd', a, 0), a").unwrap_err().message().contains("never closed"));
    assert!(import(&"(".repeat(100_000)).unwrap_err().message().contains("nested"));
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
    let mut set = RuleSet::default();
    let rules = set.add_text("pasted", &ran.text()).unwrap();
    let passes = |rule| eggshade::check::check(rule, &eggshade::check::Settings::TESTS).verdict.passes();
    let verdicts: Vec<_> = rules.iter().map(|rule| (&*rule.name, passes(rule))).collect();
    assert_eq!(verdicts, [("imported-3", true), ("imported-7", false), ("imported-7-2", true)]);
    common::run(common::binary().args(["rules", "import", "-"]), b"print('hello')").ends_with(1);
    let ran = common::run(common::binary().args(["rules", "import", "-"]), b"(('frobnicate', a), a)").ends_with(1);
    assert!(ran.stderr.contains("none of its tuples"), "{}", ran.stderr);
}
