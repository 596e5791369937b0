//! Reading values from lanes that an earlier call has packed, instead of computing them again.
//!
//! ```text
//! settled:  t = frsq v.xy                  settled:  t = frsq v.xy
//! own:      u = frsq v.y; store u    =>    own:      store t.y
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::scope::Scope;
use crate::ir::{Builder, Function, Graph, Node, Op, Point, Properties, Swizzle, Value};

/// Equal for lanes that compute the same. The low bit says that it is negated.
type Number = usize;

pub(super) fn reuse_settled(function: &mut Function, scope: &Scope<'_>) {
    if scope.settled_values.is_empty() {
        return;
    }
    let (graph, own) = (&function.graph, scope.values(function));
    let mut numbering = Numbering { known: FxHashMap::default(), lanes: vec![SmallVec::new(); graph.len()] };
    let (mut places, mut ready) = (FxHashMap::<Number, (Value, u8)>::default(), vec![Point::default(); graph.len()]);
    for &value in &scope.settled_values {
        let (node, earliest) = (&graph[value], scope.earliest(function, value));
        ready[usize::from(value)] =
            node.args().iter().fold(earliest, |point, &arg| scope.cfg.later(point, ready[usize::from(arg)]));
        for (&number, lane) in numbering.add(graph, value).iter().zip(0..).filter(|_| is_work(node)) {
            places.entry(number).or_insert((value, lane));
        }
    }
    let deadlines = find_deadlines(function, scope, &own);
    function.rewrite(scope.slots, |graph, old, node| {
        if scope.is_settled(old) {
            return old;
        }
        let found: Option<SmallVec<[_; 4]>> = numbering.add(graph, old).iter().map(|lane| places.get(lane)).collect();
        let is_in_time = |source: Value| {
            deadlines[usize::from(old)].is_some_and(|deadline| scope.cfg.precedes(ready[usize::from(source)], deadline))
        };
        match found.filter(|found| is_work(&node) && found.iter().all(|place| place.0 == found[0].0)) {
            Some(found) if is_in_time(found[0].0) => {
                graph.swizzle(found[0].0, &found.iter().map(|place| place.1).collect::<Swizzle>())
            }
            _ => graph.add(node),
        }
    });
}

fn is_work(node: &Node) -> bool {
    !node.op.has(Properties::STRUCTURE) && !node.ty.is_matrix()
}

/// By index, the last place at which each of `values` can be computed.
fn find_deadlines(function: &Function, scope: &Scope<'_>, values: &[Value]) -> Vec<Option<Point>> {
    let mut deadlines: Vec<Option<Point>> = vec![None; function.graph.len()];
    let need = |deadline: &mut Option<Point>, point: Point| {
        *deadline = Some(deadline.map_or(point, |old| scope.cfg.meet(old, point)))
    };
    scope.slots.iter().for_each(|&slot| need(&mut deadlines[usize::from(function[slot])], function.use_point(slot)));
    for &value in values.iter().rev() {
        let point = deadlines[usize::from(value)].unwrap_or_default();
        function.graph[value].args().iter().for_each(|&arg| need(&mut deadlines[usize::from(arg)], point));
    }
    deadlines
}

/// Value numbering, lane by lane.
struct Numbering {
    /// By an operation without its operands, their numbers, and the lane.
    known: FxHashMap<(Node, SmallVec<[Number; 4]>, usize), Number>,
    /// By index.
    lanes: Vec<SmallVec<[Number; 4]>>,
}

impl Numbering {
    /// Numbers a value whose operands are numbered.
    fn add(&mut self, graph: &Graph, value: Value) -> &[Number] {
        let (node, known) = (&graph[value], &mut self.known);
        let operands = node.args().iter().map(|&arg| &self.lanes[usize::from(arg)]);
        let mut number = |ty, operands, lane| {
            let next = 2 * known.len();
            *known.entry((Node::new(node.op, ty, &[], node.mode, node.imm), operands, lane)).or_insert(next)
        };
        let lane = |index: usize| {
            if !node.op.is_lanewise() {
                return number(node.ty, operands.clone().flatten().copied().collect(), index);
            }
            let mut read: SmallVec<[Number; 4]> = operands.clone().map(|lanes| lanes[index % lanes.len()]).collect();
            // Fusing moves a product's sign onto a factor.
            let is_signed = matches!(node.op, Op::Fmul | Op::Fneg);
            let sign = read.iter().fold(0, |sign, number| sign ^ number) & usize::from(is_signed);
            read.iter_mut().for_each(|number| *number &= !usize::from(is_signed));
            if node.op.has(Properties::COMMUTATIVE) {
                read[..2].sort_unstable();
            }
            if node.op == Op::Fneg { read[0] | (sign ^ 1) } else { number(node.ty.scalar(), read, 0) | sign }
        };
        self.lanes[usize::from(value)] = match node.swizzle() {
            Some(picks) => {
                picks.iter().map(|&pick| self.lanes[usize::from(node.args()[0])][usize::from(pick)]).collect()
            }
            None if node.op == Op::Vec => operands.clone().flatten().copied().collect(),
            None => (0..node.ty.size()).map(lane).collect(),
        };
        &self.lanes[usize::from(value)]
    }
}
