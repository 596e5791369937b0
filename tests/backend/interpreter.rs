//! The comparison finds what differs, and only that.

use eggshade::internals::ir::interpret::Fault;
use eggshade::internals::ir::{Block, Builder, Exit, Leaf, Op, Phi, Terminator, Type};

use super::*;

/// Compares two ways to compute `%r` from the scalars `%a`, `%b` and `%c`.
fn verdict(before: &str, after: &str, tolerance: Tolerance) -> Result<usize, Fault> {
    let inputs = ["a", "b", "c"].map(|name| format!("32 %{name} = @load_input ()\n")).concat();
    let [before, after] = [before, after].map(|body| function(&format!("{inputs}{body}\n@store_output (%r)")));
    compare(&before, &after, tolerance).map_err(|difference| difference.fault)
}

#[test]
fn regrouping_is_close_but_not_exact() {
    let (left, right) = ("32 %1 = fadd %a, %b\n32 %r = fadd %1, %c", "32 %1 = fadd %b, %c\n32 %r = fadd %1, %a");
    assert!(verdict(left, right, Tolerance::Close).unwrap() > 0);
    assert!(matches!(verdict(left, right, Tolerance::Exact), Err(Fault::Value { .. })));
}

#[test]
fn a_small_error_is_not_rounding() {
    let scaled = "32 %k = load_const (0x3f8020c5)\n32 %r = fmul %a, %k";
    assert!(verdict("32 %r = mov %a", scaled, Tolerance::Close).is_err());
}

#[test]
fn exact_sees_signed_zeros_and_nan() {
    let plus_zero = "32 %k = load_const (0x0)\n32 %r = fadd %a, %k";
    let differs = |before: &str, after: &str| {
        let [before, after] = [before, after].map(|body| function(&format!("{body}\n@store_output (%r)")));
        compare_runs(&before, &after, Tolerance::Exact, 0..500).is_err()
    };
    assert!(differs(plus_zero, "32 %r = fmax %a, %a"));
    assert!(differs("1 %r = feq %a, %a", "1 %1 = feq %a, %a\n1 %2 = inot %1\n1 %r = ior %1, %2"));
}

#[test]
fn a_borderline_step_is_no_difference() {
    let ratio = "32 %1 = frcp %a\n32 %2 = fmul %1, %a\n32 %3 = ffloor %2\n32 %r = f2i32 %3";
    assert!(verdict("32 %2 = fdiv %a, %a\n32 %3 = ffloor %2\n32 %r = f2i32 %3", ratio, Tolerance::Close).is_ok());
}

#[test]
fn undefined_lanes_match_anything_but_only_one_way() {
    let (undefined, defined) = ("32 %u = undefined\n32 %r = fadd %a, %u", "32 %r = fsin %a");
    assert_eq!(verdict(undefined, defined, Tolerance::Exact), Ok(0));
    assert!(matches!(verdict(defined, undefined, Tolerance::Close), Err(Fault::Value { after: None, .. })));
}

#[test]
fn a_false_condition_hides_an_undefined_one() {
    let tests = "32 %u = undefined\n1 %p = flt %a, %b\n1 %q = flt %u, %c\n1 %no = load_const (false)\n";
    let [select, both] = ["bcsel %p, %q, %no", "iand %p, %q"].map(|last| format!("{tests}1 %r = {last}"));
    assert!(verdict(&select, &both, Tolerance::Exact).unwrap() > 0);
}

#[test]
fn write_masks_may_shrink_only_over_undefined_lanes() {
    let storing = |second: &str, mask: &str| {
        function(&format!(
            "32 %a = @load_input ()\n32 %u = undefined\n32x2 %v = vec2 %a, {second}\n@store_output (%v) (wrmask={mask})"
        ))
    };
    let same = |before: Function, after: Function| compare(&before, &after, Tolerance::Exact).is_ok();
    assert!(same(storing("%u", "xy"), storing("%u", "x")));
    assert!(same(storing("%a", "x"), storing("%u", "x")));
    assert!(!same(storing("%a", "xy"), storing("%a", "x")));
    assert!(!same(storing("%a", "x"), storing("%a", "xy")));
}

#[test]
fn a_division_above_its_guard_is_a_trap() {
    let dividing = |above: &str, below: &str| {
        function(&format!(
            "32 %a = @load_input ()\n32 %b = @load_input ()\n32 %0 = load_const (0x0)\n1 %c = ine %b, %0\n{above}
            if %c {{\n{below}\n@store_output (%q)\n}}"
        ))
    };
    let division = "32 %q = udiv %a, %b";
    let found = compare(&dividing("", division), &dividing(division, ""), Tolerance::Exact).unwrap_err();
    assert_eq!(found.fault, Fault::Trap(Op::Udiv));
}

#[test]
fn a_changed_condition_is_found_and_an_endless_loop_ends() {
    let looping = |test: &str| {
        function(&format!(
            "loop {{\n32 %x = @load_ssbo ()\n1 %c = {test} %x, %x\nif %c {{\nbreak\n}}\n@store_output (%x)\n}}"
        ))
    };
    assert!(compare(&looping("ilt"), &looping("ult"), Tolerance::Exact).unwrap() > 1000);
    assert!(compare(&looping("ilt"), &looping("ige"), Tolerance::Close).is_err());
}

#[test]
fn a_phi_that_no_edge_sets_is_undefined() {
    let mut function = Function::default();
    let result = function.add_leaf(Type::F32.with_lanes(2), Leaf::default());
    let terminator = Terminator::Exit(Exit::Return, vec![function.graph.lane(result, 1)]);
    function.blocks.push(Block { phis: vec![Phi { result, incoming: Vec::new() }], terminator, ..Block::default() });
    assert_eq!(compare(&function, &function, Tolerance::Exact).ok(), Some(0));
}
