//! Dropping the test of a 64-bit trip counter, in a loop that another test ends much earlier.
//!
//! ```text
//! before   for (left = 2^64 - 1, i = 0; left != 0 && i < n; left--, i++)
//! after    for (i = 0; i < n; i++)
//! ```
//!
//! naga gives each loop such a counter, in two words, so that no driver can assume that the loop ends. It stays in a loop
//! that the driver might unroll without it, since that can make the code several times longer.

use super::unroll::MAX_TRIPS;
use crate::analysis::facts::Facts;
use crate::analysis::{ExitTest, Loop, Ranges, Readiness, variable_of};
use crate::ir::{Builder, Cfg, Editor, Function, Globals, Graph, Node, Op, Scalar, Type, Value, rebuild};

/// How often a counter with an odd step can have one value, in the 2^32 trips of a loop and its last test.
const MAX_CARRIES: u32 = 2;

/// How many operations deep a counter's step, or its test, is followed.
const MAX_DEPTH: u32 = 6;

/// Gives whether any test went.
pub fn drop_loop_guards(function: &mut Function, globals: &mut Globals) -> bool {
    let is_pair = |value: Value| function.graph.ty(value) == Type::I32.with_lanes(2);
    if !function.blocks.iter().any(|block| block.latch().is_some() && block.phis.iter().any(|it| is_pair(it.result))) {
        return false;
    }
    let (cfg, ready) = (Cfg::of(function), Readiness::of(function));
    let mut editor = Editor::new(function, globals);
    for it in Loop::all(editor.function, &cfg) {
        let tests = it.exit_tests(editor.function, &cfg);
        if !tests.iter().any(|&test| ends_the_loop(editor.function, it, test))
            || may_unroll(&editor, &ready, it, &tests)
        {
            continue;
        }
        for test in tests {
            let function = &mut *editor.function;
            let leaves_if = match function.graph[test.condition] {
                node if node.op == Op::Inot && test.stays_if => Some(node.args()[0]),
                _ => (!test.stays_if).then_some(test.condition),
            };
            if !function[test.block].feeds_position
                && leaves_if.is_some_and(|condition| never_holds(function, it, condition))
            {
                let stays = function.graph.constant(Scalar::new(Type::BOOL, test.stays_if.into()));
                function[test.block].terminator.args_mut()[0] = stays;
                editor.touch();
            }
        }
    }
    editor.finish()
}

/// Whether a loop is short, or counts through a short array, from whose length Mesa guesses its trips.
fn may_unroll(editor: &Editor<'_>, ready: &Readiness, it: Loop, tests: &[ExitTest]) -> bool {
    let (function, types) = (&*editor.function, &editor.globals.types);
    let counts_through_array = |address: &[Value]| {
        let mut ty = variable_of(function, address[0]).map(|variable| editor.globals[variable].ty);
        address[1..].iter().any(|&index| {
            let length = ty.and_then(|ty| types.part_count(ty));
            ty = ty.and_then(|ty| types.part(ty, function.constant_index(index)));
            length.is_some_and(|length| length as usize <= MAX_TRIPS)
                && function[it.header].phis.iter().any(|phi| phi.result == index)
        })
    };
    it.blocks().flat_map(|block| &function[block].insts).filter_map(|inst| inst.address()).any(counts_through_array)
        || tests.iter().any(|&test| it.trips(function, ready, test, MAX_TRIPS).is_some())
}

/// Whether `next` is `counter` plus an odd constant, so that it takes every value within 2^32 trips.
fn has_odd_step(graph: &Graph, counter: Value, next: Value) -> bool {
    let is_odd = |step: Value| graph[step].constant().is_some_and(|step| step.bits & 1 == 1);
    other_operand(graph, next, Op::Iadd, counter).is_some_and(is_odd)
}

fn other_operand(graph: &Graph, value: Value, op: Op, operand: Value) -> Option<Value> {
    match *graph[value].args() {
        [a, b] if graph[value].op == op => [(a, b), (b, a)].into_iter().find(|it| it.0 == operand).map(|it| it.1),
        _ => None,
    }
}

/// Whether a test fails for some value that a counter must come to.
fn ends_the_loop(function: &Function, it: Loop, test: ExitTest) -> bool {
    let phis = function[it.header].phis.iter().filter(|phi| function.graph.ty(phi.result) == Type::I32);
    let mut counters =
        phis.filter(|phi| it.steps(phi).is_some_and(|[_, next]| has_odd_step(&function.graph, phi.result, next)));
    counters.any(|counter| {
        [0, i32::MAX, i32::MIN, -1].into_iter().any(|extreme| {
            let mut ranges = Ranges::new(function);
            ranges.set(counter.result, Facts::exactly(Scalar::new(Type::I32, extreme.cast_unsigned().into())));
            ranges.of(test.condition).truth() == Some(!test.stays_if)
        })
    })
}

/// Whether a condition needs the high word of a counter to have a value that it cannot reach by carries.
fn never_holds(function: &mut Function, it: Loop, condition: Value) -> bool {
    let pairs = function[it.header].phis.iter().filter(|phi| function.graph.ty(phi.result) == Type::I32.with_lanes(2));
    let pairs: Vec<_> = pairs.filter_map(|phi| Some((phi.result, it.steps(phi)?))).collect();
    let graph = &mut function.graph;
    let condition = scalar(graph, condition, 0, MAX_DEPTH);
    let parts = if graph[condition].op == Op::Iand { graph[condition].args().to_vec() } else { vec![condition] };
    pairs.into_iter().flat_map(|pair| [(pair, [0, 1]), (pair, [1, 0])]).any(
        |((counter, [first, next]), [high, low])| {
            let [start, next_high, next_low, high, low] =
                [(first, high), (next, high), (next, low), (counter, high), (counter, low)]
                    .map(|(value, lane)| scalar(graph, value, lane, MAX_DEPTH));
            let word = |value: Value| graph[value].constant().map(|constant| constant.bits as u32);
            let distance =
                |part: Value| Some(word(other_operand(graph, part, Op::Ieq, high)?)?.wrapping_sub(word(start)?));
            let step = other_operand(graph, next_high, Op::Iadd, high).and_then(|step| carry(graph, step, low));
            let is_out_of_reach =
                |distance: u32, step: u32| (0..=MAX_CARRIES).all(|it| it.wrapping_mul(step) != distance);
            has_odd_step(graph, low, next_low)
                && parts.iter().filter_map(|&part| distance(part).zip(step)).any(|(to, step)| is_out_of_reach(to, step))
        },
    )
}

/// The value of `step` where `low` equals some constant, if it is 0 everywhere else.
fn carry(graph: &Graph, step: Value, low: Value) -> Option<u32> {
    let word = |value: Value| graph[value].constant().map(|constant| constant.bits as u32);
    let (test, amount) = match (graph[step].op, graph[step].args()) {
        (Op::Ineg, &[inner]) if graph[inner].op != Op::Ineg => return carry(graph, inner, low).map(u32::wrapping_neg),
        (Op::Bcsel, &[test, amount, otherwise]) if word(otherwise) == Some(0) => (test, word(amount)?),
        (Op::B2i32, &[test]) => (test, 1),
        _ => return None,
    };
    word(other_operand(graph, test, Op::Ieq, low)?).map(|_| amount)
}

/// One lane of a value, computed from lanes.
fn scalar(graph: &mut Graph, value: Value, lane: u8, depth: u32) -> Value {
    let picked = if graph.ty(value).is_scalar() { value } else { graph.lane(value, lane) };
    let (node, lane) = match graph[picked].swizzle() {
        Some(lanes) => (graph[graph[picked].args()[0]], lanes[0]),
        None => (graph[picked], 0),
    };
    if depth == 0 || !node.op.is_lanewise() {
        return picked;
    }
    let mut node: Node = node.map(|arg| scalar(graph, arg, lane, depth - 1));
    node.ty = node.ty.with_lanes(1);
    rebuild(graph, node)
}
