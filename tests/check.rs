//! The checker's verdicts on rules that are known to be right or wrong, and on every shipped rule.

mod common;

use eggshade::internals::rules::{RuleSet, freedom_names};
use eggshade::internals::tools::check::{Fault, Report, Settings, Verdict, check, screen};

fn report(rule: &str, settings: &Settings) -> Report {
    let mut set = RuleSet::default();
    check(&set.add_text("test", &format!("(rule r {rule})")).unwrap_or_else(|mistake| panic!("{mistake}"))[0], settings)
}

#[test]
fn every_shipped_rule_passes_its_tests() {
    let settings = Settings { samples: 100, exhaustive_bits: 8, shapes: 8, ..Settings::TESTS };
    let set = RuleSet::builtin();
    let verdicts = set.rules().iter().map(|rule| (rule, check(rule, &settings).verdict));
    let failed: Vec<String> = verdicts
        .filter(|(_, verdict)| !verdict.passes())
        .map(|(rule, verdict)| format!("{rule}\n  {verdict}"))
        .collect();
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[test]
fn wrong_rules_are_refuted_without_z3() {
    use Fault::{Differs, NewNan, Undefined};
    for (rule, fault) in [
        ("(fmul ?a 0.0) 0.0 :needs (nnan ninf)", Differs),
        ("(inot (flt ?a ?b)) (fge ?a ?b)", Differs),
        ("(fmax (fmin ?a 1.0) 0.0) (fsat ?a)", Differs),
        ("(fdiv ?a 3.0) (fmul ?a 0.33333334)", Differs),
        ("(fdiv ?a 3.0) (fmul ?a 0.33333334) :needs (reassoc)", Differs),
        ("(fadd (fadd ?a ?b) ?c) (fadd ?a (fadd ?b ?c)) :needs (nsz nnan ninf contract)", Differs),
        ("(ffma ?a ?b ?c) (fadd (fmul ?a ?b) ?c)", Differs),
        ("(fdiv ?a ?a) 1.0 :needs (reassoc)", Differs),
        ("(fsqrt (fmul ?a ?a)) ?a :needs (nsz nnan ninf reassoc)", Differs),
        ("(fsqrt ?a) (fmul ?a (frsq ?a)) :needs (nsz nnan ninf reassoc)", Differs),
        ("(flog2 (fmul ?a ?b)) (fadd (flog2 ?a) (flog2 ?b)) :needs (nsz nnan ninf reassoc)", Differs),
        ("(fmul ?a 1.0000001) ?a :when (= (bits ?a) 64) :needs (nsz nnan ninf reassoc)", Differs),
        ("(fmul ?a ?a) (fpow ?a 2.0) :needs (nsz nnan ninf reassoc)", Undefined),
        ("(frcp (fadd (frcp ?a) (frcp ?b))) (fdiv (fmul ?a ?b) (fadd ?a ?b)) :needs (nsz nnan ninf reassoc)", NewNan),
        ("(fmax (fsqrt ?a) 0.0) (fsqrt ?a) :needs (nsz nnan)", NewNan),
        ("(f2f32 (f2f16 ?a@32)) ?a", Differs),
        ("(f2i32 (i2f32 ?a@32)) ?a", Differs),
        ("(flt (bcsel ?c 1.0001 1.0) 1.00005) (inot ?c)", Differs),
        ("(fmatmul ?a ?b) (fmatmul ?b ?a) :needs (nsz nnan ninf reassoc)", Differs),
        ("(fdot (fmul ?a ?s) ?b) (fmul (fdot ?a ?b) (fdot ?s ?s)) :needs (nsz nnan ninf reassoc)", Differs),
        ("(ige (iabs ?a) 0) true", Differs),
        ("(idiv ?a ?c) (ishr ?a (log2 ?c)) :when (power-of-two ?c)", Differs),
        ("(ishl (ishl ?a ?m) ?n) (ishl ?a (iadd ?m ?n))", Differs),
        ("(ilt (iadd ?a 1) ?b) (ilt ?a (isub ?b 1))", Differs),
        ("(ushr ?a 24) (extract_u8 ?a 3) :when (>= (bits ?a) 32)", Differs),
        ("(iand (ushr ?a (ishl ?n 3)) 0xff) (extract_u8 ?a ?n)", Undefined),
        ("(imul ?a 0) (udiv 0 ?a)", Undefined),
        ("(ieq ?a@32 0x1badf00d) false", Differs),
        ("(ieq (ixor ?a@32 0x1badf00d) 0x600dcafe) false", Differs),
        ("(ieq (imul ?a@32 0x2545f491) 0x600dcafe) false", Differs),
        ("(fabs ?a) ?a :when (>= ?a 0.0)", Differs),
        ("(fabs ?a) ?a :when (or (not-negative ?a) (uniform ?a))", Differs),
        ("(fabs ?a) ?a :when (or (not-negative ?a) (vector ?a))", Differs),
    ] {
        match report(rule, &Settings::TESTS).verdict {
            Verdict::Refuted(example) => assert_eq!(example.fault, fault, "{rule}: {example}"),
            verdict => panic!("{rule} is {verdict}"),
        }
    }
}

#[test]
fn counterexamples_are_small() {
    for (rule, expected) in [
        ("(imul (udiv ?a 4) 4) ?a", "?a = 1 (i32): the left side is 0, the right side 1"),
        (
            "(fsub ?a ?b) (fneg (fsub ?b ?a))",
            "?a = 0.0 (f32), ?b = 0.0 (f32): the left side is 0.0, the right side -0.0",
        ),
    ] {
        assert_eq!(report(rule, &Settings::TESTS).verdict.to_string(), format!("refuted: {expected}"));
    }
}

#[test]
fn each_size_has_its_own_verdict() {
    let sizes = report("(iand ?a 0xff) ?a", &Settings::TESTS).sizes;
    assert_eq!(sizes["i8"], Verdict::Proved);
    assert!(["i16", "i32", "i64"].iter().all(|size| sizes[*size].is_refuted()));
}

#[test]
fn a_guard_that_leaves_few_inputs_gets_an_exhaustive_proof() {
    let root_of_square = "(f2u32 (fsqrt (u2f32 (imul ?a@32 ?a)))) ?a";
    for (rule, verdict) in [
        (format!("{root_of_square} :when (ult ?a 256)"), Verdict::Proved),
        (format!("{root_of_square} :when (and (> ?a 1000) (<= ?a 4000))"), Verdict::Proved),
        (format!("{root_of_square} :when (or (= ?a 7) (and (power-of-two ?a) (ult ?a 0x10000)))"), Verdict::Proved),
        (format!("{root_of_square} :when (ult ?a 0x8000)"), Verdict::Tested),
        ("(udiv (imul ?a@64 ?b) ?b) ?a :when (and (ult ?a 50) (ult ?b 50))".into(), Verdict::Proved),
    ] {
        assert_eq!(report(&rule, &Settings::TESTS).verdict, verdict, "{rule}");
    }
    // Each is wrong for just one of the inputs that its guard leaves.
    for guard in ["(ult ?a 2741)", "(and (>= ?a 2740) (< ?a 4000))", "(= (iand ?a -2741) 0)"] {
        let rule =
            format!("(ieq (ixor (imul ?a@32 ?a) (ushr ?a 3)) {}) false :when {guard}", (2740 * 2740) ^ (2740 >> 3));
        assert!(report(&rule, &Settings { samples: 1, ..Settings::TESTS }).verdict.is_refuted(), "{rule}");
    }
}

#[test]
fn a_rule_that_never_fires_does_not_pass() {
    for rule in ["(fabs ?a) ?a :when (and (> ?a 1.0) (< ?a 0.0))", "(udiv ?a 0) 1", "(fdot ?a:2 ?b:3) 0.0"] {
        assert_eq!(report(rule, &Settings::TESTS).verdict, Verdict::Unmet, "{rule}");
    }
    let mut set = RuleSet::default();
    let rejected =
        screen(set.add_text("mine.rules", "(rule fine (ineg (ineg ?a)) ?a)\n(rule idle (udiv ?a 0) 1)").unwrap());
    assert!(rejected.unwrap_err().to_string().starts_with("mine.rules:2: rule `idle` is unmet"));
}

#[test]
fn a_large_side_that_no_shape_fits_is_given_up_on() {
    let sum = (0..30).fold("?x@32".to_owned(), |sum, at| format!("(fadd {sum} ?x{at})"));
    let settings = Settings { samples: 1, ..Settings::TESTS };
    assert_eq!(report(&format!("(fcross {sum} ?v:2) ?v"), &settings).verdict, Verdict::Unmet);
}

#[test]
fn freedoms_that_are_not_needed_are_named() {
    let settings = Settings { find_unneeded: true, ..Settings::TESTS };
    for (rule, unneeded) in [
        ("(fadd ?a 0.0) ?a :needs (nsz nnan reassoc)", "nnan reassoc"),
        ("(fmul ?a 0.0) 0.0 :needs (nsz nnan)", ""),
        ("(ffma ?a ?b ?c) (fadd (fmul ?a ?b) ?c) :needs (ninf contract)", "ninf"),
    ] {
        assert_eq!(freedom_names(report(rule, &settings).unneeded).join(" "), unneeded, "{rule}");
    }
}

#[cfg(feature = "cli")]
mod with_z3 {
    use std::time::Duration;

    use super::*;

    /// Generous, so that a busy machine changes no verdict.
    const PROOFS: Settings = Settings { samples: 100, proof_time: Some(Duration::from_secs(120)), ..Settings::TESTS };

    #[test]
    fn right_rules_are_proved() {
        if !common::have("z3") {
            return;
        }
        for (rule, verdict) in [
            ("(isub (ior ?a ?b) (iand ?a ?b)) (ixor ?a ?b)", Verdict::Proved),
            ("(fabs (fmul ?a ?b)) (fmul (fabs ?a) (fabs ?b))", Verdict::Proved),
            ("(fadd (fmul ?a ?b) ?c) (ffma ?b ?a ?c) :needs (contract)", Verdict::Proved),
            ("(iadd ?a@32 ?b) 7 :when (and (= (imul ?a 0x2545f491) (ushr ?a 3)) (= (isub 7 ?a) ?b))", Verdict::Proved),
            ("(fmul (fpow ?a ?b) ?a) (fpow ?a (fadd ?b 1.0)) :needs (nsz nnan ninf reassoc)", Verdict::ProvedOverReals),
            ("(flog (fexp ?a)) ?a :needs (nsz reassoc)", Verdict::ProvedOverReals),
            ("(imul ?a@64 ?c) (ishl ?a (log2 ?c)) :when (power-of-two ?c)", Verdict::Proved),
            ("(udiv (u2u64 ?a@32) (u2u64 ?b@32)) (u2u64 (udiv ?a ?b))", Verdict::Proved),
            ("(urol ?a@32 ?n) (uror ?a (ineg ?n))", Verdict::Proved),
            ("(bit_count (bitfield_reverse ?a)) (bit_count ?a)", Verdict::Proved),
            ("(find_lsb (ineg ?a@32)) (find_lsb ?a)", Verdict::Proved),
            ("(ifind_msb ?a) (ufind_msb (ixor ?a (ishr ?a 31)))", Verdict::Proved),
            ("(bfi 0xff00 ?a ?b) (ior (iand (ishl ?a 8) 0xff00) (iand ?b 0xffff00ff))", Verdict::Proved),
            ("(uadd_carry ?a@32 ?b) (usub_borrow (inot ?a) ?b)", Verdict::Proved),
            ("(uadd_sat ?a@32 ?b) (inot (usub_sat (inot ?a) ?b))", Verdict::Proved),
            ("(iadd_sat ?a@32 -1) (isub_sat ?a 1)", Verdict::Proved),
            ("(imul_high ?a@32 0x10000) (ishr ?a 16)", Verdict::Proved),
            ("(fneo ?a@32 ?b) (inot (iand (fgeu ?a ?b) (fgeu ?b ?a)))", Verdict::Proved),
            ("(ldexp ?a@32 -1) (fmul ?a 0.5)", Verdict::Proved),
            ("(unpack_half_2x16_split_y (pack_half_2x16_split ?a ?b)) (f2f32 (f2f16 ?b))", Verdict::Proved),
            ("(fcos (facos ?a@32)) ?a :needs (nsz nnan reassoc)", Verdict::ProvedOverReals),
            ("(ftanh ?a@32) (fdiv (fsinh ?a) (fcosh ?a)) :needs (nnan ninf reassoc)", Verdict::ProvedOverReals),
            ("(fsin (fmul ?a 2.0)) (fmul (fmul (fsin ?a) (fcos ?a)) 2.0) :needs (reassoc)", Verdict::ProvedOverReals),
            ("(ftan (fatan2 ?y@32 ?x)) (fdiv ?y ?x) :when (> ?x 1.0) :needs (ninf reassoc)", Verdict::ProvedOverReals),
            ("(fsinh (fasinh ?a@32)) ?a :needs (reassoc)", Verdict::Tested),
        ] {
            assert_eq!(report(rule, &PROOFS).verdict, verdict, "{rule}");
        }
    }

    #[test]
    fn a_rule_that_is_wrong_for_one_hidden_input_is_refuted() {
        if !common::have("z3") {
            return;
        }
        for rule in [
            "(ieq (ixor (iadd ?a@32 0x1badf00d) (ushr ?a 7)) 0x600dcafe) false",
            "(ieq (ixor (bitcast (fneg ?a@32)) (ushr (bitcast ?a) 9)) 0x1234abcd) false",
            "(ieq (ixor (imul ?a@32 ?c) (ushr ?a 7)) 0x600dcafe) false :when (and (power-of-two ?c) (ult 9 ?c))",
            "(feq (fadd (fmul (fadd ?a 3.0) 4.0) 5.0) 1234.0) false :needs (nnan reassoc)",
        ] {
            assert!(report(rule, &PROOFS).verdict.is_refuted(), "{rule}");
        }
    }

    #[test]
    fn a_function_depends_on_all_its_operands() {
        if !common::have("z3") {
            return;
        }
        // Over the reals, the first has laws of its own, and the second is an unknown function.
        for op in ["fatan2", "pack_half_2x16_split"] {
            let hidden =
                format!("({op} ?a (fmul ?b ?b)) ({op} ?a (bcsel (feq (fmul ?b 3.0) 3702.0) 1.0 (fmul ?b ?b)))");
            assert!(!report(&format!("{hidden} :needs (reassoc)"), &PROOFS).verdict.is_proved(), "{op}");
        }
    }

    #[test]
    fn the_laws_of_angles_prove_no_rule_with_a_hidden_fault() {
        if !common::have("z3") {
            return;
        }
        for (left, right) in [
            ("(fsin (fmul ?a@32 2.0))", "(fmul (fmul (fsin ?a) (fcos ?a)) 2.0)"),
            ("(fsin (fatan2 ?a@32 1.0))", "(fmul ?a (frsq (fadd (fmul ?a ?a) 1.0)))"),
        ] {
            let rule =
                format!("{left} (bcsel (feq (fmul ?a 3.0) -3702.0) (fneg {right}) {right}) :needs (ninf reassoc)");
            assert!(!report(&rule, &PROOFS).verdict.is_proved(), "{rule}");
        }
    }

    #[test]
    fn running_out_of_time_proves_nothing() {
        if common::have("z3") {
            let hurried = Settings { proof_time: Some(Duration::from_millis(1)), ..PROOFS };
            assert_eq!(report("(uge ?a@64 (imul (udiv ?a ?b) ?b)) true", &hurried).verdict, Verdict::Tested);
        }
    }

    #[test]
    fn the_command_gives_verdicts_and_a_status() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("mine.rules");
        std::fs::write(&file, "(rule good (ineg (ineg ?a@32)) ?a)\n(rule bad (fadd ?a 0.0) ?a)\n").unwrap();
        let path = file.to_str().unwrap();

        let ran = common::run(common::binary().args(["rules", "check", path]).env("PATH", ""), &[]).ends_with(1);
        assert!(ran.stderr.contains("no z3"), "{ran:?}");
        assert!(ran.text().contains("good  tested at i32\nbad   refuted: ?a = -0.0"), "{ran:?}");

        let json = common::eggshade(&["rules", "check", path, "--format", "json"]).ends_with(1).text();
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["rules"][1]["counterexample"]["right"], "-0.0");

        common::eggshade(&["rules", "check", directory.path().to_str().unwrap(), "--only", "good"]).ok();
        common::eggshade(&["rules", "check", path, "--only", "ugly"]).ends_with(2);
        common::eggshade(&["rules", "check", "missing.rules"]).ends_with(1);
    }

    #[test]
    fn the_sound_rules_can_be_written_to_a_file() {
        let scratch = common::Scratch::new();
        let text = "(rule exact (ineg (ineg ?a@8)) ?a :cleanup) (rule bad (fadd ?a 0.0) ?a)
            (rule inverse (fsinh (fasinh ?a@32)) ?a :needs (reassoc))";
        scratch.write("mine.rules", text);
        let written = |flags: &str| {
            scratch.eggshade(&format!("rules check mine.rules --samples 20 -o sound.rules {flags}")).ends_with(1);
            RuleSet::default().add_path(&scratch.path("sound.rules")).unwrap().to_vec()
        };
        let (sound, proved) = (written(""), written("--proved"));
        assert_eq!(Vec::from_iter(sound.iter().map(|rule| &rule.name)), ["exact", "inverse"]);
        assert_eq!(
            Vec::from_iter(proved.iter().map(ToString::to_string)),
            ["(rule exact (ineg (ineg ?a@8)) ?a :cleanup)"]
        );
        scratch.eggshade("rules check mine.rules -o ./mine.rules").ends_with(2);
        scratch.eggshade("rules check . -o mine.rules").ends_with(2);
        assert_eq!(scratch.read("mine.rules"), text.as_bytes());
    }

    #[test]
    fn only_rules_that_have_not_passed_before_are_tested() {
        let scratch = common::Scratch::new();
        let with_rules = |text: &str| {
            scratch.write("mine.rules", text);
            scratch.bash("XDG_CACHE_HOME=$PWD/cache eggshade expr '(fneg a)' --rules mine.rules")
        };
        let (right, wrong) = ("(rule r (fadd ?a 0.0) ?a :needs (nsz))", "(rule r (fadd ?a 0.0) ?a)");
        with_rules(right).ok();
        with_rules(wrong).ends_with(1);
        // A wrong rule gets through only if it is not tested, so the list is given one.
        let list = format!("cache/{}", scratch.files("cache")[0]);
        let forged = String::from_utf8(scratch.read(&list)).unwrap().replace(right, wrong);
        scratch.write(&list, &forged);
        with_rules(wrong).ok();
        scratch.write(&list, forged.replace(env!("CARGO_PKG_VERSION"), "0.0.1"));
        with_rules(wrong).ends_with(1);
        scratch.write(&list, [0xff, 0xfe]);
        with_rules(right).ok();
    }
}
