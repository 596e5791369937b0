//! From a function's statements to blocks, with each instruction in one of them.

use rustc_hash::FxHashMap;

use super::flow::{Flow, Opening, Place};
use super::syntax::{Form, Instruction, Statement};
use super::{MAX_NESTING, Problem, Read};
use crate::ir::{Block, BlockId, Exit, Terminator};

/// A function's control flow. Its branches do not have their conditions yet.
pub struct Wiring<'t> {
    pub blocks: Vec<Block>,
    pub places: Vec<Place>,
    labels: FxHashMap<&'t str, BlockId>,
}

impl Wiring<'_> {
    /// The block that ends what a label names. Without `block` lines, labels count as Mesa's do.
    pub fn labelled(&self, label: &str) -> Option<BlockId> {
        self.labels.get(label).copied().or_else(|| {
            let number: u32 = label.strip_prefix('b')?.parse().ok()?;
            let last = self.places.partition_point(|place| place.label <= number) - 1;
            (self.places[last].label == number).then_some(BlockId(last as u32))
        })
    }
}

/// The blocks, and the instructions in the order of the text, each with its block.
pub fn wire<'t>(statements: Vec<(&'t str, Statement<'t>)>) -> Read<'t, (Wiring<'t>, Vec<(BlockId, Instruction<'t>)>)> {
    let (mut flow, mut labels, mut instructions) = (Flow::new(), FxHashMap::default(), Vec::new());
    for (line, statement) in statements {
        let refuse = |message: &str| Err(Problem::new(message, line));
        let (here, part) = (flow.current(), flow.open_parts().last().copied());
        match statement {
            Statement::Label(label) if labels.insert(label, here).is_some() => {
                return refuse("a second block of this name");
            }
            Statement::Label(_) => {}
            Statement::Else if part == Some(Opening::Then) => flow.open_else(),
            Statement::Else => return refuse("this `else` follows no `if`"),
            Statement::Latch if part == Some(Opening::Loop) => flow.open_latch(),
            Statement::Latch => return refuse("this continue construct follows no `loop`"),
            Statement::Close => flow.close(),
            _ if flow.place().jump.is_some() => return refuse("nothing can follow a jump in its block"),
            Statement::If(_) | Statement::Loop if flow.open_parts().len() == MAX_NESTING => {
                return refuse(&format!("control flow is nested more than {MAX_NESTING} deep"));
            }
            Statement::If(condition) => {
                instructions.push((here, condition));
                flow.open_if(0.into());
            }
            Statement::Loop => flow.open_loop(),
            Statement::Jump(jump) if flow.allows(jump) => flow.jump(jump),
            Statement::Jump(jump) => return refuse(&format!("this `{}` is not in the body of a loop", jump.name())),
            Statement::Instruction(instruction) => {
                instructions.push((if instruction.form == Form::Phi { flow.phi_block() } else { here }, instruction));
            }
        }
    }
    for (block, _) in flow.blocks.iter_mut().zip(&flow.places).filter(|(_, place)| !place.reachable) {
        *block = Block { terminator: Terminator::Exit(Exit::Unreachable, Vec::new()), ..Block::default() };
    }
    Ok((Wiring { blocks: flow.blocks, places: flow.places, labels }, instructions))
}
