//! What rules and expressions spell alike: literals, names with limits, and operations.

use smallvec::SmallVec;

use super::part::Part;
use super::pattern::{Literal, Pattern};
use super::reader::Mistake;
use super::rule::Variable;
use super::typing::{Class, Conflict, Types, Typing};
use crate::diagnostic::plural;
use crate::ir::{Op, Type};

/// A pattern, and the class of its type.
pub(super) type Typed = (Pattern, Class);

/// Reports a conflict of types at the part that has it.
pub(super) fn conflict_at(at: Part<'_>) -> impl Fn(Conflict) -> Mistake {
    move |Conflict(had, wanted)| Mistake {
        message: format!("wrong type: this is {had}, where {wanted} is wanted"),
        span: at.span(),
    }
}

/// The literal that a word spells, if it looks like one.
pub(super) fn literal(part: Part<'_>, typing: &mut Typing) -> Result<Option<Typed>, Mistake> {
    let text = part.word();
    let digits = text.trim_start_matches(['-', '+']);
    let parsed = match digits {
        "true" | "false" => text.parse().ok().map(Literal::Bool),
        "inf" | "nan" | "NaN" => text.parse().ok().map(Literal::Float),
        _ if !digits.starts_with(|first: char| first.is_ascii_digit() || first == '.') => return Ok(None),
        _ if text.starts_with("0x") => u64::from_str_radix(&text[2..], 16).ok().map(Literal::Hex),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().filter(|x: &f64| x.is_finite()).map(Literal::Float),
        _ => text.parse().ok().filter(|n| (i64::MIN.into()..=u64::MAX.into()).contains(n)).map(Literal::Int),
    };
    let Some(literal) = parsed else { return part.wrong(format!("`{text}` is not a number that fits 64 bits")) };
    Ok(Some((Pattern::Literal(literal), typing.fresh(Types::of_literal(literal)))))
}

/// The named variables of one rule or expression.
#[derive(Default)]
pub(super) struct Names {
    pub variables: Vec<Variable>,
    pub classes: SmallVec<[Class; 8]>,
}

impl Names {
    pub fn declare(&mut self, name: &str, class: Class) -> usize {
        self.variables.push(Variable { name: name.into(), ..Variable::default() });
        self.classes.push(class);
        self.variables.len() - 1
    }

    /// Applies the `@bits` and `:shape` of a mention of variable `id`.
    pub fn limit(&mut self, id: usize, limits: &str, at: Part<'_>, typing: &mut Typing) -> Result<Typed, Mistake> {
        let (variable, class) = (&mut self.variables[id], self.classes[id]);
        let mut rest = limits;
        while !rest.is_empty() {
            let (limit, tail) = rest.split_at(rest[1..].find(['@', ':']).map_or(rest.len(), |end| end + 1));
            rest = tail;
            if let Some(bits) = limit.strip_prefix('@') {
                let Ok(bits @ (1 | 8 | 16 | 32 | 64)) = bits.parse::<u8>() else {
                    return at.wrong("a bit size is 1, 8, 16, 32 or 64");
                };
                typing.restrict(class, Types::such_that(|ty| ty.bits == bits)).map_err(conflict_at(at))?;
                variable.bits = Some(bits);
            } else {
                let Some(shape) = shape(&limit[1..]) else {
                    return at.wrong("a shape is 1 to 4 lanes, as in `v:3`, or columns by rows, as in `m:4x3`");
                };
                if *variable.shape.get_or_insert(shape) != shape {
                    return at.wrong(format!("`{}` already has another shape", variable.name));
                }
            }
        }
        Ok((Pattern::Var(id), class))
    }
}

/// A word's name, and the limits after it.
pub(super) fn split_limits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| matches!(byte, b'@' | b':')).unwrap_or(text.len()))
}

fn shape(text: &str) -> Option<(u8, u8)> {
    let count = |text: &str, least: u8| text.parse().ok().filter(|count| (least..=Type::MAX_LANES).contains(count));
    match text.split_once('x') {
        Some((columns, rows)) => count(rows, 2).zip(count(columns, 2)),
        None => count(text, 1).zip(Some(1)),
    }
}

/// The operation at the head of a list, if it has the right number of operands. With it comes the lane
/// count that its name fixes for them, as `fdot3` does.
pub(super) fn operation(part: Part<'_>) -> Result<(Op, Option<u8>), Mistake> {
    let (head, given) = (part.head(), part.operands().count());
    let name = head.word();
    let Some(op) = Op::from_name(name).filter(|op| !op.is_leaf() && !matches!(op, Op::Swizzle | Op::Column)) else {
        return head.wrong(if name.is_empty() {
            "an operation is missing".into()
        } else {
            format!("unknown operation `{name}`")
        });
    };
    // The 3 of `vec3` or `fdot3`.
    let count = name[name.len() - 1..].parse::<u8>().ok();
    let wanted = match (op, count) {
        (Op::Vec, Some(count)) => count.into(),
        (Op::Vec | Op::Mat, _) => given.clamp(2, 4),
        _ => op.signature().operands.len(),
    };
    if given != wanted {
        return miscounted(part, wanted);
    }
    Ok((op, if op == Op::Fcross { Some(3) } else { count.filter(|_| op == Op::Fdot) }))
}

/// Fails on a list that does not have `wanted` operands.
pub(super) fn miscounted<T>(part: Part<'_>, wanted: usize) -> Result<T, Mistake> {
    part.wrong(format!("`{}` takes {}, not {}", part.head().word(), plural(wanted, "operand"), part.operands().count()))
}

/// Types `op` over the operands read from the list `part`, and spells a difference as the builder does.
pub(super) fn apply(
    op: Op,
    mut operands: Vec<Pattern>,
    classes: &[Class],
    part: Part<'_>,
    typing: &mut Typing,
) -> Result<Typed, Mistake> {
    let class = typing.apply(op, classes).map_err(|(index, conflict)| conflict_at(part.list()[index + 1])(conflict))?;
    let Some((add, negate)) = op.as_sum() else { return Ok((Pattern::Op(op, operands), class)) };
    let negated = match operands.swap_remove(1) {
        Pattern::Literal(Literal::Float(number)) => Pattern::Literal(Literal::Float(-number)),
        // These fit every size both ways round, and 0 is left out as its negation differs for floats.
        Pattern::Literal(Literal::Int(number @ 1..=128)) => Pattern::Literal(Literal::Int(-number)),
        other => Pattern::Op(negate, vec![other]),
    };
    operands.push(negated);
    Ok((Pattern::Op(add, operands), class))
}
