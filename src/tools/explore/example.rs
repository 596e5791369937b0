//! Making up expressions on which a rule fires.
//!
//! ```text
//! rule:     (fabs ?a) => ?a  :when (not-negative ?a)
//! example:  (fabs (fsat a)) => (fsat a)
//! ```

use std::collections::BTreeSet;

use super::equality::Search;
use crate::analysis::facts::Facts;
use crate::ir::{Block, Builder, Function, Graph, Leaf, Mode, Op, Type, Value};
use crate::rules::{Guard, Literal, Pattern, Rule, VarId, Variable, parse_expression, print_expression};

/// Enough for every choice of three constants.
const MAX_TRIES: usize = 8_000;
/// Numbers that few rules treat specially come first.
const FLOATS: [f64; 12] = [3.25, 0.375, -5.5, -0.625, 8.0, 0.25, 7.0, 1.0, 0.0, -1.0, 0.5, 2.0];
const INTEGERS: [i128; 19] = [5, 11, -7, 3, 8, 16, 255, 24, 7, -8, 31, 32, 256, 0xffff, 0xff00, 2, 1, 0, -1];
/// A left side may leave a type open. Each second one is tried in place of the first.
const RETYPINGS: [[Type; 2]; 8] = [
    [Type::F32, Type::F32],
    [Type::F32, Type::I32],
    [Type::I32, Type::BOOL],
    [Type::F32, Type::BOOL],
    [Type::F32, Type::float(16)],
    [Type::I32, Type::int(16)],
    [Type::I32, Type::int(8)],
    [Type::I32, Type::int(64)],
];
/// Lanes and columns.
const SHAPES: [(u8, u8); 4] = [(1, 1), (4, 1), (4, 4), (3, 1)];

/// Instances of one rule, the most general first.
pub(super) struct Examples {
    /// Holds their nodes.
    pub function: Function,
    /// The left and right side of each.
    pub sides: Vec<[Value; 2]>,
}

impl Examples {
    /// For each choice of types that has any, up to `wanted` instances whose float operations have this mode.
    pub fn of(rule: &Rule, mode: Mode, wanted: usize) -> impl Iterator<Item = Self> {
        let (root, usual) = usual_types(rule);
        let mut tried = Vec::new();
        RETYPINGS.into_iter().filter_map(move |[old, new]| {
            let retype = |ty: Type| if ty == old { new } else { ty };
            let types: Vec<Type> = usual.iter().copied().map(retype).collect();
            if tried.contains(&types) {
                return None;
            }
            let mut examples = Self { function: Function::default(), sides: Vec::new() };
            examples.function.blocks.push(Block::default());
            let choices: Vec<_> = (0..).zip(&types).map(|(id, &ty)| examples.choices(rule, id, ty, mode)).collect();
            examples.search(rule, &choices, [retype(root), root], mode, wanted);
            tried.push(types);
            (!examples.sides.is_empty()).then_some(examples)
        })
    }

    /// One side of an instance, as text.
    pub fn spell(&self, value: Value) -> String {
        let name = |leaf: &Leaf| (leaf.name.clone().unwrap_or_default(), Type::OPAQUE);
        print_expression(&self.function.graph, value, &self.function.leaves.iter().map(name).collect::<Vec<_>>())
    }

    /// What a variable could stand for: an input; and if the rule asks more of it, an input in some range, or a constant.
    fn choices(&mut self, rule: &Rule, id: VarId, scalar: Type, mode: Mode) -> Vec<Value> {
        let variable = &rule.variables[id];
        let is_lanewise = rule.lhs.ops().all(Op::is_lanewise) && !is_guarded(&rule.guard, id);
        let shapes = match variable.shape {
            Some(shape) => vec![shape],
            None if is_lanewise => vec![SHAPES[0]],
            None => SHAPES.to_vec(),
        };
        let types = shapes.into_iter().map(|(lanes, columns)| Type { lanes, columns, ..scalar });
        let leaf = || Leaf { name: Some(variable.name.clone()), ..Leaf::default() };
        let inputs: Vec<Value> =
            types.filter(|ty| ty.is_float() || !ty.is_matrix()).map(|ty| self.function.add_leaf(ty, leaf())).collect();
        let graph = &mut self.function.graph;
        let mut choices = if variable.constant { Vec::new() } else { inputs.clone() };
        let Some(&input) = inputs.first().filter(|_| variable.constant || is_guarded(&rule.guard, id)) else {
            return choices;
        };
        if !variable.constant {
            choices.extend(ranges(graph, input, mode));
        }
        let literals =
            if scalar.is_float() { FLOATS.map(Literal::Float).to_vec() } else { INTEGERS.map(Literal::Int).to_vec() };
        let mut constants: Vec<_> = literals.into_iter().filter_map(|literal| literal.at(scalar)).collect();
        // Two variables should not begin with the same constant.
        constants.swap(0, id % 2);
        let lanes: Vec<u8> =
            inputs.iter().map(|&input| graph.ty(input)).filter(|ty| !ty.is_matrix()).map(|ty| ty.lanes).collect();
        for (number, constant) in constants.into_iter().enumerate() {
            let constant = graph.constant(constant);
            let widths = lanes.iter().take(if number == 0 { lanes.len() } else { 1 });
            choices.extend(widths.map(|&lanes| graph.splat(constant, lanes)));
        }
        choices
    }

    /// Tries bindings in the order of the sum of their places among the choices.
    fn search(&mut self, rule: &Rule, choices: &[Vec<Value>], roots: [Type; 2], mode: Mode, wanted: usize) {
        let (facts, left_side) = (facts(&self.function.graph), Rule { rhs: rule.lhs.clone(), ..rule.clone() });
        let mut queue = BTreeSet::from([(0, vec![0; choices.len()])]);
        for _ in 0..MAX_TRIES {
            let Some((sum, places)) = queue.pop_first().filter(|_| self.sides.len() < wanted) else { return };
            let chosen = choices.iter().zip(&places).map(|(choices, &place)| choices.get(place).copied());
            let Some(bindings) = chosen.collect::<Option<Vec<Value>>>() else { return };
            for id in (0..places.len()).filter(|&id| places[id] + 1 < choices[id].len()) {
                let mut next = places.clone();
                next[id] += 1;
                queue.insert((sum + 1, next));
            }
            let graph = &mut self.function.graph;
            let known: Vec<_> = bindings.iter().map(|&value| (graph.ty(value), &facts[usize::from(value)])).collect();
            if !rule.admits(&known) {
                continue;
            }
            let shapes = bindings.iter().map(|&value| graph.ty(value)).map(|ty| (ty.lanes, ty.columns));
            let shapes: Vec<_> = shapes.chain(SHAPES).chain([(2, 1)]).collect();
            let mut types =
                shapes.iter().flat_map(|&(lanes, columns)| roots.map(|root| Type { lanes, columns, ..root }));
            let sides = types.find_map(|ty| {
                // A scalar would be repeated to fill any type.
                let left = left_side
                    .instantiate(graph, &bindings, ty, mode)
                    .filter(|&left| has_shape(graph, left, &rule.lhs))?;
                Some([left, rule.instantiate(graph, &bindings, ty, mode)?])
            });
            let is_general = bindings.iter().all(|&value| graph[value].op == Op::Input);
            self.sides.extend(sides.filter(|&sides| is_general || !Self::folds(&self.function, sides)));
        }
    }

    /// Whether the choice of constants has left the rule nothing to do.
    fn folds(function: &Function, sides: [Value; 2]) -> bool {
        let mut search = Search::new(function);
        let ends = sides.map(|side| search.load(side));
        search.proof(ends).is_some()
    }
}

/// The scalar types of the left side and of each variable, as an expression of that form would have them.
fn usual_types(rule: &Rule) -> (Type, Vec<Type>) {
    let limited = |(id, variable): (usize, &Variable)| {
        let bits = variable.bits.map(|bits| format!("@{bits}")).unwrap_or_default();
        Variable { name: format!("{id}{bits}"), ..variable.clone() }
    };
    let renamed = Rule { variables: rule.variables.iter().enumerate().map(limited).collect(), ..rule.clone() };
    let mut graph = Graph::default();
    // Only the shapes can be wrong, and only matrix algebra, which is on floats, insists on them.
    let expression = parse_expression(&renamed.spell(&rule.lhs), &mut graph).ok();
    let type_of = |id| {
        let input =
            expression.iter().flat_map(|expression| &expression.inputs).find(|input| input.0 == format!("?{id}"));
        input.map_or(Type::F32, |input| input.1.scalar())
    };
    let root = expression.as_ref().map_or(Type::F32, |expression| graph.ty(expression.root).scalar());
    (root, (0..rule.variables.len()).map(type_of).collect())
}

fn is_guarded(guard: &Guard, id: VarId) -> bool {
    match guard {
        Guard::All(parts) | Guard::Any(parts) => parts.iter().any(|part| is_guarded(part, id)),
        Guard::Not(inner) => is_guarded(inner, id),
        Guard::Is(_, subject) => *subject == id,
        _ => guard.patterns().flat_map(Pattern::variables).any(|other| other == id),
    }
}

/// Whether building a pattern kept its operations: a dot product of scalars, for one, becomes a multiply.
fn has_shape(graph: &Graph, value: Value, pattern: &Pattern) -> bool {
    let Pattern::Op(op, operands) = pattern else { return true };
    let node = &graph[value];
    node.op == *op && node.args().iter().zip(operands).all(|(&arg, operand)| has_shape(graph, arg, operand))
}

/// Expressions over `input` of which something is known.
fn ranges(graph: &mut Graph, input: Value, mode: Mode) -> Vec<Value> {
    use Literal::{Float, Int};
    const RECIPES: [&[(Op, Option<Literal>)]; 12] = [
        &[(Op::Fsat, None)],
        &[(Op::Fabs, None)],
        &[(Op::Ffloor, None)],
        &[(Op::Fsat, None), (Op::Fmul, Some(Float(0.375)))],
        &[(Op::Fsat, None), (Op::Fadd, Some(Float(3.25)))],
        &[(Op::Fsat, None), (Op::Fadd, Some(Float(-5.5)))],
        &[(Op::Umin, Some(Int(6)))],
        &[(Op::Iand, Some(Int(100)))],
        &[(Op::Ushr, Some(Int(3)))],
        &[(Op::Ishl, Some(Int(8)))],
        &[(Op::Umin, Some(Int(1)))],
        &[(Op::Umin, Some(Int(6))), (Op::Iadd, Some(Int(100)))],
    ];
    let scalar = graph.ty(input).scalar();
    let mut apply = |value: Value, &(op, literal): &(Op, Option<Literal>)| {
        let ty = if matches!(op, Op::Ushr | Op::Ishl) { Type::I32 } else { scalar };
        let constant = literal.and_then(|literal| literal.at(ty)).map(|constant| graph.constant(constant));
        graph.try_op(op, &[value].into_iter().chain(constant).collect::<Vec<_>>(), mode, 0)
    };
    RECIPES.iter().filter_map(|recipe| recipe.iter().try_fold(input, &mut apply)).collect()
}

/// What is known of each value of a graph.
fn facts(graph: &Graph) -> Vec<Facts> {
    let mut facts: Vec<Facts> = Vec::new();
    for node in (0..graph.len()).map(|index| &graph[index.into()]) {
        let operands: Vec<_> = node.args().iter().map(|&arg| (graph.ty(arg), &facts[usize::from(arg)])).collect();
        facts.push(Facts::of(node, &operands));
    }
    facts
}
