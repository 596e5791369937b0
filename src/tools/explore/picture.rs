//! An e-graph as a diagram: a box for each class, and a line for each of its nodes.

use egg::Id;
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::proof::canonical;
use super::terms::head;
use crate::egraph::saturate::EGraph;
use crate::ir::Node;
use crate::tools::page::{Arrow, Diagram, Line, Stroke};

/// One e-graph.
#[derive(Clone, Debug)]
pub struct Picture {
    /// What it was for.
    pub title: String,
    /// Its classes, those nearest to the first root first.
    pub diagram: Diagram,
}

/// Draws what `roots` reach, and marks the `chosen` nodes.
pub(super) fn draw(egraph: &EGraph, leaves: &[String], roots: &[Id], chosen: &[(Id, Node)]) -> Diagram {
    let chosen: FxHashSet<Node> = chosen.iter().map(|(_, node)| canonical(egraph, node)).collect();
    let (mut classes, mut diagram) = (IndexSet::new(), Diagram::default());
    for &root in roots {
        classes.insert(egraph.find(root));
        while let Some(&class) = classes.get_index(diagram.boxes.len()) {
            let (number, mut lines) = (diagram.boxes.len(), Vec::new());
            for node in egraph[class].iter().map(|node| canonical(egraph, node)).collect::<IndexSet<Node>>() {
                let marked = chosen.contains(&node);
                let mut text = format!("c{number} = {}", head(&node, leaves));
                for &arg in node.args() {
                    let to = classes.insert_full(arg).0;
                    let stroke = if marked { Stroke::Strong } else { Stroke::Faint };
                    diagram.arrows.push(Arrow { from: (number, lines.len()), to, stroke });
                    text += &format!(" c{to}");
                }
                lines.push(Line { text, marked });
            }
            diagram.boxes.push(lines);
        }
    }
    diagram
}
