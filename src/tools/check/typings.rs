//! Listing the bit sizes and shapes that a rule claims.

use indexmap::IndexSet;

use super::Settings;
use super::case::Case;
use crate::ir::{Freedoms, Op, Operand, Shape, Type};
use crate::rules::{Class, Guard, Literal, Pattern, Rule, Sort, Types, Typing, VarId};

/// Unrelated variables multiply the combinations; past this many, a rule is tested on those found.
const MAX_TYPINGS: usize = 256;
/// The same, for shapes.
const MAX_SHAPES: usize = 4096;
/// A large side that few shapes fit has exponentially many dead ends. Three matrices take about 2,000 tries.
const MAX_SHAPE_TRIES: usize = 50_000;

/// A left side in which every literal and undef has become a variable, numbered after the rule's own.
/// A matcher takes a literal of any type, so each needs a type of its own here.
pub(super) struct Template {
    pub pattern: Pattern,
    /// `None` is an undef. The flag says that it must have a shape, since it is not spread over lanes.
    pub holes: Vec<(Option<Literal>, bool)>,
}

impl Template {
    fn new(rule: &Rule) -> Self {
        let mut holes = Vec::new();
        let pattern = Self::punch(&rule.lhs, false, rule.variables.len(), &mut holes);
        Self { pattern, holes }
    }

    fn punch(pattern: &Pattern, shaped: bool, first: VarId, holes: &mut Vec<(Option<Literal>, bool)>) -> Pattern {
        let hole = match pattern {
            Pattern::Literal(literal) => Some(*literal),
            Pattern::Op(Op::Undef, _) => None,
            Pattern::Op(op, operands) => {
                let operands = operands.iter().map(|operand| Self::punch(operand, !op.is_lanewise(), first, holes));
                return Pattern::Op(*op, operands.collect());
            }
            other => return other.clone(),
        };
        holes.push((hole, shaped));
        Pattern::Var(first + holes.len() - 1)
    }
}

/// The cases in which a rule can fire, the likeliest types first; and whether they stand for all.
pub(super) fn cases<'a>(rule: &'a Rule, settings: &Settings) -> (Vec<Case<'a>>, bool) {
    let template = Template::new(rule);
    let typings = scalar_types(rule, &template);
    let lanewise = rule.lhs.ops().chain(rule.rhs.ops()).all(|op| op.is_lanewise() || op == Op::Undef);
    // One lane says all about a lane-wise rule, and one bit size all about an identity of the reals.
    let alike = lanewise && !mentions(&rule.guard, &[Sort::Scalar, Sort::Vector, Sort::Matrix]);
    let thrifty = rule.needs.contains(Freedoms::REASSOC) || settings.proof_time.is_none();
    let (mut cases, mut complete) = (Vec::new(), typings.len() <= MAX_TYPINGS);
    for scalars in &typings {
        let (all, are_all) = Shapes::new(rule, &template, scalars, lanewise).all();
        let build = |types: &Vec<Type>| Case::new(rule, &template, types);
        if alike {
            let first = all.iter().find_map(build);
            complete &= first.is_some() || are_all;
            cases.extend(first);
        } else if thrifty && !cases.is_empty() {
            cases.extend(all.iter().find_map(build).into_iter().chain(all.iter().rev().find_map(build)));
            complete &= rule.needs.contains(Freedoms::REASSOC);
        } else {
            let stride = all.len().div_ceil(settings.shapes).max(1);
            cases.extend(all.chunks(stride).filter_map(|chunk| chunk.iter().find_map(build)));
            complete &= stride == 1 && are_all;
        }
    }
    (cases, complete)
}

fn mentions(guard: &Guard, sorts: &[Sort]) -> bool {
    guard.leaves().iter().any(|(leaf, _)| matches!(leaf, Guard::Is(sort, _) if sorts.contains(sort)))
}

/// Each way to give every variable of the template a scalar type.
fn scalar_types(rule: &Rule, template: &Template) -> Vec<Vec<Type>> {
    fn class_of(pattern: &Pattern, classes: &[Class], typing: &mut Typing) -> Option<Class> {
        let Pattern::Op(op, operands) = pattern else { return pattern.variables().next().map(|id| classes[id]) };
        let operands: Vec<Class> =
            operands.iter().map(|operand| class_of(operand, classes, typing)).collect::<Option<_>>()?;
        typing.apply(*op, &operands).ok()
    }
    let mut typing = Typing::default();
    let variables =
        rule.variables.iter().map(|variable| Types::such_that(|ty| variable.bits.is_none_or(|bits| bits == ty.bits)));
    let holes = template.holes.iter().map(|(literal, _)| literal.map_or(Types::ANY, Types::of_literal));
    let classes: Vec<Class> = variables.chain(holes).map(|types| typing.fresh(types)).collect();
    let mut partial = Vec::from_iter(class_of(&template.pattern, &classes, &mut typing).map(|_| typing));
    for &class in &classes {
        let choices = partial.iter().flat_map(|typing| {
            typing.types(class).iter().filter_map(|ty| {
                let mut narrowed = typing.clone();
                narrowed.restrict(class, Types::of_operand(Operand::Sized(ty))).ok().map(|()| narrowed)
            })
        });
        partial = choices.take(MAX_TYPINGS + 1).collect();
    }
    partial.iter().map(|typing| classes.iter().flat_map(|&class| typing.types(class).iter()).collect()).collect()
}

/// A search for the shapes that make a left side well typed.
struct Shapes<'a> {
    pattern: &'a Pattern,
    /// The types that each variable may have, smallest first.
    choices: Vec<Vec<Type>>,
    found: Vec<Vec<Type>>,
    tries: usize,
}

impl<'a> Shapes<'a> {
    fn new(rule: &Rule, template: &'a Template, scalars: &[Type], lanewise: bool) -> Self {
        let on_matrices = |op: Op| op.signature().shape == Shape::Special && !matches!(op, Op::Vec | Op::Undef);
        let matrices = rule.lhs.ops().chain(rule.rhs.ops()).any(on_matrices) || mentions(&rule.guard, &[Sort::Matrix]);
        let most = if lanewise { 2 } else { Type::MAX_LANES };
        let vectors = (1..=most).map(|lanes| (lanes, 1));
        let grids = (2..=most).flat_map(|columns| (2..=most).map(move |lanes| (lanes, columns)));
        let mut shapes: Vec<(u8, u8)> = vectors.chain(grids.filter(|_| matrices)).collect();
        shapes.extend(rule.variables.iter().filter_map(|variable| variable.shape).filter(|_| lanewise));
        let choices = scalars.iter().enumerate().map(|(id, &scalar)| {
            let fits = |ty: &Type| match rule.variables.get(id) {
                Some(variable) => variable.fits(*ty),
                None => ty.is_scalar() || template.holes[id - rule.variables.len()].1,
            };
            let types = shapes.iter().map(|&(lanes, columns)| Type { lanes, columns, ..scalar });
            types.filter(|ty| ty.is_float() || !ty.is_matrix()).filter(fits).collect()
        });
        Self { pattern: &template.pattern, choices: choices.collect(), found: Vec::new(), tries: 0 }
    }

    /// The ways to give each variable a shape, and whether there are no others.
    fn all(mut self) -> (Vec<Vec<Type>>, bool) {
        let order: IndexSet<VarId> = self.pattern.variables().collect();
        self.search(&Vec::from_iter(order), &mut vec![None; self.choices.len()]);
        let are_all = !self.is_spent();
        (self.found, are_all)
    }

    fn is_spent(&self) -> bool {
        self.found.len() == MAX_SHAPES || self.tries >= MAX_SHAPE_TRIES
    }

    fn search(&mut self, open: &[VarId], chosen: &mut [Option<Type>]) {
        self.tries += 1;
        if self.is_spent() || partial_type(self.pattern, chosen).is_none() {
            return;
        }
        let Some((&id, rest)) = open.split_first() else {
            return self.found.push(chosen.iter().flatten().copied().collect());
        };
        for choice in 0..self.choices[id].len() {
            chosen[id] = Some(self.choices[id][choice]);
            self.search(rest, chosen);
        }
        chosen[id] = None;
    }
}

/// `None` if the pattern is ill typed already; `Some(None)` if its type is still open.
fn partial_type(pattern: &Pattern, chosen: &[Option<Type>]) -> Option<Option<Type>> {
    let Pattern::Op(op, operands) = pattern else { return pattern.variables().next().map(|id| chosen[id]) };
    let types: Vec<Option<Type>> =
        operands.iter().map(|operand| partial_type(operand, chosen)).collect::<Option<_>>()?;
    match types.into_iter().collect::<Option<Vec<Type>>>() {
        Some(types) => op.result_type(&types).map(Some),
        None => Some(None),
    }
}
