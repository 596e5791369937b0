//! Spreading work over the cores.

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

/// Applies `work` to each item in parallel, and returns the results in order. A terminal shows a progress bar with
/// this label. A single item runs on the calling thread, with no set-up.
pub fn map<T: Sync, R: Send>(label: &str, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if items.len() <= 1 {
        return items.iter().map(work).collect();
    }
    let bar = progress(label, items.len());
    let counted = |item| {
        let result = work(item);
        bar.inc(1);
        result
    };
    // Shaders differ a thousandfold in size, so each is a job of its own.
    let results = items.par_iter().with_max_len(1).map(counted).collect();
    bar.finish_and_clear();
    results
}

/// A progress bar on standard error, which draws only on a terminal.
pub fn progress(label: &str, steps: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {eta}").expect("the template is well formed");
    ProgressBar::new(steps as u64).with_style(style).with_message(label.to_owned())
}
