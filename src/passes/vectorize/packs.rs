//! Which operations share a vector. Every item is in one pack, at first alone.

use smallvec::SmallVec;

use super::flow::{Flow, Id, Lane, Lanes};

/// An operation in a pack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub id: Id,
    /// Its first two operands change places, to line up with the others'.
    pub swapped: bool,
}

impl Member {
    /// Which of its own operands goes into the pack's operand `index`.
    pub fn operand(self, flow: &Flow, index: usize) -> &Lanes {
        &flow[self.id].operands[if self.swapped && index < 2 { 1 - index } else { index }]
    }
}

/// A pack's operations, in the order of its lanes.
pub(super) type Members = SmallVec<[Member; 4]>;

/// A pack goes by the id of its first member.
pub(super) struct Packs<'a> {
    flow: &'a Flow,
    /// For each item, where its first lane is.
    places: Vec<Lane>,
    /// Meaningful only for a pack's id, like `widths`.
    members: Vec<Members>,
    widths: Vec<u8>,
}

impl<'a> Packs<'a> {
    pub fn new(flow: &'a Flow) -> Self {
        Self {
            flow,
            places: flow.ids().map(|source| Lane { source, index: 0 }).collect(),
            members: flow.ids().map(alone).collect(),
            widths: flow.items.iter().map(|item| item.node.ty.lanes).collect(),
        }
    }

    /// The pack that an item is in.
    pub fn of(&self, id: Id) -> Id {
        self.places[id as usize].source
    }

    pub fn members(&self, pack: Id) -> &Members {
        &self.members[pack as usize]
    }

    /// The members' ids.
    pub fn ids(&self, pack: Id) -> impl Iterator<Item = Id> + Clone {
        self.members(pack).iter().map(|member| member.id)
    }

    pub fn width(&self, pack: Id) -> u8 {
        self.widths[pack as usize]
    }

    /// Whether `id` names a pack of several operations.
    pub fn is_shared(&self, id: Id) -> bool {
        self.of(id) == id && self.members(id).len() > 1
    }

    /// Makes one pack of `members`. Their former fellows must be regrouped too.
    pub fn group(&mut self, members: &Members) {
        let (source, mut index) = (members[0].id, 0);
        for member in members {
            self.places[member.id as usize] = Lane { source, index };
            index += self.flow[member.id].node.ty.lanes;
        }
        self.widths[source as usize] = index;
        self.members[source as usize] = members.clone();
    }

    /// Where an item's lane is among the packs.
    pub fn place(&self, lane: Lane) -> Lane {
        let start = self.places[lane.source as usize];
        Lane { index: start.index + lane.index, ..start }
    }

    /// The lanes of packs that a pack reads, operand by operand.
    pub fn operands(&self, pack: Id) -> impl Iterator<Item = Lanes> {
        (0..self.flow[pack].operands.len()).map(move |index| {
            let (members, mut lanes) = (self.members(pack), Lanes::new());
            for member in members {
                let own = member.operand(self.flow, index);
                let count = if members.len() == 1 { own.len() } else { self.flow[member.id].node.ty.lanes.into() };
                (0..count).for_each(|lane| lanes.push(self.place(own[lane.min(own.len() - 1)])));
            }
            lanes
        })
    }

    /// Whether `lanes` are all of one pack, in order.
    pub fn is_whole(&self, lanes: &[Lane]) -> bool {
        let source = lanes[0].source;
        lanes.iter().copied().eq((0..self.width(source)).map(|index| Lane { source, index }))
    }
}

/// A pack of one operation.
pub(super) fn alone(id: Id) -> Members {
    smallvec::smallvec![Member { id, swapped: false }]
}

/// The sources of `lanes`, each once, in order.
pub(super) fn sources(lanes: &[Lane]) -> SmallVec<[Id; 4]> {
    let mut sources = SmallVec::new();
    for lane in lanes {
        if !sources.contains(&lane.source) {
            sources.push(lane.source);
        }
    }
    sources
}
