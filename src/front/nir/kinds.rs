//! Deciding which of NIR's untyped values are floats, integers and booleans.
//!
//! before: `32 %1 = @load_input   32 %2 = phi %1, %3   32 %3 = fadd %2, %2`
//! after:  all three are floats, so no bit cast is needed
//!
//! A value that is only moved takes the kind of what is moved into it; failing that, of what it is used for.
//! Any choice is right, since a wrong one only costs a bit cast.

use super::resolve::{Action, Item, Items};
use super::syntax::{Form, Literal};
use crate::ir::{Op, Operand};

/// What is known of a value. Where several flow together, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// Undefined, or all bits alike: it could be anything, a 32-bit boolean too.
    Open,
    Boolean,
    /// Not a boolean.
    Bits,
    Int,
    Float,
}

/// What a value is used as. An integer wins, because a cast from a float takes that float's freedoms away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    None,
    Boolean,
    Float,
    Int,
}

/// For each item: boolean, integer or float. For a register, that is the class of what it holds.
pub fn infer(items: &Items) -> Vec<Class> {
    let count = items.items.len();
    let (mut users, mut sources) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for (from, to) in items.items.iter().enumerate().flat_map(|(index, item)| flows(index, item)) {
        users[from].push(to);
        sources[to].push(from);
    }
    let is_logic = |index: usize| matches!(items.items[index].action, Action::Compute(op, _) if is_logic(op));
    let mut classes: Vec<Class> = items.items.iter().map(|item| own_class(item, items.wide_booleans)).collect();
    spread(&mut classes, &users, |class, to| if is_logic(to) && class > Class::Boolean { Class::Int } else { class });

    let mut demands = vec![Demand::None; count];
    for (index, item) in items.items.iter().enumerate() {
        let own = match classes[index] {
            Class::Boolean => Demand::Boolean,
            Class::Int => Demand::Int,
            Class::Float => Demand::Float,
            Class::Open | Class::Bits => Demand::None,
        };
        let moved = sources[index].iter().map(|&from| (from, own));
        let typed = item.uses.iter().enumerate().filter_map(|(at, operand)| Some((operand.of?, demand(item, at))));
        for (of, demand) in moved.chain(typed) {
            demands[of] = demands[of].max(demand);
        }
    }
    for (index, _) in classes.iter().enumerate().filter(|(_, class)| !matches!(class, Class::Open | Class::Bits)) {
        sources[index].clear();
    }
    spread(&mut demands, &sources, |demand, _| demand);

    let settle = |(index, item): (usize, &Item)| match (classes[index], demands[index]) {
        _ if item.bits == Some(1) => Class::Boolean,
        _ if item.bits == Some(8) => Class::Int,
        (Class::Boolean, _) | (Class::Open, Demand::Boolean) if items.wide_booleans && item.bits == Some(32) => {
            Class::Boolean
        }
        (Class::Float, _) | (Class::Open | Class::Bits, Demand::Float) if !is_logic(index) => Class::Float,
        _ => Class::Int,
    };
    items.items.iter().enumerate().map(settle).collect()
}

/// Raises each value to the greatest that reaches it along `edges`.
fn spread<T: Copy + Ord>(values: &mut [T], edges: &[Vec<usize>], pass: impl Fn(T, usize) -> T) {
    let mut pending: Vec<usize> = (0..values.len()).collect();
    while let Some(from) = pending.pop() {
        for &to in &edges[from] {
            let passed = pass(values[from], to);
            if passed > values[to] {
                values[to] = passed;
                pending.push(to);
            }
        }
    }
}

fn is_logic(op: Op) -> bool {
    op.signature().result == Operand::Logic
}

/// The operands that an item only moves or combines bit by bit.
fn moved(item: &Item) -> std::ops::Range<usize> {
    let all = item.uses.len();
    match item.action {
        Action::Compute(Op::Bcsel, _) => all.min(1)..all,
        Action::Compute(op, _) if is_logic(op) => 0..all,
        Action::Move | Action::Gather => 0..all,
        _ if matches!(item.syntax.form, Form::Phi | Form::Constant) => 0..all,
        _ if item.syntax.name.starts_with("load_reg") => 0..all.min(1),
        _ => 0..0,
    }
}

/// The pairs of items between which `item` moves a value.
fn flows(index: usize, item: &Item) -> impl Iterator<Item = (usize, usize)> {
    let stored = match &item.uses[..] {
        [value, register, ..] if item.syntax.name.starts_with("store_reg") => value.of.zip(register.of),
        _ => None,
    };
    item.uses[moved(item)].iter().filter_map(move |operand| Some((operand.of?, index))).chain(stored)
}

fn own_class(item: &Item, wide_booleans: bool) -> Class {
    let (syntax, moved) = (&item.syntax, moved(item));
    if !moved.is_empty() {
        let bare = moved.filter(|&position| item.uses[position].of.is_none());
        let classes = bare.flat_map(|position| &syntax.sources[position].literals).map(|literal| match *literal {
            Literal::Float(_) => Class::Float,
            Literal::Boolean(_) | Literal::Whole(0) | Literal::Bits(0 | 0xffff_ffff) => Class::Open,
            _ => Class::Bits,
        });
        return classes.max().unwrap_or(Class::Open);
    }
    let is_float = |text: &str| text.starts_with("float");
    match item.action {
        Action::Compute(op, _) => match demand_of(op.signature().result) {
            Demand::Boolean => Class::Boolean,
            Demand::Float => Class::Float,
            Demand::Int | Demand::None => Class::Int,
        },
        _ if syntax.form == Form::Undef || syntax.name == "decl_reg" => Class::Open,
        _ if wide_booleans && syntax.name.starts_with("b32a") => Class::Boolean,
        _ if syntax.text.strip_prefix('(').or(syntax.index("dest_type")).is_some_and(is_float) => Class::Float,
        _ => Class::Bits,
    }
}

fn demand_of(operand: Operand) -> Demand {
    match operand {
        Operand::Sized(ty) if ty.is_bool() => Demand::Boolean,
        Operand::Sized(ty) if ty.is_float() => Demand::Float,
        Operand::Float => Demand::Float,
        Operand::Sized(_) | Operand::Int | Operand::Logic => Demand::Int,
        Operand::Any | Operand::Flipped => Demand::None,
    }
}

fn demand(item: &Item, position: usize) -> Demand {
    let stores_floats = || item.syntax.index("src_type").is_some_and(|ty| ty.starts_with("float"));
    match item.action {
        _ if moved(item).contains(&position) => Demand::None,
        Action::Compute(op, _) => op.signature().operands.get(position).map_or(Demand::None, |&kind| demand_of(kind)),
        _ if item.syntax.form == Form::Condition => Demand::Boolean,
        _ if position == item.stored() && stores_floats() => Demand::Float,
        _ => Demand::None,
    }
}
