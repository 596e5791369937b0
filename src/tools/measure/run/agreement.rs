//! Whether two modules compute the same on the device.
//!
//! Floats may differ by rounding, and how far rounding can move a result depends on the shader. So where two results
//! are not plainly close, the first module runs again on inputs that are a few last places off, and the second may
//! be as far from it as that takes it from itself.

use super::bench::Bench;
use super::data::{Data, Family};
use super::layout::Cell;
use crate::ir::Scalar;
use crate::tools::measure::types::Number;
use crate::tools::measure::{Agreement, Error, Workload};

/// The most runs on nudged inputs. Each flips a borderline comparison about every other time.
const NUDGED_RUNS: u64 = 8;
/// A result may be off by this many times what a nudge moves it: a regrouped chain rounds at many places.
const SPREAD_FACTOR: f64 = 32.0;
/// One value in this many may still differ, unless it is an integer: nudges do not reach every comparison.
const VALUES_PER_OUTLIER: usize = 1000;

/// A number that the two modules left different.
struct Mismatch {
    output: usize,
    cell: Cell,
    offset: usize,
    before: Scalar,
    after: Scalar,
}

/// Runs both of a bench's modules on each family of data.
pub(super) fn compare(bench: &mut Bench, workload: Workload) -> Result<Agreement, Error> {
    let mut has_written = false;
    for family in [Family::Positive, Family::Mixed] {
        let data = Data { workload, family, nudge: 0 };
        bench.load(data)?;
        let (loaded, before, after) = (bench.outputs(), bench.results(0)?, bench.results(1)?);
        let (written, mut mismatches) = mismatches(bench, [&loaded, &before, &after]);
        has_written |= written.iter().any(|&count| count > 0);
        let is_repeatable = mismatches.is_empty() || bench.results(0)? == before;
        for nudge in 1..=NUDGED_RUNS {
            if mismatches.is_empty() {
                break;
            }
            bench.load(Data { nudge, ..data })?;
            let nudged = bench.results(0)?;
            mismatches.retain(|mismatch| !mismatch.is_explained_by(&nudged[mismatch.output]));
        }
        match describe(bench, &written, &mismatches) {
            Some(how) if is_repeatable => return Ok(Agreement::Differ(how)),
            Some(_) => return Ok(Agreement::Unknown("the first shader's own results change from run to run".into())),
            None => {}
        }
    }
    Ok(if has_written { Agreement::Agree } else { Agreement::Unknown("no finite value was written".into()) })
}

/// For each output, how many values either module wrote. Where the first gives NaN or infinity, nothing is compared.
fn mismatches(bench: &Bench, runs: [&[Vec<u8>]; 3]) -> (Vec<usize>, Vec<Mismatch>) {
    let (mut written, mut mismatches) = (vec![0; runs[0].len()], Vec::new());
    for (output, resource) in bench.scene.resources.all.iter().filter(|own| own.output.is_some()).enumerate() {
        if runs.iter().all(|run| run[output] == runs[0][output]) {
            continue;
        }
        for (cell, offset) in resource.layout.cells() {
            let [loaded, before, after] = runs.map(|run| cell.read(&run[output], offset));
            if (before != loaded || after != loaded) && cell.value(before).is_finite() {
                written[output] += 1;
                let mismatch = Mismatch { output, cell, offset, before, after };
                mismatches.extend((before != after && !mismatch.is_within(0.0)).then_some(mismatch));
            }
        }
    }
    (written, mismatches)
}

/// The first output that differs by more than its outliers.
fn describe(bench: &Bench, written: &[usize], mismatches: &[Mismatch]) -> Option<String> {
    let names: Vec<_> = bench.scene.resources.all.iter().filter_map(|own| own.output.as_ref()).collect();
    mismatches.chunk_by(|a, b| a.output == b.output).find_map(|group| {
        let Mismatch { output, cell, offset, before, after } = group[0];
        let is_forgiven = group.len() <= written[output] / VALUES_PER_OUTLIER && group.iter().all(Mismatch::is_rounded);
        let [before, after] = [before, after].map(|scalar| match cell.bytes {
            ..8 if cell.kind == Number::Float => (scalar.float() as f32).to_string(),
            _ => cell.value(scalar).to_string(),
        });
        let (count, all, name) = (group.len(), written[output], names[output]);
        (!is_forgiven)
            .then(|| format!("{count} of {all} values in {name}, such as {after} for {before} at byte {offset}"))
    })
}

impl Mismatch {
    fn is_rounded(&self) -> bool {
        self.cell.kind == Number::Float || self.cell.is_normalized
    }

    /// Whether the two are as close as rounding leaves them, plus `more`.
    fn is_within(&self, more: f64) -> bool {
        let [before, after] = [self.before, self.after].map(|scalar| self.cell.value(scalar));
        let slack = match (self.cell.is_normalized, self.cell.bytes) {
            (true, _) => 1.0,
            (false, 2) => 2e-2 * before.abs() + 1e-3,
            (false, _) => 2e-4 * before.abs() + 1e-6,
        };
        self.is_rounded() && (after - before).abs() <= slack + more
    }

    fn is_explained_by(&self, nudged: &[u8]) -> bool {
        let nudged = self.cell.read(nudged, self.offset);
        let spread = (self.cell.value(nudged) - self.cell.value(self.before)).abs();
        if self.is_rounded() {
            !spread.is_finite() || self.is_within(SPREAD_FACTOR * spread)
        } else {
            nudged != self.before
        }
    }
}
