//! A test of the checker: shipped rules are changed slightly, and its two halves must agree on each mutant.
//! z3 may not prove what tests refute, and tests may not pass what z3 refutes.
//!
//! The ordinary run takes a sample of the mutants; `cargo test --test check_mutants -- --ignored` takes all.
#![cfg(feature = "cli")]

mod common;

use std::time::Duration;

use eggshade::internals::ir::{Op, Properties};
use eggshade::internals::rules::{Computed, Guard, Literal, Pattern, Rule, RuleSet};
use eggshade::internals::tools::check::{Fault, Settings, Verdict, check};

/// With so few samples, most wrong mutants get as far as z3.
const PROOF_ALONE: Settings =
    Settings { samples: 0, exhaustive_bits: 0, shapes: 6, proof_time: Some(Duration::from_secs(2)), ..Settings::TESTS };

/// Each pattern that differs from this one in one operand order, operation or constant.
fn mutated(pattern: &Pattern) -> Vec<Pattern> {
    let (op, operands) = match pattern {
        Pattern::Literal(literal) => {
            return vec![Pattern::Literal(match *literal {
                Literal::Float(zero @ 0.0) => Literal::Float(-zero),
                Literal::Float(number) => Literal::Float(if number.is_finite() { number + 1.0 } else { 0.0 }),
                Literal::Int(number) => Literal::Int(number + 1),
                Literal::Hex(bits) => Literal::Hex(bits ^ 1),
                Literal::Bool(truth) => Literal::Bool(!truth),
            })];
        }
        Pattern::Computed(computed) => {
            let with = |operand| Pattern::Computed(Box::new(Computed { operand, ..(**computed).clone() }));
            return mutated(&computed.operand).into_iter().map(with).collect();
        }
        Pattern::Var(_) => return Vec::new(),
        Pattern::Op(op, operands) => (*op, operands),
    };
    let mut mutants = Vec::new();
    if operands.len() > 2 || (operands.len() == 2 && !op.has(Properties::COMMUTATIVE)) {
        let mut swapped = operands.clone();
        swapped.swap(operands.len() - 2, operands.len() - 1);
        mutants.push(Pattern::Op(op, swapped));
    }
    let twins =
        [("min", "max"), ("ushr", "ishr"), ("_u", "_i"), ("ult", "ilt"), ("flt", "fge"), ("iand", "ior"), ("u2", "i2")];
    let renamed = twins.iter().flat_map(|&(a, b)| [op.name().replace(a, b), op.name().replace(b, a)]);
    let others = renamed.filter_map(|name| Op::from_name(&name)).filter(|&other| other != op);
    mutants.extend(others.map(|other| Pattern::Op(other, operands.clone())));
    for (index, operand) in operands.iter().enumerate() {
        for mutant in mutated(operand) {
            let mut operands = operands.clone();
            operands[index] = mutant;
            mutants.push(Pattern::Op(op, operands));
        }
    }
    mutants
}

fn mutants(rule: &Rule) -> Vec<Rule> {
    let mut all: Vec<Rule> = mutated(&rule.lhs).into_iter().map(|lhs| Rule { lhs, ..rule.clone() }).collect();
    all.extend(mutated(&rule.rhs).into_iter().map(|rhs| Rule { rhs, ..rule.clone() }));
    all.extend(rule.needs.iter().map(|freedom| Rule { needs: rule.needs - freedom, ..rule.clone() }));
    for dropped in 0..rule.guard.conjuncts().len() {
        let mut parts = rule.guard.conjuncts().to_vec();
        parts.remove(dropped);
        all.push(Rule { guard: Guard::All(parts), ..rule.clone() });
    }
    all
}

fn check_mutants(stride: usize) {
    if !common::have("z3") {
        return;
    }
    let set = RuleSet::builtin();
    let (mut killed, mut proved, mut open, mut holes) = (0, 0, Vec::new(), Vec::new());
    for text in set.rules().iter().flat_map(mutants).step_by(stride).map(|mutant| mutant.to_string()) {
        // Reading it back drops the mutants that are ill typed.
        let mut read = RuleSet::default();
        let Ok([mutant]) = read.add_text("mutant", &text) else { continue };
        let (tested, proof) = (check(mutant, &Settings::TESTS).verdict, check(mutant, &PROOF_ALONE).verdict);
        // Zeros, infinities and NaN are outside a proof over the reals, and a new NaN is outside any.
        let contradicted =
            proof == Verdict::Proved && matches!(&tested, Verdict::Refuted(example) if example.fault != Fault::NewNan);
        match (tested.passes(), proof.is_refuted()) {
            (false, _) if contradicted => holes.push(format!("{text}: proved, yet {tested}")),
            (true, true) => holes.push(format!("{text}: passed its tests, yet {proof}")),
            (false, _) => killed += 1,
            (true, false) if proof.is_proved() || tested.is_proved() => proved += 1,
            (true, false) => open.push(text),
        }
    }
    println!("{killed} mutants killed, {proved} proved right, {} only tested:\n{}", open.len(), open.join("\n"));
    assert!(holes.is_empty(), "{}", holes.join("\n"));
    assert!(killed > 2 * (proved + open.len()), "most mutants should be wrong");
}

#[test]
fn tests_and_proofs_agree_on_some_mutants() {
    check_mutants(37);
}

#[test]
#[ignore = "takes many minutes"]
fn tests_and_proofs_agree_on_all_mutants() {
    check_mutants(1);
}
