//! A rule at one choice of types, as a graph of scalar operations that tests and proofs share.

use std::cell::RefCell;

use super::typings::Template;
use crate::analysis::facts::Facts;
use crate::ir::{Builder, Graph, Mode, Node, Op, Properties, Scalar, Type, Value, evaluate_lane, scalarize};
use crate::rules::{Computed, Guard, Helper, Instance, Pattern, Property, Rule};

/// The value of each node of a case's graph; `None` is undefined.
pub(super) type Values = Vec<Option<Scalar>>;

/// What the values must be like for a guard to be known to hold.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    /// A boolean, or a property of a number, has this truth value.
    Is(bool, Option<Property>, Value),
}

impl Condition {
    const TRUE: Self = Self::All(Vec::new());
    const FALSE: Self = Self::Any(Vec::new());

    fn known(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }

    fn is_impossible(&self) -> bool {
        match self {
            Self::All(parts) => parts.iter().any(Self::is_impossible),
            Self::Any(parts) => parts.iter().all(Self::is_impossible),
            Self::Is(..) => false,
        }
    }

    pub fn values(&self) -> Vec<Value> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::values).collect(),
            Self::Is(_, _, value) => vec![*value],
        }
    }
}

pub(super) struct Case<'a> {
    pub rule: &'a Rule,
    /// The type of each variable.
    pub types: Vec<Type>,
    pub root: Type,
    /// The type of each scalar of each variable. These are the graph's first nodes.
    pub inputs: Vec<Type>,
    pub graph: Graph,
    /// The scalars of the left and of the right side, in pairs.
    pub results: Vec<(Value, Value)>,
    /// The same, with every fused multiply-add split.
    pub unfused: Vec<(Value, Value)>,
    /// The floats that `nnan` and `ninf` speak of.
    pub promised: Vec<Value>,
    /// What must be defined for the right side to be built.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub computed: Vec<Value>,
    pub condition: Condition,
    /// The nodes to evaluate, operands first. Those that only the condition needs come after `tested`.
    pub steps: Vec<Value>,
    pub tested: usize,
}

impl<'a> Case<'a> {
    /// `None` if the rule cannot fire with these types for the template's variables.
    pub fn new(rule: &'a Rule, template: &Template, all_types: &[Type]) -> Option<Self> {
        let (types, hole_types) = all_types.split_at(rule.variables.len());
        let mut graph = Graph::default();
        let inputs: Vec<Type> = types.iter().flat_map(|ty| vec![ty.scalar(); ty.size()]).collect();
        let scalars: Vec<Value> = inputs.iter().enumerate().map(|(index, &ty)| graph.input(ty, index)).collect();
        let lanes: Vec<&[Value]> = by_variable(types, &scalars).collect();
        let condition = condition(&rule.guard, true, types, &lanes, &mut graph);
        if condition.is_impossible() {
            return None;
        }
        let mut bindings: Vec<Value> = types.iter().zip(&lanes).map(|(&ty, lanes)| graph.gather(ty, lanes)).collect();
        for ((literal, _), &ty) in template.holes.iter().zip(hole_types) {
            let lane =
                if let Some(literal) = literal { graph.constant(literal.at(ty)?) } else { graph.undef(ty.scalar()) };
            bindings.push(graph.gather(ty, &vec![lane; ty.size()]));
        }
        let computed = RefCell::new(Vec::new());
        let compute = |instance: &mut Instance<'_>, what: &Computed, ty| symbolic(instance, what, ty, &computed);
        let mut instance = Instance { builder: &mut graph, bindings: &bindings, mode: Mode::FREE, compute: &compute };
        let left = instance.build(&template.pattern, template.pattern.lone_type(&|id| all_types[id]))?;
        let root = instance.builder.ty(left);
        let right = instance.build_as(&rule.rhs, root)?;

        let promised = promised(&graph, left);
        let guarded = condition.values();
        let roots: Vec<Value> = [left, right].into_iter().chain(computed.take()).collect();
        let lowered = graph.rewrite(roots.iter().chain(&guarded).copied(), |graph, _, node| lower(graph, node));
        let mut scalars_of = |values: &[Value]| -> Vec<Value> {
            values.iter().flat_map(|&value| graph.scalars(lowered[usize::from(value)])).collect()
        };
        let results: Vec<_> = scalars_of(&[left]).into_iter().zip(scalars_of(&[right])).collect();
        let (promised, computed) = (scalars_of(&promised), scalars_of(&roots[2..]));
        let condition = renamed(condition, &lowered);
        let unfused = unfused(&mut graph, &results);
        let sides = results.iter().chain(&unfused).flat_map(|&(left, right)| [left, right]);
        let needed: Vec<Value> = scalars.iter().copied().chain(sides).chain(promised.iter().copied()).collect();
        let tested = graph.reachable(needed.iter().copied()).len();
        let steps = graph.reachable(needed.into_iter().chain(computed.iter().copied()).chain(condition.values()));
        let types = types.to_vec();
        Some(Self { rule, types, root, inputs, graph, results, unfused, promised, computed, condition, steps, tested })
    }

    /// The distinct scalar types of the variables and the result, as text.
    pub fn sizes(&self) -> String {
        let mut names: Vec<String> = self.types.iter().chain([&self.root]).map(|ty| ty.scalar().to_string()).collect();
        names.dedup();
        names.join(" ")
    }

    pub fn has_sizes_of(&self, other: &Self) -> bool {
        self.root.scalar() == other.root.scalar()
            && self.types.iter().zip(&other.types).all(|(a, b)| a.scalar() == b.scalar())
    }

    /// Runs both sides as the operation table defines them.
    pub fn evaluate(&self, sample: &[Scalar]) -> Values {
        let mut values: Values = vec![None; self.graph.len()];
        for &step in &self.steps[..self.tested] {
            let node = &self.graph[step];
            let operand = |index: usize| values[usize::from(node.args()[index])];
            values[usize::from(step)] = match (node.op, node.args().len()) {
                (Op::Input, _) => Some(sample[node.imm as usize]),
                (_, 0) => node.constant(),
                (Op::Bcsel, _) => operand(0).and_then(|taken| operand(if taken.bits == 1 { 1 } else { 2 })),
                (op, count) => match (operand(0), operand(1.min(count - 1)), operand(count - 1)) {
                    (Some(a), Some(b), Some(c)) => evaluate_lane(op, node.ty, &[a, b, c][..count]),
                    _ => None,
                },
            };
        }
        values
    }
}

/// Cuts a list with one item a scalar into one slice a variable.
pub(super) fn by_variable<'a, T>(types: &'a [Type], mut scalars: &'a [T]) -> impl Iterator<Item = &'a [T]> {
    types.iter().map_while(move |ty| scalars.split_off(..ty.size()))
}

/// Spells a computed constant as operations, so that it stays a function of the variables.
fn symbolic(instance: &mut Instance<'_>, what: &Computed, ty: Type, defined: &RefCell<Vec<Value>>) -> Option<Value> {
    let inner = if what.helper == Helper::Const { ty } else { what.operand.lone_type(&|id| instance.type_of(id)) };
    if what.helper == Helper::Bits {
        return Some(instance.builder.constant(Scalar::new(ty, inner.bits.into())));
    }
    let operand = instance.build(&what.operand, inner)?;
    let builder = &mut *instance.builder;
    defined.borrow_mut().push(operand);
    match what.helper {
        Helper::Cast => builder.try_op(Op::conversion("u2u", ty.bits)?, &[operand], Mode::FREE, 0),
        Helper::Log2 => {
            // Like a quotient, it is undefined for zero.
            let one = builder.constant(Scalar::new(inner, 1));
            defined.borrow_mut().push(builder.try_op(Op::Udiv, &[one, operand], Mode::FREE, 0)?);
            // A binary search: each step that still leaves a bit set belongs to the place.
            let (zero, start) = (builder.constant(Scalar::new(inner, 0)), builder.constant(Scalar::new(Type::I32, 0)));
            let place = (0..inner.bits.ilog2()).rev().try_fold(start, |place, step| {
                let step = builder.constant(Scalar::new(Type::I32, 1 << step));
                let further = builder.try_op(Op::Ior, &[place, step], Mode::FREE, 0)?;
                let rest = builder.try_op(Op::Ushr, &[operand, further], Mode::FREE, 0)?;
                let is_past = builder.try_op(Op::Ieq, &[rest, zero], Mode::FREE, 0)?;
                builder.try_op(Op::Bcsel, &[is_past, place, further], Mode::FREE, 0)
            })?;
            builder.try_op(Op::conversion("u2u", ty.bits)?, &[place], Mode::FREE, 0)
        }
        _ => Some(operand),
    }
}

/// What follows from `guard` being known to be `wanted`.
fn condition(guard: &Guard, wanted: bool, types: &[Type], lanes: &[&[Value]], graph: &mut Graph) -> Condition {
    let type_of = |id: usize| types[id];
    let (property, pattern) = match guard {
        Guard::All(parts) | Guard::Any(parts) => {
            let parts = parts.iter().map(|part| condition(part, wanted, types, lanes, graph)).collect();
            return if matches!(guard, Guard::All(_)) == wanted {
                Condition::All(parts)
            } else {
                Condition::Any(parts)
            };
        }
        Guard::Not(inner) => return condition(inner, !wanted, types, lanes, graph),
        Guard::Is(sort, id) => return Condition::known(sort.of_type(types[*id]) != Some(!wanted)),
        Guard::Has(property, pattern) => (Some(*property), pattern.clone()),
        Guard::Holds(pattern) => (None, pattern.clone()),
        Guard::Compare(comparison, sides) => {
            let (op, sides) = comparison.spell(Pattern::common_type(sides.iter(), &type_of), sides);
            (None, Pattern::Op(op, sides.map(Pattern::clone).into()))
        }
    };
    let unknown: Vec<Facts> = types.iter().map(|&ty| Facts::unknown(ty)).collect();
    if guard.decide(&types.iter().copied().zip(&unknown).collect::<Vec<_>>()) == Some(!wanted) {
        return Condition::FALSE;
    }
    let ty = if property.is_some() { pattern.lone_type(&type_of) } else { Type::BOOL };
    let each_lane = (0..pattern.variables().map(|id| lanes[id].len()).max().unwrap_or(1)).map(|lane| {
        let bindings: Vec<Value> = lanes.iter().map(|scalars| scalars[lane % scalars.len()]).collect();
        let compute =
            |instance: &mut Instance<'_>, what: &Computed, ty| symbolic(instance, what, ty, &RefCell::default());
        let value =
            Instance { builder: graph, bindings: &bindings, mode: Mode::FREE, compute: &compute }.build(&pattern, ty);
        value.map_or(Condition::FALSE, |value| Condition::Is(wanted, property, value))
    });
    Condition::All(each_lane.collect())
}

fn renamed(condition: Condition, names: &[Value]) -> Condition {
    let all = |parts: Vec<Condition>| parts.into_iter().map(|part| renamed(part, names)).collect();
    match condition {
        Condition::All(parts) => Condition::All(all(parts)),
        Condition::Any(parts) => Condition::Any(all(parts)),
        Condition::Is(wanted, property, value) => Condition::Is(wanted, property, names[usize::from(value)]),
    }
}

/// The float operands and results of the operations that carry freedoms; of all, if none does.
fn promised(graph: &Graph, left: Value) -> Vec<Value> {
    let nodes = graph.reachable([left]);
    let carriers: Vec<Value> = nodes.iter().copied().filter(|&value| graph[value].op.has(Properties::MODE)).collect();
    let carriers = if carriers.is_empty() { nodes } else { carriers };
    let touched = carriers.into_iter().flat_map(|value| graph[value].args().iter().copied().chain([value]));
    touched.filter(|&value| graph.ty(value).is_float()).collect()
}

/// A graph that keeps commutative operands in order, so that sides which differ only in that are one node.
struct Ordered<'a>(&'a mut Graph);

impl Builder for Ordered<'_> {
    fn node(&self, value: Value) -> Node {
        self.0[value]
    }

    fn intern(&mut self, mut node: Node) -> Value {
        if node.op.has(Properties::COMMUTATIVE) {
            node.args_mut()[..2].sort();
        }
        self.0.intern(node)
    }
}

fn lower(graph: &mut Graph, node: Node) -> Value {
    scalarize(&mut Ordered(graph), node, &|_| false)
}

fn unfused(graph: &mut Graph, results: &[(Value, Value)]) -> Vec<(Value, Value)> {
    let split = graph.rewrite(results.iter().flat_map(|&(left, right)| [left, right]), |graph, _, node| {
        let mut graph = Ordered(graph);
        let multiply = match node.op {
            Op::Ffma => Op::Fmul,
            Op::Ffmaz => Op::Fmulz,
            _ => return graph.intern(node),
        };
        let product = graph.op(multiply, &node.args()[..2], node.mode);
        graph.op(Op::Fadd, &[product, node.args()[2]], node.mode)
    });
    results.iter().map(|&(left, right)| (split[usize::from(left)], split[usize::from(right)])).collect()
}
