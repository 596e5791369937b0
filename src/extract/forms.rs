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
use crate::ir::{Freedoms, Mode, Node, Op, Properties, Value};
use crate::saturate::{ClassData, Saturation, sorted};
use crate::target::{CostKey, Model, Objective};

/// One instruction, in fixed point.
const UNIT: f64 = 4096.0;
/// Breaks ties for the input's own nodes, then for fewer nodes.
const NEW_NODE: Cost = 4;
const INPUT_NODE: Cost = 1;
/// Makes an operation that the target lacks a last resort.
const LACKING: f64 = 64.0;
/// Beside instructions, cycles still decide between equals.
const CYCLES_WEIGHT: f64 = 0.004;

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
}

/// The meaning of a problem's items and candidates.
pub(super) struct Formulation<'a> {
    hardware: Hardware<'a>,
    predict_fusing: bool,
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
        if form == Form::Copied {
            let needs = [(class, self.source_form(class))];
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
        for node in &self.hardware.classes.get(class).nodes {
            let Some((node, source)) = self.admit(class, data, node) else { continue };
            let all_in = |form: Form| node.args().iter().map(|&arg| (arg, form)).collect::<SmallVec<[_; 4]>>();
            match form {
                Form::Immediate if node.args().iter().all(|&arg| self.hardware.data(arg).specialized) => {
                    self.offer(class, Recipe::Node(node), source, &all_in(Form::Immediate), &no_cost);
                }
                Form::Source if self.is_modifier(&node) => {
                    let needs = [(node.args()[0], self.source_form(node.args()[0]))];
                    self.offer(class, Recipe::Node(node), source, &needs, &no_cost);
                }
                Form::Field if node.op.extracted_bits().is_some() && self.hardware.data(node.args()[1]).specialized => {
                    let needs = [(node.args()[0], Form::Register), (node.args()[1], Form::Immediate)];
                    self.offer(class, Recipe::Node(node), source, &needs, &no_cost);
                }
                Form::Fused { outer, .. } if node.op == Op::Fneg && outer == Op::Fadd => {
                    self.offer(class, Recipe::Node(node), source, &all_in(form), &no_cost);
                }
                Form::Fused { outer, has_room } if self.fuses(outer, &node) => {
                    let needs = self.operands(&node, 3, has_room, None);
                    self.offer(class, Recipe::Node(node), source, &needs, &no_cost);
                }
                Form::Producer if !Model::takes_saturate(node.op) => {}
                Form::Register | Form::Producer => self.offer_instruction(class, form, node, source),
                _ => {}
            }
        }
    }

    /// A node as it would be written, unless it needs a value that comes too late, or is looser than the input.
    fn admit(&self, class: Id, data: &ClassData, node: &Node) -> Option<(Node, Source)> {
        let egraph = self.hardware.egraph;
        let input = self.inputs[usize::from(class)];
        let operands = node.args().iter().map(|&arg| self.hardware.data(arg).moment);
        if *node != sorted(egraph, *node) || egraph.analysis.moment(node, operands) != data.moment {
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
        let (data, features) = (self.hardware.data(class), &self.hardware.model.features);
        let demand = self.demands.get(usize::from(class)).copied().unwrap_or_else(|| demand::everything(node.ty));
        let is_precomputed = self.hardware.is_precomputed(data);
        let mut charges = self.hardware.charges(&node, demand);
        let needs = self.operands(&node, node.args().len(), true, None);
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
                Op::Fsat => features.saturate,
                Op::Fmul if features.output_scale && form == Form::Register => {
                    other().is_some_and(|scale| [0.5, 2.0, 4.0].contains(&scale.float()))
                }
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
                let needs = self.operands(&node, 3, true, Some(at));
                self.offer(class, Recipe::Node(node), source, &needs, &charges);
            }
        }
    }

    fn may_absorb(&self, node: &Node, operand: &ClassData) -> bool {
        let inner = self.inner_ops(node.op);
        let may_contract = node.op != Op::Fadd || node.mode.granted.contains(Freedoms::CONTRACT);
        may_contract
            && !operand.specialized
            && (inner.iter().any(|&op| operand.has(op)) || inner == [Op::Fmul] && operand.has(Op::Fneg))
    }

    fn fuses(&self, outer: Op, inner: &Node) -> bool {
        self.inner_ops(outer).contains(&inner.op)
            && (outer != Op::Fadd || inner.mode.granted.contains(Freedoms::CONTRACT))
    }

    /// The operations that make one three-source instruction with `outer`.
    fn inner_ops(&self, outer: Op) -> &'static [Op] {
        let features = &self.hardware.model.features;
        match outer {
            Op::Fadd if self.predict_fusing && self.hardware.model.has(Op::Ffma) => &[Op::Fmul],
            Op::Iadd if features.three_source_integers => &[Op::Iadd, Op::Ishl, Op::Ixor],
            Op::Ior if features.three_source_integers => &[Op::Ior, Op::Ishl, Op::Iand],
            Op::Ishl if features.three_source_integers => &[Op::Iadd],
            Op::Fmin | Op::Fmax if features.three_source_min_max => &[Op::Fmin, Op::Fmax],
            _ => &[],
        }
    }

    fn is_modifier(&self, node: &Node) -> bool {
        let model = self.hardware.model;
        model.is_modifier(node.op) || node.op == Op::Swizzle && model.features.vec4
    }

    fn source_form(&self, class: Id) -> Form {
        let data = self.hardware.data(class);
        match () {
            () if data.specialized => Form::Immediate,
            () if [Op::Fneg, Op::Fabs, Op::Ineg, Op::Inot].iter().any(|&op| data.has(op)) => Form::Source,
            () if data.has(Op::Swizzle) && self.hardware.model.features.vec4 => Form::Source,
            () => Form::Register,
        }
    }

    /// The form of each operand in an instruction of `sources` sources, one of which may be `absorbed`. An
    /// instruction has room for one constant, besides those that are inline.
    fn operands(
        &self,
        node: &Node,
        sources: usize,
        has_room: bool,
        absorbed: Option<usize>,
    ) -> SmallVec<[(Id, Form); 4]> {
        let features = &self.hardware.model.features;
        let is_structure = node.op.has(Properties::STRUCTURE) || node.op == Op::Bitcast;
        let is_three_source = sources == 3 && !is_structure && !matches!(node.op, Op::Bcsel);
        let is_expanded = node.op.is_compound() && !self.hardware.model.is_instruction(node.op);
        let mut has_room = has_room && (!is_three_source || features.three_source_immediates);
        let mut needs: SmallVec<[(Id, Form); 4]> = SmallVec::new();
        for &arg in node.args() {
            let data = self.hardware.data(arg);
            let form = if is_three_source && !is_expanded && self.hardware.moves_uniform(arg) {
                Form::Copied
            } else if features.extract_sources && node.op.converts_integer() && !data.specialized {
                Form::Field
            } else if !data.specialized {
                let takes_modifiers =
                    if is_structure { features.vec4 && node.op == Op::Vec } else { self.takes_modifiers(node, data) };
                if takes_modifiers { self.source_form(arg) } else { Form::Register }
            } else {
                let constant = data.facts.constant();
                let is_one_number = constant.is_some() || data.ty().is_scalar() || !features.vec4;
                let is_free =
                    is_structure || is_expanded || constant.is_some_and(|value| self.hardware.model.is_inline(value));
                if is_free || is_one_number && std::mem::take(&mut has_room) { Form::Immediate } else { Form::Register }
            };
            needs.push((arg, form));
        }
        if let Some(at) = absorbed {
            needs[at].1 = Form::Fused { outer: node.op, has_room };
        }
        needs
    }

    /// Negation folds into arithmetic, and `inot` into logic; neither into the other.
    fn takes_modifiers(&self, node: &Node, operand: &ClassData) -> bool {
        let is_logic = matches!(node.op, Op::Iand | Op::Ior | Op::Ixor) || operand.ty().is_bool();
        let is_arithmetic = matches!(node.op, Op::Iadd | Op::Imul | Op::Imin | Op::Imax | Op::Ilt | Op::Ige);
        operand.ty().is_float() || (!operand.has(Op::Ineg) || is_arithmetic) && (!operand.has(Op::Inot) || is_logic)
    }

    /// What a recipe with these charges costs where `class` is computed.
    pub fn price(&self, class: Id, recipe: &Recipe, charges: &[(CostKey, f32)]) -> f64 {
        let model = self.hardware.model;
        let lacking = if matches!(recipe, Recipe::Node(node) if !model.has(node.op)) { LACKING } else { 0.0 };
        if charges.is_empty() {
            return lacking;
        }
        let price = |&(key, count): &(CostKey, f32)| {
            let price = model.price(key);
            f64::from(count) * (price.under(model.objective) + CYCLES_WEIGHT * price.cycles)
        };
        let weight = loop_weight(model.objective, self.hardware.data(class).moment.loop_depth);
        charges.iter().map(price).sum::<f64>().max(0.0) * weight + lacking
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
        let needs = needs.iter().map(|&(class, form)| self.item_of(class, form)).collect();
        self.candidates.push(Candidate { cost, needs, source, recipe: self.recipes.len() as u32 - 1 });
    }
}

/// How much more work counts inside loops. Cycles follow the trips; a count of instructions only leans.
fn loop_weight(objective: Objective, depth: u32) -> f64 {
    const ASSUMED_TRIPS: f64 = 8.0;
    const DEEPEST: u32 = 4;
    let depth = depth.min(DEEPEST);
    match objective {
        Objective::Cycles => (0..depth).map(|_| ASSUMED_TRIPS).product(),
        Objective::Instructions => 1.0 + 0.1 * f64::from(depth),
        Objective::Size => 1.0,
    }
}
