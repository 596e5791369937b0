//! Sums of products written as dots and matrix products again, which take far fewer words.
//!
//! ```text
//! a.x*b.x + (a.y*b.y + a.z*b.z)      =>      fdot(a, b)
//! m[0]*v.x + m[1]*v.y                =>      fmatmul(m, v)
//! ```
//!
//! Only sums that nest as [`expand`](crate::ir::expand) nests them are taken, so a driver that expands the
//! result gets the same operations back. No matrix is made that is not square, since GLSL ES 1.00 has none.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Filter;
use super::kin::{Kin, find_kin};
use super::scope::Scope;
use crate::ir::{Builder, Function, Graph, Mode, Node, Op, Type, Value};

/// With this many terms, a sum is shorter as one operation even if both its operands must be put together.
const ALWAYS_SHORTER: usize = 3;

/// Which sums to take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// Before packing: dots of what look like two vectors. Packing would take these apart the wrong way.
    Natural,
    /// After packing: matrix products, and any dot that saves words.
    Remaining,
}

/// The factors of each product, from the innermost one out. In a sum of vectors, the vector comes first.
type Terms = SmallVec<[[Value; 2]; 4]>;

pub(super) fn reform(function: &mut Function, scope: &Scope<'_>, pass: Pass, filter: Option<&Filter>) {
    let values = scope.values(function);
    let sums = Finder::new(function, scope, &values, pass, filter).sums(&values);
    let gathers_dots = |node: &Node| node.op == Op::Vec && function.graph[node.args()[0]].op == Op::Fdot;
    if sums.is_empty() && !values.iter().any(|&value| gathers_dots(&function.graph[value])) {
        return;
    }
    let mut renamed: Vec<Value> = (0..function.graph.len()).map(Value::from).collect();
    for value in values {
        let (graph, new) = (&mut function.graph, |old: Value| renamed[usize::from(old)]);
        let node = graph[value].map(new);
        let as_product = sums.get(&value).and_then(|terms| {
            let side = |index: usize| terms.iter().rev().map(|term| new(term[index])).collect::<SmallVec<[_; 4]>>();
            product(graph, &side(0), &side(1), node.mode)
        });
        renamed[usize::from(value)] = match as_product {
            Some(product) => product,
            None if scope.is_settled(value) => value,
            None if node.op == Op::Mat => matrix(graph, node.args()),
            None if node.op == Op::Vec && pass == Pass::Remaining => vector(graph, node.args()),
            None if node == graph[value] => value,
            None => graph.add(node),
        };
    }
    function.rename(scope.slots, &renamed);
}

/// Whether these columns make a square matrix, or one that the shader has anyway.
fn is_portable(graph: &mut Graph, columns: &[Value]) -> bool {
    let matrix = graph.mat(columns);
    graph[matrix].op != Op::Mat || usize::from(graph.ty(matrix).lanes) == columns.len()
}

/// The sum of `left[i] * right[i]`, if it is one portable operation.
fn product(graph: &mut Graph, left: &[Value], right: &[Value], mode: Mode) -> Option<Value> {
    // Some rows of a product are shorter as the whole product. A driver drops the other rows.
    for (rows, weights) in [(left, right), (right, left)] {
        let first = graph[rows[0]];
        let column = |&row: &Value| {
            let node = &graph[row];
            let whole = *node.args().first().filter(|_| (node.op, node.imm) == (Op::Swizzle, first.imm))?;
            (graph[whole].op == Op::Column && graph.ty(whole) == graph.ty(first.args()[0])).then_some(whole)
        };
        if let Some(picked) = first.swizzle()
            && let Some(columns) = rows.iter().map(column).collect::<Option<SmallVec<[Value; 4]>>>()
            && (1..columns.len()).all(|index| !columns[..index].contains(&columns[index]))
            && graph.ty(weights[0]).is_scalar()
            && is_portable(graph, &columns)
        {
            let operands = [graph.mat(&columns), graph.vec(weights)];
            let whole = graph.op(Op::Fmatmul, &operands, mode);
            return Some(graph.swizzle(whole, &picked));
        }
    }
    let (op, left) = match graph.ty(left[0]).is_scalar() {
        true => (Op::Fdot, graph.vec(left)),
        false if is_portable(graph, left) => (Op::Fmatmul, matrix(graph, left)),
        false => return None,
    };
    let right = graph.vec(right);
    Some(graph.op(op, &[left, right], mode))
}

/// A matrix of these columns: one product, if each is the same matrix times a vector.
fn matrix(graph: &mut Graph, columns: &[Value]) -> Value {
    match shared_factor(graph, columns, Op::Fmatmul, 0).filter(|(shared, ..)| graph.ty(*shared).is_matrix()) {
        Some((shared, others, mode)) => {
            let right = graph.mat(&others);
            graph.op(Op::Fmatmul, &[shared, right], mode)
        }
        None => graph.mat(columns),
    }
}

/// A vector of these scalars: one product, if they are the dots of one vector with a matrix's columns.
fn vector(graph: &mut Graph, scalars: &[Value]) -> Value {
    for side in 0..2 {
        if let Some((row, columns, mode)) = shared_factor(graph, scalars, Op::Fdot, side)
            && columns.iter().all(|&column| graph[column].op == Op::Column)
            && is_portable(graph, &columns)
        {
            let right = graph.mat(&columns);
            return graph.op(Op::Fmatmul, &[row, right], mode);
        }
    }
    graph.vec(scalars)
}

/// If all `parts` are `op` with one operand in common at `side`: that, their other operands, and their mode.
fn shared_factor(graph: &Graph, parts: &[Value], op: Op, side: usize) -> Option<(Value, SmallVec<[Value; 4]>, Mode)> {
    let first = Some(graph[parts[0]]).filter(|first| first.op == op)?;
    let others = parts.iter().map(|&part| {
        let node = &graph[part];
        (node.op == op && node.mode == first.mode && node.args()[side] == first.args()[side])
            .then(|| node.args()[1 - side])
    });
    Some((first.args()[side], others.collect::<Option<_>>()?, first.mode))
}

/// Which column of a matrix a value is, or picks its lanes from.
fn column_index(graph: &Graph, value: Value) -> Option<u64> {
    let node = &graph[if graph[value].op == Op::Swizzle { graph[value].args()[0] } else { value }];
    (node.op == Op::Column).then_some(node.imm)
}

struct Finder<'a> {
    function: &'a Function,
    scope: &'a Scope<'a>,
    pass: Pass,
    filter: Option<&'a Filter>,
    kin: Vec<Kin>,
    uses: Vec<u32>,
}

impl<'a> Finder<'a> {
    fn new(
        function: &'a Function,
        scope: &'a Scope<'a>,
        values: &[Value],
        pass: Pass,
        filter: Option<&'a Filter>,
    ) -> Self {
        let uses = function.graph.use_counts(values, &function.values(scope.slots));
        Self { function, scope, pass, filter, kin: find_kin(&function.graph, values), uses }
    }

    /// The sums to replace, by their outermost addition.
    fn sums(&self, values: &[Value]) -> FxHashMap<Value, Terms> {
        let (graph, mut sums) = (&self.function.graph, FxHashMap::<Value, Terms>::default());
        for &value in values {
            let node = &graph[value];
            let suits = node.ty.is_scalar() || (self.pass == Pass::Remaining && !node.ty.is_matrix());
            if node.op != Op::Fadd || !suits || node.mode.preserves_special_values() || self.scope.is_settled(value) {
                continue;
            }
            let (x, y) = (node.args()[0], node.args()[1]);
            for (outer, inner) in [(x, y), (y, x)] {
                let terms = match self.factors(value, inner) {
                    Some(factors) => Some(smallvec::smallvec![factors]),
                    None => sums.get(&inner).filter(|_| self.is_private(value, inner)).cloned(),
                };
                if let Some(terms) = terms.zip(self.factors(value, outer)).and_then(|(all, one)| self.extend(all, one))
                    && self.filter.is_none_or(|allows| allows(&graph[outer], &graph[outer]))
                {
                    sums.remove(&inner);
                    sums.insert(value, terms);
                    break;
                }
            }
        }
        let has_columns = |terms: &Terms| terms.iter().all(|term| column_index(graph, term[0]).is_some());
        sums.retain(|_, terms| self.pass == Pass::Natural || terms.len() >= ALWAYS_SHORTER || has_columns(terms));
        sums
    }

    /// Whether `part` is there only for `sum`, and can move to it.
    fn is_private(&self, sum: Value, part: Value) -> bool {
        let (graph, scope) = (&self.function.graph, self.scope);
        let regions = [sum, part].map(|value| scope.origin(self.function, value).map(|point| scope.region(point)));
        self.uses[usize::from(part)] == 1
            && !scope.is_settled(part)
            && (graph[part].ty, graph[part].mode) == (graph[sum].ty, graph[sum].mode)
            && (regions[0] == regions[1] || regions.contains(&None))
    }

    /// The factors of a product in `sum`: two scalars, or a vector and a scalar.
    fn factors(&self, sum: Value, product: Value) -> Option<[Value; 2]> {
        let graph = &self.function.graph;
        let &Node { op: Op::Fmul, .. } = &graph[product] else { return None };
        let (x, y) = (graph[product].args()[0], graph[product].args()[1]);
        let ordered = [[x, y], [y, x]].into_iter().find(|factors| graph.ty(factors[1]).is_scalar());
        ordered.filter(|_| self.is_private(sum, product))
    }

    /// One more term, with its factors on the sides of their kin.
    fn extend(&self, mut terms: Terms, mut factors: [Value; 2]) -> Option<Terms> {
        let (graph, kin) = (&self.function.graph, |value: Value| self.kin[usize::from(value)]);
        let first = terms[0];
        let fit =
            |factors: [Value; 2]| (0..2).filter(|&side| kin(factors[side]).family == kin(first[side]).family).count();
        if graph.ty(factors[0]).is_scalar() && fit([factors[1], factors[0]]) > fit(factors) {
            factors.reverse();
        }
        let position = |term: &[Value; 2]| {
            let columns: u64 = term.iter().filter_map(|&factor| column_index(graph, factor)).sum();
            columns as f64 + kin(term[0]).position + kin(term[1]).position
        };
        let is_natural = fit(factors) == 2 && terms.iter().all(|term| position(term) != position(&factors));
        if terms.len() == usize::from(Type::MAX_LANES) || (self.pass == Pass::Natural && !is_natural) {
            return None;
        }
        // The first two products are added to each other, so either may be the last lane.
        let is_last_lane = terms.len() == 1 && position(&factors) > position(&first);
        terms.insert(if is_last_lane { 0 } else { terms.len() }, factors);
        Some(terms)
    }
}
