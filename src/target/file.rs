//! Reading one model file. Each key is checked where it stands, so that an error has a line.

use std::ops::Range;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::{CostKey, Features, Model, Objective, Price, STAGES};
use crate::diagnostic::Diagnostic;
use crate::ir::Op;

/// The format that this release reads and writes.
pub(super) const VERSION: i64 = 1;

/// By about this share a rewrite moves the count of most drivers, either way.
const USUAL_MARGIN: f64 = 0.01;

/// Edits within which a known key is suggested. Past this it is another word.
const MAX_TYPOS: usize = 3;

/// The keys that the top level and a stage's table both take.
const LAYER_KEYS: [&str; 7] = ["objective", "margin", "lacks", "features", "instructions", "cycles", "size"];

/// The keys that only the top level takes.
const TOP_KEYS: [&str; 6] = ["version", "description", "extends", "vertex", "fragment", "compute"];

/// What one file says.
#[derive(Default)]
pub(super) struct ModelFile {
    pub description: Option<String>,
    pub extends: Option<Spanned<String>>,
    pub all_stages: Layer,
    /// In the order of [`STAGES`].
    pub stages: [Layer; 3],
}

/// Settings that go on top of earlier ones.
#[derive(Default)]
pub(super) struct Layer {
    objective: Option<Objective>,
    margin: Option<f64>,
    lacks: Option<Vec<Op>>,
    features: Vec<(String, toml::Value)>,
    /// In the order of [`Objective::ALL`].
    tables: [PriceTable; 3],
}

#[derive(Default)]
struct PriceTable {
    fallback: Option<f64>,
    prices: Vec<(CostKey, f64)>,
}

/// The model that these layers describe. A later layer wins.
pub(super) fn flatten(layers: &[&Layer]) -> Model {
    let mut prices = vec![Price::default(); CostKey::all().count()];
    for objective in Objective::ALL {
        let tables = layers.iter().map(|layer| &layer.tables[objective as usize]);
        let fallback = tables.clone().filter_map(|table| table.fallback).next_back().unwrap_or(1.0);
        for key in CostKey::priced() {
            let price = &mut prices[key.index()];
            let instructions = if objective == Objective::Instructions { 1.0 } else { price.instructions };
            *price.under_mut(objective) = fallback * instructions;
        }
        for &(key, price) in tables.flat_map(|table| &table.prices) {
            *prices[key.index()].under_mut(objective) = price;
        }
    }
    let features = layers.iter().flat_map(|layer| layer.features.iter().cloned());
    Model {
        objective: layers.iter().rev().find_map(|layer| layer.objective).unwrap_or_default(),
        features: Features::default().with(features).expect("each feature was checked as it was read"),
        margin: layers.iter().rev().find_map(|layer| layer.margin).unwrap_or(USUAL_MARGIN),
        lacks: layers.iter().rev().find_map(|layer| layer.lacks.clone()).unwrap_or_default(),
        prices,
    }
}

impl ModelFile {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        Reader { text }.file()
    }
}

type Key<'t> = Spanned<DeString<'t>>;
type Item<'t> = Spanned<DeValue<'t>>;

struct Reader<'t> {
    text: &'t str,
}

impl<'t> Reader<'t> {
    fn file(&self) -> Result<ModelFile, Diagnostic> {
        let mut top = DeTable::parse(self.text).map_err(|error| self.toml_error(&error))?.into_inner();
        // The version comes first: a newer file's other keys would give misleading errors.
        if let Some(version) = top.remove("version") {
            let span = version.span();
            if self.value::<i64>(version)? != VERSION {
                return Err(self.error(format!("this release reads cost models of version {VERSION} only"), span));
            }
        }
        let mut file = ModelFile::default();
        for (key, item) in top {
            match key.get_ref().as_ref() {
                "description" => file.description = Some(self.value(item)?),
                "extends" => file.extends = Some(self.value(item)?),
                name => match STAGES.iter().position(|stage| stage.1 == name) {
                    Some(stage) => {
                        for (key, item) in self.table(item)? {
                            self.setting(&mut file.stages[stage], &key, item, &[])?;
                        }
                    }
                    None => self.setting(&mut file.all_stages, &key, item, &TOP_KEYS)?,
                },
            }
        }
        Ok(file)
    }

    fn setting(&self, layer: &mut Layer, key: &Key, item: Item<'t>, other_keys: &[&str]) -> Result<(), Diagnostic> {
        match key.get_ref().as_ref() {
            "objective" => layer.objective = Some(self.value(item)?),
            "margin" => layer.margin = Some(self.number(item, "a margin", 1.0)?),
            "lacks" => layer.lacks = Some(self.operations(item)?),
            "features" => layer.features = self.features(item)?,
            name => {
                let objective = Objective::ALL.into_iter().find(|objective| objective.name() == name);
                let known = LAYER_KEYS.iter().chain(other_keys).copied();
                let objective = objective.ok_or_else(|| self.unknown("key", name, key.span(), known))?;
                layer.tables[objective as usize] = self.prices(objective, item)?;
            }
        }
        Ok(())
    }

    fn operations(&self, item: Item<'t>) -> Result<Vec<Op>, Diagnostic> {
        let operation = |name: &Spanned<String>| {
            let known = Op::ALL.iter().map(|op| op.name());
            Op::from_name(name.get_ref()).ok_or_else(|| self.unknown("operation", name.get_ref(), name.span(), known))
        };
        let mut operations =
            self.value::<Vec<Spanned<String>>>(item)?.iter().map(operation).collect::<Result<Vec<_>, _>>()?;
        operations.sort_unstable();
        operations.dedup();
        Ok(operations)
    }

    fn features(&self, item: Item<'t>) -> Result<Vec<(String, toml::Value)>, Diagnostic> {
        let known = Features::default().to_table();
        let feature = |(key, item): (Key, Item<'t>)| {
            let name = key.get_ref().as_ref();
            if !known.contains_key(name) {
                return Err(self.unknown("feature", name, key.span(), known.keys().map(String::as_str)));
            }
            Ok((name.to_owned(), self.value::<bool>(item)?.into()))
        };
        self.table(item)?.into_iter().map(feature).collect()
    }

    fn prices(&self, objective: Objective, item: Item<'t>) -> Result<PriceTable, Diagnostic> {
        let mut table = PriceTable::default();
        for (key, item) in self.table(item)? {
            let name = key.get_ref().as_ref();
            match CostKey::from_name(name) {
                Some(priced) if priced.is_priced() && priced.name() == name => {
                    table.prices.push((priced, self.price(item)?))
                }
                Some(_) => {
                    let message = format!("`{name}` has no price of its own: it costs what it is made of");
                    return Err(self.error(message, key.span()));
                }
                None if name == objective.fallback_key() => table.fallback = Some(self.price(item)?),
                None => {
                    let known = CostKey::priced().map(CostKey::name).chain([objective.fallback_key()]);
                    return Err(self.unknown("cost", name, key.span(), known));
                }
            }
        }
        Ok(table)
    }

    fn price(&self, item: Item<'t>) -> Result<f64, Diagnostic> {
        self.number(item, "a cost", Price::MAX)
    }

    fn number(&self, item: Item<'t>, what: &str, max: f64) -> Result<f64, Diagnostic> {
        let span = item.span();
        let number: f64 = self.value(item)?;
        if (0.0..=max).contains(&number) {
            Ok(number.abs())
        } else {
            Err(self.error(format!("{what} must be a number from 0 to {max}, not {number}"), span))
        }
    }

    fn table(&self, item: Item<'t>) -> Result<DeTable<'t>, Diagnostic> {
        let span = item.span();
        match item.into_inner() {
            DeValue::Table(table) => Ok(table),
            other => Err(self.error(format!("expected a table, found {}", other.type_str()), span)),
        }
    }

    fn value<T: Deserialize<'t>>(&self, item: Item<'t>) -> Result<T, Diagnostic> {
        T::deserialize(item.into_deserializer()).map_err(|error| self.toml_error(&error))
    }

    fn unknown<'k>(
        &self,
        what: &str,
        name: &str,
        span: Range<usize>,
        known: impl Iterator<Item = &'k str>,
    ) -> Diagnostic {
        let nearest = known.map(|known| (strsim::damerau_levenshtein(name, known), known)).min();
        let hint = nearest.filter(|near| near.0 <= MAX_TYPOS).map(|near| format!("; did you mean `{}`?", near.1));
        self.error(format!("unknown {what} `{name}`{}", hint.unwrap_or_default()), span)
    }

    fn toml_error(&self, error: &toml::de::Error) -> Diagnostic {
        self.error(error.message().to_owned(), error.span().unwrap_or_default())
    }

    fn error(&self, message: String, span: Range<usize>) -> Diagnostic {
        Diagnostic::new(message, self.text, span)
    }
}
