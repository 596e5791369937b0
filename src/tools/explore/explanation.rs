//! Why one shader changed: a list of the changes, and for each output the rules that lead from its old form to its new.

use std::cmp::Reverse;

use indexmap::IndexMap;
use indexmap::map::Entry;
use serde::Serialize;

use super::difference::Difference;
use super::edits::{Describer, Edit};
use super::picture::{Picture, draw};
use super::proof::prove_stage;
use super::source::SourceNames;
use super::terms::{Definition, Printer, Rewrite};
use super::watch::{Cost, Pricer, watch};
use crate::egraph::saturate::Saturation;
use crate::ir::{Function, InstKind, Memory, Op, Shader, Slot};
use crate::pipeline::{Observer, Part, StageRecord};
use crate::{Options, Program, RuleSet};

/// Pricing an output alone takes a pass over all that feeds it, so only this many of an e-graph's are priced.
const MAX_PRICED: usize = 200;

/// What became of a shader, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The whole shader's cost before.
    pub before: Cost,
    /// Its cost after.
    pub after: Cost,
    /// The passes that changed its shape.
    pub passes: Vec<&'static str>,
    /// What rules changed, the largest saving of instructions first.
    pub changes: Vec<Edit>,
    /// The outputs that rules changed.
    pub outputs: Vec<Output>,
    /// How many more were rewritten, and put back because that gained too little.
    pub put_back: usize,
    /// How many undefs were given a value, which comes before any rule.
    pub undefs_chosen: usize,
    /// Whether a budget ended some e-graph's growth.
    pub exhausted: bool,
    /// What the optimizer warned of.
    pub warnings: Vec<String>,
    /// What could move to the CPU, once the caller has asked for that.
    pub uniform_work: Option<crate::Advice>,
    /// The e-graphs.
    #[serde(skip)]
    pub pictures: Vec<Picture>,
    /// The result.
    #[serde(skip)]
    pub shader: Shader,
}

/// A value that something other than arithmetic uses: a store, a texture coordinate, a phi, a branch.
#[derive(Clone, Debug, Serialize)]
pub struct Output {
    /// Its function.
    pub function: String,
    /// What uses it.
    pub name: String,
    /// The cost of computing it alone, before and after.
    pub costs: Option<[Cost; 2]>,
    /// What each e-graph made of it.
    pub stages: Vec<Rewriting>,
}

/// One output's way through one e-graph.
#[derive(Clone, Debug, Serialize)]
pub struct Rewriting {
    /// `"vectors"`, or `"lanes"` once operations are as wide as the machine's.
    pub stage: &'static str,
    /// The old form.
    pub before: String,
    /// The steps, less those that an earlier output has.
    pub steps: Vec<Rewrite>,
    /// Whether there are such.
    pub shares_steps: bool,
    /// The new form.
    pub after: String,
    /// The names that are first used here.
    pub definitions: Vec<Definition>,
}

/// Optimizes a program, and says how.
pub fn explain(program: &Program, options: &Options) -> Explanation {
    let names = program.words().map(SourceNames::read).unwrap_or_default();
    let mut explainer = Explainer {
        options,
        names,
        pending: Findings::default(),
        kept: IndexMap::new(),
        pictures: Vec::new(),
        put_back: 0,
        exhausted: false,
        last_number: 0,
    };
    let (shader, outcome) = watch(program, options, &mut explainer);
    let (mut edits, mut outputs) = (Vec::new(), Vec::new());
    for (_, findings) in explainer.kept.into_iter().filter(|&(number, _)| outcome.changed[number]) {
        edits.extend(findings.edits);
        outputs.extend(findings.outputs.into_values());
    }
    for edit in &mut edits {
        edit.line = Some(shader.globals.line(edit.line_id).number).filter(|&number| number != 0);
    }
    // As they are printed, so that fractions do not seem to upset the order.
    edits.sort_by_key(|edit| {
        Reverse([edit.saving.instructions, edit.saving.cycles].map(|figure| figure.round() as i64))
    });
    Explanation {
        before: (&outcome.before).into(),
        after: (&outcome.after).into(),
        passes: outcome.passes.iter().map(|&(name, _)| name).collect(),
        changes: edits,
        outputs,
        put_back: explainer.put_back,
        undefs_chosen: undefs(program.shader()).saturating_sub(undefs(&shader)),
        exhausted: explainer.exhausted,
        warnings: outcome.warnings,
        uniform_work: None,
        pictures: explainer.pictures,
        shader,
    }
}

struct Explainer<'a> {
    options: &'a Options,
    names: SourceNames,
    /// Since the last verdict.
    pending: Findings,
    /// By function.
    kept: IndexMap<usize, Findings>,
    pictures: Vec<Picture>,
    put_back: usize,
    exhausted: bool,
    last_number: usize,
}

#[derive(Default)]
struct Findings {
    edits: Vec<Edit>,
    /// By name too, as a pass between two e-graphs can give a slot to another operand.
    outputs: IndexMap<(Slot, String), Output>,
}

impl Findings {
    fn add(&mut self, slot: Slot, later: Output) {
        match self.outputs.entry((slot, later.name.clone())) {
            Entry::Vacant(entry) => _ = entry.insert(later),
            Entry::Occupied(entry) => {
                let output = entry.into_mut();
                output.costs = output.costs.zip(later.costs).map(|([before, _], [_, after])| [before, after]);
                output.stages.extend(later.stages);
            }
        }
    }
}

impl Observer for Explainer<'_> {
    fn stage(&mut self, mut record: StageRecord<'_>) {
        let (proofs, function, builtin) = (prove_stage(&mut record), record.function, RuleSet::builtin());
        let source = self.names.locate(function, record.saturation);
        let leaves = &source.leaves;
        let (egraph, pricer) =
            (&record.saturation.egraph, Pricer::new(&builtin, self.options.target.model(function.stage)));
        let difference = Difference::new(egraph, &proofs);
        self.pending.edits.extend(Describer { difference, function, source: &source, pricer: &pricer }.edits());

        let changed: Vec<usize> =
            (0..proofs.len()).filter(|&at| proofs[at].shares || !proofs[at].steps.is_empty()).collect();
        let priced = changed.iter().take(MAX_PRICED).flat_map(|&at| [vec![record.before[at]], vec![record.after[at]]]);
        let costs = pricer.alone(&mut function.clone(), &priced.collect::<Vec<_>>());
        let mut printer = Printer::new(egraph, leaves, &proofs, self.last_number);
        for (number, &at) in changed.iter().enumerate() {
            let (slot, proof) = (record.slots[at], &proofs[at]);
            let steps = proof.steps.iter().map(|step| printer.rewrite(step, &self.options.rules)).collect();
            let [before, after] = proof.ends.map(|term| printer.term(term));
            let (stage, shares_steps, definitions) = (record.stage, proof.shares, printer.definitions());
            let stages = vec![Rewriting { stage, before, steps, shares_steps, after, definitions }];
            let (name, costs) = (slot_name(function, leaves, slot), costs.as_chunks().0.get(number).copied());
            self.pending.add(slot, Output { function: function.name.clone(), name, costs, stages });
        }
        self.last_number = printer.last_number;

        let roots = changed.iter().map(|&at| proofs[at].ends[0]);
        let others = proofs.iter().map(|proof| proof.ends[0]).filter(|&root| !egraph.id_to_node(root).op.is_leaf());
        let diagram = draw(egraph, leaves, &roots.chain(others).collect::<Vec<_>>(), &record.extraction.nodes());
        self.pictures.push(Picture { title: format!("{}, {}", function.name, record.stage), diagram });
        self.exhausted |= record.saturation.exhausted;
    }

    fn fruitless(&mut self, saturation: &Saturation) {
        self.exhausted |= saturation.exhausted;
    }

    fn verdict(&mut self, function: usize, _: Part, kept: bool) {
        let Findings { edits, outputs } = std::mem::take(&mut self.pending);
        if kept {
            let findings = self.kept.entry(function).or_default();
            findings.edits.extend(edits);
            outputs.into_iter().for_each(|((slot, _), output)| findings.add(slot, output));
        } else {
            self.put_back += outputs.len();
        }
    }
}

fn undefs(shader: &Shader) -> usize {
    let count = |function: &Function| {
        function
            .graph
            .reachable(function.roots())
            .iter()
            .filter(|&&value| function.graph[value].op == Op::Undef)
            .count()
    };
    shader.functions.iter().map(count).sum()
}

fn slot_name(function: &Function, leaves: &[String], slot: Slot) -> String {
    let leaf = |value| function.leaf_index(value).map(|index| &leaves[index]);
    match slot {
        Slot::Phi(block, phi, edge) => {
            let phi = &function[block].phis[phi as usize];
            format!("{} from block {}", leaf(phi.result).map_or("phi", String::as_str), phi.incoming[edge as usize].0.0)
        }
        Slot::Inst(block, inst, operand) => {
            let inst = &function[block].insts[inst as usize];
            let is_stored = operand == 0 && matches!(inst.kind, InstKind::Store | InstKind::StoreOutput);
            let subject = inst.result.or(inst.args.get(1).copied().filter(|_| is_stored)).and_then(leaf);
            let subject =
                if inst.writes == Some(Memory::POSITION) { Some("Position") } else { subject.map(String::as_str) };
            let name = subject.map_or(inst.name.to_string(), |subject| format!("{} {subject}", inst.name));
            if is_stored { name } else { format!("operand {operand} of {name}") }
        }
        Slot::Terminator(block, _) => format!("the end of block {}", block.0),
    }
}
