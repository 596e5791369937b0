//! Finding what each name stands for, and the sizes that a snippet leaves out.

use rustc_hash::FxHashMap;

use super::spelling::{lane_of_letter, split_write_mask};
use super::syntax::{Form, Instruction, Literal, Source, Target};
use super::{Problem, Read};
use crate::ir::{BlockId, Op, Operand, Shape, Swizzle, Type};

/// What an instruction of [`Form::Alu`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move,
    /// `vecN`
    Gather,
    /// An operation of the table, and the lanes of its operands if its name gives them, as `fdot3` does.
    Compute(Op, Option<u8>),
    /// Anything else, and every other form.
    Opaque,
}

/// An operand, resolved.
#[derive(Clone, Debug)]
pub struct Use {
    /// The defining instruction; `None` for a literal.
    pub of: Option<usize>,
    pub swizzle: Option<Swizzle>,
}

/// An instruction, resolved.
pub struct Item<'t> {
    pub syntax: Instruction<'t>,
    pub block: BlockId,
    pub action: Action,
    pub uses: Vec<Use>,
    /// `None` for a constant that takes the size of each use.
    pub bits: Option<u8>,
    pub lanes: u8,
}

/// A function's instructions in order, and then a snippet's inputs.
pub struct Items<'t> {
    pub items: Vec<Item<'t>>,
    /// Whether booleans have 32 bits.
    pub wide_booleans: bool,
}

pub fn resolve<'t>(instructions: Vec<(BlockId, Instruction<'t>)>, is_snippet: bool) -> Read<'t, Items<'t>> {
    let has = |test: &dyn Fn(&Instruction) -> bool| instructions.iter().any(|(_, instruction)| test(instruction));
    let wide_booleans =
        has(&|instruction| instruction.form == Form::Alu && on_wide_booleans(instruction.name).is_some())
            && !has(&|instruction| instruction.target.is_some_and(|target| target.bits == Some(1)));
    let mut items: Vec<Item> =
        instructions.into_iter().map(|(block, syntax)| Item::new(block, syntax, wide_booleans)).collect();
    let mut names: FxHashMap<&str, usize> = FxHashMap::default();
    for (index, target) in items.iter().enumerate().filter_map(|(index, item)| Some((index, item.syntax.target?))) {
        if names.insert(target.name, index).is_some() {
            return Err(Problem::new(format!("`{}` is defined twice", target.name), target.name));
        }
    }
    let count = items.len();
    for index in 0..count {
        for position in 0..items[index].syntax.sources.len() {
            let Source { name, tail, ref literals, .. } = items[index].syntax.sources[position];
            let mut of = names.get(name).copied();
            if of.is_none() && !name.is_empty() && !is_snippet {
                return Err(Problem::new(format!("`{name}` is never defined"), name));
            } else if of.is_none() && literals.is_empty() {
                of = Some(*names.entry(name).or_insert(items.len()));
                let target = Some(Target { name, ..Target::default() });
                let input = Instruction { target, form: Form::Input, name, ..Instruction::default() };
                items.push(Item::new(BlockId(0), input, false));
            }
            let debug_name = of.and_then(|of| items[of].syntax.target).map_or("", |target| target.tail);
            let swizzle = swizzle(tail.strip_prefix(debug_name).unwrap_or(tail))?;
            let needed = items[index].lanes_needed(position, swizzle.as_ref());
            if let Some(input) = of.filter(|&of| of >= count) {
                items[input].lanes = items[input].lanes.max(if needed > Type::MAX_LANES { 16 } else { needed });
            }
            items[index].uses.push(Use { of, swizzle });
        }
    }
    let mut items = Items { items, wide_booleans };
    (0..count).for_each(|index| items.fill_sizes(index));
    Ok(items)
}

/// The operation behind a name that NIR uses once booleans have 32 bits.
fn on_wide_booleans(name: &str) -> Option<Op> {
    let compares = |op: &Op| op.signature().result == Operand::Sized(Type::BOOL);
    if name == "b32csel" { Some(Op::Bcsel) } else { Op::from_name(name.strip_suffix("32")?).filter(compares) }
}

fn action(name: &str, wide_booleans: bool) -> Action {
    let count = |prefix: &str| name.strip_prefix(prefix)?.trim_end_matches("_replicated").parse::<u8>().ok();
    let is_arithmetic = |op: &Op| op.signature().shape != Shape::Special && *op != Op::Bitcast;
    if name == "mov" {
        Action::Move
    } else if count("vec").is_some() {
        Action::Gather
    } else if let Some(lanes) = count("fdot") {
        if (2..=Type::MAX_LANES).contains(&lanes) { Action::Compute(Op::Fdot, Some(lanes)) } else { Action::Opaque }
    } else {
        let op = Op::from_name(name).or_else(|| on_wide_booleans(name).filter(|_| wide_booleans));
        op.filter(is_arithmetic).map_or(Action::Opaque, |op| Action::Compute(op, None))
    }
}

fn swizzle(tail: &str) -> Read<'_, Option<Swizzle>> {
    let Some(letters) = tail.strip_prefix('.') else { return Ok(None) };
    let lanes: Option<Swizzle> = letters.bytes().map(lane_of_letter).collect();
    match lanes.filter(|lanes| (1..=16).contains(&lanes.len())) {
        None => Err(Problem::new("expected a swizzle of `xyzw`, or of `a` to `p`", tail)),
        lanes => Ok(lanes),
    }
}

impl<'t> Item<'t> {
    fn new(block: BlockId, syntax: Instruction<'t>, wide_booleans: bool) -> Self {
        let target = syntax.target.unwrap_or_default();
        let lanes = target.lanes.unwrap_or(1);
        let action = match if syntax.form == Form::Alu { action(syntax.name, wide_booleans) } else { Action::Opaque } {
            Action::Compute(..) if lanes > Type::MAX_LANES => Action::Opaque,
            action => action,
        };
        Self { syntax, block, action, uses: Vec::new(), bits: target.bits, lanes }
    }

    /// The lanes of its operands, if it takes them all alike.
    pub fn operand_lanes(&self) -> Option<u8> {
        match (self.action, self.syntax.form) {
            (Action::Gather, _) | (_, Form::Condition) => Some(1),
            (Action::Compute(_, Some(lanes)), _) => Some(lanes),
            (Action::Compute(op, _), _) if op.signature().shape == Shape::Reduce => None,
            (Action::Move | Action::Compute(..), _) | (_, Form::Phi | Form::Constant) => Some(self.lanes),
            (Action::Opaque, _) => None,
        }
    }

    /// One bit for each lane in `wrmask=`.
    pub fn write_mask(&self) -> Option<u16> {
        let (_, letters, _) = split_write_mask(self.syntax.text).filter(|_| !self.syntax.sources.is_empty())?;
        letters.bytes().try_fold(0, |mask, letter| Some(mask | 1 << lane_of_letter(letter)?)).filter(|&mask| mask != 0)
    }

    /// Which operand a store writes.
    pub fn stored(&self) -> usize {
        usize::from(self.syntax.name.starts_with("store_deref") && self.syntax.sources.len() > 1)
    }

    /// The lanes that an operand must have at least.
    fn lanes_needed(&self, position: usize, swizzle: Option<&Swizzle>) -> u8 {
        let written = self.write_mask().filter(|_| position == self.stored()).map(|mask| mask.ilog2() as u8 + 1);
        let swizzled = swizzle.and_then(|lanes| Some(lanes.iter().max()? + 1));
        swizzled.or(self.operand_lanes()).or(written).unwrap_or(1)
    }
}

impl Items<'_> {
    /// The bits of an operand's lanes, if they are known.
    pub fn bits_of(&self, operand: &Use) -> Option<u8> {
        self.items[operand.of?].bits
    }

    /// The bits that a type has in the text.
    pub fn written_bits(&self, ty: Type) -> u8 {
        if ty.is_bool() && self.wide_booleans { 32 } else { ty.bits }
    }

    /// The bits that an instruction wants of an operand, or `None` if any will do.
    pub fn operand_bits(&self, item: &Item, position: usize) -> Option<u8> {
        let Action::Compute(op, _) = item.action else {
            return match item.syntax.form {
                Form::Condition => Some(self.bits_of(&item.uses[0]).unwrap_or(self.written_bits(Type::BOOL))),
                Form::Phi => item.bits,
                _ => item.bits.filter(|_| item.action != Action::Opaque),
            };
        };
        let signature = op.signature();
        let is_sized = |operand: &Operand| matches!(operand, Operand::Sized(_));
        match *signature.operands.get(position)? {
            Operand::Sized(ty) => Some(self.written_bits(ty)),
            _ => item.bits.filter(|_| !is_sized(&signature.result)).or_else(|| {
                let mut alike = signature.operands.iter().zip(&item.uses).filter(|(operand, _)| !is_sized(operand));
                alike.find_map(|(_, operand)| self.bits_of(operand))
            }),
        }
    }

    /// Gives an instruction the size that its operands suggest, and its inputs the size that it wants.
    fn fill_sizes(&mut self, index: usize) {
        let item = &self.items[index];
        if item.syntax.target.is_some_and(|target| target.bits.is_none()) {
            let (bits, lanes) = self.likely_size(item);
            (self.items[index].bits, self.items[index].lanes) = (bits, lanes);
        }
        for position in 0..self.items[index].uses.len() {
            let item = &self.items[index];
            if let Some(of) = item.uses[position].of.filter(|&of| self.items[of].syntax.form == Form::Input) {
                self.items[of].bits = self.items[of].bits.or(self.operand_bits(item, position)).or(Some(32));
            }
        }
    }

    fn likely_size(&self, item: &Item) -> (Option<u8>, u8) {
        let lanes = item.uses.iter().zip(&item.syntax.sources).map(|(operand, source)| match &operand.swizzle {
            Some(lanes) => lanes.len(),
            None => operand.of.map_or(source.literals.len(), |of| self.items[of].lanes.into()),
        });
        let widest = lanes.max().unwrap_or(1).min(16) as u8;
        let shared = item.uses.iter().find_map(|operand| self.bits_of(operand));
        let (bits, lanes) = match (item.action, item.syntax.form) {
            (_, Form::Constant) => {
                return (matches!(item.syntax.sources[0].literals[0], Literal::Boolean(_)).then_some(1), widest);
            }
            (Action::Gather, _) => (shared, item.uses.len().clamp(1, 16) as u8),
            (Action::Compute(op, _), _) => {
                let bits = match op.signature().result {
                    Operand::Sized(ty) => Some(self.written_bits(ty)),
                    _ => self.operand_bits(item, usize::from(op == Op::Bcsel)),
                };
                (bits, if op.signature().shape == Shape::Reduce { 1 } else { widest })
            }
            (_, Form::Alu | Form::Phi) => (shared, widest),
            (_, Form::Texture) => (None, Type::MAX_LANES),
            _ => (None, 1),
        };
        (bits.or(Some(32)), lanes)
    }
}
