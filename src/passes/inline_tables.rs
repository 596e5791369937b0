//! Computing the elements of a small constant table, where the source looked them up.
//!
//! ```text
//! before   const uint t[4] = {3, 9, 2, 7};  x = t[i]      const float w[3] = {.5, 1., 1.5};  y = w[i]
//! after    x = (0x7293 >> 4 * i) & 15                     y = float(i) * .5 + .5
//! ```
//!
//! A driver keeps such a table in memory, or walks a tree of branches to the element. Every form here gives the very
//! bits of the element; an index out of range gives some value.

use rustc_hash::FxHashMap;

use super::{Judge, Ownership};
use crate::analysis::{Pointers, escaping_variables, variable_of};
use crate::ir::{
    Action, Builder, ConstantId, Contents, Editor, Function, Global, Globals, Graph, Kind, Mode, Node, Op, Scalar,
    Type, Value, VariableId,
};

/// The longest table that is tried.
const MAX_ELEMENTS: u32 = 64;
/// What a lookup in memory is taken to cost: its address, the load, and a share of the wait.
const LOOKUP_COST: f64 = 9.0;
/// Each lane beyond the first adds this.
const LANE_COST: f64 = 3.0;
/// A table of at most this size becomes a tree of branches, at this cost for each scalar.
const TINY_BITS: usize = 256;
const BRANCH_COST: f64 = 2.0;

/// Without `has_shifts`, no bit operation is used. Gives whether any lookup was replaced.
pub fn inline_tables(
    function: &mut Function,
    globals: &mut Globals,
    judge: &mut dyn Judge,
    ownership: &Ownership,
    has_shifts: bool,
) -> bool {
    let tables = find_tables(function, globals, ownership);
    let mut editor = Editor::new(function, globals);
    let loads = editor.function.insts().filter(|inst| inst.action == Action::Load && !tables.is_empty());
    let lookups: Vec<_> = loads
        .filter_map(|it| Some((*tables.get(&variable_of(editor.function, it.args[0])?)?, it.args.clone(), it.result?)))
        .collect();
    for (table, address, result) in
        lookups.into_iter().filter(|&(.., result)| editor.is_replaceable(result)).collect::<Vec<_>>()
    {
        let Some((index, elements)) = elements(editor.function, editor.globals, table, &address[1..]) else { continue };
        let (ty, first_new) = (editor.function.graph.ty(result), editor.function.graph.len());
        let column = |lane: usize| elements.chunks(ty.size()).map(|element| element[lane]).collect();
        let columns: Vec<Vec<Scalar>> = (0..ty.size()).map(column).collect();
        if columns.iter().all(|column| drivers_pack(column)) {
            continue;
        }
        let graph = &mut editor.function.graph;
        let lanes: Vec<Value> = columns.iter().map(|it| Speller { graph, index, has_shifts }.lookup(it)).collect();
        let value = graph.gather(ty, &lanes);
        let price = judge.price(editor.function, &[value], &|value| usize::from(value) >= first_new);
        let is_tiny = matches!(&editor.globals[table].contents, Contents::Scalars(all)
            if all.iter().map(|it| usize::from(it.ty.bits)).sum::<usize>() <= TINY_BITS);
        let branches = if is_tiny { BRANCH_COST * elements.len() as f64 } else { 0.0 };
        if price <= branches.max(LOOKUP_COST + LANE_COST * (ty.size() - 1) as f64) {
            editor.replace(result, value);
        }
    }
    editor.finish()
}

/// Whether Mesa makes bit fields of the elements by itself: they have at most two values, or are natural numbers that fit one
/// word together.
fn drivers_pack(column: &[Scalar]) -> bool {
    let natural = |it: &Scalar| match it.ty.is_float() {
        true => (it.float() >= 0.0 && it.float().fract() == 0.0).then_some(it.float() as u64),
        false => Some(it.bits),
    };
    let most = column.iter().try_fold(0, |most, element| Some(natural(element)?.max(most)));
    let bits = most.map(|most| (u64::BITS - most.leading_zeros()).next_power_of_two() as usize);
    let has_few_values = column.iter().all(|&it| it == column[0]) || two_values(column).is_some();
    has_few_values.then_some(1).or(bits).is_some_and(|bits| bits * column.len() <= 32)
}

fn two_values(column: &[Scalar]) -> Option<[Scalar; 2]> {
    let pair = [column[0], *column.iter().find(|&&element| element != column[0])?];
    column.iter().all(|element| pair.contains(element)).then_some(pair)
}

/// The variables that never hold anything but one constant.
fn find_tables(function: &Function, globals: &Globals, ownership: &Ownership) -> FxHashMap<VariableId, ConstantId> {
    let mut tables: FxHashMap<VariableId, Option<ConstantId>> = FxHashMap::default();
    let mut spoiled = Vec::new();
    for inst in function.insts() {
        let is_local = |&it: &VariableId| ownership.is_alone_with(it, globals);
        let Some(variable) = inst.address().and_then(|it| variable_of(function, it[0])).filter(is_local) else {
            continue;
        };
        let held = tables.entry(variable).or_insert(globals[variable].initializer);
        match (inst.action, function.leaf(inst.args[0]).and_then(|leaf| leaf.global)) {
            (Action::Load | Action::Declare, _) => {}
            (Action::Store, Some(Global::Constant(id))) if inst.args.len() == 2 && *held.get_or_insert(id) == id => {}
            _ => spoiled.push(variable),
        }
    }
    if !tables.is_empty() {
        spoiled.extend(escaping_variables(function, &Pointers::of(function)));
    }
    spoiled.into_iter().for_each(|variable| _ = tables.remove(&variable));
    tables.into_iter().filter_map(|(variable, constant)| Some((variable, constant?))).collect()
}

/// For a path with one variable index: that index, and the scalars that the path leads to for each of its values.
fn elements(function: &Function, globals: &Globals, table: ConstantId, path: &[Value]) -> Option<(Value, Vec<Scalar>)> {
    let (Contents::Scalars(scalars), types) = (&globals[table].contents, &globals.types) else { return None };
    let (mut ty, mut start, mut varying) = (globals[table].ty, 0, None);
    for &index in path {
        let (fixed, count) = (function.constant_index(index), types.part_count(ty)?);
        let part = types.part(ty, fixed)?;
        match fixed {
            Some(fixed) if fixed < count => start += types.scalars_before(ty, fixed)? as usize,
            None if varying.is_none() && count <= MAX_ELEMENTS => {
                varying = Some((index, count as usize, types.scalars(part)? as usize))
            }
            _ => return None,
        }
        ty = part;
    }
    let (index, count, stride) = varying.filter(|&(index, ..)| function.graph.ty(index) == Type::I32)?;
    let size = Some(types.numeric(ty)).filter(|&ty| ty != Type::OPAQUE)?.size();
    let picked = (0..count).map(|element| scalars.get(start + element * stride..)?.get(..size));
    Some((index, picked.collect::<Option<Vec<_>>>()?.concat()))
}

struct Speller<'a> {
    graph: &'a mut Graph,
    index: Value,
    has_shifts: bool,
}

impl Speller<'_> {
    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let imm = if op == Op::Ushr && self.graph.constants(args[1]).is_none() { Node::COUNT_IN_RANGE } else { 0 };
        self.graph.try_op(op, args, Mode::FREE, imm).expect("the operands fit")
    }

    fn with(&mut self, op: Op, value: Value, number: u64) -> Value {
        let number = self.graph.constant(Scalar::new(Type::I32, number));
        self.op(op, &[value, number])
    }

    /// The element of `column` at the index.
    fn lookup(&mut self, column: &[Scalar]) -> Value {
        let runs = column.chunk_by(|a, b| a == b).count();
        let computed = (runs > 3).then(|| self.by_a_bit(column).or_else(|| self.on_a_grid(column))).flatten();
        computed.unwrap_or_else(|| self.select(column, 1))
    }

    /// Elements that have one of two values.
    fn by_a_bit(&mut self, column: &[Scalar]) -> Option<Value> {
        let pair = two_values(column)?;
        let bit = self.packed(&column.iter().map(|&element| i64::from(element == pair[1])).collect::<Vec<_>>())?;
        let (is_set, [first, second]) = (self.with(Op::Ine, bit, 0), pair.map(|element| self.graph.constant(element)));
        Some(self.op(Op::Bcsel, &[is_set, second, first]))
    }

    /// A chain of selects, where each element stands for `span` indices.
    fn select(&mut self, column: &[Scalar], span: usize) -> Value {
        let last = self.graph.constant(column[column.len() - 1]);
        (1..column.len()).rev().filter(|&at| column[at - 1] != column[at]).fold(last, |later, at| {
            let (is_before, earlier) =
                (self.with(Op::Ilt, self.index, (at * span) as u64), self.graph.constant(column[at - 1]));
            self.op(Op::Bcsel, &[is_before, earlier, later])
        })
    }

    /// Elements that are all a whole number of steps above the least of them.
    fn on_a_grid(&mut self, column: &[Scalar]) -> Option<Value> {
        let ty = column[0].ty;
        (ty.bits <= 32 && (ty.kind == Kind::Int || ty.bits == 32)).then_some(())?;
        // A float's step is a power of two, so that no operation below rounds.
        let unit = (0..12).map(|shift| 0.5_f64.powi(shift)).find(|unit| {
            let is_whole = |it: &Scalar| {
                (it.float() / unit).fract() == 0.0 && (it.float() / unit).abs() < 1e6 && it.bits != 1 << 31
            };
            !ty.is_float() || column.iter().all(is_whole)
        })?;
        let whole = |it: &Scalar| {
            if ty.is_float() {
                (it.float() / unit) as i64
            } else if ty.is_bool() {
                it.bits as i64
            } else {
                it.signed()
            }
        };
        let numbers: Vec<i64> = column.iter().map(whole).collect();
        let number = self.linear(&numbers).or_else(|| self.packed(&numbers))?;
        Some(match ty {
            _ if ty.is_float() => {
                let scaled = [self.op(Op::I2f32, &[number]), self.graph.float(ty, unit)];
                self.op(Op::Fmul, &scaled)
            }
            _ if ty.is_bool() => self.with(Op::Ine, number, 0),
            Type::I32 => number,
            _ => self.op(Op::conversion("u2u", ty.bits)?, &[number]),
        })
    }

    fn linear(&mut self, numbers: &[i64]) -> Option<Value> {
        let step = numbers[1] - numbers[0];
        numbers.windows(2).all(|pair| pair[1] - pair[0] == step).then(|| {
            let scaled = self.with(Op::Imul, self.index, step as u64);
            self.with(Op::Iadd, scaled, numbers[0] as u64)
        })
    }

    /// Bit fields of a few words.
    fn packed(&mut self, numbers: &[i64]) -> Option<Value> {
        let (least, most) = (*numbers.iter().min()?, *numbers.iter().max()?);
        let bits_for = |range: i64| (64 - range.leading_zeros()).next_power_of_two();
        let least = if least >= 0 && bits_for(most) == bits_for(most - least) { 0 } else { least };
        let bits = Some(bits_for(most - least)).filter(|&bits| bits <= 16 && self.has_shifts)?;
        let per_word = (32 / bits) as usize;
        let word = |fields: &[i64]| fields.iter().rev().fold(0, |word, field| word << bits | (field - least) as u64);
        let words: Vec<Scalar> = numbers.chunks(per_word).map(|fields| Scalar::new(Type::I32, word(fields))).collect();
        let word = self.select(&words, per_word);
        let offset = self.with(Op::Ishl, self.index, bits.ilog2().into());
        let offset = self.with(Op::Iand, offset, 31);
        let shifted = self.op(Op::Ushr, &[word, offset]);
        let field = self.with(Op::Iand, shifted, Scalar::mask(bits as u8));
        Some(self.with(Op::Iadd, field, least as u64))
    }
}
