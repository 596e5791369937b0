//! Reading one model file. Each key is checked where it stands, so that an error has a line.

use std::ops::Range;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::layer::{Layer, PriceTable};
use super::settings::SPEED;
use super::{CostKey, Features, Objective, Pipe, Price, Registers, STAGES};
use crate::diagnostic::Diagnostic;
use crate::ir::Op;

/// The format that this release reads and writes.
pub(super) const VERSION: i64 = 1;

/// Edits within which a known key is suggested. Past this it is another word.
const MAX_TYPOS: usize = 3;

/// The keys that the top level and a stage's table both take.
const LAYER_KEYS: &[&str] = &[
    "objective",
    "margin",
    "lacks",
    "one_lane",
    "scalar_unit",
    "relaxed_share",
    "features",
    "inline",
    "registers",
    "pipes",
    "instructions",
    "cycles",
    "size",
];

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
        if file.extends.is_none() && file.all_stages.is_empty() && file.stages.iter().all(Layer::is_empty) {
            let message =
                "this cost model is empty: give it prices, or a model to start from, as in `extends = \"generic\"`";
            return Err(self.error(message.into(), 0..0));
        }
        Ok(file)
    }

    fn setting(&self, layer: &mut Layer, key: &Key, item: Item<'t>, other_keys: &[&str]) -> Result<(), Diagnostic> {
        match key.get_ref().as_ref() {
            "objective" => {
                let (objective, weighs_speed) = self.objective(item)?;
                layer.set(move |model| (model.objective, model.weighs_speed) = (objective, weighs_speed));
            }
            "margin" => {
                let margin = self.number(item, "a margin", 1.0)?;
                layer.set(move |model| model.margin = margin);
            }
            "relaxed_share" => {
                let share = self.number(item, "a share", 1.0)?;
                layer.set(move |model| model.relaxed_share = share);
            }
            "lacks" => {
                let operations = self.operations(item)?;
                layer.set(move |model| model.lacks.clone_from(&operations));
            }
            "one_lane" => {
                let operations = self.operations(item)?;
                layer.set(move |model| model.one_lane.clone_from(&operations));
            }
            "scalar_unit" => {
                let operations = self.operations(item)?;
                layer.set(move |model| model.scalar_unit.clone_from(&operations));
            }
            "features" => {
                let features = self.features(item)?;
                layer.set(move |model| {
                    model.features = model.features.with(features.clone()).expect("each was checked")
                });
            }
            "pipes" => {
                let pipes = self.pipes(item)?;
                layer.set(move |model| model.pipes.clone_from(&pipes));
            }
            "inline" => self.table(item)?.into_iter().try_for_each(|(key, item)| self.inline(layer, &key, item))?,
            "registers" => {
                self.table(item)?.into_iter().try_for_each(|(key, item)| self.registers(layer, &key, item))?
            }
            name => {
                let objective = Objective::from_name(name);
                let known = LAYER_KEYS.iter().chain(other_keys).copied();
                let objective = objective.ok_or_else(|| self.unknown("key", name, key.span(), known))?;
                layer.tables[objective as usize] = self.prices(objective, item)?;
            }
        }
        Ok(())
    }

    /// The figure, and whether it is weighed for speed.
    fn objective(&self, item: Item<'t>) -> Result<(Objective, bool), Diagnostic> {
        let name: Spanned<String> = self.value(item)?;
        let found = match Objective::from_name(name.get_ref()) {
            None if name.get_ref() == SPEED => Some((Objective::Instructions, true)),
            figure => figure.map(|objective| (objective, false)),
        };
        found.ok_or_else(|| self.error("expected `speed`, `instructions`, `cycles` or `size`".into(), name.span()))
    }

    fn inline(&self, layer: &mut Layer, key: &Key, item: Item<'t>) -> Result<(), Diagnostic> {
        let span = item.span();
        match key.get_ref().as_ref() {
            "integers" => match self.value::<Vec<i64>>(item)?[..] {
                [lowest, highest] if lowest <= highest => {
                    layer.set(move |model| model.inline.integers = [lowest, highest])
                }
                _ => {
                    return Err(
                        self.error("expected the lowest and the highest integer, as in `[-16, 64]`".into(), span)
                    );
                }
            },
            "floats" => {
                let floats: Vec<f64> = self.value::<Vec<f64>>(item)?.into_iter().map(f64::abs).collect();
                layer.set(move |model| model.inline.floats.clone_from(&floats));
            }
            name => return Err(self.unknown("key", name, key.span(), ["integers", "floats"])),
        }
        Ok(())
    }

    fn registers(&self, layer: &mut Layer, key: &Key, item: Item<'t>) -> Result<(), Diagnostic> {
        let (name, span): (&str, _) = (key.get_ref().as_ref(), item.span());
        if let Some(index) = Registers::RATE_NAMES.iter().position(|&known| known == name) {
            let rate = self.number(item, "a count of registers", Price::MAX)?;
            layer.set(move |model| model.registers.rates[index] = rate);
        } else if name == "least" {
            let least = self.number(item, "a count of registers", Price::MAX)?;
            layer.set(move |model| model.registers.least = least);
        } else if name == "file" {
            let file = self.number(item, "a count of registers", Price::MAX)?;
            layer.set(move |model| model.registers.file = file);
        } else if name == "steps" {
            let steps = rising_steps(self.value(item)?).ok_or_else(|| {
                let message = "expected rising pairs of a register count and a slowdown of 1 or more, as in `[[32, 1.1], [64, 1.3]]`";
                self.error(message.into(), span)
            })?;
            layer.set(move |model| model.registers.steps.clone_from(&steps));
        } else {
            return Err(self.unknown(
                "key",
                name,
                key.span(),
                Registers::RATE_NAMES.into_iter().chain(["least", "file", "steps"]),
            ));
        }
        Ok(())
    }

    fn pipes(&self, item: Item<'t>) -> Result<Vec<Pipe>, Diagnostic> {
        let (mut pipes, mut seen) = (Vec::new(), Vec::new());
        for (name, item) in self.table(item)? {
            let mut keys = Vec::new();
            for listed in self.value::<Vec<Spanned<String>>>(item)? {
                let key = self.cost_key(listed.get_ref(), listed.span(), None)?;
                if seen.contains(&key) || matches!(key, CostKey::Sized(..)) {
                    return Err(self.error(format!("`{key}` runs on one pipe, at every bit size"), listed.span()));
                }
                seen.push(key);
                keys.push(key);
            }
            keys.sort_unstable();
            pipes.push(Pipe { name: name.get_ref().to_string(), keys });
        }
        Ok(pipes)
    }

    /// `fallback` is one more name that would have been right.
    fn cost_key(&self, name: &str, span: Range<usize>, fallback: Option<&str>) -> Result<CostKey, Diagnostic> {
        match CostKey::from_name(name) {
            Some(key) if key.is_priced() && key.to_string() == name => Ok(key),
            Some(_) => Err(self.error(format!("`{name}` has no price of its own: it costs what it is made of"), span)),
            None => {
                let known = CostKey::all().filter(|key| key.is_priced()).map(|key| key.to_string());
                Err(self.unknown("cost", name, span, known.chain(fallback.map(String::from))))
            }
        }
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
            if name == objective.fallback_key() {
                table.fallback = Some(self.price(item)?);
            } else {
                table
                    .prices
                    .push((self.cost_key(name, key.span(), Some(objective.fallback_key()))?, self.price(item)?));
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

    fn unknown(
        &self,
        what: &str,
        name: &str,
        span: Range<usize>,
        known: impl IntoIterator<Item: AsRef<str> + Ord + std::fmt::Display>,
    ) -> Diagnostic {
        let nearest = known.into_iter().map(|known| (strsim::damerau_levenshtein(name, known.as_ref()), known)).min();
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

/// The steps of a register file, if both figures rise from each to the next.
fn rising_steps(pairs: Vec<Vec<f64>>) -> Option<Vec<[f64; 2]>> {
    let mut last = [0.0, 1.0];
    let step = |pair: Vec<f64>| {
        let step: [f64; 2] = pair.try_into().ok()?;
        let rises = step.iter().zip(last).all(|(figure, least)| (least..=Price::MAX).contains(figure));
        last = step;
        rises.then_some(step)
    };
    pairs.into_iter().map(step).collect()
}
