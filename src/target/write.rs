//! Writing a model as a file that stands alone: what most stages share, then each stage's exceptions.

use std::fmt::Write;

use super::file::VERSION;
use super::settings::price_name;
use super::{CostKey, Model, Objective, STAGES, Target};

/// Prices nearer than this are one price: multiplying by `per_instruction` leaves such differences.
const SAME_PRICE: f64 = 1e-9;

impl Target {
    /// The text of a model file that loads as this target, and extends nothing.
    pub fn to_toml(&self) -> String {
        let models = STAGES.map(|(stage, _)| self.model(stage));
        let mut shared = Vec::new();
        let mut exceptions = STAGES.map(|_| Vec::new());
        for (name, values) in rows(models) {
            // Where a stage has no value the table's fallback holds, and a shared value would hide it.
            let common = values.iter().all(Option::is_some).then(|| most_common(values.iter().flatten())).flatten();
            for (exceptions, value) in exceptions.iter_mut().zip(&values) {
                exceptions
                    .extend(value.clone().filter(|value| Some(value) != common).map(|value| (name.clone(), value)));
            }
            shared.extend(common.map(|value| (name, value.clone())));
        }
        let mut text = format!("version = {VERSION}\ndescription = {}\n", toml::Value::from(self.description.as_str()));
        write_tables(&mut text, None, &shared);
        for ((_, stage), exceptions) in STAGES.iter().zip(&exceptions) {
            write_tables(&mut text, Some(stage), exceptions);
        }
        text
    }
}

/// Each dotted name with its value in each stage, or `None` where the table's fallback gives it.
fn rows(models: [&Model; 3]) -> Vec<(String, [Option<toml::Value>; 3])> {
    let settings = models.map(Model::settings_but_prices);
    let mut rows: Vec<_> = (settings[0].iter().enumerate())
        .map(|(index, (name, _))| (name.clone(), settings.each_ref().map(|stage| Some(stage[index].1.clone()))))
        .collect();
    let defaults = super::load::default_prices();
    for objective in Objective::ALL {
        let unit =
            |model: &Model, key| if objective == Objective::Instructions { 1.0 } else { model.price(key).instructions };
        let ratio = |model: &Model, key| model.price(key).under(objective) / unit(model, key);
        let ratios = models.iter().flat_map(|model| CostKey::priced().map(move |key| ratio(model, key)));
        let fallback = most_common(ratios.filter(|ratio| ratio.is_finite()).map(tidy)).unwrap_or(1.0);
        rows.push((
            format!("{}.{}", objective.name(), objective.fallback_key()),
            models.map(|_| Some(fallback.into())),
        ));
        for key in CostKey::all().filter(|key| key.is_priced()) {
            let listed = |model: &Model| {
                let price = model.price(key).under(objective);
                let is_needed = match key {
                    CostKey::Sized(..) => model.sized.contains(&key),
                    _ if model.derived_price(key).is_some() => !model.has_derived_price(key),
                    _ => {
                        (price - fallback * unit(model, key)).abs() > SAME_PRICE || defaults.contains(&(objective, key))
                    }
                };
                is_needed.then(|| tidy(price).into())
            };
            rows.push((price_name(objective, key), models.map(listed)));
        }
    }
    rows
}

fn tidy(price: f64) -> f64 {
    (price / SAME_PRICE).round() / (1.0 / SAME_PRICE).round()
}

/// Of equally common values, the last.
fn most_common<T: PartialEq + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let values: Vec<T> = values.collect();
    values.iter().copied().max_by_key(|value| values.iter().filter(|other| *other == value).count())
}

fn write_tables(text: &mut String, stage: Option<&str>, settings: &[(String, toml::Value)]) {
    let mut open = String::new();
    for (name, value) in settings {
        let (table, key) = name.split_once('.').map_or((None, name.as_str()), |(table, key)| (Some(table), key));
        let header = stage.into_iter().chain(table).collect::<Vec<_>>().join(".");
        if header != open {
            let _ = writeln!(text, "\n[{header}]");
            open = header;
        }
        let _ = writeln!(text, "{key} = {value}");
    }
}
