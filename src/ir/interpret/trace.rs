//! What a run shows to the outside.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::memory::{CELL_BYTES, Cells, Place, World};
use super::samples::Inputs;
use crate::ir::{Lanes, Op, Scalar, Space};

/// What a run showed to the outside.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The effects in their order, and last the return or the discard, if the run got there.
    pub events: Vec<Event>,
    /// The first guarded operation that ran on operands for which its behaviour is undefined.
    pub trapped: Option<Op>,
    /// Whether a guarded operation met an undefined operand, so that another run may well trap.
    pub(super) gambled: bool,
    pub(super) ending: Option<Ending>,
    pub(super) steps: usize,
}

impl Trace {
    /// For each output variable that was written, its scalars up to the last such one, when the run ended.
    #[cfg(feature = "internals")]
    pub fn outputs(&self) -> Vec<Lanes> {
        let (mut outputs, world) = (BTreeMap::<u64, Lanes>::new(), &mut World::new(Inputs::default(), true));
        let Some(Event { memory, .. }) = self.events.last() else { return Vec::new() };
        for place in memory.stored().filter(|place| place.space == Space::Output) {
            let (lanes, index) = (outputs.entry(place.root).or_default(), (place.offset / CELL_BYTES) as usize);
            lanes.resize(lanes.len().max(index + 1), None);
            lanes[index] = memory.read(place, world);
        }
        outputs.into_values().collect()
    }
}

/// Why a run is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// It returned, or was discarded.
    Finished,
    /// It branched on an undefined value, or stored out of bounds. Nothing after that is determined.
    Undefined,
    /// It used up its steps.
    Exhausted,
}

/// An effect that must happen in both programs, in the same order.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// What listings call it.
    pub name: Cow<'static, str>,
    /// Tells it from effects that do something else, or to another place.
    pub(super) identity: u64,
    /// The lanes of all its operands, and of what they point to. `None` is undefined, or not written.
    pub lanes: Lanes,
    /// For a store that may skip lanes, those that it writes.
    pub(super) write_mask: u16,
    /// All that has been stored so far in the memory that others can read from here on.
    pub(super) memory: Cells,
}

/// One scalar that an event shows.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spot {
    Lane(usize),
    Memory(Place),
}

impl Event {
    /// Whether `other` is this effect, whatever the values. It may write fewer lanes.
    pub(super) fn is_matched_by(&self, other: &Self) -> bool {
        (self.identity, self.lanes.len()) == (other.identity, other.lanes.len())
            && other.write_mask & !self.write_mask == 0
    }

    /// Where it might differ from a matching event.
    pub(super) fn spots(&self, other: &Self) -> impl Iterator<Item = Spot> + use<> {
        let mut places: Vec<_> = self.memory.stored().chain(other.memory.stored()).collect();
        places.sort_by_key(|place| (place.root, place.offset, place.ty));
        places.dedup();
        (0..self.lanes.len()).map(Spot::Lane).chain(places.into_iter().map(Spot::Memory))
    }

    pub(super) fn value(&self, spot: Spot, world: &mut World) -> Option<Scalar> {
        match spot {
            Spot::Lane(lane) => self.lanes[lane],
            Spot::Memory(place) => self.memory.read(place, world),
        }
    }
}
