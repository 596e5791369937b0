//! Writing the chosen packs into the graph.

use smallvec::SmallVec;

use super::flow::{Flow, Id, Lane, Role};
use super::order::Order;
use super::packs::Packs;
use crate::ir::{Builder, Function, Graph, Node, Slot, Swizzle, Value};

pub(super) fn rebuild(function: &mut Function, slots: &[Slot], flow: &Flow, packs: &Packs<'_>, order: &Order) {
    let mut sequence: Vec<Id> = flow.ids().filter(|&id| packs.of(id) == id).collect();
    sequence.sort_by_key(|&pack| order.rank(pack).level);
    let mut values: Vec<Value> = flow.items.iter().map(|item| item.value).collect();
    for pack in sequence {
        let (item, graph) = (&flow[pack], &mut function.graph);
        if item.operands.is_empty() || item.role == Role::Settled {
            continue;
        }
        let args: SmallVec<[Value; 4]> = packs.operands(pack).map(|lanes| gather(graph, &values, &lanes)).collect();
        let Node { op, ty, mode, imm, .. } = item.node;
        let value = match item.role {
            Role::Slot => args[0],
            _ => graph.add(Node::new(op, ty.with_lanes(packs.width(pack)), &args, mode, imm)),
        };
        values[pack as usize] = value;
        for id in packs.ids(pack) {
            if let Some(origin) = function.origin(flow[id].value) {
                function.set_origin(value, origin);
            }
            if item.role != Role::Slot {
                function.note_successor(flow[id].value, value, packs.place(Lane { source: id, index: 0 }).index);
            }
        }
    }
    // The slots are the last items.
    function.assign(slots, &values[values.len() - slots.len()..]);
}

fn gather(graph: &mut Graph, values: &[Value], lanes: &[Lane]) -> Value {
    let source = |lane: &Lane| values[lane.source as usize];
    if lanes.iter().all(|lane| lane.source == lanes[0].source) {
        return graph.swizzle(source(&lanes[0]), &lanes.iter().map(|lane| lane.index).collect::<Swizzle>());
    }
    let scalars: SmallVec<[Value; 4]> = lanes.iter().map(|lane| graph.lane(source(lane), lane.index)).collect();
    graph.vec(&scalars)
}
