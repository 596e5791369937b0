//! How well a model predicts the driver, and on shaders that it was not fitted to.

use indexmap::IndexSet;

use super::regression::median;
use super::{Sample, fit};
use crate::target::{Objective, Target};

/// Each part of the shaders is left out of one fit.
const FOLDS: usize = 5;

/// A predicted saving below half a unit is no saving.
const LEAST_SAVING: f64 = 0.5;

/// What a model said of one shader, and what the driver did.
#[derive(Clone, Debug)]
pub struct Prediction {
    /// The shader.
    pub name: String,
    /// The model's figure for the input.
    pub predicted: f64,
    /// The driver's.
    pub measured: f64,
    /// For each other form, the predicted and the measured change.
    pub changes: Vec<(f64, f64)>,
}

impl Prediction {
    fn new(shader: &Sample, target: &Target, objective: Objective) -> Self {
        let (predicted, measured) = (shader.forms[0].predicted(target, objective), shader.forms[0].measured.cost);
        let others = shader.forms[1..].iter();
        let changes = others.map(|form| (form.predicted(target, objective) - predicted, form.measured.cost - measured));
        Self { name: shader.name.clone(), predicted, measured, changes: changes.collect() }
    }

    /// By what share of the driver's figure the model is too high.
    pub fn error(&self) -> f64 {
        (self.predicted - self.measured) / self.measured.max(1.0)
    }
}

/// Predictions for a set of shaders.
#[derive(Clone, Debug)]
pub struct Accuracy {
    /// The worst miss first.
    pub predictions: Vec<Prediction>,
}

impl Accuracy {
    /// The header for [`Accuracy::worst_misses`].
    pub const MISS_COLUMNS: [&str; 4] = ["shader", "predicted", "measured", "error"];

    /// Of a model as it is.
    pub fn of(target: &Target, objective: Objective, shaders: &[Sample]) -> Self {
        Self::sorted(shaders.iter().map(|shader| Prediction::new(shader, target, objective)).collect())
    }

    /// Of [`fit`], with each shader predicted by a fit that saw nothing of its origin.
    pub fn held_out(base: &Target, objective: Objective, shaders: &[Sample], probes: &[Sample]) -> Self {
        let mut predictions = Vec::new();
        for (seen, unseen) in folds(shaders) {
            let target = fit(base, objective, &seen, probes);
            predictions.extend(unseen.into_iter().map(|shader| Prediction::new(shader, &target, objective)));
        }
        Self::sorted(predictions)
    }

    /// What [`Accuracy::held_out`] leaves out, in words.
    pub fn left_out(shaders: &[Sample]) -> String {
        match origins(shaders).len() {
            1 => "shaders left out of the fit".into(),
            count => format!("origins left out of the fit ({count} top-level folders)"),
        }
    }

    fn sorted(mut predictions: Vec<Prediction>) -> Self {
        predictions.sort_by(|a, b| b.error().abs().total_cmp(&a.error().abs()));
        Self { predictions }
    }

    /// A row of cells for each of the worst misses.
    pub fn worst_misses(&self, count: usize) -> Vec<Vec<String>> {
        let row = |miss: &Prediction| {
            let error = format!("{:+.0}%", 100.0 * miss.error());
            vec![miss.name.clone(), format!("{:.0}", miss.predicted), miss.measured.to_string(), error]
        };
        self.predictions.iter().take(count).map(row).collect()
    }

    /// The median shader's error, without its sign.
    pub fn median_error(&self) -> f64 {
        median(self.predictions.iter().map(|prediction| prediction.error().abs())).unwrap_or(0.0)
    }

    /// Of the forms for which the model predicts a saving and the driver's figure changes: how many fell, and how many
    /// there are.
    pub fn savings(&self) -> (usize, usize) {
        let changes = self.predictions.iter().flat_map(|prediction| &prediction.changes);
        let claimed = changes.filter(|&&(predicted, measured)| predicted <= -LEAST_SAVING && measured != 0.0);
        (claimed.clone().filter(|change| change.1 < 0.0).count(), claimed.count())
    }
}

impl std::fmt::Display for Accuracy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "median error {:.1}%", 100.0 * self.median_error())?;
        match self.savings() {
            (_, 0) => Ok(()),
            (fell, all) => write!(f, "; {fell} of {all} predicted savings that changed the figure lowered it"),
        }
    }
}

/// For each fold, the shaders to fit to and those to judge on. Shaders of one origin are much alike, so leaving out
/// single shaders would flatter the model; that is done only where all have one origin.
pub(super) fn folds(shaders: &[Sample]) -> impl Iterator<Item = (Vec<&Sample>, Vec<&Sample>)> {
    let origins = origins(shaders);
    (0..FOLDS).map(move |fold| {
        let mut numbers = 0..;
        shaders.iter().partition(|shader| {
            let group = if origins.len() == 1 { numbers.next() } else { origins.get_index_of(shader.origin()) };
            group.unwrap_or(0) % FOLDS != fold
        })
    })
}

fn origins(shaders: &[Sample]) -> IndexSet<&str> {
    shaders.iter().map(Sample::origin).collect()
}
