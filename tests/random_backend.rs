//! Random programs compute the same after packing, and as listings.

mod random;

use eggshade::internals::back::listing::{Listing, Options};
use eggshade::internals::ir::interpret::{Executable, Tolerance, compare, compare_runs};
use eggshade::internals::ir::{Function, Stage, verify};
use eggshade::internals::passes::vectorize::{Goal, vectorize};
use eggshade::internals::target::{Features, Model, Target};
use random::Floats;

fn model(target: &str) -> Model {
    Target::builtin(target).unwrap().model(Stage::Vertex).clone()
}

/// Packs the operands in two calls, as the pipeline does.
fn packed(function: &Function, model: &Model, goal: Goal) -> Function {
    let (mut packed, slots) = (function.clone(), function.slots());
    let (first, rest) = slots.split_at(slots.len() / 4);
    [first, rest].into_iter().for_each(|slots| _ = vectorize(&mut packed, model, goal, slots, None));
    packed
}

fn packing_changes_no_bit(target: &str, goal: Goal) {
    let model = model(target);
    random::check(100, Floats::Mixed, move |function| {
        let packed = packed(function, &model, goal);
        verify(&packed).map_err(|error| error.to_string())?;
        compare(function, &packed, Tolerance::Exact).map(drop).map_err(|error| error.to_string())
    });
}

#[test]
fn packing_for_vec4_changes_no_bit() {
    packing_changes_no_bit("hsw", Goal::Speed);
}

#[test]
fn packing_pairs_changes_no_bit() {
    packing_changes_no_bit("rdna2", Goal::Speed);
}

#[test]
fn packing_for_size_changes_no_bit() {
    packing_changes_no_bit("icl", Goal::Size);
}

fn listings_agree(model: Model, options: Options, floats: Floats) {
    let tolerance = if floats == Floats::Strict { Tolerance::Exact } else { Tolerance::Close };
    random::check(60, floats, move |function| {
        let shader = random::shader(&packed(function, &model, Goal::Speed));
        let compile = |function: &Function| Listing::new(function, &model, options);
        let agreed = compare_runs(function, Executable::compiled(&shader, compile), tolerance, 0..5);
        agreed.map(drop).map_err(|error| format!("{}{error}", compile(&shader.functions[0])))
    });
}

#[test]
fn vec4_listings_compute_the_same() {
    listings_agree(model("hsw"), Options::default(), Floats::Strict);
    listings_agree(model("hsw"), Options::default(), Floats::Mixed);
}

#[test]
fn scalar_listings_compute_the_same() {
    listings_agree(model("icl"), Options::default(), Floats::Strict);
    listings_agree(model("icl"), Options::default(), Floats::Mixed);
}

#[test]
fn packed_listings_compute_the_same() {
    listings_agree(model("rdna2"), Options::default(), Floats::Strict);
}

#[test]
fn listings_without_coalescing_compute_the_same() {
    listings_agree(model("hsw"), Options { saturate: false, coalesce: false, coalesce_dots: false }, Floats::Strict);
}

#[test]
fn listings_for_a_bare_machine_compute_the_same() {
    listings_agree(Model { features: Features::default(), ..model("generic") }, Options::default(), Floats::Strict);
}
