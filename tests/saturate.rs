//! Saturation's work stays in proportion to its input.

use eggshade::internals::egraph::saturate::{Budget, Phase, RewriteCount, RuleIndex, Saturation, Surroundings};
use eggshade::internals::ir::{Cfg, Stage};
use eggshade::{Program, RuleSet, Target};

/// Saturates an expression with the rules of each phase in turn, with the books kept on each rule.
fn saturated(expression: &str, [cleanup, algebra]: [&str; 2], rounds: u32) -> Saturation {
    let program = Program::expression(expression, Stage::Vertex).unwrap();
    let (function, target, mut set) = (&program.shader().functions[0], Target::default(), RuleSet::default());
    set.add_text("cleanup-test", cleanup).unwrap();
    set.add_text("test", algebra).unwrap();
    let mut saturation = Saturation::new(Surroundings::of(function, &Cfg::of(function)), true);
    saturation.load(&function.graph, &function.roots());
    let index = RuleIndex::new(&set, target.model(function.stage), |_| true);
    let budget = Budget { rounds, growth: 4, slack: 0, vectors_only: false };
    for phase in [Phase::Cleanup, Phase::Algebra] {
        saturation.run(&index, &[phase], budget, &mut RewriteCount::default());
    }
    saturation
}

#[test]
fn a_class_that_contains_itself_is_not_searched_without_end() {
    // Every `iand` here equals `x`, so four levels of them match in 30^4 ways.
    let absorbed = (0..30).fold("x".to_owned(), |inner, at| format!("(iand {inner} (ior x y{at}))"));
    let absorb = "(rule absorb (iand ?a (ior ?a ?b)) ?a :cleanup)";
    let deep = "(iand (iand (iand (iand ?a ?b) ?c) ?d) ?e)";
    let saturation = saturated(&absorbed, [absorb, &format!("(rule deep {deep} {deep})")], 32);
    assert_eq!(saturation.activity[0].unions, 30);
    assert!(saturation.activity[1].matches < 2000, "{:?}", saturation.activity[1]);
}

#[test]
fn a_chain_unwinds_in_fewer_rounds_than_it_has_links() {
    const LINKS: u64 = 100;
    let rules = "(rule in-turn (fmatmul (fmatmul ?a ?b) ?v) (fmatmul ?a (fmatmul ?b ?v)) :when (vector ?v))";
    let growing_right = |chain, at| format!("(fmatmul {chain} m{at}:4x4)");
    let growing_left = |chain, at| format!("(fmatmul m{at}:4x4 {chain})");
    for link in [growing_right as fn(String, u64) -> String, growing_left] {
        let chain = (0..LINKS).fold("m:4x4".to_owned(), link);
        let saturation = saturated(&format!("(fmatmul {chain} v:4)"), ["", rules], 20);
        assert_eq!((saturation.activity[0].unions, saturation.exhausted), (LINKS, false));
    }
}
