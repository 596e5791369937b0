//! What a model file says of a GPU changes the estimate, and what the optimizer chooses.

mod common;

use eggshade::internals::ir::{Op, Stage};
use eggshade::internals::target::CostKey;
use eggshade::{Emit, Estimate, Options, Program, RuleSet, Target};

/// `generic`, changed by these lines.
fn model(settings: &str) -> Target {
    Target::parse("mine", &format!("extends = 'generic'\n{settings}")).unwrap_or_else(|error| panic!("{error}"))
}

fn cost(expression: &str, target: &Target) -> Estimate {
    Program::expression(expression, Stage::Fragment).unwrap().cost(target)
}

fn count(estimate: &Estimate, key: &str) -> f64 {
    estimate.counts[CostKey::from_name(key).unwrap().index()]
}

fn optimized(expression: &str, target: Target, emit: Emit) -> String {
    let program = Program::expression(expression, Stage::Fragment).unwrap();
    String::from_utf8(program.optimize(emit, &Options::new(target, RuleSet::builtin())).unwrap().bytes).unwrap()
}

fn fragment_cost(body: &str, target: &Target) -> Option<Estimate> {
    let source = format!(
        "#version 450
         layout(location=0) in mediump vec4 low; layout(location=1) flat in int n; layout(location=0) out vec4 o;
         layout(binding=0) uniform U {{ int u; }}; void main() {{ {body} }}"
    );
    Some(Program::from_words(&common::glsl("frag", &source)?).unwrap().cost(target))
}

#[test]
fn a_price_for_one_bit_size_replaces_the_surcharge() {
    let target = model("instructions.'fmul@64' = 16");
    let estimate = cost("(fmin (fmul a@64 b) c)", &target);
    assert_eq!(["fmul@64", "fmul", "fmin", "extra_64_bit"].map(|key| count(&estimate, key)), [1.0, 0.0, 1.0, 1.0]);
    assert_eq!(count(&cost("(fmul a@32 b)", &target), "fmul"), 1.0);
}

#[test]
fn relaxed_precision_costs_its_share() {
    let Some(estimate) = fragment_cost("o = low * low; o.x = sin(float(n));", &model("relaxed_share = 0.5")) else {
        return;
    };
    assert_eq!(["fmul", "fsin"].map(|key| count(&estimate, key)), [1.5, 1.0]);
}

#[test]
fn the_busiest_pipe_decides_the_cycles() {
    let text = "pipes = { special = ['fsin'], memory = ['store_output', 'entry'] }
                cycles = { fsin = 4, fmin = 3, store_output = 0, entry = 0 }";
    let cycles = |expression| cost(expression, &model(text)).cycles;
    assert_eq!([cycles("(fmin (fsin a) b)"), cycles("(fmin (fmin (fsin a) b) c)")], [4.0, 6.0]);
}

#[test]
fn work_moves_off_the_busiest_pipe() {
    let doubling = |busy: &str| {
        let target = model(&format!("objective = 'cycles'\npipes.busy = ['fsin', '{busy}']\ncycles.fsin = 20"));
        optimized("(fmax (fsin b) (fadd a a))", target, Emit::Expression)
    };
    assert!(doubling("fmul").contains("fadd") && doubling("fadd").contains("fmul"));
}

#[test]
fn some_operations_take_a_lane_at_a_time_on_vec4() {
    let (expression, etnaviv) = ("(fmul (fexp2 a:3) b:3)", Target::builtin("etnaviv").unwrap());
    assert_eq!(["fexp2", "fmul"].map(|key| count(&cost(expression, &etnaviv), key)), [3.0, 1.0]);
    let listing = optimized(expression, etnaviv, Emit::Asm);
    assert_eq!(["fexp2", "fmul"].map(|name| listing.matches(name).count()), [3, 1], "{listing}");
}

#[test]
fn a_scalar_unit_takes_what_is_uniform() {
    let Some(estimate) = fragment_cost("o.x = float((u ^ 5) * (n ^ 9));", &model("scalar_unit = ['ixor']")) else {
        return;
    };
    assert_eq!(["scalar_op", "ixor"].map(|key| count(&estimate, key)), [1.0, 1.0]);
}

#[test]
fn a_model_names_its_inline_constants() {
    let moves = |inline: &str| count(&cost("(bcsel (flt a b) 0.1 0.3)", &model(inline)), "mov");
    assert_eq!([moves("inline.floats = [1]"), moves("inline.floats = [-0.1]")], [1.0, 0.0]);
}

#[test]
fn an_operation_that_no_file_lists_costs_what_it_expands_to() {
    let target = model("[instructions]\nfsin = 10\nfcos = 20\nfdiv = 3\ninverse_trigonometry = 40\nfasin = 7");
    let price = |op| target.fragment.price(CostKey::Op(op)).instructions;
    assert_eq!([Op::Ftan, Op::Facos, Op::Fasin].map(price), [33.0, 40.0, 7.0]);
}

#[test]
fn what_a_model_lacks_is_lowered_or_refused() {
    let rules = RuleSet::builtin();
    for op in ["ffloor", "fceil", "ftrunc", "ffract", "fsqrt", "frsq", "fsign", "fmin"] {
        let target = model(&format!("lacks = ['{op}']"));
        target.check_lowerings(&rules).unwrap();
        let operands = if op == "fmin" { "a b" } else { "a" };
        let listing = optimized(&format!("({op} {operands})"), target, Emit::Asm);
        assert!(!listing.contains(op), "{listing}");
    }
    for (lacks, named) in [("'fsin'", "`fsin`"), ("'fsat', 'fadd'", "`fadd`"), ("'ffloor', 'ffract'", "`ffloor`")] {
        let error = model(&format!("lacks = [{lacks}]")).check_lowerings(&rules).unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
    Target::builtin_names().for_each(|name| Target::builtin(name).unwrap().check_lowerings(&rules).unwrap());
}

#[test]
fn a_rule_of_ones_own_makes_up_for_what_a_model_lacks() {
    let mut rules = RuleSet::builtin();
    rules
        .add_text("mine.rules", "(rule sine (fsin ?a) (fcos (fadd ?a -1.5707964)) :needs (reassoc) :lowering)")
        .unwrap();
    model("lacks = ['fsin']").check_lowerings(&rules).unwrap();
}

#[cfg(feature = "cli")]
#[test]
fn the_command_refuses_a_model_that_it_cannot_follow() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("gpu.toml"), "lacks = ['fsin']").unwrap();
    let ran =
        common::run(common::binary().current_dir(&folder).args(["expr", "(fsin a)", "--target", "gpu.toml"]), &[]);
    assert!(ran.ends_with(1).stderr.contains("lacks `fsin`"));
}
