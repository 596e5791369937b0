//! Control flow in NIR's shape: `if`, `loop`, `break` and `continue`, wired into blocks in the order of the text.

use crate::ir::{Block, BlockId, Exit, Merge, Terminator, Value};

/// What stands in the text before a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// The start of the function.
    Start,
    /// `if %c {`
    Then,
    /// `} else {`
    Else,
    /// `loop {`
    Loop,
    /// Nothing. A loop's first block is two of ours, so that the second can head an `if`.
    Body,
    /// `} continue {`
    Latch,
    /// `}`
    After,
}

/// An instruction that ends a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    Break,
    Continue,
    Return,
    Halt,
}

impl Jump {
    pub const ALL: [Self; 4] = [Self::Break, Self::Continue, Self::Return, Self::Halt];

    pub fn name(self) -> &'static str {
        ["break", "continue", "return", "halt"][self as usize]
    }
}

/// How a block sits in the text.
#[derive(Clone, Debug)]
pub struct Place {
    pub opening: Opening,
    /// The number in `block bN:`.
    pub label: u32,
    pub jump: Option<Jump>,
    /// In order, and with those that cannot be reached, as NIR counts them.
    pub predecessors: Vec<BlockId>,
    pub reachable: bool,
}

struct OpenIf {
    head: BlockId,
    /// The end of the first arm, unless it jumps.
    falling: Vec<BlockId>,
}

struct OpenLoop {
    header: BlockId,
    latch: Option<BlockId>,
    breaks: Vec<BlockId>,
    continues: Vec<BlockId>,
}

/// Blocks under construction. Code goes into the last one.
pub struct Flow {
    pub blocks: Vec<Block>,
    pub places: Vec<Place>,
    open: Vec<Opening>,
    ifs: Vec<OpenIf>,
    loops: Vec<OpenLoop>,
}

impl Flow {
    pub fn new() -> Self {
        let start = Place { opening: Opening::Start, label: 0, jump: None, predecessors: Vec::new(), reachable: true };
        Self { blocks: vec![Block::default()], places: vec![start], open: vec![], ifs: vec![], loops: vec![] }
    }

    pub fn current(&self) -> BlockId {
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn place(&self) -> &Place {
        &self.places[self.current().index()]
    }

    /// The block that holds the phis of the current one.
    pub fn phi_block(&self) -> BlockId {
        BlockId(self.current().0 - u32::from(self.place().opening == Opening::Body))
    }

    /// The parts of constructs that are open, outermost first.
    pub fn open_parts(&self) -> &[Opening] {
        &self.open
    }

    /// Whether `jump` has somewhere to go.
    pub fn allows(&self, jump: Jump) -> bool {
        match jump {
            Jump::Break => !self.loops.is_empty(),
            Jump::Continue => self.loops.last().is_some_and(|open| open.latch.is_none()),
            Jump::Return | Jump::Halt => true,
        }
    }

    /// Ends the current block, unless a jump already has.
    pub fn jump(&mut self, jump: Jump) {
        let block = self.current();
        if self.place().jump.is_some() {
            return;
        }
        self.places[block.index()].jump = Some(jump);
        match (jump, self.loops.last_mut()) {
            (Jump::Break, Some(open)) => open.breaks.push(block),
            (Jump::Continue, Some(open)) => open.continues.push(block),
            (Jump::Halt, _) => self.blocks[block.index()].terminator = Terminator::Exit(Exit::Kill, Vec::new()),
            _ => {}
        }
    }

    pub fn open_if(&mut self, condition: Value) {
        let head = self.current();
        let then = self.start(Opening::Then, vec![head]);
        self.blocks[head.index()].terminator = Terminator::Branch { condition, targets: [then; 2] };
        self.ifs.push(OpenIf { head, falling: Vec::new() });
        self.open.push(Opening::Then);
    }

    /// Follows [`Flow::open_if`].
    pub fn open_else(&mut self) {
        let (falling, other) = (self.falling(), BlockId(self.current().0 + 1));
        let open = self.ifs.last_mut().expect("an `if` is open");
        open.falling.extend(falling);
        let head = open.head;
        if let Terminator::Branch { targets, .. } = &mut self.blocks[head.index()].terminator {
            targets[1] = other;
        }
        self.start(Opening::Else, vec![head]);
        self.open.pop();
        self.open.push(Opening::Else);
    }

    pub fn open_loop(&mut self) {
        let header = self.join(Opening::Loop, vec![self.current()]);
        self.join(Opening::Body, vec![header]);
        self.loops.push(OpenLoop { header, latch: None, breaks: Vec::new(), continues: Vec::new() });
        self.open.push(Opening::Loop);
    }

    /// Follows [`Flow::open_loop`].
    pub fn open_latch(&mut self) {
        let mut open = self.end_loop_part();
        open.latch = Some(self.join(Opening::Latch, std::mem::take(&mut open.continues)));
        self.loops.push(open);
        self.open.pop();
        self.open.push(Opening::Latch);
    }

    /// Closes the innermost construct.
    pub fn close(&mut self) {
        if self.open.last() == Some(&Opening::Then) {
            self.open_else();
        }
        if self.open.pop() == Some(Opening::Else) {
            let mut open = self.ifs.pop().expect("an `if` is open");
            open.falling.extend(self.falling());
            let after = self.join(Opening::After, open.falling);
            self.blocks[open.head.index()].merge = Some(Merge::Selection(after));
            return;
        }
        let OpenLoop { header, latch, breaks, continues } = self.end_loop_part();
        for block in continues {
            self.blocks[block.index()].terminator = Terminator::Jump(header);
            self.places[header.index()].predecessors.push(block);
        }
        let exit = self.join(Opening::After, breaks);
        self.blocks[header.index()].merge = Some(Merge::Loop { exit, latch: latch.unwrap_or(header) });
    }

    /// Takes the innermost loop, whose last block continues without saying so.
    fn end_loop_part(&mut self) -> OpenLoop {
        self.jump(Jump::Continue);
        let last = self.current().index();
        self.places[last].jump.take_if(|jump| *jump == Jump::Continue);
        self.loops.pop().expect("a loop is open")
    }

    fn falling(&self) -> Option<BlockId> {
        self.place().jump.is_none().then(|| self.current())
    }

    fn join(&mut self, opening: Opening, predecessors: Vec<BlockId>) -> BlockId {
        let block = BlockId(self.current().0 + 1);
        predecessors.iter().for_each(|from| self.blocks[from.index()].terminator = Terminator::Jump(block));
        self.start(opening, predecessors)
    }

    fn start(&mut self, opening: Opening, predecessors: Vec<BlockId>) -> BlockId {
        let label = self.place().label + u32::from(opening != Opening::Body);
        let reachable = predecessors.iter().any(|from| self.places[from.index()].reachable);
        self.places.push(Place { opening, label, jump: None, predecessors, reachable });
        self.blocks.push(Block::default());
        self.current()
    }
}
