//! What the optimizer finds, where it puts values, and how close extraction comes to the optimum.

use eggshade::internals::ir::{BlockId, Cfg, Function, Lanes, Op, Scalar, Schedule, Stage, Step, Type, evaluate};
use eggshade::internals::pipeline::{Effort, Options, Scope, Variant, optimize_shader};
use eggshade::internals::rules::RuleSet;
use eggshade::internals::target::Target;
use eggshade::{Emit, FloatMode, Optimized, Program};

fn options(target: &str) -> Options {
    Options::new(Target::builtin(target).unwrap(), RuleSet::builtin())
}

fn checked(program: &Program, options: &Options) -> Optimized {
    let optimized = program.optimize(program.format().default_emit(), options).unwrap();
    assert_eq!(optimized.outcome.warnings, [""; 0]);
    optimized
}

fn saved(optimized: &Optimized) -> f64 {
    optimized.outcome.before.instructions - optimized.outcome.after.instructions
}

fn expression(text: &str, options: &Options) -> Optimized {
    checked(&Program::expression(text, Stage::Vertex).unwrap(), options)
}

fn printed(text: &str, target: &str) -> String {
    String::from_utf8(expression(text, &options(target)).bytes).unwrap()
}

fn nir(text: &str) -> Function {
    let program = Program::parse(text.as_bytes()).unwrap();
    checked(&program, &options("icl")).shader.functions.remove(0)
}

/// The fields of each line of a file of cases.
fn cases(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with(';'));
    lines.map(|line| line.split('|').map(str::trim).collect())
}

/// The block of each scheduled `op`.
fn places(function: &Function, op: Op) -> Vec<BlockId> {
    let schedule = Schedule::new(function, &Cfg::of(function));
    let is_op = |step: &&Step| matches!(step, Step::Value(value) if function.graph[*value].op == op);
    let blocks = schedule.steps.iter().zip(0..);
    blocks.flat_map(|(steps, block)| steps.iter().filter(is_op).map(move |_| BlockId(block))).collect()
}

#[test]
fn what_stands_for_atan2_has_a_number_at_the_origin_and_keeps_the_seam() {
    use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};
    let points =
        [("0.0", "0.0", 3.0 * FRAC_PI_4), ("0.0", "-2.0", PI), ("-0.0", "-2.0", -PI), ("3.0", "-0.0", FRAC_PI_2)];
    let angle = printed("(fatan2 yy xx)", "icl");
    let cosine = printed("(fcos (fatan2 yy xx))", "icl");
    assert!(!angle.contains("fatan2") && !cosine.contains("fatan"), "{angle}{cosine}");
    for (y, x, expected) in points {
        for (text, expected) in [(&angle, expected), (&cosine, expected.cos())] {
            let folded = printed(&text.replace("yy", y).replace("xx", x), "icl");
            let found: f64 = folded.trim().parse().unwrap_or_else(|_| panic!("{text} at {y}, {x} is {folded}"));
            assert!((found - expected).abs() < 1e-6, "{text} at {y}, {x} is {found}");
        }
    }
}

#[test]
fn algebra_saves_what_it_should() {
    let failures: Vec<String> = cases(include_str!("cases/savings.txt"))
        .filter_map(|line| {
            let [target, least, text] = line[..] else { panic!("{line:?}") };
            let (least, found) = (least.parse::<f64>().unwrap(), saved(&expression(text, &options(target))));
            (found < least - 0.01 || (least == 0.0 && found > 0.01)).then(|| format!("{line:?}: saved {found}"))
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn targets_choose_different_programs() {
    // Ice Lake lost Haswell's lrp, and AMD has no pow.
    assert!(printed("(flrp a b t)", "hsw").contains("flrp"));
    assert!(!printed("(flrp a b t)", "icl").contains("flrp"));
    assert!(printed("(fpow a b)", "icl").contains("fpow"));
    assert!(printed("(fpow a b)", "rdna2").contains("fexp2"));
    // Intel's multiply-add takes no constants, so two of them cost two moves.
    assert!(!printed("(fadd (fmul a 0.5) 0.3)", "icl").contains("ffma"));
    assert!(printed("(fadd (fmul a 0.5) 0.3)", "rdna2").contains("ffma"));
}

#[test]
fn a_gain_below_the_model_s_margin_is_not_taken() {
    let program = Program::parse(include_bytes!("../examples/shaders/light.frag.spv")).unwrap();
    let gain = |margin: f64| {
        let target = Target::parse("wary", &format!("extends = 'icl'\nmargin = {margin}")).unwrap();
        let outcome = checked(&program, &Options::new(target.clone(), RuleSet::builtin())).outcome;
        1.0 - outcome.after.cost(&target.fragment) / outcome.before.cost(&target.fragment)
    };
    let share = gain(0.0);
    assert!(share > 0.02);
    assert_eq!((gain(share - 0.01), gain(share + 0.01)), (share, 0.0));
}

#[test]
fn regrouping_is_off_without_its_rule() {
    let mut rules = RuleSet::builtin();
    assert!(rules.disable("fmul-assoc"));
    let without = Options::new(Target::builtin("icl").unwrap(), rules);
    assert_eq!(saved(&expression("(fmul (fmul v:3 s) t)", &without)), 0.0);
}

#[test]
fn a_long_sum_and_a_long_matrix_chain_stay_small() {
    let sum = (0..200).fold("x".to_string(), |sum, i| format!("(fadd {sum} (fmul a{i} b{}))", i % 7));
    assert!(expression(&sum, &options("icl")).outcome.rewrites < 2000);
    let chain = (1..40).fold("m0:4x4".to_string(), |chain, i| format!("(fmatmul {chain} m{i}:4x4)"));
    let result = expression(&format!("(fmatmul {chain} v:4)"), &options("icl"));
    assert!(result.outcome.after.instructions < 41.0 * 32.0, "{}", result.outcome.after.instructions);
}

#[test]
fn local_search_is_within_a_hundredth_of_the_optimum() {
    for name in ["light.frag.spv", "mesh.vert.spv"] {
        let bytes = std::fs::read(format!("{}/examples/shaders/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let program = Program::parse(&bytes).unwrap();
        let optimized = program.optimize(Emit::Spirv, &Options { effort: Effort::High, ..options("icl") }).unwrap();
        program.verify(&optimized, FloatMode::Default).unwrap();
        let found = optimized.outcome.optimality;
        assert!(found.optimal > 0.0 && found.searched <= 1.01 * found.optimal, "{name}: {found:?}");
    }
}

#[test]
fn work_that_a_loop_does_not_change_leaves_it() {
    let function = nir("
        loop {
            32 %x = @load_ssbo (%buffer, %offset)
            %scaled = fmul %x, %a
            %twice = fmul %scaled, %b
            %root = fsqrt %a
            @store_ssbo (%twice, %buffer, %offset)
            @store_ssbo (%root, %buffer, %other)
            %done = flt %x, 0.0
            if %done {
                break
            }
        }");
    let cfg = Cfg::of(&function);
    let depths = |op| places(&function, op).into_iter().map(|block| cfg.loop_depth(block)).collect::<Vec<_>>();
    assert_eq!(depths(Op::Fsqrt), [0]);
    assert_eq!(depths(Op::Fmul), [0, 1]);
}

#[test]
fn a_division_stays_below_its_guard() {
    let function = nir("
        %safe = ine %d, 0
        if %safe {
            %q = udiv %n, %d
            @store_ssbo (%q, %buffer, %offset)
        }
        @store_ssbo (%n, %buffer, %between)
        if %safe {
            %again = udiv %n, %d
            @store_ssbo (%again, %buffer, %other)
        }");
    let blocks = places(&function, Op::Udiv);
    assert!(blocks.len() == 2 && !blocks.contains(&BlockId(0)), "{blocks:?}");
}

#[test]
fn what_both_arms_do_is_done_once_after_them() {
    let function = nir("
        block b0:
        if %c {
            block b1:
            32 %a = @load_ssbo (%buffer, %offset)
            %ra = fsqrt %a
            %ea = fexp2 %ra
        } else {
            block b2:
            32 %b = @load_ssbo (%buffer, %other)
            %rb = fsqrt %b
            %eb = fexp2 %rb
        }
        block b3:
        32 %x = phi b1: %ea, b2: %eb
        @store_ssbo (%x, %buffer, %offset)");
    assert_eq!((places(&function, Op::Fsqrt).len(), places(&function, Op::Fexp2).len()), (1, 1));
}

#[test]
fn only_a_few_values_move_above_the_branches_that_share_them() {
    let arm = |arm: &str| {
        (0..16)
            .map(|i| format!("%{arm}{i} = fsin %x{i}\n@store_ssbo (%{arm}{i}, %buffer, %{arm})\n"))
            .collect::<String>()
    };
    let function = nir(&format!("if %c {{\n{}}} else {{\n{}}}", arm("a"), arm("b")));
    let blocks = places(&function, Op::Fsin);
    let above = blocks.iter().filter(|&&block| block == BlockId(0)).count();
    assert_eq!((above, blocks.len()), (12, 20));
}

/// The lanes of a function's first root, with its inputs taken from `inputs`.
fn evaluated(function: &Function, inputs: &[f64]) -> Vec<f64> {
    let (graph, root) = (&function.graph, function.roots()[0]);
    let mut values = vec![Lanes::new(); graph.len()];
    for value in graph.reachable([root]) {
        let operands: Vec<_> =
            graph[value].args().iter().map(|&arg| (graph[arg].ty, &values[usize::from(arg)][..])).collect();
        values[usize::from(value)] = match function.leaf_index(value) {
            Some(leaf) => [Some(Scalar::from_float(Type::F32, inputs[leaf]))].into_iter().collect(),
            None => evaluate(&graph[value], &operands),
        };
    }
    values[usize::from(root)].iter().map(|lane| lane.map_or(f64::NAN, Scalar::float)).collect()
}

#[test]
fn finite_results_survive_zeros_and_negative_values() {
    const VALUES: [f64; 5] = [0.0, 0.5, -0.5, -2.0, 17.0];
    for line in cases(include_str!("cases/edges.txt")) {
        let program = Program::expression(line[1], Stage::Vertex).unwrap();
        let (before, after) =
            (&program.shader().functions[0], checked(&program, &options(line[0])).shader.functions.remove(0));
        let count = before.leaves.len() as u32;
        for combination in 0..VALUES.len().pow(count) {
            let inputs: Vec<f64> =
                (0..count).map(|at| VALUES[combination / VALUES.len().pow(at) % VALUES.len()]).collect();
            for (old, new) in evaluated(before, &inputs).into_iter().zip(evaluated(&after, &inputs)) {
                assert!(
                    !old.is_finite() || (old - new).abs() <= 1e-4 * (1.0 + old.abs()),
                    "{} at {inputs:?}: {old} became {new}",
                    line[1]
                );
            }
        }
    }
}

#[test]
fn a_power_of_unknown_sign_is_left_to_the_driver() {
    for fused in [false, true] {
        let powers = |text: &str| {
            let mut shader = Program::expression(text, Stage::Fragment).unwrap().shader().clone();
            let variant = Variant { fused, ..Scope::Everything.into() };
            optimize_shader(&mut shader, &Options { variant, ..options("rdna2") });
            places(&shader.functions[0], Op::Fpow).len()
        };
        assert_eq!((powers("(fpow a 0.45)"), powers("(fpow (fmax a 0.01) 0.45)")), (1, 0));
    }
}
