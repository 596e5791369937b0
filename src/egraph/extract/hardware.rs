//! What one node costs on a model, and what the model's instructions take for free.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::demand::{self, Demand};
use crate::egraph::saturate::{ClassData, Classes, EGraph, is_row_major, is_uniform_register};
use crate::ir::{Builder, Freedoms, Graph, Mode, Node, Op, Properties, Type, Value, expand};
use crate::target::{CostKey, Model};

/// No GPU divides 64-bit integers. Mesa unrolls a long division, which has this many wide steps.
const WIDE_DIVISION_STEPS: f32 = 64.0;

/// What a division by a constant takes beyond an unsigned one: to round toward zero, and to give a modulus the divisor's
/// sign.
fn sign_steps(op: Op) -> f32 {
    match op {
        Op::Idiv | Op::Irem => 2.0,
        Op::Imod => 6.0,
        _ => 0.0,
    }
}

/// How many of which keys.
pub(super) type Charges = SmallVec<[(CostKey, f32); 4]>;

/// Prices nodes.
pub(super) struct Hardware<'a> {
    pub egraph: &'a EGraph,
    pub classes: Classes<'a>,
    pub model: &'a Model,
    expansions: FxHashMap<(Op, SmallVec<[Type; 3]>), Charges>,
}

impl<'a> Hardware<'a> {
    pub fn new(egraph: &'a EGraph, model: &'a Model) -> Self {
        Self { egraph, classes: Classes::new(egraph), model, expansions: FxHashMap::default() }
    }

    pub fn data(&self, class: Id) -> &'a ClassData {
        &self.classes.get(class).data
    }

    /// Whether the driver or a preamble computes the class, so that no invocation does.
    pub fn is_precomputed(&self, data: &ClassData) -> bool {
        data.specialized || (self.model.features.preamble && !self.model.preshader && data.facts.is_uniform())
    }

    /// Whether `user` is in a loop, and `operand` holds a vector register through it.
    pub fn is_carried(&self, operand: Id, user: Id) -> bool {
        let (operand, user) = (self.data(operand), self.data(user));
        let is_loaded = operand.shape.op.has(Properties::STRUCTURE) || self.model.runs_on_scalar_unit(operand.shape.op);
        operand.moment.loop_depth < user.moment.loop_depth
            && self.model.minimizes_time()
            && !(self.is_precomputed(operand) || operand.facts.is_uniform() && is_loaded)
    }

    /// Whether a preshader can compute a node. Protected and precise work stays in the shader.
    pub fn runs_on_host(&self, node: &Node, data: &ClassData) -> bool {
        let mut types = node.args().iter().map(|&arg| self.data(arg).ty()).chain([node.ty]);
        match node.op {
            Op::Const => true,
            Op::Undef => false,
            Op::Input if data.specialized || !data.facts.is_uniform() => false,
            _ => types.all(|ty| ty.bits == 32 || ty.is_bool()) && node.mode.usable.contains(Freedoms::CONTRACT),
        }
    }

    /// The instructions of a node of which `demand` is read.
    pub fn charges(&mut self, node: &Node, demand: Demand) -> Charges {
        let mut charges = self.charges_at_full_precision(node, demand);
        if node.mode.relaxed {
            let operations = charges.iter_mut().filter(|(key, _)| matches!(key, CostKey::Op(_)));
            operations.for_each(|(_, count)| *count *= self.model.relaxed_share as f32);
        }
        charges
    }

    fn charges_at_full_precision(&mut self, node: &Node, demand: Demand) -> Charges {
        let types: SmallVec<[Type; 3]> = node.args().iter().map(|&arg| self.data(arg).ty()).collect();
        match node.op {
            Op::Vec if self.model.features.vec4 => smallvec::smallvec![(CostKey::Move, self.gathering_moves(node))],
            Op::Ftranspose if self.has_scattered_columns(node.args()[0]) => Charges::new(),
            Op::Column if self.has_scattered_columns(node.args()[0]) => {
                smallvec::smallvec![(CostKey::Move, demand.count_ones() as f32)]
            }
            Op::Fmatmul => {
                let count = demand.count_ones() as f32;
                let mut charges =
                    if types[0].is_matrix() { self.matrix_product(node, demand) } else { self.dots(count, types[0]) };
                let scattered = node.args().iter().zip(&types).filter(|&(&arg, _)| self.has_scattered_columns(arg));
                charges.extend(scattered.map(|(_, ty)| (CostKey::Move, ty.size() as f32)));
                charges
            }
            op if op.has(Properties::STRUCTURE) || matches!(op, Op::Bitcast | Op::Fdirection) => Charges::new(),
            op if op.is_compound() && !self.model.is_instruction(op) => {
                let is_partial = op.is_lanewise() && !self.model.features.vec4;
                let share = if is_partial { demand.count_ones() as f32 / node.ty.size() as f32 } else { 1.0 };
                self.expansion(node, types).iter().map(|&(key, count)| (key, count * share)).collect()
            }
            _ => {
                let mut charges = self.instructions(self.key(node), node, &types, demand);
                if let (CostKey::DivideByConstant, count) = charges[0] {
                    charges.push((CostKey::Op(Op::Iadd), sign_steps(node.op) * count));
                }
                charges
            }
        }
    }

    /// On vec4, each lane of a row-major matrix's column takes a move to gather.
    fn has_scattered_columns(&self, matrix: Id) -> bool {
        self.model.features.vec4 && is_row_major(self.egraph, matrix)
    }

    fn key(&self, node: &Node) -> CostKey {
        let constant = |at: usize| self.data(node.args()[at]);
        let is_short =
            |at: usize| constant(at).facts.constant().is_some_and(|value| value.signed().unsigned_abs() < 1 << 16);
        let is_uniform = || node.args().iter().all(|&arg| self.data(arg).facts.is_uniform());
        match node.op {
            op if self.model.runs_on_scalar_unit(op) && is_uniform() => CostKey::ScalarOp,
            op if op.divides_integers() && constant(1).specialized => CostKey::DivideByConstant,
            Op::Imul if is_short(0) || is_short(1) => CostKey::MultiplyByConstant,
            op => CostKey::Op(op),
        }
    }

    fn instructions(&self, key: CostKey, node: &Node, types: &[Type], demand: Demand) -> Charges {
        let sizes = || types.iter().chain([&node.ty]).map(|ty| ty.bits).filter(|&bits| bits > 1);
        let count = match self.model.width(Some(node.op), node.ty) {
            Type::MAX_LANES => demand::columns(demand).count_ones(),
            width => demand.count_ones().div_ceil(width.into()),
        } as f32;
        let bits = if sizes().any(|bits| bits == 64) { 64 } else { sizes().min().unwrap_or(32) };
        match key {
            _ if bits == 32 => smallvec::smallvec![(key, count)],
            CostKey::Op(op) if self.model.sized.contains(&CostKey::Sized(op, bits)) => {
                smallvec::smallvec![(CostKey::Sized(op, bits), count)]
            }
            _ => {
                let is_long_division = bits == 64 && matches!(key, CostKey::Op(op) if op.divides_integers());
                let steps = if is_long_division { WIDE_DIVISION_STEPS } else { 1.0 };
                smallvec::smallvec![(key, count), (CostKey::surcharge(bits), count * steps)]
            }
        }
    }

    fn multiply_adds(&self, multiplies: f32, fused: f32, adds: f32) -> Charges {
        let unfused = if self.model.has(Op::Ffma) { 0.0 } else { fused };
        let counts = [(Op::Fmul, multiplies + unfused), (Op::Ffma, fused - unfused), (Op::Fadd, adds + unfused)];
        counts.into_iter().map(|(op, count)| (CostKey::Op(op), count)).collect()
    }

    fn dots(&self, count: f32, vector: Type) -> Charges {
        if self.model.is_instruction(Op::Fdot) {
            return smallvec::smallvec![(CostKey::Op(Op::Fdot), count)];
        }
        self.multiply_adds(count, count * f32::from(vector.lanes - 1), 0.0)
    }

    /// Weights of 0 and 1 cost nothing, which is what makes `M * vec4(p, 1)` cheap.
    fn matrix_product(&self, node: &Node, demand: Demand) -> Charges {
        let right = &self.data(node.args()[1]).shape;
        let weights = right.args().iter().filter(|_| right.op == Op::Vec);
        let known = |value: f64| {
            weights.clone().filter(|&&arg| self.data(arg).facts.constant().is_some_and(|c| c.float() == value)).count()
        };
        let (ones, products) = (known(1.0) as f32, (usize::from(right.ty.lanes) - known(0.0) - known(1.0)) as f32);
        let sums = if self.model.features.vec4 { demand::columns(demand) } else { demand }.count_ones() as f32;
        let first = if ones == 0.0 { products.min(1.0) } else { 0.0 };
        let mut charges = self.multiply_adds(sums * first, sums * (products - first), sums * (ones - 1.0).max(0.0));
        if !self.model.takes_uniform_vector(true)
            && self.data(node.args()[0]).shape.op == Op::Input
            && self.data(node.args()[0]).facts.is_uniform()
        {
            charges.push((CostKey::Move, sums * (products - first + ones.min(1.0))));
        }
        charges
    }

    /// The instructions of a compound's definition, with what a driver would fuse taken off.
    fn expansion(&mut self, node: &Node, types: SmallVec<[Type; 3]>) -> Charges {
        if let Some(charges) = self.expansions.get(&(node.op, types.clone())) {
            return charges.clone();
        }
        let mut graph = Graph::default();
        let inputs: Vec<Value> = types.iter().enumerate().map(|(index, &ty)| graph.input(ty, index)).collect();
        let mut root = graph.intern(Node::new(node.op, node.ty, &inputs, Mode::FREE, 0));
        let is_open =
            |graph: &Graph, value: Value| graph[value].op.is_compound() && !self.model.is_instruction(graph[value].op);
        while graph.reachable([root]).iter().any(|&value| is_open(&graph, value)) {
            let step = |graph: &mut Graph, old: Value, node: Node| {
                is_open(graph, old).then(|| expand(graph, node)).flatten().unwrap_or_else(|| graph.add(node))
            };
            root = graph.rewrite([root], step)[usize::from(root)];
        }
        let mut charges = Charges::new();
        for value in graph.reachable([root]) {
            let (step, everything) = (graph[value], demand::everything(graph.ty(value)));
            if step.op == Op::Fadd && step.args().iter().any(|&arg| self.model.fuses(Op::Fadd, &graph[arg])) {
                let [fused, saved] =
                    [Op::Ffma, Op::Fmul].map(|op| self.instructions(CostKey::Op(op), &step, &[], everything)[0]);
                charges.extend([fused, (saved.0, -saved.1)]);
            } else if step.op == Op::Vec && self.model.features.vec4 && node.op == Op::Ftranspose {
                charges.push((CostKey::Move, step.args().len() as f32));
            } else if !step.op.has(Properties::STRUCTURE) && step.op != Op::Fneg {
                charges.extend(self.instructions(CostKey::Op(step.op), &step, &[], everything));
            }
        }
        self.expansions.insert((node.op, types), charges.clone());
        charges
    }

    /// On vec4, one move for each vector or constant that a `vec` takes lanes from. A scalar that is computed
    /// can be written in place.
    fn gathering_moves(&self, node: &Node) -> f32 {
        let source = |&arg: &Id| match &self.data(arg).shape {
            shape if shape.op == Op::Swizzle => Some(self.egraph.find(shape.args()[0])),
            shape if shape.op.is_leaf() => Some(arg),
            _ => None,
        };
        let mut sources: SmallVec<[Id; 4]> = node.args().iter().filter_map(source).collect();
        sources.sort_unstable();
        sources.dedup();
        sources.len() as f32
    }

    /// Whether a constant, or a vector of them, can be an instruction's literal.
    pub fn is_one_literal(&self, data: &ClassData) -> bool {
        if data.facts.constant().is_some() || data.ty().is_scalar() || !self.model.features.vec4 {
            return true;
        }
        let lanes: Option<SmallVec<[_; 4]>> =
            data.shape.args().iter().map(|&lane| self.data(lane).facts.constant()).collect();
        data.shape.op == Op::Vec && lanes.is_some_and(|lanes| self.model.is_one_literal(lanes.iter().copied()))
    }

    /// Whether a three-source instruction needs this operand copied out of the uniform registers.
    pub fn moves_uniform(&self, class: Id) -> bool {
        !self.model.takes_uniform_vector(true) && is_uniform_register(self.egraph, class)
    }
}
