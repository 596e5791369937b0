//! Writing a module anew, one instruction after another, for changes that need no IR.

use ::spirv::Op;

use super::words::{HEADER_WORDS, Instruction, instructions};

/// The place of the id bound in a module's header.
pub const ID_BOUND: usize = 3;

/// A module that is being written.
pub struct Rewrite {
    words: Vec<u32>,
    declarations: Vec<u32>,
}

impl Rewrite {
    /// Starts with the header of `module`, and no instructions.
    pub fn of(module: &[u32]) -> Self {
        Self { words: module[..HEADER_WORDS].to_vec(), declarations: Vec::new() }
    }

    /// An id that nothing has yet.
    pub fn fresh(&mut self) -> u32 {
        self.words[ID_BOUND] += 1;
        self.words[ID_BOUND] - 1
    }

    /// Appends an instruction as it is.
    pub fn copy(&mut self, inst: Instruction<'_>) {
        self.words.extend_from_slice(inst.words);
    }

    /// Appends an instruction. Its operands include any result type and result.
    pub fn push(&mut self, op: Op, operands: &[u32]) {
        append(&mut self.words, op, operands);
    }

    /// Appends an instruction with a new result, and gives that.
    pub fn value(&mut self, op: Op, ty: u32, args: &[u32]) -> u32 {
        let result = self.fresh();
        self.push(op, &[&[ty, result], args].concat());
        result
    }

    /// Adds a type or a constant for functions to use.
    pub fn declare(&mut self, op: Op, operands: &[u32]) {
        append(&mut self.declarations, op, operands);
    }

    /// The module.
    pub fn finish(mut self) -> Vec<u32> {
        let first_function = instructions(&self.words).find(|inst| inst.op() == Some(Op::Function));
        let end = first_function.map_or(self.words.len(), |inst| inst.offset);
        self.words.splice(end..end, self.declarations);
        self.words
    }
}

/// Writes an instruction at the end of some words.
pub fn append(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend_from_slice(operands);
}
