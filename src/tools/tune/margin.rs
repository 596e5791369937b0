//! How large a predicted saving must be before it is worth taking.
//!
//! A driver that pads stalls with idle instructions can undo a small saving, and more than undo it.

use super::Accuracy;
use super::accuracy::Prediction;

/// The margins that are tried. Finer steps would only fit the sample's luck, and larger ones give up most of the gain.
const MARGINS: [f64; 3] = [0.02, 0.03, 0.05];

/// The share of shaders that may get worse.
const MAX_HURT: f64 = 0.04;

/// The smallest margin, from `least` up, under which few shaders would have got worse.
pub fn margin(accuracy: &Accuracy, least: f64) -> f64 {
    let shaders = &accuracy.predictions;
    let hurt = |margin: f64| shaders.iter().filter(|shader| is_hurt(shader, margin)).count() as f64;
    let raise = |margin: f64, next: f64| if hurt(margin) > MAX_HURT * shaders.len() as f64 { next } else { margin };
    MARGINS.into_iter().filter(|&margin| margin > least).fold(least, raise)
}

/// Whether the form that is predicted best would be taken, and is worse.
fn is_hurt(shader: &Prediction, margin: f64) -> bool {
    let best = shader.changes.iter().min_by(|a, b| a.0.total_cmp(&b.0));
    best.is_some_and(|&(predicted, measured)| -predicted >= margin * shader.predicted && measured > 0.0)
}
