//! Settings that go on top of earlier ones: the defaults, each file from the oldest ancestor on, and its stage's table.

use super::stand_ins::stand_in;
use super::{CostKey, Model, Objective, Price};
use crate::ir::Op;

/// What one key of a file does to a model.
pub(super) type Change = Box<dyn Fn(&mut Model)>;

/// The settings of a file's top level, or of one stage's table.
#[derive(Default)]
pub(super) struct Layer {
    pub changes: Vec<Change>,
    /// In the order of [`Objective::ALL`].
    pub tables: [PriceTable; 3],
}

#[derive(Default)]
pub(super) struct PriceTable {
    pub fallback: Option<f64>,
    pub prices: Vec<(CostKey, f64)>,
}

impl Layer {
    pub fn set(&mut self, change: impl Fn(&mut Model) + 'static) {
        self.changes.push(Box::new(change));
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.tables.iter().all(|table| table.fallback.is_none() && table.prices.is_empty())
    }
}

/// The model that these layers describe. A later layer wins.
pub(super) fn flatten(layers: &[&Layer]) -> Model {
    let mut model = Model { prices: vec![Price::default(); CostKey::COUNT], ..Model::default() };
    layers.iter().flat_map(|layer| &layer.changes).for_each(|change| change(&mut model));
    let tables = |objective: Objective| layers.iter().map(move |layer| &layer.tables[objective as usize]);
    let listed = |objective| tables(objective).flat_map(|table| table.prices.iter().copied());
    let fallback = |objective| tables(objective).filter_map(|table| table.fallback).next_back().unwrap_or(1.0);
    for objective in Objective::ALL {
        let fallback = fallback(objective);
        for key in CostKey::priced() {
            let price = &mut model.prices[key.index()];
            let instructions = if objective == Objective::Instructions { 1.0 } else { price.instructions };
            *price.under_mut(objective) = fallback * instructions;
        }
        listed(objective).for_each(|(key, price)| *model.prices[key.index()].under_mut(objective) = price);
    }
    for key in Op::ALL.iter().map(|&op| CostKey::Op(op)) {
        if let Some(derived) = model.derived_price(key) {
            model.prices[key.index()] = derived;
        }
    }
    // These keys have a price that follows from others. A table's own replaces it, and instructions carry the rest along.
    for objective in Objective::ALL {
        for (key, figure) in listed(objective) {
            match key {
                CostKey::Sized(op, bits) => model.price_size(op, bits),
                CostKey::Op(op) if !stand_in(op).is_empty() => {}
                _ => continue,
            }
            let price = &mut model.prices[key.index()];
            *price.under_mut(objective) = figure;
            if objective == Objective::Instructions {
                (price.cycles, price.size) = (figure * fallback(Objective::Cycles), figure * fallback(Objective::Size));
            }
        }
    }
    model
}
