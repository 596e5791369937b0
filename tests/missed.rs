//! `missed`.

#![cfg(feature = "cli")]

mod common;

use eggshade::RuleSet;
use eggshade::internals::tools::missed::Importer;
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
    assert!(Importer::default().pasted(form["algebraic"].as_str().unwrap()).unwrap()[0].rule.is_ok());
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

#[test]
fn the_drivers_spelling_of_a_move_or_a_negation_is_not_missed() {
    let rules = "(rule int-zero (iadd ?a 0) ?a) (rule float-zero (fadd ?a 0.0) ?a :needs (nsz))";
    let spellings = ["%1 = isub 0, %x\n%2 = imax %1, %y", "%1 = iadd %x, 0\n%2 = imax %1, %y", "%1 = fsub 0.0, %x"];
    assert_eq!(missed(&spellings, rules), [] as [Value; 0]);
    assert_eq!(missed(&["%1 = fadd %x, 0.0\n%2 = fsin %1"], rules).len(), 1);
}
