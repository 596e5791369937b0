//! Random programs compute the same before and after the whole optimizer.

mod random;

use eggshade::internals::ir::interpret::{Tolerance, compare};
use eggshade::internals::pipeline::{Effort, FloatMode, Options, Reader, optimize_shader};
use eggshade::internals::rules::RuleSet;
use eggshade::internals::target::Target;
use random::Floats;

/// Between them: vec4, packed pairs, every lowering, and no preference.
const TARGETS: [&str; 4] = ["hsw", "icl", "rdna2", "generic"];

fn options(target: &str) -> Options {
    Options::new(Target::builtin(target).unwrap(), RuleSet::builtin())
}

fn computes_the_same(count: u64, options: Options) {
    let tolerance = if options.float == FloatMode::Exact { Tolerance::Exact } else { Tolerance::Close };
    random::check(count, Floats::Mixed, move |function| {
        let mut shader = random::shader(function);
        let outcome = optimize_shader(&mut shader, &options);
        let problem = outcome.warnings.first().cloned();
        match problem
            .or_else(|| compare(function, &shader.functions[0], tolerance).err().map(|error| error.to_string()))
        {
            Some(problem) => Err(format!(
                "became, for {}:\n{}\n{problem}",
                options.target.name,
                eggshade::internals::back::nir::print(&shader)
            )),
            None => Ok(()),
        }
    });
}

#[test]
fn results_stay_close_on_every_target() {
    Target::builtin_names().for_each(|target| computes_the_same(8, options(target)));
}

#[test]
fn results_stay_close_with_fused_forms_spelled_out() {
    for target in TARGETS {
        computes_the_same(8, Options { reader: Reader::Listing, ..options(target) });
    }
}

#[test]
fn results_stay_close_at_other_efforts() {
    computes_the_same(8, Options { effort: Effort::Low, ..options("generic") });
    computes_the_same(2, Options { effort: Effort::High, ..options("generic") });
}

#[test]
fn exact_floats_change_no_bit() {
    for target in TARGETS {
        computes_the_same(12, Options { float: FloatMode::Exact, reader: Reader::Person, ..options(target) });
    }
}

#[test]
fn any_member_of_a_class_stays_close() {
    for (target, seed) in TARGETS.into_iter().zip(1..) {
        computes_the_same(8, Options { chaos: Some(seed), ..options(target) });
    }
}

#[test]
fn any_member_of_a_class_has_the_same_bits_under_exact_floats() {
    for (target, seed) in TARGETS.into_iter().zip(1..) {
        computes_the_same(12, Options { chaos: Some(seed), float: FloatMode::Exact, ..options(target) });
    }
}
