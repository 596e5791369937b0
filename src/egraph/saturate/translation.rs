//! Applying a chain of matrices to a point without adding a large translation to it early.
//!
//! ```text
//! source:   (V * M) * p
//! cheaper:  V * (M * p)                             rounds each vertex at its distance from the origin
//! added:    V * (M * (p.xyz, 0)) + V * M[3] * p.w   as precise as the source
//! ```
//!
//! In the source, the model's and the camera's translations cancel before a vertex meets them. So the point is split
//! into a direction, which no translation moves, and the origin, which is the same for all vertices. Ordinary rules
//! then take each through the chain. A small world needs none of this.

use egg::Id;
use rustc_hash::FxHashSet;

use super::builder::ClassBuilder;
use super::{ClassData, EGraph};
use crate::ir::{Builder, Freedoms, Mode, Node, Op};

/// Below this, adding a translation moves a vertex by at most 2⁻¹⁷, which no picture shows.
const LARGE_TRANSLATION: f64 = 256.0;

/// What becomes of a match that regroups floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    /// Its right side is added.
    Apply,
    /// It takes a vector through a chain. That pays only once no vector needs the product of the matrices, which
    /// local search does not try, so its right side is also proposed.
    Propose,
    /// It would take a point through a chain. The point is [`split`] instead.
    Split(Transform),
    /// It would undo a split.
    Skip,
}

/// A matrix times a vector, on either side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Transform {
    matrix: Id,
    vector: Id,
    /// The vector is a row, so the translation is the matrix's last row and not its last column.
    on_left: bool,
    mode: Mode,
}

impl Transform {
    pub fn of(egraph: &EGraph, node: &Node) -> Option<Self> {
        let (&[left, right], Op::Fmatmul, false) = (node.args(), node.op, node.ty.is_matrix()) else { return None };
        let on_left = !egraph[left].data.ty().is_matrix();
        let (matrix, vector) = if on_left { (right, left) } else { (left, right) };
        Some(Self { matrix, vector, on_left, mode: node.mode })
    }

    pub fn moves_point(self, egraph: &EGraph) -> bool {
        let vector = &egraph[self.vector].data;
        vector.is_homogeneous && !vector.is_rigid
    }

    fn moves_origin(self, egraph: &EGraph) -> bool {
        let vector = &egraph[self.vector].data;
        let is_rigid = |transform: Self| egraph[transform.vector].data.is_rigid;
        let is_column = vector.shape.op == Op::Column || Self::of(egraph, &vector.shape).is_some_and(is_rigid);
        vector.is_homogeneous && (vector.is_rigid || is_column)
    }

    /// The same transform of another vector of the same size.
    fn node_for(self, builder: &ClassBuilder<'_>, vector: Id) -> Node {
        let operands = if self.on_left { [vector, self.matrix] } else { [self.matrix, vector] };
        let matrix = builder.ty(self.matrix);
        let lanes = if self.on_left { matrix.columns } else { matrix.lanes };
        Node::new(Op::Fmatmul, matrix.scalar().with_lanes(lanes), &operands, self.mode, 0)
    }
}

/// See [`ClassData::is_homogeneous`].
pub(super) fn is_homogeneous(node: &Node, operands: &[&ClassData]) -> bool {
    let lanes = node.ty.lanes;
    if !node.ty.is_float() || node.ty.is_matrix() || lanes < 3 {
        return false;
    }
    let mut vectors = operands.iter().filter(|data| !data.ty().is_scalar() && !data.ty().is_matrix());
    match node.op {
        Op::Vec => operands[operands.len() - 1].facts.constant().map_or(lanes == 4, |last| last.float() != 0.0),
        // Directions stay directions.
        Op::Fmatmul | Op::Fmul | Op::Fneg if vectors.clone().all(|data| data.ty().lanes == lanes) => {
            vectors.any(|data| data.is_homogeneous)
        }
        Op::Fadd if vectors.clone().count() == 2 => vectors.any(|data| data.is_homogeneous),
        _ => lanes == 4,
    }
}

/// How to treat a match at `class`, whose left side has the nodes `root` and, below it, `inner`.
pub(super) fn treatment<'a>(
    egraph: &EGraph,
    class: Id,
    root: &Node,
    mut inner: impl Iterator<Item = &'a Node>,
) -> Treatment {
    let is_careful = egraph.analysis.surroundings.has_large_translations;
    if let Some(transform) = Transform::of(egraph, root) {
        return match inner.find(|node| node.op == Op::Fmatmul) {
            // `P * (V * t)` has the translations cancel first, as the author of `P * (V * M)` asked.
            Some(product) if let Some(first) = Transform::of(egraph, product) => {
                if is_careful && first.moves_origin(egraph) { Treatment::Skip } else { Treatment::Apply }
            }
            Some(chain)
                if is_careful && transform.moves_point(egraph) && may_cancel(egraph, chain, transform.on_left) =>
            {
                Treatment::Split(transform)
            }
            Some(_) => Treatment::Propose,
            None => Treatment::Apply,
        };
    }
    // `A * hi + A * lo`, and a translation that is scaled by `w` only after it has cancelled.
    let stays_whole = |product: &Node| {
        let operands = || product.args().iter().map(|&arg| &egraph[arg].data);
        matches!(product.op, Op::Fmatmul | Op::Fdot)
            && !product.ty.is_matrix()
            && operands().all(|data| data.ty().is_matrix() || data.is_homogeneous)
            && (root.op == Op::Fadd || operands().all(|data| data.is_rigid))
    };
    let combines = is_careful && matches!(root.op, Op::Fadd | Op::Fmul) && !egraph[class].data.is_rigid;
    if combines && inner.any(stays_whole) { Treatment::Skip } else { Treatment::Apply }
}

/// Whether a product of two matrices may hold two large translations that cancel.
fn may_cancel(egraph: &EGraph, product: &Node, on_left: bool) -> bool {
    let nearest = product.args()[usize::from(!on_left)];
    !is_blend(egraph, nearest) && product.args().iter().all(|&matrix| may_translate_far(egraph, matrix, on_left))
}

/// Whether a matrix is a weighted sum that differs from vertex to vertex, as in skinning. The source has then rounded
/// its translation for each vertex already.
fn is_blend(egraph: &EGraph, matrix: Id) -> bool {
    let data = &egraph[matrix].data;
    let is_weighted = |&term: &Id| egraph[term].data.shape.op == Op::Fmul && !egraph[term].data.is_rigid;
    match data.shape.op {
        Op::Ftranspose => is_blend(egraph, data.shape.args()[0]),
        op => op == Op::Fadd && data.shape.args().iter().any(is_weighted),
    }
}

fn may_translate_far(egraph: &EGraph, matrix: Id, in_last_row: bool) -> bool {
    let may_be_large = |class: Id| {
        let values = egraph[class].data.facts.interval();
        values.low <= -LARGE_TRANSLATION || values.high >= LARGE_TRANSLATION
    };
    let last_part = |class: Id| {
        let shape = &egraph[class].data.shape;
        if matches!(shape.op, Op::Vec | Op::Mat) { shape.args()[shape.args().len() - 1] } else { class }
    };
    let shape = &egraph[matrix].data.shape;
    match shape.op {
        Op::Ftranspose => may_translate_far(egraph, shape.args()[0], !in_last_row),
        Op::Mat if in_last_row => shape.args().iter().any(|&column| may_be_large(last_part(column))),
        _ => may_be_large(last_part(matrix)),
    }
}

/// A point's direction, which has 0 for its last lane, and that lane.
fn direction_and_weight(builder: &mut ClassBuilder<'_>, point: Id) -> (Id, Id) {
    let (mut lanes, zero) = (builder.scalars(point), builder.float(builder.ty(point), 0.0));
    let last = lanes.len() - 1;
    let weight = std::mem::replace(&mut lanes[last], zero);
    (builder.vec(&lanes), weight)
}

/// The transform of a point, as that of the origin plus that of its direction.
pub(super) fn split(builder: &mut ClassBuilder<'_>, transform: Transform) -> Id {
    let (direction, weight) = direction_and_weight(builder, transform.vector);
    let ty = builder.ty(direction);
    let origin: Vec<Id> = (1..=ty.lanes).map(|lane| builder.float(ty, f64::from(lane == ty.lanes))).collect();
    let is_one = builder.egraph.find(weight) == builder.egraph.find(origin[origin.len() - 1]);
    let origin = builder.vec(&origin);
    let [direction, origin] = [direction, origin].map(|vector| builder.add(transform.node_for(builder, vector)));
    // The regrouper never opens a rigid sum. Any other needs a mode that keeps it out.
    let closed = transform.mode.withholding(Freedoms::REASSOC);
    let translation = if is_one { origin } else { builder.op(Op::Fmul, &[origin, weight], closed) };
    let mode = if builder.egraph[translation].data.is_rigid { transform.mode } else { closed };
    builder.op(Op::Fadd, &[translation, direction], mode)
}

/// [`split`], if the point's direction goes through the same matrix anyway. A world position is then four additions
/// away from the first step of a chain.
pub(super) fn split_if_shared(builder: &mut ClassBuilder<'_>, transform: Transform) -> Option<Id> {
    let (direction, _) = direction_and_weight(builder, transform.vector);
    builder.egraph.lookup(transform.node_for(builder, direction))?;
    Some(split(builder, transform))
}

/// Among the nodes of a position, each `(V * M) * p` that goes on to another matrix. Its product is a model-view
/// matrix, which other outputs usually want too, and it costs nothing then.
pub(super) fn uses_of_model_view(egraph: &EGraph, inputs: &[(Id, Node)]) -> FxHashSet<Id> {
    let is_product = |&matrix: &Id| egraph[matrix].data.shape.op == Op::Fmatmul;
    let (mut transformed, mut uses) = (FxHashSet::default(), FxHashSet::default());
    for (class, node) in inputs.iter().rev() {
        if let Some(Transform { matrix, vector, .. }) = Transform::of(egraph, node) {
            let is_pair = is_product(&matrix) && !egraph[matrix].data.shape.args().iter().any(is_product);
            uses.extend((is_pair && transformed.contains(class)).then(|| egraph.find(*class)));
            transformed.insert(vector);
        } else if transformed.contains(class) {
            transformed.extend(node.args());
        }
    }
    uses
}
