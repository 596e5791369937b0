//! Walking a module's words.

use ::spirv::{MAGIC_NUMBER, Op};

use super::{Error, grammar};

/// The magic number, the version, the generator, the id bound and a zero.
pub(crate) const HEADER_WORDS: usize = 5;

/// Whether some bytes start as SPIR-V does, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

/// The words of a SPIR-V file of either byte order.
pub fn words_of(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    let (words, rest) = bytes.as_chunks::<4>();
    if !is_spirv(bytes) {
        return Err(Error::NotSpirv);
    }
    if !rest.is_empty() {
        return Err(Error::CutShort);
    }
    let read = if words[0] == MAGIC_NUMBER.to_le_bytes() { u32::from_le_bytes } else { u32::from_be_bytes };
    Ok(words.iter().copied().map(read).collect())
}

/// Words as they go in a file, which is little-endian.
pub fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// One instruction of a module.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// The index of its first word.
    pub offset: usize,
    /// Its words, of which there is at least one.
    pub words: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// The instruction that starts at `offset`, if it has a length and all its words are there.
    pub(crate) fn at(words: &'a [u32], offset: usize) -> Option<Self> {
        let length = (*words.get(offset)? >> 16) as usize;
        Some(Self { offset, words: words.get(offset..offset + length).filter(|_| length > 0)? })
    }

    /// Its opcode, if that is a known one.
    pub fn op(self) -> Option<Op> {
        grammar::entry(self.opcode()).map(|entry| entry.opcode)
    }

    pub(crate) fn opcode(self) -> u32 {
        self.words[0] & 0xffff
    }

    /// The words after the opcode, the result's type and id included.
    pub fn operands(self) -> &'a [u32] {
        &self.words[1..]
    }

    pub(crate) fn end(self) -> usize {
        self.offset + self.words.len()
    }
}

/// The instructions of a module, up to the first that is cut short.
pub fn instructions(module: &[u32]) -> impl Iterator<Item = Instruction<'_>> {
    instructions_from(module, HEADER_WORDS)
}

pub(crate) fn instructions_from(words: &[u32], offset: usize) -> impl Iterator<Item = Instruction<'_>> {
    std::iter::successors(Instruction::at(words, offset), |inst| Instruction::at(words, inst.end()))
}

/// The literal string that `words` start with.
pub fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// How many words the literal string at the start of `words` takes, if it ends.
pub(crate) fn string_length(words: &[u32]) -> Option<usize> {
    words.iter().position(|word| word.to_le_bytes().contains(&0)).map(|last| last + 1)
}
