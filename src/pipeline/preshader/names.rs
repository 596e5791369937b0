//! Saying what a term is, in the source's names.
//!
//! ```text
//! term:     p[0].x * v[2].x + p[1].x * v[2].y + p[2].x * v[2].z + p[3].x * v[2].w
//! meaning:  (p * v)[2].x
//! ```
//!
//! Rewriting has regrouped the terms, so they are matched to the source's values by a fingerprint: their value in
//! wrapping integer arithmetic, with each leaf a hash. Polynomials that are equal have the same one, in any grouping.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::analysis::{Analysis, Module};
use super::host::Operation;
use super::reads::lane_suffix;
use super::terms::{Source, Term, Terms};
use crate::ir::{Builder, Function, Graph, Mode, Node, Op, Properties, Value};

/// About as many operations and operands as fit on a line.
const MAX_PARTS: usize = 16;

/// What a term is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Meaning {
    /// A value of the source, or else the term spelled out.
    pub whole: Text,
    /// Which of its scalars, such as `[2].x`.
    pub lane: String,
    pub line: Option<u32>,
}

/// An expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Text {
    pub text: String,
    binding: Binding,
}

/// How tightly an expression holds together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Binding {
    Loose,
    Sum,
    Product,
    Prefix,
    Atom,
}

impl Text {
    fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), binding: Binding::Atom }
    }

    /// The text, in brackets unless it binds at least this tightly.
    fn within(&self, binding: Binding) -> String {
        if self.binding < binding { format!("({})", self.text) } else { self.text.clone() }
    }
}

impl Meaning {
    pub fn scalar(&self) -> Text {
        if self.lane.is_empty() {
            self.whole.clone()
        } else {
            Text::atom(self.whole.within(Binding::Atom) + &self.lane)
        }
    }
}

/// The source's uniform values, by fingerprint.
#[derive(Default)]
pub struct Names {
    fingerprints: Vec<u64>,
    meanings: FxHashMap<u64, Meaning>,
}

impl Names {
    /// Learns the values of the source's functions.
    pub fn new(functions: &[Function], module: Module<'_>, terms: &mut Terms) -> Self {
        let mut names = Self::default();
        for function in functions {
            names.learn(&mut function.clone(), module, terms);
        }
        names.take_fingerprints(terms);
        names
    }

    fn learn(&mut self, function: &mut Function, module: Module<'_>, terms: &mut Terms) {
        let analysis = Analysis::of(function, module, terms);
        let line = |value: Value| function.origin(value).map(|origin| module.globals.line(origin.line).number);
        let mut values: Vec<(Value, Term, Option<u32>)> = Vec::new();
        let order = function.graph.reachable(function.roots());
        values.extend(order.iter().filter_map(|&value| Some((value, analysis.term(value)?, line(value)))));
        let lines: Vec<Option<u32>> = order.iter().map(|&value| line(value)).collect();
        for (&value, line) in order.iter().zip(lines) {
            let products = regrouped_products(&mut function.graph, value, &analysis, terms);
            values.extend(products.into_iter().map(|(product, term)| (product, term, line)));
        }
        let graph = &function.graph;
        let leaf = |value: Value| {
            let name = analysis.names.get(&value).or(function.leaf(value)?.name.as_ref());
            Some(Text::atom(name.map_or("variable", String::as_str)))
        };
        // The first value with a scalar is the one that computes it, and not one that moves it.
        for (value, term, line) in values.into_iter().filter(|value| !graph[value.0].op.has(Properties::STRUCTURE)) {
            let (whole, scalars) = (spell(graph, value, &leaf, &mut { MAX_PARTS }), terms.scalars(term));
            self.take_fingerprints(terms);
            for (index, scalar) in
                scalars.into_iter().enumerate().filter(|&(_, scalar)| !terms.graph[scalar].op.is_leaf())
            {
                let (lane, line) = (lane_suffix(graph.ty(value), index), line.filter(|&line| line > 0));
                let meaning = || Meaning { whole: whole.clone(), lane, line };
                self.meanings.entry(self.fingerprints[usize::from(scalar)]).or_insert_with(meaning);
            }
        }
    }

    /// What a scalar term is. It must be older than this table.
    pub fn meaning(&self, term: Term, terms: &Terms) -> Meaning {
        self.known(term).cloned().unwrap_or_else(|| {
            let whole = spell(&terms.graph, term, &|term| self.name(term, terms), &mut { MAX_PARTS });
            Meaning { whole, lane: String::new(), line: self.line(term, terms) }
        })
    }

    fn known(&self, term: Term) -> Option<&Meaning> {
        self.meanings.get(&self.fingerprints[usize::from(term)])
    }

    fn name(&self, term: Term, terms: &Terms) -> Option<Text> {
        let Some(Source::Derived(operation, args)) = terms.source(term) else {
            return terms.leaf_names.get(&term).map(Text::atom).or(self.known(term).map(Meaning::scalar));
        };
        // Both serve divisions, and are told by the last operand.
        let operand = spell(&terms.graph, args[1], &|term| self.name(term, terms), &mut (MAX_PARTS / 2));
        let name = if operation == Operation::WideQuotient { "fixed_point_reciprocal" } else { operation.name() };
        Some(Text::atom(format!("{name}({})", operand.text)))
    }

    /// The line of a near operand that the source has.
    fn line(&self, term: Term, terms: &Terms) -> Option<u32> {
        let near =
            terms.operands(term).into_iter().flat_map(|operand| terms.operands(operand).into_iter().chain([operand]));
        near.filter_map(|operand| self.known(operand)?.line).max()
    }

    fn take_fingerprints(&mut self, terms: &Terms) {
        for term in (self.fingerprints.len()..terms.graph.len()).map(Term::from) {
            let node = &terms.graph[term];
            let mut args: Vec<u64> =
                terms.operands(term).iter().map(|&arg| self.fingerprints[usize::from(arg)]).collect();
            self.fingerprints.push(match (node.op, &args[..]) {
                (Op::Const, _) if node.ty.is_float() => {
                    let number = f64::from(f32::from_bits(node.imm as u32));
                    let size = if number.fract() == 0.0 { number.abs() as u64 } else { hash(number.abs().to_bits()) };
                    if number < 0.0 { size.wrapping_neg() } else { size }
                }
                (Op::Fadd | Op::Iadd, &[a, b]) => a.wrapping_add(b),
                (Op::Fmul | Op::Imul, &[a, b]) => a.wrapping_mul(b),
                (Op::Ffma, &[a, b, c]) => a.wrapping_mul(b).wrapping_add(c),
                (Op::Fneg | Op::Ineg, &[a]) => a.wrapping_neg(),
                (Op::F2f32, &[a]) => a,
                (Op::Fdiv, &[a, b]) => a.wrapping_mul(hash(b)),
                (Op::Frcp, &[b]) => hash(b),
                (op, _) => {
                    if op.has(Properties::COMMUTATIVE) {
                        args[..2].sort_unstable();
                    }
                    hash((op, node.ty, node.imm, args))
                }
            });
        }
    }
}

/// An odd number, so that no product of them is zero. The rounds keep it from being linear in its input.
fn hash(value: impl Hash) -> u64 {
    (0..2).fold(FxBuildHasher.hash_one(value), |hash, _| FxBuildHasher.hash_one(hash ^ hash >> 32)) | 1
}

/// For `a * (b * (c * x))`, the products `a * b` and `a * b * c`, which the source lacks; and the same in mirror image.
fn regrouped_products(graph: &mut Graph, value: Value, analysis: &Analysis, terms: &mut Terms) -> Vec<(Value, Term)> {
    let (mut products, mut link): (Vec<(Value, Term)>, _) = (Vec::new(), graph[value]);
    while link.op == Op::Fmatmul && !link.ty.is_matrix() && products.len() < MAX_PARTS / 2 {
        let side = usize::from(!graph.ty(link.args()[0]).is_matrix());
        let (matrix, vector) = (link.args()[side], link.args()[1 - side]);
        let longer = analysis.term(matrix).and_then(|term| {
            let Some(&(outer, outer_term)) = products.last() else { return Some((matrix, term)) };
            let [values, factors] = [[outer, matrix], [outer_term, term]].map(|pair| [pair[side], pair[1 - side]]);
            let product = graph.try_op(Op::Fmatmul, &values, Mode::FREE, 0)?;
            Some((product, terms.translate(Node::new(Op::Fmatmul, graph.ty(product), &factors, Mode::FREE, 0))?))
        });
        let Some(longer) = longer else { break };
        products.push(longer);
        link = graph[vector];
    }
    products
}

/// An expression much as GLSL has it, with `...` for what is past `budget` parts. `name` knows at least the leaves.
fn spell(graph: &Graph, value: Value, name: &dyn Fn(Value) -> Option<Text>, budget: &mut usize) -> Text {
    let Some(left) = budget.checked_sub(1) else { return Text::atom("...") };
    *budget = left;
    let node = &graph[value];
    if let Some(text) = node.constant().map(|constant| Text::atom(constant.to_string())).or_else(|| name(value)) {
        return text;
    }
    let args: Vec<Text> = node.args().iter().map(|&arg| spell(graph, arg, name, budget)).collect();
    let infix = |symbol: &str, binding: Binding, right: String| {
        let left = args[0].within(binding.max(Binding::Sum));
        Text { text: format!("{left} {symbol} {right}"), binding }
    };
    let prefix =
        |symbol: &str| Text { text: format!("{symbol}{}", args[0].within(Binding::Atom)), binding: Binding::Prefix };
    let symbol = INFIX.iter().find(|row| row.0.contains(&node.op));
    match (node.op, symbol) {
        (Op::Fadd | Op::Iadd, _) => match args[1].within(Binding::Product) {
            ref right if let Some(negated) = right.strip_prefix('-') => infix("-", Binding::Sum, negated.to_owned()),
            right => infix("+", Binding::Sum, right),
        },
        (_, Some(&(_, symbol, binding))) => infix(symbol, binding, args[1].within(Binding::Prefix)),
        (Op::Fneg | Op::Ineg, _) => prefix("-"),
        (Op::Inot, _) => prefix(if node.ty.is_bool() { "!" } else { "~" }),
        (Op::Frcp, _) => Text { text: format!("1.0 / {}", args[0].within(Binding::Prefix)), binding: Binding::Product },
        (Op::Bcsel, _) => infix("?", Binding::Loose, format!("{} : {}", args[1].within(Binding::Sum), args[2].text)),
        (Op::F2f32, _) => args[0].clone(),
        (Op::Swizzle, _) if graph.ty(node.args()[0]).is_scalar() => args[0].clone(),
        (Op::Swizzle, _) => Text::atom(format!("{}{node}", args[0].within(Binding::Atom))),
        (Op::Column, _) => Text::atom(format!("{}[{}]", args[0].within(Binding::Atom), node.imm)),
        _ => {
            let args: Vec<&str> = args.iter().map(|arg| &*arg.text).collect();
            Text::atom(format!("{}({})", function_name(node), args.join(", ")))
        }
    }
}

const INFIX: [(&[Op], &str, Binding); 12] = [
    (&[Op::Fmul, Op::Imul, Op::Fmatmul], "*", Binding::Product),
    (&[Op::Fdiv, Op::Udiv, Op::Idiv], "/", Binding::Product),
    (&[Op::Umod, Op::Imod, Op::Irem], "%", Binding::Product),
    (&[Op::Flt, Op::Ilt, Op::Ult], "<", Binding::Loose),
    (&[Op::Fge, Op::Ige, Op::Uge], ">=", Binding::Loose),
    (&[Op::Feq, Op::Ieq], "==", Binding::Loose),
    (&[Op::Fneu, Op::Ine], "!=", Binding::Loose),
    (&[Op::Iand], "&", Binding::Loose),
    (&[Op::Ior], "|", Binding::Loose),
    (&[Op::Ixor], "^", Binding::Loose),
    (&[Op::Ishl], "<<", Binding::Loose),
    (&[Op::Ishr, Op::Ushr], ">>", Binding::Loose),
];

fn function_name(node: &Node) -> String {
    match node.op {
        Op::Frsq => "inversesqrt".into(),
        Op::Flrp => "mix".into(),
        Op::Fsat => "saturate".into(),
        Op::I2f32 | Op::U2f32 | Op::B2f32 => "float".into(),
        Op::F2i32 => "int".into(),
        Op::F2u32 => "uint".into(),
        Op::Mat => format!("mat{}", node.ty.columns),
        Op::Imin | Op::Imax | Op::Umin | Op::Umax | Op::Iabs | Op::Isign => node.op.name()[1..].into(),
        op => op.name().strip_prefix('f').map_or_else(|| node.to_string(), str::to_owned),
    }
}
