//! Writing a transform's [`Graph`] as rules.
//!
//! before: `(('iand', ('b2f', a), 'b@16'), ...)`
//! after:  `(iand (bitcast (b2f16 ?a)) ?b)`
//!
//! NIR's values are plain bits, and a rule's are floats or integers. So each variable takes the kind that its first user
//! wants, and a `bitcast` stands wherever another wants the other kind. Where the text depends on a bit size that the
//! transform leaves open, there is a rule for each size.

use rustc_hash::FxHashMap;

use super::graph::{Graph, Id, Node};
use super::transform::Refusal;
use crate::ir::{Freedoms, Kind, Op, Operand, Scalar, Type};
use crate::rules::{Literal, Rule};
use crate::tools::missed::text;

/// The usual one first, as its rule gets the plain name.
const SIZES: [u8; 4] = [32, 16, 64, 8];
/// Each open size can multiply the rules by four. Mesa's transforms have up to three.
const MAX_OPEN_SIZES: usize = 4;
/// A definition may mention an operand twice, so a side's text can be far larger than its graph.
const MAX_TEXT: usize = 1 << 14;

/// Why a rule was not written.
enum Stop {
    /// The size of this class must be chosen first.
    OpenSize(Id),
    Refused(Refusal),
}

/// The rules of a transform, of which there is at least one.
pub fn rules(graph: &Graph, name: &str, needs: Freedoms) -> Result<Vec<Rule>, Refusal> {
    let mut writer = Writer { graph, kinds: FxHashMap::default(), chosen: Vec::new() };
    // A select passes a kind on in either direction, which the second round picks up.
    for _ in 0..2 {
        let mut seen = vec![false; graph.nodes.len()];
        graph.sides.into_iter().for_each(|side| writer.assign_kinds(side, writer.result_kind(), &mut seen));
        graph.guards.iter().for_each(|&(variable, kind, _)| writer.assign_kinds(variable, kind, &mut seen));
    }
    writer.at_every_size(name, needs)
}

/// Whether the transform only fuses or splits multiplies and adds, which is all that a rule's `contract` allows.
pub fn only_fuses(graph: &Graph) -> bool {
    let ops = graph.nodes.iter().filter_map(|node| if let Node::Operation(op, ..) = node { Some(*op) } else { None });
    let is_fused = |op| matches!(op, Op::Ffma | Op::Ffmaz);
    let is_part = |op| matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fmulz | Op::Fneg | Op::Fabs);
    ops.clone().any(is_fused) && ops.clone().all(|op| is_fused(op) || is_part(op))
}

fn kind_of(operand: Operand) -> Option<Kind> {
    match operand {
        Operand::Float => Some(Kind::Float),
        Operand::Int | Operand::Logic => Some(Kind::Int),
        Operand::Sized(ty) => Some(ty.kind),
        Operand::Any | Operand::Flipped => None,
    }
}

fn kind_of_letter(letter: Option<char>) -> Option<Kind> {
    Some(if letter == Some('f') { Kind::Float } else { Kind::Int })
}

struct Writer<'a> {
    graph: &'a Graph,
    /// Those of the variables.
    kinds: FxHashMap<Id, Kind>,
    /// Sizes for classes that the transform leaves open.
    chosen: Vec<(Id, u8)>,
}

impl Writer<'_> {
    /// The kind that a node has by itself. A literal has none, as it is written as whatever is wanted.
    fn own_kind(&self, id: Id) -> Option<Kind> {
        match &self.graph.nodes[id] {
            Node::Variable(_) => self.kinds.get(&id).copied(),
            Node::Conversion(family, _) => kind_of_letter(family.chars().last()),
            Node::Operation(op, _, operands) => kind_of(op.signature().result).or_else(|| {
                let mut typed = operands.iter().zip(op.signature().operands.iter().cycle());
                typed.find_map(|(&operand, &wanted)| if wanted == Operand::Any { self.own_kind(operand) } else { None })
            }),
            _ => None,
        }
    }

    fn result_kind(&self) -> Option<Kind> {
        let own = || self.graph.sides.into_iter().find_map(|side| self.own_kind(side));
        self.graph.is_used_as_float.then_some(Kind::Float).or_else(own)
    }

    /// Each operand of a node, with the kind that it should have if the node's result should have `wanted`.
    fn operands(&self, id: Id, wanted: Option<Kind>) -> Vec<(Id, Option<Kind>)> {
        match &self.graph.nodes[id] {
            Node::Conversion(family, operand) => vec![(*operand, kind_of_letter(family.chars().next()))],
            Node::Operation(op, _, operands) => {
                let kinds =
                    op.signature().operands.iter().cycle().map(|&own| kind_of(own).or(self.own_kind(id)).or(wanted));
                operands.iter().copied().zip(kinds).collect()
            }
            _ => Vec::new(),
        }
    }

    fn assign_kinds(&mut self, id: Id, wanted: Option<Kind>, seen: &mut [bool]) {
        if let (Node::Variable(_), Some(kind)) = (&self.graph.nodes[id], wanted) {
            self.kinds.entry(id).or_insert(kind);
        } else if !std::mem::replace(&mut seen[id], true) {
            self.operands(id, wanted).into_iter().for_each(|(operand, kind)| self.assign_kinds(operand, kind, seen));
        }
    }

    /// A size at which the transform has no rule, such as a float of 8 bits, is left out.
    fn at_every_size(&mut self, name: &str, needs: Freedoms) -> Result<Vec<Rule>, Refusal> {
        let class = match self.rule(name, needs) {
            Ok(rule) => return Ok(vec![rule]),
            Err(Stop::Refused(refusal)) => return Err(refusal),
            Err(Stop::OpenSize(_)) if self.chosen.len() == MAX_OPEN_SIZES => {
                return Err("it leaves too many sizes open".into());
            }
            Err(Stop::OpenSize(class)) => class,
        };
        let at_each = SIZES.map(|bits| {
            self.chosen.push((class, bits));
            let rules = self.at_every_size(name, needs);
            self.chosen.pop();
            rules
        });
        let rules: Vec<Rule> = at_each.iter().flatten().flatten().cloned().collect();
        let [usual, ..] = at_each;
        if rules.is_empty() { usual } else { Ok(rules) }
    }

    fn rule(&self, name: &str, needs: Freedoms) -> Result<Rule, Stop> {
        let [search, replacement] = self.graph.sides.map(|side| self.text(side, self.result_kind()));
        let (search, replacement, mut guards) = (search?, replacement?, Vec::new());
        for (variable, kind, guard) in &self.graph.guards {
            guards.push(guard.replace('?', &self.text(*variable, None)?).replace('$', &self.text(*variable, *kind)?));
        }
        let is_usual = self.chosen.iter().all(|&(_, bits)| bits == SIZES[0]);
        let sizes: String = self.chosen.iter().filter(|_| !is_usual).map(|(_, bits)| format!(".{bits}")).collect();
        text::rule(&format!("{name}{sizes}"), [&search, &replacement], &guards, needs).map_err(Stop::Refused)
    }

    fn bits(&self, id: Id) -> Result<u8, Stop> {
        let class = self.graph.class(id);
        let chosen = self.chosen.iter().find(|choice| choice.0 == class).map(|choice| choice.1);
        self.graph.size(id).bits.or(chosen).ok_or(Stop::OpenSize(class))
    }

    fn text(&self, id: Id, wanted: Option<Kind>) -> Result<String, Stop> {
        let size = self.graph.size(id);
        // A literal that nothing else gives a size has 32 bits in a rule too.
        let is_literal = matches!(self.graph.nodes[id], Node::Int(_) | Node::Float(_));
        let is_said = |bits| size.is_implied || size.can_be_stated || (is_literal && bits == 32);
        if let Some(bits) = self.bits(id).ok().filter(|&bits| !is_said(bits)) {
            return Err(Stop::Refused(format!("no variable in it can carry its `@{bits}`")));
        }
        let mut text = match &self.graph.nodes[id] {
            Node::Bool(truth) => return Ok(truth.to_string()),
            Node::Int(whole) => return self.integer(id, *whole, wanted).map(|literal| literal.to_string()),
            Node::Float(real) if wanted == Some(Kind::Int) => {
                return Ok(Literal::Hex(Scalar::from_float(self.float_type(id)?, *real).bits).to_string());
            }
            Node::Float(real) => return Ok(Literal::Float(*real).to_string()),
            Node::Variable(name) => match self.bits(id) {
                Ok(bits) if !size.is_implied => format!("?{name}@{bits}"),
                _ => format!("?{name}"),
            },
            Node::Conversion(family, _) => format!("({family}{}", self.bits(id)?),
            Node::Operation(_, name, _) => format!("({name}"),
        };
        if text.starts_with('(') {
            for (operand, kind) in self.operands(id, wanted) {
                text = format!("{text} {}", self.text(operand, kind)?);
                if text.len() > MAX_TEXT {
                    return Err(Stop::Refused("it is too large".into()));
                }
            }
            text += ")";
        }
        let is_other_kind = self.own_kind(id).zip(wanted).is_some_and(|(own, wanted)| own != wanted);
        Ok(if is_other_kind { format!("(bitcast {text})") } else { text })
    }

    /// Mesa cuts an integer to the size of its place, and where a float is wanted takes it as that float's bits.
    fn integer(&self, id: Id, whole: i128, wanted: Option<Kind>) -> Result<Literal, Stop> {
        let cut = self.bits(id).ok().map(|bits| Scalar::new(Type::int(bits), whole as u64));
        Ok(match cut {
            _ if wanted == Some(Kind::Float) && whole == 0 => Literal::Float(0.0),
            _ if wanted == Some(Kind::Float) => match Scalar::new(self.float_type(id)?, whole as u64).float() {
                real if real.is_nan() => return Err(Stop::Refused(format!("{whole:#x} is one NaN of many"))),
                real => Literal::Float(real),
            },
            Some(cut) if Literal::Int(whole).at(cut.ty).is_none() => Literal::Hex(cut.bits),
            _ if whole > 0xffff => Literal::Hex(whole as u64),
            _ => Literal::Int(whole),
        })
    }

    fn float_type(&self, id: Id) -> Result<Type, Stop> {
        let bits = self.bits(id)?;
        if bits < 16 { Err(Stop::Refused(format!("no float has {bits} bits"))) } else { Ok(Type::float(bits)) }
    }
}
