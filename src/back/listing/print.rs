//! A listing's text: one instruction a line, NIR's name first; `@` before all that is not arithmetic.

use std::fmt::{self, Display, Formatter};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::code::{Alu, Block, Data, Fixed, Line, Listing, Modifiers, Operand, Register, Source, Storage};
use crate::ir::{BlockId, Exit, Op, Scalar, Terminator, lane_letters};

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { listing: self, numbers: IndexSet::default() };
        for input in &self.inputs {
            let name = input.name.as_ref().map_or(String::new(), |name| format!(" {}", name.escape_debug()));
            writeln!(f, "// {}: {}{name}", printer.storage(&input.storage), input.storage.ty)?;
        }
        self.order.iter().try_for_each(|&id| printer.block(f, id))
    }
}

struct Printer<'a> {
    listing: &'a Listing,
    /// Registers are numbered as they first appear.
    numbers: IndexSet<Register, FxBuildHasher>,
}

impl Printer<'_> {
    fn block(&mut self, f: &mut Formatter<'_>, id: BlockId) -> fmt::Result {
        let (block, is_alone) = (&self.listing.blocks[id.index()], self.listing.order.len() == 1);
        if !is_alone {
            writeln!(f, "@b{}:", id.0)?;
        }
        self.lines(f, &block.lines)?;
        let last = self.terminator(id, block);
        if !is_alone || last != "@return" {
            writeln!(f, "{last}")?;
        }
        for (target, moves) in &block.edges {
            writeln!(f, "@b{}_{}:", id.0, target.0)?;
            self.lines(f, moves)?;
            writeln!(f, "@jump b{}", target.0)?;
        }
        Ok(())
    }

    fn terminator(&mut self, id: BlockId, block: &Block) -> String {
        let label = |target: &BlockId| match block.edges.binary_search_by_key(target, |edge| edge.0) {
            Ok(_) => format!("b{}_{}", id.0, target.0),
            Err(_) => format!("b{}", target.0),
        };
        let (name, labels): (_, Vec<String>) = match &block.terminator {
            Terminator::Jump(target) => ("jump", vec![label(target)]),
            Terminator::Branch { targets, .. } => ("branch", targets.iter().map(label).collect()),
            Terminator::Switch { cases, default, .. } => {
                let cases = cases.iter().map(|(bits, target)| format!("{bits}: {}", label(target)));
                ("switch", cases.chain([format!("default: {}", label(default))]).collect())
            }
            Terminator::Exit(Exit::Return, _) => ("return", Vec::new()),
            Terminator::Exit(Exit::Kill, _) => ("kill", Vec::new()),
            Terminator::Exit(Exit::Unreachable, _) => ("unreachable", Vec::new()),
        };
        directive(name, block.operands.iter().map(|operand| self.operand(operand)).chain(labels).collect())
    }

    fn lines(&mut self, f: &mut Formatter<'_>, lines: &[Line]) -> fmt::Result {
        lines.iter().try_for_each(|line| match line {
            Line::Alu(alu) => writeln!(f, "{}", self.alu(alu)),
            Line::Fixed(fixed) => writeln!(f, "{}", self.fixed(fixed)),
        })
    }

    fn alu(&mut self, alu: &Alu) -> String {
        let name = match alu.op {
            None => "mov".into(),
            Some(Op::Fdot) => format!("fdot{}", alu.sources[0].len()),
            Some(op) => op.to_string(),
        };
        let sources: Vec<String> = alu.sources.iter().map(|source| self.source(source)).collect();
        let mnemonic = name + if alu.saturate { ".sat" } else { "" };
        format!("{mnemonic:9} {}, {}", self.register(alu.dest, &alu.mask), sources.join(", "))
    }

    fn fixed(&mut self, fixed: &Fixed) -> String {
        let mut name = fixed.name.escape_debug().to_string();
        let count = fixed.operands.first().map_or(0, |value| value.iter().map(Source::len).sum::<usize>()) as u8;
        let written: Vec<u8> =
            (0..count).filter(|lane| fixed.write_mask.is_none_or(|mask| mask >> lane & 1 == 1)).collect();
        if written.len() < count.into() {
            name = format!("{name}.{}", if written.is_empty() { "none".into() } else { lane_letters(&written, count) });
        }
        let operands: Vec<String> = fixed.operands.iter().map(|operand| self.operand(operand)).collect();
        directive(&name, fixed.result.iter().map(|result| self.storage(result)).chain(operands).collect())
    }

    fn storage(&mut self, storage: &Storage) -> String {
        let lanes: Vec<u8> = (0..storage.ty.lanes).collect();
        list("{}", storage.columns.iter().map(|&register| self.register(register, &lanes)).collect())
    }

    fn operand(&mut self, operand: &Operand) -> String {
        list("{}", operand.iter().map(|column| self.source(column)).collect())
    }

    fn source(&mut self, source: &Source) -> String {
        let mut text = match &source.data {
            Data::Register(register, lanes) => self.register(*register, lanes),
            Data::Immediate(lanes) => {
                let shown = if lanes.iter().all(|lane| *lane == lanes[0]) { &lanes[..1] } else { lanes };
                let number = |bits: u64| Scalar::new(source.ty, bits).to_string();
                list("()", shown.iter().map(|lane| lane.map_or("undef".into(), number)).collect())
            }
        };
        if let Some((extract, index)) = source.extract {
            text = format!("{text}.{}[{index}]", extract.name().trim_start_matches("extract_"));
        }
        let sign = match source.modifiers {
            Modifiers { negate: true, .. } => "-",
            Modifiers { invert: true, .. } => "~",
            _ => "",
        };
        let bar = if source.modifiers.abs { "|" } else { "" };
        format!("{sign}{bar}{text}{bar}")
    }

    /// A register, with its lanes unless they are all of it in order.
    fn register(&mut self, register: Register, lanes: &[u8]) -> String {
        let (number, width) = (self.numbers.insert_full(register).0, self.listing.widths[register]);
        match lanes.iter().copied().eq(0..width) {
            true => format!("r{number}"),
            false => format!("r{number}.{}", lane_letters(lanes, width)),
        }
    }
}

/// One part as it is; several between the two `brackets`.
fn list(brackets: &str, mut parts: Vec<String>) -> String {
    if parts.len() == 1 { parts.remove(0) } else { format!("{}{}{}", &brackets[..1], parts.join(", "), &brackets[1..]) }
}

fn directive(name: &str, parts: Vec<String>) -> String {
    format!("@{name} {}", parts.join(", ")).trim_end().into()
}
