//! Running a function of the IR.

use smallvec::SmallVec;

use super::{Runnable, Session};
use crate::ir::{
    BlockId, Cfg, Definition, Function, Lanes, Node, Op, Schedule, Step, Value, evaluate, expand_compounds,
};

/// A function made ready to run many times. Values are computed where [`Schedule`] places them.
pub struct Interpreter {
    function: Function,
    schedule: Schedule,
    /// The constants, undefs and leaves from outside that it needs.
    given: Vec<Value>,
}

impl Interpreter {
    /// Prepares a function that passes [`verify`](crate::ir::verify).
    pub fn new(function: &Function) -> Self {
        let mut function = function.clone();
        expand_compounds(&mut function, &|_| false);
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
                    session.show(index, inst.removable, inst.write_mask, inst.args.iter().map(lanes));
                    if let Some(result) = inst.result {
                        values[usize::from(result)] = session.result(index, graph[result].ty);
                    }
                }
            }
        }
        session.leave(&block.terminator, block.terminator.args().iter().map(|&arg| &values[usize::from(arg)][..]))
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
