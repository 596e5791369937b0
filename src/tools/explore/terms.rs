//! Printing a proof's terms in bounded lines. What is large or shared gets a name, such as `$3`, and is defined once.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::proof::{Proof, Step};
use crate::diagnostic::printable;
use crate::egraph::saturate::EGraph;
use crate::ir::{Definition as Place, Function, Node, Op, Type};
use crate::rules::RuleSet;

/// A term of at most this many nodes is shorter than the search for its name.
const SMALL: u32 = 4;
/// About as many nodes as fit on a line.
const LINE: u32 = 14;

/// One step of a proof. It rewrites a part of the expression, wherever that part stands.
#[derive(Clone, Debug, Serialize)]
pub struct Rewrite {
    /// The rule's name.
    pub rule: &'static str,
    /// Whether the rule is read from right to left.
    pub backward: bool,
    /// The part before.
    pub from: String,
    /// The part after.
    pub to: String,
}

/// What a name in a proof stands for.
#[derive(Clone, Debug, Serialize)]
pub struct Definition {
    /// Such as `$3`.
    pub name: String,
    /// An expression.
    pub value: String,
}

/// Tells values of one name apart: `v`, `v'2`, `v'3`.
#[derive(Default)]
pub(super) struct DistinctNames(FxHashMap<String, u32>);

impl DistinctNames {
    pub fn add(&mut self, name: &str) -> String {
        let name = printable(name);
        let count = self.0.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 { name } else { format!("{name}'{count}") }
    }
}

/// A name for each leaf of a function: the source's, or else that of what defines it. Those of numbers are distinct.
pub(super) fn leaf_names(function: &Function) -> Vec<String> {
    let nodes = (0..function.graph.len()).map(|index| &function.graph[index.into()]);
    let opaque: FxHashSet<u64> =
        nodes.filter(|node| node.op == Op::Input && node.ty == Type::OPAQUE).map(|node| node.imm).collect();
    let mut distinct = DistinctNames::default();
    let name = |(index, place): (usize, Place)| {
        let name = match (&function.leaves[index].name, place) {
            (Some(name), _) if !name.is_empty() => name.clone(),
            (_, Place::Inst(block, inst)) => format!("{}_{index}", function[block].insts[inst as usize].name),
            (_, Place::Phi(..)) => format!("phi_{index}"),
            (_, Place::Outside) => format!("global_{index}"),
        };
        if opaque.contains(&(index as u64)) { printable(&name) } else { distinct.add(&name) }
    };
    function.definitions().into_iter().enumerate().map(name).collect()
}

/// A node without its operands.
pub(super) fn head(node: &Node, leaves: &[String]) -> String {
    match node.op {
        Op::Input => leaves[node.imm as usize].clone(),
        Op::Undef => "undef".into(),
        _ => node.to_string(),
    }
}

/// Prints the proofs of one e-graph.
pub(super) struct Printer<'a> {
    egraph: &'a EGraph,
    leaves: &'a [String],
    /// By term, its number of nodes as a tree.
    sizes: Vec<u32>,
    /// How many users each term has in the old and the new program.
    uses: FxHashMap<Id, u32>,
    /// For a class, its term in the old program, or else the first to be printed.
    spokesmen: FxHashMap<Id, Id>,
    numbers: FxHashMap<Id, usize>,
    undefined: Vec<Id>,
    /// The last number in a name.
    pub last_number: usize,
}

impl<'a> Printer<'a> {
    pub fn new(egraph: &'a EGraph, leaves: &'a [String], proofs: &[Proof], last_number: usize) -> Self {
        let mut sizes: Vec<u32> = Vec::new();
        for node in egraph.nodes() {
            let own = u32::from(!matches!(node.op, Op::Swizzle | Op::Column));
            sizes.push(node.args().iter().fold(own, |size, &arg| size.saturating_add(sizes[usize::from(arg)])));
        }
        let (mut uses, mut spokesmen, mut seen) = (FxHashMap::default(), FxHashMap::default(), FxHashSet::default());
        for side in [0, 1] {
            let mut stack: Vec<Id> = proofs.iter().map(|proof| proof.ends[side]).collect();
            let mut found = Vec::new();
            while let Some(term) = stack.pop() {
                if seen.insert(term) {
                    let args = egraph.id_to_node(term).args();
                    args.iter().for_each(|&arg| *uses.entry(arg).or_default() += 1);
                    stack.extend(args);
                    found.push(term);
                }
            }
            found.sort();
            for term in found {
                spokesmen.entry(egraph.find(term)).or_insert(term);
            }
        }
        Self {
            egraph,
            leaves,
            sizes,
            uses,
            spokesmen,
            numbers: FxHashMap::default(),
            undefined: Vec::new(),
            last_number,
        }
    }

    /// A step, spelled out as far as its rule reaches.
    pub fn rewrite(&mut self, step: &Step, rules: &RuleSet) -> Rewrite {
        let [from, to] = if [step.from, step.to].iter().all(|&term| self.size(term) <= LINE) {
            [step.from, step.to].map(|term| self.whole(term))
        } else {
            let [taken_apart, built] = step.touched(self.egraph, rules.get(step.rule));
            [(step.from, taken_apart), (step.to, built)]
                .map(|(term, touched)| self.top(term, &touched, &mut (2 * LINE)))
        };
        Rewrite { rule: step.rule, backward: step.backward, from, to }
    }

    /// A term, with as much of it as fits on a line.
    pub fn term(&mut self, term: Id) -> String {
        if self.size(term) <= LINE { self.whole(term) } else { self.body(term, &mut { LINE }) }
    }

    /// The names that were used since the last call, and those that they need.
    pub fn definitions(&mut self) -> Vec<Definition> {
        let mut definitions = Vec::new();
        while let Some(term) = self.undefined.pop() {
            definitions.push((term, Definition { name: self.mention(term), value: self.body(term, &mut { LINE }) }));
        }
        definitions.sort_by_key(|(term, _)| self.numbers[term]);
        definitions.into_iter().map(|(_, definition)| definition).collect()
    }

    fn size(&self, term: Id) -> u32 {
        self.sizes[usize::from(term)]
    }

    fn list(&mut self, term: Id, mut operand: impl FnMut(&mut Self, Id) -> String) -> String {
        let node = self.egraph.id_to_node(term);
        let operands: Vec<String> = node.args().iter().map(|&arg| operand(self, arg)).collect();
        match node.op {
            Op::Swizzle => format!("{}{node}", operands[0]),
            Op::Column => format!("{}[{}]", operands[0], node.imm),
            _ if operands.is_empty() => head(node, self.leaves),
            _ => format!("({node} {})", operands.join(" ")),
        }
    }

    fn whole(&mut self, term: Id) -> String {
        self.list(term, Self::whole)
    }

    /// Spells out the `touched` terms. The rest are values, whatever form they have at the moment.
    fn top(&mut self, term: Id, touched: &[Id], room: &mut u32) -> String {
        if *room > 0 && touched.contains(&term) {
            *room -= 1;
            return self.list(term, |printer, arg| printer.top(arg, touched, room));
        }
        let spokesman = *self.spokesmen.entry(self.egraph.find(term)).or_insert(term);
        self.mention(if self.size(term) <= SMALL { term } else { spokesman })
    }

    fn body(&mut self, term: Id, room: &mut u32) -> String {
        *room = room.saturating_sub(self.egraph.id_to_node(term).args().len() as u32);
        self.list(term, |printer, arg| {
            let is_private = printer.uses.get(&arg) == Some(&1) && !printer.numbers.contains_key(&arg);
            if is_private && *room > 0 { printer.body(arg, room) } else { printer.mention(arg) }
        })
    }

    fn mention(&mut self, term: Id) -> String {
        if self.size(term) <= SMALL {
            return self.whole(term);
        }
        let number = self.numbers.entry(term).or_insert_with(|| {
            self.undefined.push(term);
            self.last_number += 1;
            self.last_number
        });
        format!("${number}")
    }
}
