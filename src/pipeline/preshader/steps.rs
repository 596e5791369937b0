//! From terms to the steps of a preshader.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::host::{Block, Input, Number, Operation, Step};
use super::postorder;
use super::terms::{LoopId, Source, Term, Terms, operation};
use crate::ir::Builder;

/// A program that computes some scalar terms.
pub struct Program {
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    /// The step of each term.
    pub results: Vec<u32>,
}

/// Loops come first, in the order of the source, and each term is computed where it is first needed.
pub fn program(terms: &Terms, wanted: &[Term]) -> Program {
    let needed = postorder(wanted.iter().copied(), |term| match terms.source(term) {
        Some(Source::Variable { of, index }) => {
            let variable = terms.loops[of].variables[index];
            [variable.first, variable.next].into_iter().chain(terms.loops[of].continues).collect()
        }
        _ => terms.operands(term),
    });
    let (mut sizes, mut loops) = (BTreeMap::<Block, u32>::new(), BTreeMap::<LoopId, Vec<(Term, usize)>>::new());
    for &term in &needed {
        match terms.source(term) {
            Some(Source::Read { block, end, .. }) => _ = sizes.insert(block, end.max(*sizes.get(&block).unwrap_or(&0))),
            Some(Source::Variable { of, index }) => loops.entry(of).or_default().push((term, index)),
            _ => {}
        }
    }
    let input = |(block, size)| Input { block, size, name: terms.block_names.get(&block).cloned().unwrap_or_default() };
    let inputs: Vec<Input> = sizes.into_iter().map(input).collect();
    let mut writer = Writer { terms, inputs: &inputs, steps: Vec::new(), known: FxHashMap::default() };
    // The loops that have begun and not ended, each with its first step.
    let mut open: Vec<(LoopId, u32)> = Vec::new();
    for (&id, variables) in &loops {
        let is_inside =
            |outer: LoopId| std::iter::successors(Some(id), |&id| terms.loops[id].parent).any(|id| id == outer);
        while let Some((done, start)) = open.pop_if(|outer| !is_inside(outer.0)) {
            writer.end_loop(done, &loops[&done], start);
        }
        open.push((id, writer.begin_loop(id, variables)));
    }
    open.into_iter().rev().for_each(|(done, start)| writer.end_loop(done, &loops[&done], start));
    let results = wanted.iter().map(|&term| writer.compute(term)).collect();
    Program { steps: writer.steps, inputs, results }
}

struct Writer<'a> {
    terms: &'a Terms,
    inputs: &'a [Input],
    steps: Vec<Step>,
    /// Every loop makes at least one trip, so what it computes is there afterwards too.
    known: FxHashMap<Term, u32>,
}

impl Writer<'_> {
    fn push(&mut self, step: Step) -> u32 {
        self.steps.push(step);
        self.steps.len() as u32 - 1
    }

    fn begin_loop(&mut self, id: LoopId, variables: &[(Term, usize)]) -> u32 {
        for &(term, index) in variables {
            let first = self.compute(self.terms.loops[id].variables[index].first);
            let variable = self.push(Step::Variable(first));
            self.known.insert(term, variable);
        }
        self.steps.len() as u32
    }

    /// The last trip leaves the variables as they are. All new values are found before any is assigned.
    fn end_loop(&mut self, id: LoopId, variables: &[(Term, usize)], start: u32) {
        let described = &self.terms.loops[id];
        let continues = self.compute(described.continues.expect("a loop with variables in use was closed"));
        // The test may itself be one of the variables.
        let condition = self.push(Step::Variable(continues));
        let mut assignments = Vec::new();
        for &(term, index) in variables {
            let select = if self.terms.ty(term).is_float() { Operation::SelectFloat } else { Operation::SelectInteger };
            let (variable, next) = (self.known[&term], self.compute(described.variables[index].next));
            assignments
                .push(Step::Assign { variable, value: self.push(Step::Apply(select, [condition, next, variable])) });
        }
        self.steps.extend(assignments);
        self.push(Step::Repeat { start, condition });
    }

    fn compute(&mut self, root: Term) -> u32 {
        let missing = |term| if self.known.contains_key(&term) { SmallVec::new() } else { self.terms.operands(term) };
        for term in postorder([root], missing) {
            if !self.known.contains_key(&term) {
                let step = self.push(self.step(term));
                self.known.insert(term, step);
            }
        }
        self.known[&root]
    }

    fn step(&self, term: Term) -> Step {
        let (node, mut args) = (&self.terms.graph[term], [0; 3]);
        let number = if node.ty.is_float() { Number::Float } else { Number::Integer };
        args.iter_mut().zip(self.terms.operands(term)).for_each(|(arg, operand)| *arg = self.known[&operand]);
        match (self.terms.source(term), node.constant()) {
            (_, Some(constant)) => Step::Constant(number, constant.bits as u32),
            (Some(Source::Read { block, offset, plus, .. }), _) => {
                let input = self.inputs.partition_point(|input| input.block < block) as u32;
                Step::Read { number, input, offset, plus: plus.map(|_| args[0]) }
            }
            (Some(Source::Derived(operation, _)), _) => Step::Apply(operation, args),
            _ => Step::Apply(operation(node).expect("only computable terms are chosen"), args),
        }
    }
}
