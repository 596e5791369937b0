//! How a skeleton instruction is written.

use std::borrow::Cow;

use super::offset_in;
use super::syntax::{Form, Instruction};
use crate::ir::{Inst, InstKind, Memory, Scalar, Type, Value};

/// The tag of an instruction that the source did not have.
const INVENTED: u32 = u32::MAX;

/// The index that tells the work of an instruction that NIR has no name for. It also says that one with a result
/// has no effect. Loads and stores tell their work by name.
pub const WORK: [(&str, InstKind); 6] = [
    ("work=none", InstKind::Free),
    ("work=texture", InstKind::Texture),
    ("work=derivative", InstKind::Derivative),
    ("work=bits", InstKind::Inspect),
    ("work=arithmetic", InstKind::Arithmetic),
    ("work=other", InstKind::Other),
];

/// An instruction's text.
#[derive(Clone, Debug)]
pub enum Spelling {
    /// What stands before, between and after the operands.
    Pieces {
        pieces: Vec<String>,
        /// Whether an operand may have a swizzle, as only those of arithmetic may.
        swizzles: bool,
        /// Where the IR's first operand stands. It changes places with the text's first.
        stored: usize,
    },
    /// A vector of its scalar operands, wider than the graph's can be.
    WideVector,
}

/// An intrinsic that stands for something NIR cannot say.
pub fn invented(name: &'static str, args: Vec<Value>) -> Inst {
    Inst { name: name.into(), args, tag: INVENTED, ..Inst::default() }
}

/// The lane that a letter of a swizzle or a write mask names.
pub fn lane_of_letter(letter: u8) -> Option<u8> {
    let letter = char::from(letter);
    "xyzw".find(letter).or("abcdefghijklmnop".find(letter)).map(|lane| lane as u8)
}

/// Whether bits are likelier a float than an integer. A wrong guess changes no bit.
pub fn seems_float(bits: u8, pattern: u64) -> bool {
    bits >= 16 && (1e-4..1e7).contains(&Scalar::new(Type::float(bits), pattern).float().abs())
}

/// The text of an instruction around its operands. A comment that names values goes, as they get new numbers.
pub fn read(instruction: &Instruction, stored: usize) -> Spelling {
    let (mut rest, mut pieces) = (instruction.text, Vec::new());
    for source in &instruction.sources {
        let (before, from_source) = rest.split_at(offset_in(rest, source.text));
        pieces.push(before.to_owned());
        rest = &from_source[source.text.len()..];
    }
    let comment = Some(instruction.comment).filter(|comment| !comment.is_empty() && !comment.contains('%'));
    pieces.push(comment.map_or_else(|| rest.to_owned(), |comment| format!("{rest}  {comment}")));
    Spelling::Pieces { pieces, swizzles: instruction.form == Form::Alu, stored }
}

/// A name as one word, whatever the source had in it.
pub fn word(name: &str) -> String {
    name.chars().map(|c| if c.is_alphanumeric() || "_:.#$".contains(c) { c } else { '_' }).collect()
}

/// The text that `inst` was read with, or an intrinsic of its name.
pub fn of<'a>(inst: &Inst, known: Option<&'a [Spelling]>, result_name: Option<&str>) -> Cow<'a, Spelling> {
    if let Some(spelling) = known.and_then(|known| known.get(inst.tag as usize)) {
        return Cow::Borrowed(spelling);
    }
    let is_plain = inst.removable || (inst.result.is_none() && inst.kind != InstKind::Other);
    let indices = [
        inst.write_mask.map(|_| "wrmask="),
        WORK.iter().find(|work| work.1 == inst.kind && is_plain).map(|work| work.0),
        (inst.writes == Some(Memory::POSITION)).then_some("io location=VARYING_SLOT_POS"),
        (inst.writes == Some(Memory::INVARIANT)).then_some("io invariant"),
    ];
    let indices: Vec<&str> = indices.into_iter().flatten().collect();
    let mut pieces = vec![format!("@{}", word(&inst.name).replace(['.', ':', '#', '$'], "_"))];
    if !inst.args.is_empty() {
        pieces[0] += " (";
        pieces.extend(inst.args[1..].iter().map(|_| ", ".to_owned()));
        pieces.push(")".to_owned());
    }
    let last = &mut pieces[inst.args.len()];
    if !indices.is_empty() {
        *last += &format!(" ({})", indices.join(", "));
    }
    if let Some(name) = result_name {
        *last += &format!("  // {}", word(name));
    }
    Cow::Owned(Spelling::Pieces { pieces, swizzles: false, stored: 0 })
}

/// Splits text around the letters of its write mask.
pub fn split_write_mask(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_at(text.find("wrmask=")? + "wrmask=".len());
    let (letters, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(rest.len()));
    Some((before, letters, after))
}
