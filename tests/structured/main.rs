//! Random structured SPIR-V, in every shape that the specification allows, has the same effects after `optimize`.
//!
//! `EGGSHADE_PROGRAMS` sets how many programs are tried, and `EGGSHADE_SEED` the first one's seed. A failure names
//! its seed, and leaves both modules in `target/tmp`.

#[path = "../common/mod.rs"]
mod common;
#[path = "../spirv/machine.rs"]
mod machine;

mod code;
mod flow;
mod function;
mod module;
mod random;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use eggshade::{Emit, Options, Program, Target};
use machine::{Buffers, Effects};
use module::ALIASED_BINDINGS;
use random::Random;
use spirv::Op;

const PROGRAMS: u64 = 400;
/// Seeds that show rarer faults: phis of structures around a loop's header, a twin of an initialized variable, and
/// a `continue` beside a conditional edge into a merge block, or beside arms that meet early.
const ONCE_WRONG: [u64; 12] = [5110, 5359, 7226, 9104, 9560, 11406, 13679, 14380, 21712, 43719, 53958, 54552];
/// How many sets of buffers each program runs on.
const RUNS: u64 = 6;
const VERIFIED_ONE_IN: u64 = 5;
/// One of each kind of machine: scalar, vec4, and with packed math.
const TARGETS: [&str; 4] = ["generic", "hsw", "icl", "rdna2"];

/// Odd runs bind the aliased buffers to the same memory.
fn run(words: &[u32], number: u64, limit: usize) -> (Effects, usize) {
    let [first, second] = ALIASED_BINDINGS;
    let buffers = Buffers {
        memory_of: &|binding| if binding == second && number % 2 == 1 { first } else { binding },
        contents: &|binding, index| Random::new(&[number, binding.into(), index as u64]).number(),
    };
    machine::run(words, &buffers, limit)
}

/// Panics on any fault. `output` is set as soon as there is one.
fn check(seed: u64, input: &[u32], options: &Options, output: &mut Vec<u32>) {
    let program = Program::from_words(input).unwrap();
    let optimized = program.optimize(Emit::Spirv, options).unwrap();
    *output = common::to_words(&optimized.bytes);
    common::validate(output);
    for number in seed * RUNS..(seed + 1) * RUNS {
        let (expected, steps) = run(input, number, usize::MAX);
        let actual = run(output, number, 20 * steps + 10_000).0;
        let places = expected.written.keys().chain(actual.written.keys());
        let wrong: BTreeSet<_> = places.filter(|at| expected.written.get(at) != actual.written.get(at)).collect();
        assert!(actual == expected, "run {number} differs at {wrong:?}:\n{expected:?}\nbecame\n{actual:?}");
    }
    // The result is right, so this would be a false alarm.
    if seed.is_multiple_of(VERIFIED_ONE_IN) {
        program.verify(&optimized, options.float).unwrap();
    }
    let warnings = optimized.outcome.warnings;
    assert!(warnings.is_empty(), "the optimizer gave up: {warnings:?}");
}

fn passes(seed: u64, options: &[Options]) -> bool {
    let (input, mut output) = (function::program(seed), Vec::new());
    let target = seed as usize % TARGETS.len();
    if catch_unwind(AssertUnwindSafe(|| check(seed, &input, &options[target], &mut output))).is_ok() {
        return true;
    }
    let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("structured-{seed}"));
    for (extension, words) in [("in.spv", input), ("out.spv", output)] {
        std::fs::write(stem.with_extension(extension), common::to_bytes(&words)).unwrap();
    }
    eprintln!("seed {seed} fails for {}: see {}.{{in,out}}.spv", TARGETS[target], stem.display());
    false
}

fn seeds() -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = setting("EGGSHADE_SEED", 0);
    first..first + setting("EGGSHADE_PROGRAMS", PROGRAMS)
}

#[test]
fn optimized_programs_are_valid_and_have_the_same_effects() {
    let options = TARGETS.map(|name| Options { target: Target::builtin(name).unwrap().into(), ..Options::default() });
    let (threads, options) = (std::thread::available_parallelism().map_or(1, usize::from), &options);
    let share = |thread| {
        seeds().chain(ONCE_WRONG).skip(thread).step_by(threads).filter(|&seed| !passes(seed, options)).collect()
    };
    let failed: BTreeSet<u64> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|thread| scope.spawn(move || -> Vec<u64> { share(thread) })).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{} of {} programs fail: seeds {failed:?}", failed.len(), seeds().count());
}

#[test]
fn generated_programs_are_valid_and_defined() {
    let mut silent = 0;
    for seed in seeds() {
        let words = function::program(seed);
        let effects = catch_unwind(|| {
            common::validate(&words);
            run(&words, seed, usize::MAX).0
        });
        let effects = effects.unwrap_or_else(|_| panic!("the generator is wrong for seed {seed}"));
        assert!(effects.written.values().all(Option::is_some), "seed {seed} writes an undefined value");
        silent += usize::from(effects.written.is_empty());
    }
    assert!(silent <= seeds().count().div_ceil(10), "{silent} programs have no effect");
}

/// `words` without one of its stores.
fn without_a_store(words: &[u32], random: &mut Random) -> Vec<u32> {
    let stores = machine::instructions(words).filter(|inst| inst.0 == Op::Store).count();
    let (dropped, mut seen, mut result) = (random.below(stores.max(1)), 0, words[..5].to_vec());
    for (op, operands) in machine::instructions(words) {
        if op != Op::Store || seen != dropped {
            module::instruction(&mut result, op, operands);
        }
        seen += usize::from(op == Op::Store);
    }
    result
}

#[test]
fn verifying_finds_a_lost_store_wherever_the_machine_always_does() {
    let (options, mut planted) = (Options::default(), 0);
    for seed in 0..PROGRAMS / 4 {
        let input = function::program(seed);
        let mutant = without_a_store(&input, &mut Random::new(&[seed]));
        let differs = |number| {
            let (expected, steps) = run(&input, number, usize::MAX);
            // The machine also refuses an undefined index in dead code, which changes no effect.
            catch_unwind(|| run(&mutant, number, 20 * steps).0).is_ok_and(|actual| actual != expected)
        };
        if (0..RUNS).map(|number| 2 * number).all(differs) {
            let program = Program::from_words(&input).unwrap();
            let mut result = program.optimize(Emit::Spirv, &options).unwrap();
            result.bytes = common::to_bytes(&mutant);
            assert!(program.verify(&result, options.float).is_err(), "seed {seed} passes without a store");
            planted += 1;
        }
    }
    assert!(planted >= PROGRAMS / 20, "only {planted} stores mattered");
}

/// The rare shapes that a module has.
fn shapes(words: &[u32]) -> BTreeSet<&'static str> {
    let (mut merges, mut continue_targets, mut shapes) = (Vec::new(), Vec::new(), BTreeSet::new());
    let (mut block, mut previous) = (0, Op::Nop);
    for (op, operands) in machine::instructions(words) {
        let (is_merge, is_continue_target) = (merges.contains(&block), continue_targets.contains(&block));
        shapes.extend(match op {
            Op::LoopMerge if operands[1] == block => Some("a loop of one block"),
            Op::LoopMerge if is_merge => Some("a merge block that is a loop header"),
            Op::LoopMerge if is_continue_target => Some("a continue target that is a loop header"),
            Op::SelectionMerge if is_continue_target => Some("a continue target that is a selection header"),
            Op::FunctionCall if is_continue_target => Some("a call in a continue construct"),
            Op::Unreachable if is_merge => Some("an unreachable merge block"),
            Op::BranchConditional if !matches!(previous, Op::SelectionMerge | Op::LoopMerge) => Some("no merge"),
            Op::Switch if operands[2..].chunks(2).any(|case| case[1] == operands[1]) => Some("a shared default"),
            _ => None,
        });
        match op {
            Op::Label => block = operands[0],
            Op::SelectionMerge | Op::LoopMerge => merges.push(operands[0]),
            _ => {}
        }
        continue_targets.extend((op == Op::LoopMerge).then(|| operands[1]));
        previous = op;
    }
    shapes
}

#[test]
fn the_default_seeds_have_every_rare_shape() {
    let found: BTreeSet<_> = (0..PROGRAMS).flat_map(|seed| shapes(&function::program(seed))).collect();
    assert_eq!(found.len(), 8, "only {found:#?}");
}
