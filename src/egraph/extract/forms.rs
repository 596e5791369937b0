//! Turning an e-graph and a cost model into a covering problem.
//!
//! What a value costs depends on how it is used: a negation is free on a source, and a product is free inside a
//! multiply-add. So an item of the problem is a class in one [`Form`], and every cost is then a plain sum.

use std::ops::Range;

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::demand::{self, Demand};
use super::hardware::{Charges, Hardware};
use super::problem::{Candidate, Cost, Item, Problem, Source};
use crate::egraph::saturate::{ClassData, Saturation, sorted};
use crate::ir::{Mode, Node, Op, Properties, Value};
use crate::target::{CostKey, Model, PipeWeights, Price};

/// One instruction, in fixed point.
const UNIT: f64 = 4096.0;
/// Breaks ties for the input's own nodes, then for fewer nodes.
const NEW_NODE: Cost = 4;
const INPUT_NODE: Cost = 1;
/// Makes an operation that the target lacks a last resort.
const LACKING: f64 = 64.0;
/// Beside instructions, cycles still decide between equals.
const CYCLES_WEIGHT: f64 = 0.004;

/// A lane of a preshader's block, as a share of a move.
const HOSTED_LANE: f32 = 0.25;

/// A lane that stays in a register all through a loop, as a share of an instruction. That is enough to prefer what the
/// loop holds anyway, and too little to leave work in the loop.
const CARRIED_LANE: f64 = 0.25;

/// How a user takes a class's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// In a register.
    Register,
    /// As a source that can be negated, made absolute or swizzled.
    Source,
    /// As the source of a conversion, which can be a byte or a word of a register.
    Field,
    /// Copied out of the uniform registers.
    Copied,
    /// As a constant inside the instruction.
    Immediate,
    /// From an instruction of its own, whose result the user saturates or scales.
    Producer,
    /// From before a loop. A user in the loop needs this after its operands, only to pay for the register.
    Carried,
    /// From a preshader.
    Hosted,
    /// As the inner half of a three-source instruction, which may or may not have room for a constant.
    Fused { outer: Op, has_room: bool },
}

/// How to write a candidate down.
#[derive(Clone, Copy, Debug)]
pub(super) enum Recipe {
    /// This node, over the candidate's needs.
    Node(Node),
    /// The candidate's one need, as it is.
    Forward,
    /// A value that is there anyway.
    Given(Value),
    /// Nothing, so it never becomes a step of the program.
    Reserve,
}

/// The meaning of a problem's items and candidates.
pub(super) struct Formulation<'a> {
    hardware: Hardware<'a>,
    predict_fusing: bool,
    pipe_weights: PipeWeights,
    items: Vec<(Id, Form)>,
    /// For each class its newest item, and for each item the class's previous one.
    newest_item: Vec<Item>,
    previous_item: Vec<Item>,
    candidates: Vec<Candidate>,
    recipes: Vec<(Recipe, Range<u32>)>,
    charges: Vec<(CostKey, f32)>,
    /// By class: the input's node, and the strictest mode among the input's nodes.
    inputs: Vec<Option<(Node, Mode)>>,
    proposals: Vec<Option<Node>>,
    given: FxHashMap<Id, Value>,
    demands: Vec<Demand>,
}

impl<'a> Formulation<'a> {
    pub fn new(
        saturation: &'a Saturation,
        roots: &[Id],
        model: &'a Model,
        predict_fusing: bool,
        pipe_weights: PipeWeights,
    ) -> Option<(Self, Problem)> {
        let egraph = &saturation.egraph;
        let size = egraph.nodes().len();
        let canonical = |&(id, node): &(Id, Node)| (usize::from(egraph.find(id)), node.map(|arg| egraph.find(arg)));
        let (mut inputs, mut proposals) = (vec![None; size], vec![None; size]);
        for (class, node) in saturation.inputs.iter().map(canonical) {
            let (_, strictest): &mut (Node, Mode) = inputs[class].get_or_insert((node, node.mode));
            *strictest = strictest.withholding(!node.mode.usable);
        }
        saturation
            .proposals
            .iter()
            .map(canonical)
            .for_each(|(class, node)| proposals[class] = Some(sorted(egraph, node)));
        // `x * 0` can join the class of 0 and still be NaN, so it must not stand in for what costs nothing anyway.
        let is_computed = |data: &ClassData| !data.shape.op.is_leaf() && !data.facts.is_constant();
        let in_time = saturation
            .given
            .iter()
            .filter(|&&(id, _, moment)| egraph[id].data.moment == moment && is_computed(&egraph[id].data));
        let has_lanes =
            egraph.classes().any(|class| !class.data.ty().is_scalar() && class.data.shape.op.has(Properties::MODE));
        let mut this = Self {
            hardware: Hardware::new(egraph, model),
            predict_fusing,
            pipe_weights,
            items: Vec::new(),
            newest_item: vec![Item::MAX; size],
            previous_item: Vec::new(),
            candidates: Vec::new(),
            recipes: Vec::new(),
            charges: Vec::new(),
            inputs,
            proposals,
            given: in_time.rev().map(|&(id, value, _)| (egraph.find(id), value)).collect(),
            demands: if has_lanes { demand::demands(egraph, roots) } else { Vec::new() },
        };
        let roots = roots.iter().map(|&root| this.root_item(egraph.find(root))).collect();
        let mut ranges = Vec::new();
        while let Some(&(class, form)) = this.items.get(ranges.len()) {
            let start = this.candidates.len() as u32;
            this.offer_all(class, form);
            ranges.push(start..this.candidates.len() as u32);
        }
        let problem = Problem::new(std::mem::take(&mut this.candidates), ranges, roots)?;
        Some((this, problem))
    }

    pub fn needs_copy(&self, class: Id) -> bool {
        self.hardware.moves_uniform(class)
    }

    pub fn item(&self, item: Item) -> (Id, Form) {
        self.items[item as usize]
    }

    pub fn recipe(&self, recipe: u32) -> (Recipe, &[(CostKey, f32)]) {
        let (recipe, charges) = &self.recipes[recipe as usize];
        (*recipe, &self.charges[charges.start as usize..charges.end as usize])
    }

    /// The skeleton's own price covers its constant operands.
    fn root_item(&mut self, class: Id) -> Item {
        let form = if self.hardware.data(class).specialized { Form::Immediate } else { Form::Register };
        self.item_of(class, form)
    }

    fn item_of(&mut self, class: Id, form: Form) -> Item {
        let mut item = self.newest_item[usize::from(class)];
        while item != Item::MAX && self.items[item as usize].1 != form {
            item = self.previous_item[item as usize];
        }
        if item == Item::MAX {
            item = self.items.len() as Item;
            self.items.push((class, form));
            self.previous_item.push(std::mem::replace(&mut self.newest_item[usize::from(class)], item));
        }
        item
    }

    fn offer_all(&mut self, class: Id, form: Form) {
        let data = self.hardware.data(class);
        let no_cost = Charges::new();
        if matches!(form, Form::Source | Form::Field) {
            self.offer(class, Recipe::Forward, Source::Input, &[(class, Form::Register)], &no_cost);
        }
        if form == Form::Carried {
            return self.offer(class, Recipe::Reserve, Source::Input, &[], &no_cost);
        }
        if form == Form::Copied {
            let needs = [(class, self.hardware.source_form(class))];
            return self.offer(class, Recipe::Forward, Source::Input, &needs, &smallvec![(CostKey::Move, 1.0)]);
        }
        if let Some(&value) = self.given.get(&class).filter(|_| form == Form::Register) {
            return self.offer(class, Recipe::Given(value), Source::Input, &[], &no_cost);
        }
        if form == Form::Register && data.specialized {
            let moves = if self.hardware.model.features.vec4 { 1 } else { data.ty().size() };
            let charges = smallvec![(CostKey::Move, moves as f32)];
            return self.offer(class, Recipe::Forward, Source::Input, &[(class, Form::Immediate)], &charges);
        }
        if form == Form::Register
            && self.hardware.model.preshader
            && data.facts.is_uniform()
            && !data.shape.op.is_leaf()
        {
            // A boolean arrives as an integer, and takes a comparison.
            let lane = HOSTED_LANE + f32::from(u8::from(data.ty().is_bool()));
            let charges = smallvec![(CostKey::Move, lane * self.demand(class).count_ones() as f32)];
            self.offer(class, Recipe::Forward, Source::Proposal, &[(class, Form::Hosted)], &charges);
        }
        for node in &self.hardware.classes.get(class).nodes {
            let Some((node, source)) = self.admit(class, data, node) else { continue };
            let all_in = |form: Form| node.args().iter().map(|&arg| (arg, form)).collect::<SmallVec<[_; 4]>>();
            match form {
                Form::Immediate if node.args().iter().all(|&arg| self.hardware.data(arg).specialized) => {
                    self.offer(class, Recipe::Node(node), source, &all_in(Form::Immediate), &no_cost);
                }
                Form::Hosted if self.hardware.runs_on_host(&node, data) => {
                    self.offer(class, Recipe::Node(node), source, &all_in(Form::Hosted), &no_cost);
                }
                Form::Source if self.hardware.model.is_modifier(node.op) => {
                    let needs = [(node.args()[0], self.hardware.source_form(node.args()[0]))];
                    self.offer(class, Recipe::Node(node), source, &needs, &no_cost);
                }
                Form::Field if node.op.extracted_bits().is_some() && self.hardware.data(node.args()[1]).specialized => {
                    let needs = [(node.args()[0], Form::Register), (node.args()[1], Form::Immediate)];
                    self.offer(class, Recipe::Node(node), source, &needs, &no_cost);
                }
                Form::Fused { outer, .. } if node.op == Op::Fneg && outer == Op::Fadd => {
                    self.offer(class, Recipe::Node(node), source, &all_in(form), &no_cost);
                }
                Form::Fused { outer, has_room } if self.hardware.model.fuses(outer, &node) => {
                    let needs = self.hardware.operands(&node, true, has_room, None);
                    self.offer(class, Recipe::Node(node), source, &needs, &no_cost);
                }
                Form::Producer if !Model::modifies_result(node.op) => {}
                Form::Register | Form::Producer => self.offer_instruction(class, form, node, source),
                _ => {}
            }
        }
    }

    /// A node as it would be written, unless it needs its own value or one that comes too late, or is looser than the
    /// input.
    fn admit(&self, class: Id, data: &ClassData, node: &Node) -> Option<(Node, Source)> {
        let egraph = self.hardware.egraph;
        let input = self.inputs[usize::from(class)];
        let operands = node.args().iter().map(|&arg| self.hardware.data(arg).moment);
        if *node != sorted(egraph, *node)
            || node.args().contains(&class)
            || egraph.analysis.moment(node, operands) != data.moment
        {
            return None;
        }
        if let Some((written, _)) = input.filter(|(written, _)| sorted(egraph, *written) == *node) {
            return Some((written, Source::Input));
        }
        let is_loose = |(_, strictest): (Node, Mode)| !strictest.usable.contains(node.mode.usable);
        let is_proposal = self.proposals[usize::from(class)] == Some(*node);
        (!(node.op.has(Properties::MODE) && input.is_some_and(is_loose)))
            .then_some((*node, if is_proposal { Source::Proposal } else { Source::Derived }))
    }

    /// A node as an instruction of its own, and as each instruction that could absorb an operand's.
    fn offer_instruction(&mut self, class: Id, form: Form, node: Node, source: Source) {
        let (data, model) = (self.hardware.data(class), self.hardware.model);
        let demand = self.demand(class);
        let is_precomputed = self.hardware.is_precomputed(data);
        let mut charges = self.hardware.charges(&node, demand);
        let needs = self.hardware.operands(&node, Model::is_three_source(node.op), true, None);
        if is_precomputed {
            charges.clear();
        }
        self.offer(class, Recipe::Node(node), source, &needs, &charges);
        if is_precomputed || node.ty.is_matrix() && node.op != Op::Fadd {
            return;
        }
        for (at, &arg) in node.args().iter().enumerate() {
            let operand = self.hardware.data(arg);
            if operand.ty().size() != node.ty.size() || self.given.contains_key(&arg) {
                continue;
            }
            let other = || self.hardware.data(node.args()[1 - at]).facts.constant();
            let is_modifier = match node.op {
                Op::Fsat => model.features.saturate,
                Op::Fmul if form == Form::Register => other().is_some_and(|factor| model.is_output_scale(factor)),
                _ => false,
            };
            if is_modifier {
                let form = |other: Id| (other, if other == arg { Form::Producer } else { Form::Immediate });
                let needs: SmallVec<[_; 2]> = node.args().iter().copied().map(form).collect();
                self.offer(class, Recipe::Node(node), source, &needs, &Charges::new());
            } else if self.may_absorb(&node, operand) {
                let fused =
                    if node.op == Op::Fadd { Node::new(Op::Ffma, node.ty, node.args(), node.mode, 0) } else { node };
                let charges = self.hardware.charges(&fused, demand);
                let needs = self.hardware.operands(&node, true, true, Some(at));
                self.offer(class, Recipe::Node(node), source, &needs, &charges);
            }
        }
    }

    fn demand(&self, class: Id) -> Demand {
        self.demands
            .get(usize::from(class))
            .copied()
            .unwrap_or_else(|| demand::everything(self.hardware.data(class).ty()))
    }

    fn may_absorb(&self, node: &Node, operand: &ClassData) -> bool {
        let inner = self.hardware.model.absorbed_by(node);
        (self.predict_fusing || node.op != Op::Fadd)
            && !operand.specialized
            && (inner.iter().any(|&op| operand.has(op)) || inner == [Op::Fmul] && operand.has(Op::Fneg))
    }

    /// How many times the work of a class counts.
    pub fn loop_weight(&self, class: Id) -> f64 {
        self.hardware.model.loop_weight(self.hardware.data(class).moment.loop_depth)
    }

    /// What a recipe costs besides its instructions: to hold a register, or to use an operation that the target lacks.
    pub fn penalty(&self, class: Id, recipe: &Recipe) -> f64 {
        let is_lacking = matches!(recipe, Recipe::Node(node) if !self.hardware.model.has(node.op));
        match recipe {
            Recipe::Reserve => CARRIED_LANE * f64::from(self.demand(class).count_ones()) * self.loop_weight(class),
            _ if is_lacking => LACKING * self.loop_weight(class),
            _ => 0.0,
        }
    }

    /// What a recipe with these charges costs where `class` is computed.
    fn price(&self, class: Id, recipe: &Recipe, charges: &[(CostKey, f32)]) -> f64 {
        let model = self.hardware.model;
        let price = |&(key, count): &(CostKey, f32)| {
            f64::from(count) * rating(model, model.weighed_price(key, &self.pipe_weights))
        };
        let work =
            if charges.is_empty() { 0.0 } else { charges.iter().map(price).sum::<f64>() * self.loop_weight(class) };
        work.max(0.0) + self.penalty(class, recipe)
    }

    fn offer(&mut self, class: Id, recipe: Recipe, source: Source, needs: &[(Id, Form)], charges: &Charges) {
        let mut cost = (self.price(class, &recipe, charges) * UNIT) as Cost;
        if let Recipe::Node(node) = recipe {
            cost += match (self.predict_fusing, node.op.extracted_bits()) {
                (true, _) if source == Source::Input => INPUT_NODE,
                (true, _) => NEW_NODE,
                // Spelled out, an extract says more than a shift or a mask, and a byte more than a word.
                (false, Some(bits)) => Cost::from(bits / 4 - 1),
                (false, None) if node.op == Op::Const => 0,
                (false, None) => NEW_NODE + Cost::from(source != Source::Input),
            };
        }
        let start = self.charges.len() as u32;
        self.charges.extend_from_slice(charges);
        self.recipes.push((recipe, start..self.charges.len() as u32));
        let carried = needs.iter().filter(|&&(need, _)| self.hardware.is_carried(need, class));
        let needs: SmallVec<[_; 4]> =
            needs.iter().copied().chain(carried.map(|&(need, _)| (need, Form::Carried))).collect();
        let needs = needs.into_iter().map(|(class, form)| self.item_of(class, form)).collect();
        let is_constant = self.hardware.data(class).specialized;
        self.candidates.push(Candidate { cost, needs, source, is_constant, recipe: self.recipes.len() as u32 - 1 });
    }
}

/// The cost of some figures, with cycles to decide between equals.
pub(super) fn rating(model: &Model, figures: Price) -> f64 {
    model.cost(figures) + CYCLES_WEIGHT * figures.cycles
}
