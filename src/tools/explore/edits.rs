//! What an e-graph changed, as a list of edits to the source: each with its saving, its place and its rules.

use egg::Id;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::difference::Difference;
use super::infix::Infix;
use super::source::Located;
use super::terms::{Definition, head};
use super::watch::{Cost, Pricer};
use crate::ir::{Block, BlockId, Builder, Function, Leaf, LineId, Node, Op, Value};
use crate::tools::page::{Arrow, Diagram, Line, Stroke};

/// About as many operations as fit on a line. The rest of an expression is left out.
const MAX_SPELLED: u32 = 16;
/// An operand with no name is spelled out if it has at most this many operations, and else gets one such as `t1`.
const MAX_OPERAND: u32 = 2;
/// The operations that are shown of such an operand where its name is explained.
const MAX_OUTLINED: u32 = 5;
/// The most operations in one box of a diagram, and the most boxes of one edit.
const MAX_BOXED: u32 = 3;
const MAX_BOXES: usize = 10;
/// The most expressions of one edit that are kept. None follows once there are this many made-up names.
const MAX_EXPRESSIONS: usize = 3;
const MAX_MADE_UP: usize = 3;

/// One change to a shader's arithmetic.
#[derive(Clone, Debug, Serialize)]
pub struct Edit {
    /// What it saves beyond what a driver does anyway, when it is priced apart from the code around it.
    pub saving: Cost,
    /// The source line of its first expression, if the shader has line numbers.
    pub line: Option<u32>,
    #[serde(skip)]
    pub(super) line_id: LineId,
    /// The first few of the expressions that change together.
    pub expressions: Vec<Expression>,
    /// The start of each operand that has no name in the source, and got one here.
    pub operands: Vec<Definition>,
    /// How many expressions there are in all. Each lane of a vector can be one.
    pub count: usize,
    /// The rules that it takes.
    pub rules: Vec<&'static str>,
    /// Its first expression, before and after, as a graph.
    #[serde(skip)]
    pub diagram: Diagram,
}

/// A value that is computed in another way.
#[derive(Clone, Debug, Serialize)]
pub struct Expression {
    /// The variable that the source stores it in.
    pub name: Option<String>,
    /// The old way, in infix notation.
    pub before: String,
    /// The new way.
    pub after: String,
}

/// Describes the edits of one e-graph.
pub(super) struct Describer<'a> {
    pub difference: Difference<'a>,
    pub function: &'a Function,
    pub source: &'a Located,
    pub pricer: &'a Pricer<'a>,
}

/// The operands of one edit that got a made-up name.
type Unnamed = IndexSet<Id>;

fn left_out(_: Id) -> Infix {
    Infix::atom("...")
}

fn made_up(index: usize) -> String {
    format!("t{}", index + 1)
}

impl Describer<'_> {
    /// The lanes of one operation in the source make one edit, if the same rules changed them.
    pub fn edits(&self) -> Vec<Edit> {
        let mut merged = IndexMap::<_, Edit>::new();
        for (number, sites) in self.difference.groups().into_iter().enumerate() {
            let edit = self.edit(&sites);
            let operation = self.source.origins.get(&sites[0]).map(|origin| origin.tag).ok_or(number);
            match merged.get_mut(&(operation, edit.rules.clone())) {
                Some(first) => (first.saving, first.count) = (first.saving + edit.saving, first.count + edit.count),
                None if edit.rules.is_empty() => {}
                None => _ = merged.insert((operation, edit.rules.clone()), edit),
            }
        }
        merged.into_values().collect()
    }

    fn edit(&self, sites: &[Id]) -> Edit {
        let (mut unnamed, mut expressions) = (Unnamed::new(), Vec::new());
        for &site in sites.iter().take(MAX_EXPRESSIONS) {
            let before = self.spell(site, &mut { MAX_SPELLED }, &mut unnamed, &mut left_out).text;
            let after = match self.difference.successor(site) {
                Some(successor) => self.spell(successor, &mut { MAX_SPELLED }, &mut unnamed, &mut left_out).text,
                None => self.mention(site, &mut unnamed).text,
            };
            expressions.push(Expression { name: self.source.names.get(&site).cloned(), before, after });
            if unnamed.len() >= MAX_MADE_UP {
                break;
            }
        }
        let define =
            |(at, &class)| Definition { name: made_up(at), value: self.outline(class, &mut { MAX_OUTLINED }).0.text };
        let operands = unnamed.iter().enumerate().map(define).collect();
        let successors: Vec<Id> = sites.iter().filter_map(|&site| self.difference.successor(site)).collect();
        Edit {
            saving: self.cost(sites) - self.cost(&successors),
            line: None,
            line_id: self.source.origins.get(&sites[0]).map(|origin| origin.line).unwrap_or_default(),
            expressions,
            operands,
            count: sites.len(),
            rules: self.difference.rules(sites),
            diagram: self.diagram(sites[0], &mut unnamed),
        }
    }

    fn node(&self, term: Id) -> &Node {
        self.difference.egraph.id_to_node(term)
    }

    /// A term down to the shared values, or until `room` runs out. `beyond` stands in for each operand past that.
    fn spell(&self, term: Id, room: &mut u32, unnamed: &mut Unnamed, beyond: &mut dyn FnMut(Id) -> Infix) -> Infix {
        let node = self.node(term);
        if node.op.is_leaf() {
            return Infix::atom(head(node, &self.source.leaves));
        } else if *room == 0 {
            return beyond(term);
        }
        *room -= 1;
        let operand = |&operand: &Id| match self.difference.is_shared(operand) {
            true => self.mention(operand, unnamed),
            false => self.spell(operand, room, unnamed, beyond),
        };
        Infix::apply(node, node.args().iter().map(operand).collect())
    }

    /// A shared value, which reads the same before and after.
    fn mention(&self, term: Id, unnamed: &mut Unnamed) -> Infix {
        match self.outline(term, &mut { MAX_OPERAND }) {
            (whole, true) => whole,
            _ => Infix::atom(made_up(unnamed.insert_full(self.difference.egraph.find(term)).0)),
        }
    }

    /// A value as the old program had it, down to names or until `room` runs out; and whether that is all of it.
    fn outline(&self, term: Id, room: &mut u32) -> (Infix, bool) {
        let class = self.difference.egraph.find(term);
        let [old, new] = self.difference.terms.each_ref().map(|terms| terms.get(&class).map(|&term| self.node(term)));
        let node = new.filter(|node| node.op.is_leaf()).or(old).unwrap_or(self.node(term));
        if node.op.is_leaf() {
            return (Infix::atom(head(node, &self.source.leaves)), true);
        } else if let Some(name) = self.difference.terms[0].get(&class).and_then(|old| self.source.names.get(old)) {
            return (Infix::atom(name), true);
        }
        // A lane or a negation of a leaf takes hardly any space.
        let is_slight = matches!(node.op, Op::Swizzle | Op::Fneg | Op::Ineg) && self.node(node.args()[0]).op.is_leaf();
        let Some(left) = room.checked_sub(u32::from(!is_slight)) else { return (left_out(term), false) };
        *room = left;
        let (operands, are_whole): (_, Vec<bool>) =
            node.args().iter().map(|&operand| self.outline(operand, room)).unzip();
        (Infix::apply(node, operands), !are_whole.contains(&false))
    }

    /// The cost of some terms, with the shared values under them as inputs.
    fn cost(&self, tops: &[Id]) -> Cost {
        let (egraph, mut function) = (self.difference.egraph, Function::default());
        function.stage = self.function.stage;
        function.blocks.push(Block::default());
        let (mut values, mut inputs) = (FxHashMap::<Id, Value>::default(), FxHashMap::<Id, Value>::default());
        for term in self.difference.own_terms(tops.iter().copied()) {
            let mut input = |function: &mut Function, class: Id| {
                let node = self.difference.terms[1].get(&class).map_or(self.node(term), |&term| self.node(term));
                *inputs.entry(class).or_insert_with(|| match node.op {
                    Op::Const | Op::Undef => function.graph.add(*node),
                    Op::Input => function.add_leaf(node.ty, self.function.leaves[node.imm as usize].clone()),
                    _ => function
                        .add_leaf(node.ty, Leaf { uniform: egraph[class].data.facts.is_uniform(), ..Leaf::default() }),
                })
            };
            let mut node = self.node(term).map(|operand| match self.difference.is_shared(operand) {
                true => input(&mut function, egraph.find(operand)),
                false => values[&operand],
            });
            node.imm = if node.guard().is_some() { Node::guarded_by(BlockId(0)) } else { node.imm };
            let value =
                if node.op.is_leaf() { input(&mut function, egraph.find(term)) } else { function.graph.add(node) };
            values.insert(term, value);
        }
        self.pricer.alone(&mut function, &[tops.iter().map(|top| values[top]).collect()])[0]
    }

    /// A box for the site with its two forms, and further boxes for what does not fit in it. The new form is marked.
    fn diagram(&self, site: Id, unnamed: &mut Unnamed) -> Diagram {
        let (mut diagram, mut drawn) =
            (Diagram { sideways: true, ..Diagram::default() }, IndexSet::from([(site, false)]));
        while let Some(&(term, is_new)) = drawn.get_index(diagram.boxes.len()) {
            let (number, mut lines) = (diagram.boxes.len(), Vec::new());
            let forms = [(Some(term), is_new)]
                .into_iter()
                .chain((number == 0).then(|| (self.difference.successor(site), true)));
            for (form, marked) in forms {
                let mut refer = |operand| {
                    if drawn.len() == MAX_BOXES && !drawn.contains(&(operand, marked)) {
                        return left_out(operand);
                    }
                    let (to, stroke) =
                        (drawn.insert_full((operand, marked)).0, if marked { Stroke::Strong } else { Stroke::Faint });
                    diagram.arrows.push(Arrow { from: (number, lines.len()), to, stroke });
                    Infix::atom(format!("#{to}"))
                };
                let text = match form {
                    Some(form) => self.spell(form, &mut { MAX_BOXED }, unnamed, &mut refer).text,
                    None => self.mention(site, unnamed).text,
                };
                lines.push(Line { text: if number == 0 { text } else { format!("#{number} = {text}") }, marked });
            }
            diagram.boxes.push(lines);
        }
        diagram
    }
}
