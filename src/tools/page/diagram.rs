//! Boxes and arrows, as Graphviz's DOT or as SVG laid out by layout-rs.

use std::fmt::Write;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{self, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use maud::{Markup, html};

use crate::diagnostic::printable;

/// In pixels, for the style sheet's monospaced font.
const LETTER_WIDTH: f64 = 7.9;
const LINE_HEIGHT: f64 = 20.0;
const PADDING: f64 = 7.0;

/// A directed graph whose boxes hold lines of text.
#[derive(Clone, Debug, Default)]
pub struct Diagram {
    /// Each box's lines; at least one.
    pub boxes: Vec<Vec<Line>>,
    /// The arrows.
    pub arrows: Vec<Arrow>,
    /// Whether arrows point right rather than down.
    pub sideways: bool,
}

/// One line of a box.
#[derive(Clone, Debug)]
pub struct Line {
    /// What it says.
    pub text: String,
    /// Whether it stands out.
    pub marked: bool,
}

/// An arrow from a line of one box to another box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrow {
    /// The box and the line.
    pub from: (usize, usize),
    /// The box.
    pub to: usize,
    /// How it is drawn.
    pub stroke: Stroke,
}

/// How an arrow is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stroke {
    /// Thin and grey.
    Faint,
    /// Thick and blue.
    Strong,
    /// Dashed and red, with a head at each end.
    Opposed,
}

impl Diagram {
    /// Its first boxes, and the arrows between them.
    pub fn first(&self, count: usize) -> Self {
        let arrows = self.arrows.iter().copied().filter(|arrow| arrow.from.0.max(arrow.to) < count).collect();
        Self { boxes: self.boxes.iter().take(count).cloned().collect(), arrows, sideways: self.sideways }
    }

    /// Adds another diagram beside it.
    pub fn append(&mut self, other: &Self) {
        let start = self.boxes.len();
        let moved = |&Arrow { from, to, stroke }| Arrow { from: (start + from.0, from.1), to: start + to, stroke };
        self.arrows.extend(other.arrows.iter().map(moved));
        self.boxes.extend_from_slice(&other.boxes);
    }

    /// The diagram in DOT. A box of several lines is a cluster of nodes.
    pub fn to_dot(&self) -> String {
        let direction = if self.sideways { "LR" } else { "TB" };
        let mut dot = format!("digraph {{\n  compound=true\n  rankdir={direction}\n  node [shape=box]\n");
        // Sideways, Graphviz stacks what is not connected from the bottom up.
        let mut boxes = Vec::from_iter(self.boxes.iter().enumerate());
        if self.sideways {
            boxes.reverse();
        }
        for (number, lines) in boxes {
            let mut nodes = String::new();
            for (at, line) in lines.iter().enumerate() {
                let fill = if line.marked { ", style=filled, fillcolor=\"#cfe6ff\"" } else { "" };
                _ = writeln!(nodes, "  n{number}_{at} [label=\"{}\"{fill}]", dot_text(&line.text));
            }
            dot += &if lines.len() > 1 { format!("  subgraph cluster_{number} {{\n{nodes}  }}\n") } else { nodes };
        }
        for &Arrow { from: (from, line), to, stroke } in &self.arrows {
            let style = match stroke {
                Stroke::Faint => "color=\"#9aa5b5\"",
                Stroke::Strong => "color=\"#1f66b3\", penwidth=2",
                Stroke::Opposed => "color=\"#c2452d\", style=dashed, dir=both",
            };
            let head = if self.boxes[to].len() > 1 && from != to { format!(", lhead=cluster_{to}") } else { "".into() };
            _ = writeln!(dot, "  n{from}_{line} -> n{to}_0 [{style}{head}]");
        }
        dot + "}\n"
    }

    /// The diagram as SVG for a page. The layout takes time cubic in the number of boxes: keep to about a hundred.
    pub(super) fn to_svg(&self) -> String {
        let orientation = if self.sideways { Orientation::LeftToRight } else { Orientation::TopToBottom };
        let mut graph = VisualGraph::new(orientation);
        let element = |lines| Element::create(ShapeKind::new_box(""), StyleAttr::simple(), orientation, size(lines));
        let handles: Vec<_> = self.boxes.iter().map(|lines| graph.add_node(element(lines))).collect();
        // Arrows join whole boxes here, so the strongest of each bundle stands for it.
        let mut arrows: Vec<_> = self.arrows.iter().map(|arrow| (arrow.from.0, arrow.to, arrow.stroke)).collect();
        arrows.sort_by_key(|&(from, to, stroke)| (from, to, std::cmp::Reverse(stroke)));
        arrows.dedup_by_key(|&mut (from, to, _)| (from, to));
        for (from, to, stroke) in arrows {
            let mut arrow = shapes::Arrow { properties: Some(format!("{stroke:?}").to_lowercase()), ..<_>::default() };
            if stroke == Stroke::Opposed {
                arrow.start = arrow.end;
            }
            graph.add_edge(arrow, handles[from], handles[to]);
        }
        let mut curves = Curves::default();
        graph.do_it(false, false, false, &mut curves);

        let corners = || graph.iter_nodes().map(|handle| graph.pos(handle).bbox(true).1);
        let extent = |along: fn(Point) -> f64| corners().map(along).fold(0.0, f64::max).ceil();
        let svg = html! {
            svg.diagram width=(extent(|corner| corner.x)) height=(extent(|corner| corner.y)) role="img" {
                marker #head viewBox="0 0 10 8" refX="10" refY="4" markerWidth="10" markerHeight="8"
                    markerUnits="userSpaceOnUse" orient="auto-start-reverse" {
                    polygon points="0 0, 10 4, 0 8" fill="context-stroke" {}
                }
                @for curve in &curves.0 { (curve) }
                @for (lines, &handle) in self.boxes.iter().zip(&handles) { (draw_box(lines, graph.pos(handle).bbox(false).0)) }
            }
        };
        svg.into_string()
    }
}

/// Graphviz reads backslashes and character entities inside a label.
fn dot_text(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

fn size(lines: &[Line]) -> Point {
    let letters = lines.iter().map(|line| printable(&line.text).chars().count()).max().unwrap_or(0);
    Point::new((letters as f64 * LETTER_WIDTH + 2.0 * PADDING).ceil(), lines.len() as f64 * LINE_HEIGHT)
}

fn draw_box(lines: &[Line], corner: Point) -> Markup {
    let size = size(lines);
    html! {
        g transform={ "translate(" (corner.x.round()) " " (corner.y.round()) ")" } {
            rect width=(size.x) height=(size.y) {}
            @for (line, top) in lines.iter().zip((0..).map(|at| f64::from(at) * LINE_HEIGHT)) {
                @if line.marked { rect.marked x="1" y=(top + 1.0) width=(size.x - 2.0) height=(LINE_HEIGHT - 2.0) {} }
                text x=(PADDING) y=(top + LINE_HEIGHT / 2.0) dominant-baseline="central" { (printable(&line.text)) }
            }
        }
    }
}

/// Takes only the arrows from the layout: its own boxes cannot mark one line.
#[derive(Default)]
struct Curves(Vec<Markup>);

impl RenderBackend for Curves {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        (at_start, at_end): (bool, bool),
        _: &StyleAttr,
        class: Option<String>,
        _: &str,
    ) {
        let mut curve = String::new();
        for (index, (first, second)) in path.iter().enumerate() {
            let (lead, between) = [("M", "C"), ("", ""), ("S", "")][index.min(2)];
            _ = write!(curve, "{lead}{:.0} {:.0} {between}{:.0} {:.0} ", first.x, first.y, second.x, second.y);
        }
        let head = |wanted: bool| wanted.then_some("url(#head)");
        self.0.push(html! { path class=[class] d=(curve) marker-start=[head(at_start)] marker-end=[head(at_end)] {} });
    }

    fn draw_rect(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {}

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
