//! Why one shader changed: for each output, the rules that lead from its old form to its new one.

use indexmap::IndexMap;
use serde::Serialize;

use super::picture::{Picture, draw};
use super::proof::prove_stage;
use super::terms::{Definition, Printer, Rewrite, leaf_names};
use super::watch::{Cost, watch};
use crate::cost::{Driver, Level, lower};
use crate::ir::{Cfg, Function, InstKind, Memory, Op, Shader, Slot};
use crate::pipeline::{Observer, Part, StageRecord};
use crate::saturate::{RewriteCount, RuleIndex, Saturation, Surroundings};
use crate::{Options, Program, RuleSet, Target};

/// Pricing an output alone takes a pass over all that feeds it, so only this many of a function's are priced.
const MAX_PRICED: usize = 200;

/// What became of a shader, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The whole shader's cost before.
    pub before: Cost,
    /// Its cost after.
    pub after: Cost,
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
    let mut explainer = Explainer { rules: RuleSet::clone(&options.rules), ..Explainer::default() };
    let (shader, outcome) = watch(program, options, &mut explainer);
    let mut outputs = Vec::new();
    for (number, slots) in explainer.kept.into_iter().filter(|&(number, _)| outcome.changed[number]) {
        let (old, new) = (&program.shader().functions[number], &shader.functions[number]);
        let priced: Vec<Slot> = slots.keys().copied().take(MAX_PRICED).collect();
        let [before, after] = [old, new].map(|function| costs_alone(function, &priced, &options.target));
        let (mut costs, leaves) = (before.into_iter().zip(after).map(Into::into), leaf_names(old));
        outputs.extend(slots.into_iter().map(|(slot, stages)| Output {
            function: old.name.clone(),
            name: slot_name(old, &leaves, slot),
            costs: costs.next(),
            stages,
        }));
    }
    Explanation {
        before: (&outcome.before).into(),
        after: (&outcome.after).into(),
        outputs,
        put_back: explainer.put_back,
        undefs_chosen: undefs(program.shader()).saturating_sub(undefs(&shader)),
        exhausted: explainer.exhausted,
        warnings: outcome.warnings,
        pictures: explainer.pictures,
        shader,
    }
}

#[derive(Default)]
struct Explainer {
    rules: RuleSet,
    /// Since the last verdict.
    pending: IndexMap<Slot, Vec<Rewriting>>,
    kept: IndexMap<usize, IndexMap<Slot, Vec<Rewriting>>>,
    put_back: usize,
    exhausted: bool,
    pictures: Vec<Picture>,
    last_number: usize,
}

impl Observer for Explainer {
    fn stage(&mut self, mut record: StageRecord<'_>) {
        let (leaves, proofs) = (leaf_names(record.function), prove_stage(&mut record));
        let egraph = &record.saturation.egraph;
        let mut printer = Printer::new(egraph, &leaves, &proofs, self.last_number);
        let mut roots = Vec::new();
        for (&slot, proof) in
            record.slots.iter().zip(&proofs).filter(|(_, proof)| proof.shares || !proof.steps.is_empty())
        {
            let steps = proof.steps.iter().map(|step| printer.rewrite(step, &self.rules)).collect();
            let [before, after] = proof.ends.map(|term| printer.term(term));
            let (stage, shares_steps, definitions) = (record.stage, proof.shares, printer.definitions());
            self.pending.entry(slot).or_default().push(Rewriting {
                stage,
                before,
                steps,
                shares_steps,
                after,
                definitions,
            });
            roots.push(proof.ends[0]);
        }
        // What changed is drawn first, since a page shows only the start of a large e-graph.
        roots.extend(proofs.iter().map(|proof| proof.ends[0]).filter(|&root| !egraph.id_to_node(root).op.is_leaf()));
        let diagram = draw(egraph, &leaves, &roots, &record.extraction.nodes());
        self.pictures.push(Picture { title: format!("{}, {}", record.function.name, record.stage), diagram });
        self.exhausted |= record.saturation.exhausted;
        self.last_number = printer.last_number;
    }

    fn fruitless(&mut self, saturation: &Saturation) {
        self.exhausted |= saturation.exhausted;
    }

    fn verdict(&mut self, function: usize, _: Part, kept: bool) {
        let outputs = std::mem::take(&mut self.pending);
        if kept {
            self.kept.entry(function).or_default().extend(outputs);
        } else {
            self.put_back += outputs.len();
        }
    }
}

/// What each operand would cost if the function computed nothing else.
fn costs_alone(function: &Function, slots: &[Slot], target: &Target) -> Vec<Cost> {
    let (mut function, model, rules) = (function.clone(), target.model(function.stage), RuleSet::builtin());
    let (index, surroundings) =
        (RuleIndex::new(&rules, model, |_| true), Surroundings::of(&function, &Cfg::of(&function)));
    let driver = Driver { model, index: &index, surroundings, explain: false };
    let cost = |&slot: &Slot| {
        let root = function[slot];
        let roots = lower(&mut function, &[root], &[], model, Level::Machine);
        Cost::from(&driver.clean_up(&function, roots, &[], &mut RewriteCount::default()).estimate(model))
    };
    slots.iter().map(cost).collect()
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
