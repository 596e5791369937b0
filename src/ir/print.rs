//! A function as text, for the tests of passes and for people who write one.
//!
//! ```text
//! b0:
//!     %0 = load color
//!     if flt(%0.x, 0.5) b1 b2, merge b2
//! ```

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::{Action, Cfg, Exit, Function, Global, Globals, Merge, Op, Terminator, Value};

/// The skeleton, with arithmetic written where it is used. A value with several users is named once, before the first.
pub fn print(function: &Function, globals: &Globals) -> String {
    let roots = function.roots();
    let uses = function.graph.use_counts(&function.graph.reachable(roots.iter().copied()), &roots);
    let mut printer = Printer { function, globals, uses, names: FxHashMap::default(), text: String::new() };
    let cfg = Cfg::of(function);
    for (id, block) in function.numbered_blocks().filter(|&(id, _)| cfg.rank(id).is_some()) {
        _ = writeln!(printer.text, "b{}:", id.0);
        for phi in &block.phis {
            let result = printer.name(phi.result);
            let edges = phi.incoming.iter().map(|&(from, value)| format!("b{}: {}", from.0, printer.term(value, 0)));
            let edges = edges.collect::<Vec<_>>().join(", ");
            printer.line(format!("{result} = phi {edges}"));
        }
        for inst in &block.insts {
            let code = match (inst.action, inst.address()) {
                (Action::Store, Some(address)) => {
                    format!("store {}, {}", printer.address(address), printer.list(&inst.args[..1]))
                }
                (Action::Load, Some(address)) => format!("load {}", printer.address(address)),
                (_, Some(address)) => format!("{} {}", inst.name, printer.address(address)),
                (_, None) => format!("{} {}", inst.name, printer.list(&inst.args)),
            };
            let result = inst.result.map(|result| printer.name(result) + " = ").unwrap_or_default();
            printer.line(result + &code);
        }
        let operands = printer.list(block.terminator.args());
        let exit = match &block.terminator {
            Terminator::Jump(target) => format!("jump b{}", target.0),
            Terminator::Branch { targets: [yes, no], .. } => format!("if {operands} b{} b{}", yes.0, no.0),
            Terminator::Switch { cases, default, .. } => {
                let cases: String = cases.iter().map(|(bits, target)| format!(" {bits}: b{}", target.0)).collect();
                format!("switch {operands}{cases} else: b{}", default.0)
            }
            Terminator::Exit(Exit::Return, _) => format!("return {operands}"),
            Terminator::Exit(Exit::Kill, _) => format!("kill {operands}"),
            Terminator::Exit(Exit::Unreachable, _) => "unreachable".into(),
        };
        printer.line(match block.merge {
            Some(Merge::Selection(merge)) => format!("{exit}, merge b{}", merge.0),
            Some(Merge::Loop { exit: end, latch }) => format!("{exit}, loop to b{}, latch b{}", end.0, latch.0),
            None => exit,
        });
    }
    printer.text
}

/// An expression deeper than this is cut by naming a part, which also bounds the recursion.
const MAX_DEPTH: usize = 200;

struct Printer<'a> {
    function: &'a Function,
    globals: &'a Globals,
    uses: Vec<u32>,
    names: FxHashMap<Value, usize>,
    text: String,
}

impl Printer<'_> {
    fn line(&mut self, line: String) {
        _ = writeln!(self.text, "    {}", line.trim_end());
    }

    fn name(&mut self, value: Value) -> String {
        let next = self.names.len();
        format!("%{}", self.names.entry(value).or_insert(next))
    }

    fn list(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.term(value, 0)).collect::<Vec<_>>().join(", ")
    }

    fn address(&mut self, address: &[Value]) -> String {
        let root = self.term(address[0], 0);
        address[1..].iter().fold(root, |text, &index| format!("{text}[{}]", self.term(index, 0)))
    }

    fn term(&mut self, value: Value, depth: usize) -> String {
        let node = self.function.graph[value];
        match self.function.leaf(value).map(|leaf| (leaf.global, leaf.name.as_deref())) {
            Some((Some(Global::Variable(id)), _)) => {
                let name = self.globals[id].name.as_deref();
                return name.map_or_else(|| format!("{:?}", self.globals[id].space).to_lowercase(), str::to_owned);
            }
            Some((Some(Global::Constant(_)), name)) => return name.unwrap_or("constant").to_owned(),
            Some(_) => return self.name(value),
            None if node.op == Op::Const => return node.to_string(),
            None if node.op == Op::Undef => return "undef".into(),
            None if self.names.contains_key(&value) || depth > MAX_DEPTH => return self.name(value),
            None => {}
        }
        let args = node.args().iter().map(|&arg| self.term(arg, depth + 1)).collect::<Vec<_>>().join(", ");
        if node.op == Op::Swizzle {
            return format!("{args}{node}");
        }
        if self.uses[usize::from(value)] == 1 {
            return format!("{node}({args})");
        }
        let name = self.name(value);
        self.line(format!("{name} = {node}({args})"));
        name
    }
}
