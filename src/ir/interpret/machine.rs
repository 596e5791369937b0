//! Shaders made ready to run, and the walk through a function of the IR.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Session, Uniforms};
use crate::ir::{
    BlockId, Cfg, Definition, Function, Lanes, Node, Op, Schedule, Shader, Step, Value, evaluate, expand_compounds,
};

/// The code of one function: the IR itself, or a listing made from it.
pub trait Runnable {
    /// Runs from block 0 until [`Session::leave`] names no next block.
    fn run(&self, session: &mut Session<'_>);
}

/// A shader made ready to run many times.
pub struct Executable<'a> {
    pub(super) shader: Cow<'a, Shader>,
    /// By function.
    pub(super) code: Vec<Box<dyn Runnable + 'a>>,
    pub(super) setup: Box<dyn Fn(&mut Uniforms<'_>) + 'a>,
}

impl<'a> Executable<'a> {
    /// Prepares a shader whose functions pass [`verify`](crate::ir::verify).
    pub fn new(shader: &'a Shader) -> Self {
        Self::compiled(shader, Interpreter::new)
    }

    /// The same, with other code for each function's arithmetic.
    pub fn compiled<Code: Runnable + 'a>(shader: &'a Shader, compile: impl Fn(&Function) -> Code) -> Self {
        Self::of(Cow::Borrowed(shader), compile)
    }

    fn of<Code: Runnable + 'a>(shader: Cow<'a, Shader>, compile: impl Fn(&Function) -> Code) -> Self {
        let code = shader.functions.iter().map(|function| Box::new(compile(function)) as _).collect();
        Self { shader, code, setup: Box::new(|_| {}) }
    }

    /// Has `setup` play the application's part before each run, as in filling a block from the others.
    pub fn with_setup(self, setup: impl Fn(&mut Uniforms<'_>) + 'a) -> Self {
        Self { setup: Box::new(setup), ..self }
    }
}

impl<'a> From<&'a Shader> for Executable<'a> {
    fn from(shader: &'a Shader) -> Self {
        Self::new(shader)
    }
}

/// For a function that needs no declarations, as one from NIR does.
impl From<&Function> for Executable<'_> {
    fn from(function: &Function) -> Self {
        Self::of(Cow::Owned(Shader { functions: vec![function.clone()], ..Shader::default() }), Interpreter::new)
    }
}

/// Computes values where [`Schedule`] places them.
struct Interpreter {
    function: Function,
    schedule: Schedule,
    /// The constants, undefs and leaves from outside that it needs.
    given: Vec<Value>,
}

impl Interpreter {
    fn new(function: &Function) -> Self {
        let mut function = function.clone();
        // A mix stays whole, as it has two spellings that round differently.
        expand_compounds(&mut function, &|node| node.op == Op::Flrp);
        let schedule = Schedule::new(&function, &Cfg::of(&function));
        let definitions = function.definitions();
        let is_given = |&value: &Value| {
            let from_outside = function.leaf_index(value).is_none_or(|leaf| definitions[leaf] == Definition::Outside);
            schedule.is_live(value) && function.graph[value].op.is_leaf() && from_outside
        };
        let given = (0..function.graph.len()).map(Value::from).filter(is_given).collect();
        Self { function, schedule, given }
    }

    fn run_block(&self, id: BlockId, values: &mut [Lanes], session: &mut Session<'_>) -> Option<BlockId> {
        let (graph, block) = (&self.function.graph, &self.function[id]);
        for &step in &self.schedule.steps[id.index()] {
            let lanes = |&arg: &Value| &values[usize::from(arg)][..];
            match step {
                Step::Value(value) => {
                    let node = &graph[value];
                    let args: SmallVec<[_; 4]> = node.args().iter().map(|arg| (graph[*arg].ty, lanes(arg))).collect();
                    let result = session.compute(node, &args);
                    drop(args);
                    values[usize::from(value)] = result;
                }
                Step::Inst(index) => {
                    let inst = &block.insts[index as usize];
                    let lanes = session.execute(index, &inst.args.iter().map(lanes).collect::<SmallVec<[_; 4]>>());
                    if let Some(result) = inst.result {
                        values[usize::from(result)] = lanes;
                    }
                }
            }
        }
        let operands: SmallVec<[_; 1]> =
            block.terminator.args().iter().map(|&arg| &values[usize::from(arg)][..]).collect();
        session.leave(&operands)
    }

    /// All phis read before any writes.
    fn take_edge(&self, from: BlockId, to: BlockId, values: &mut [Lanes]) {
        let live = self.function[to].phis.iter().filter(|phi| self.schedule.is_live(phi.result));
        let copies = live.map(|phi| match phi.incoming.iter().find(|edge| edge.0 == from) {
            Some(&(_, value)) => (phi.result, values[usize::from(value)].clone()),
            None => (phi.result, evaluate(&self.function.graph[phi.result], &[])),
        });
        for (result, lanes) in copies.collect::<Vec<_>>() {
            values[usize::from(result)] = lanes;
        }
    }
}

impl Runnable for Interpreter {
    fn run(&self, session: &mut Session<'_>) {
        let graph = &self.function.graph;
        // A damaged module can read a leaf that nothing has set, which is then undefined.
        let unset = |node: &Node| if node.op == Op::Input { evaluate(node, &[]) } else { Lanes::new() };
        let mut values: Vec<Lanes> = (0..graph.len()).map(|index| unset(&graph[index.into()])).collect();
        for &value in &self.given {
            let node = &graph[value];
            values[usize::from(value)] =
                if node.op == Op::Input { session.outside(node.imm as usize, node.ty) } else { evaluate(node, &[]) };
        }
        let mut block = BlockId(0);
        while let Some(next) = self.run_block(block, &mut values, session) {
            self.take_edge(block, next, &mut values);
            block = next;
        }
    }
}
