//! The graph with its swizzles and `vec`s seen through: who reads which lane of what.

use smallvec::SmallVec;

use super::kin::find_kin;
use super::prices::Prices;
use super::scope::Scope;
use crate::ir::{Function, Node, Op, Point, Value};

/// An operation with more users than this stays alone: each look at its pack would price them all again.
const MAX_USERS: usize = 128;

/// An index into [`Flow::items`].
pub(super) type Id = u32;

/// One lane of an item, or of a pack that goes by its first member's id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub source: Id,
    pub index: u8,
}

/// The lanes of an operand. A matrix counts as its first column.
pub(super) type Lanes = SmallVec<[Lane; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// An operation that may join a pack.
    Packable,
    /// A leaf, or an operation that stays as it is.
    Fixed,
    /// An operation that the rest of the function needs too.
    Settled,
    /// An operand of the skeleton. Its value and node are those that it reads.
    Slot,
}

pub(super) struct Item {
    pub value: Value,
    pub node: Node,
    pub role: Role,
    pub operands: SmallVec<[Lanes; 2]>,
    /// The items that read it, each once.
    pub users: SmallVec<[Id; 4]>,
    /// See [`Kin`](super::kin::Kin).
    pub family: u64,
    /// It is a uniform as loaded, or a modifier on one.
    pub uniform: bool,
    /// The longest chain of operations above it.
    pub depth: u32,
    /// The first place at which it can be computed.
    pub ready: Point,
    /// The last one.
    pub deadline: Point,
    /// Where it is likely to be scheduled.
    pub home: Point,
}

/// Operations after their operands, then the slots in their order.
pub(super) struct Flow {
    pub items: Vec<Item>,
}

impl Flow {
    pub fn new(function: &Function, scope: &Scope<'_>, prices: Prices<'_>) -> Self {
        let (graph, values) = (&function.graph, scope.values(function));
        let kin = find_kin(graph, &values);
        let mut flow = Self { items: Vec::with_capacity(values.len() + scope.slots.len()) };
        let mut lanes_of = vec![Lanes::new(); graph.len()];
        for value in values {
            let node = graph[value];
            let operands = node.args().iter().map(|&arg| &lanes_of[usize::from(arg)]);
            lanes_of[usize::from(value)] = if let Some(picked) = node.swizzle() {
                picked.iter().map(|&lane| lanes_of[usize::from(node.args()[0])][usize::from(lane)]).collect()
            } else if node.op == Op::Vec {
                operands.flatten().copied().collect()
            } else {
                let role = match scope.is_settled(value) {
                    true => Role::Settled,
                    false if prices.can_pack(graph, &node) => Role::Packable,
                    false => Role::Fixed,
                };
                let source = flow.push(scope, value, node, role, operands.cloned().collect());
                let uniform = match node.op {
                    Op::Column | Op::Fneg | Op::Fabs => flow[flow[source].operands[0][0].source].uniform,
                    _ => function.leaf_index(value).is_some_and(|leaf| function.leaves[leaf].uniform),
                };
                let item = &mut flow.items[source as usize];
                item.uniform = uniform;
                item.family = kin[usize::from(value)].family;
                item.ready = scope.cfg.later(item.ready, scope.earliest(function, value));
                (0..node.ty.lanes).map(|index| Lane { source, index }).collect()
            };
        }
        for &slot in scope.slots {
            let value = function[slot];
            let operands = std::iter::once(lanes_of[usize::from(value)].clone()).collect();
            let id = flow.push(scope, value, graph[value], Role::Slot, operands);
            let (item, point) = (&mut flow.items[id as usize], function.use_point(slot));
            (item.deadline, item.home) = (point, point);
        }
        let crowded = flow.items.iter_mut().filter(|item| item.role == Role::Packable && item.users.len() > MAX_USERS);
        crowded.for_each(|item| item.role = Role::Fixed);
        flow.find_homes(function, scope);
        flow
    }

    fn push(&mut self, scope: &Scope<'_>, value: Value, node: Node, role: Role, operands: SmallVec<[Lanes; 2]>) -> Id {
        let (id, start) = (self.items.len() as Id, Point::default());
        let (mut depth, mut ready) = (0, start);
        for lane in operands.iter().flatten() {
            let source = &mut self.items[lane.source as usize];
            if source.users.last() != Some(&id) {
                source.users.push(id);
                (depth, ready) = (depth.max(source.depth + 1), scope.cfg.later(ready, source.ready));
            }
        }
        let users = SmallVec::new();
        self.items.push(Item {
            value,
            node,
            role,
            operands,
            users,
            family: 0,
            uniform: false,
            depth,
            ready,
            deadline: start,
            home: start,
        });
        id
    }

    fn find_homes(&mut self, function: &Function, scope: &Scope<'_>) {
        for index in (0..self.items.len()).rev() {
            let item = &self.items[index];
            let uses = item.users.iter().map(|&user| (self[user].deadline, self[user].home));
            let (deadline, home) = if item.node.op.is_leaf() && item.role != Role::Slot {
                (item.ready, item.ready)
            } else if let Some((deadline, last)) =
                uses.reduce(|a, b| (scope.cfg.meet(a.0, b.0), scope.cfg.meet(a.1, b.1)))
            {
                let origin = scope.origin(function, item.value);
                (deadline, origin.filter(|origin| scope.cfg.dominates(origin.block, last.block)).unwrap_or(last))
            } else {
                continue;
            };
            (self.items[index].deadline, self.items[index].home) = (deadline, home);
        }
    }

    pub fn ids(&self) -> std::ops::Range<Id> {
        0..self.items.len() as Id
    }
}

impl std::ops::Index<Id> for Flow {
    type Output = Item;

    fn index(&self, id: Id) -> &Item {
        &self.items[id as usize]
    }
}
