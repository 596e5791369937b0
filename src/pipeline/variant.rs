//! Other programs that compute the same, for a real driver to choose from.

use crate::ir::Order;

/// One way to optimize. The default is the cost model's choice, and every variant has the same code for `Position`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// What is rewritten.
    pub scope: Scope,
    /// Leaves the position as it stands. A preshader sets this while it weighs the rest.
    pub keeps_position: bool,
    /// Leaves out every step that makes a value live longer, such as moving it out of a loop or a branch.
    pub frugal: bool,
    /// Spells fused forms out, so that the driver has no choice.
    pub fused: bool,
    /// Optimizes the result once more.
    pub repeated: bool,
    /// Leaves every phi as it is: none becomes a select, and no work moves below one.
    pub keeps_phis: bool,
    /// Asks the driver to flatten each branch of at most this many instructions.
    pub flattens: Option<usize>,
    /// Takes another of the programs that cost about the same, by this seed.
    pub jitter: Option<u64>,
    /// The order within blocks.
    pub order: Order,
}

/// What is rewritten besides the position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Each function in which the cost model sees a gain.
    #[default]
    Gains,
    /// Nothing.
    PositionOnly,
    /// Only what must be: undefs get their values.
    Essentials,
    /// Only matrix and vector algebra.
    VectorsOnly,
    /// Every function.
    Everything,
}

impl From<Scope> for Variant {
    fn from(scope: Scope) -> Self {
        Self { scope, ..Self::default() }
    }
}

impl Variant {
    /// Changes whose effect only a driver can tell, those that pay most often first.
    pub const CHANGES: [fn(&mut Self); 12] = [
        |variant| variant.flattens = Some(24),
        |variant| variant.fused = true,
        |variant| variant.order = Order::BreadthFirst,
        |variant| variant.flattens = Some(64),
        |variant| variant.repeated = true,
        |variant| variant.jitter = Some(1),
        |variant| variant.keeps_phis = true,
        |variant| variant.flattens = Some(160),
        |variant| variant.jitter = Some(2),
        |variant| variant.order = Order::Shuffled(1),
        |variant| variant.jitter = Some(3),
        |variant| variant.order = Order::Shuffled(2),
    ];
}
