//! Two sets of figures compared, with the statistics and the layout of Mesa's shader-db.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

use crate::diagnostic::printable;

/// shader-db draws no conclusion from fewer affected programs.
const LEAST_SAMPLE: usize = 4;
/// How sure every interval is.
pub const CONFIDENCE: f64 = 0.95;

/// For each program by name, a figure for each measure, where it has one.
pub type Figures = IndexMap<String, Vec<Option<f64>>>;

/// Two sets of figures compared.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// Instructions, cycles and the like.
    pub measures: Vec<Measure>,
    /// The programs that only the first set has.
    pub lost: Vec<String>,
    /// Those that only the second has.
    pub gained: Vec<String>,
}

/// The changes in one measure, of which less is better.
#[derive(Clone, Debug, Serialize)]
pub struct Measure {
    /// Its name.
    pub name: String,
    /// The totals before and after, over the programs that both sets have.
    pub shared: [f64; 2],
    /// The totals over those that changed.
    pub affected: [f64; 2],
    /// The sizes of the gains, if there are any.
    pub helped: Option<Spread>,
    /// The sizes of the losses.
    pub hurt: Option<Spread>,
    /// Where the mean change of an affected program lies, with 95% confidence.
    pub interval: Option<Interval>,
    /// What follows from that.
    pub verdict: Verdict,
    /// The programs that changed, the largest relative gain first.
    pub changes: Vec<Change>,
}

/// One program's figures.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Its name.
    pub shader: String,
    /// Its figure before.
    pub before: f64,
    /// Its figure after.
    pub after: f64,
}

/// The least, greatest, mean and median size of some changes.
#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    /// How many there are.
    pub count: usize,
    /// In the measure's unit.
    pub absolute: Summary,
    /// As fractions of the figure before.
    pub relative: Summary,
}

/// Four statistics of a sample.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Summary {
    min: f64,
    max: f64,
    mean: f64,
    median: f64,
}

/// Confidence intervals of a mean, by Student's t.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Interval {
    /// In the measure's unit.
    pub absolute: [f64; 2],
    /// As fractions of the figure before.
    pub relative: [f64; 2],
}

/// What the intervals allow one to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// No program changed.
    Unchanged,
    /// Too few did.
    TooFew,
    /// The absolute interval includes 0.
    ValueIncludesZero,
    /// The relative interval includes 0.
    PercentIncludesZero,
    /// The two lie on different sides of 0.
    Disagree,
    /// Both lie below.
    Helped,
    /// Both lie above.
    Hurt,
}

impl Comparison {
    /// Compares the programs of one name. `measures` names their figures.
    pub fn new(measures: &[String], [before, after]: [&Figures; 2]) -> Self {
        let measure = |(at, name): (usize, &String)| {
            let change = |(shader, figures): (&String, &Vec<Option<f64>>)| {
                Some(Change { shader: shader.clone(), before: figures[at]?, after: after.get(shader)?[at]? })
            };
            Measure::new(name.clone(), before.iter().filter_map(change).collect())
        };
        let only =
            |one: &Figures, other: &Figures| one.keys().filter(|name| !other.contains_key(*name)).cloned().collect();
        Self {
            measures: measures.iter().enumerate().map(measure).collect(),
            lost: only(before, after),
            gained: only(after, before),
        }
    }
}

impl Change {
    /// The change as a fraction of the figure before. Like shader-db's intervals, this takes a change from 0 as none.
    pub fn relative(&self) -> f64 {
        if self.before == 0.0 { 0.0 } else { self.absolute() / self.before.abs() }
    }

    /// The change in the measure's unit.
    pub fn absolute(&self) -> f64 {
        self.after - self.before
    }
}

impl Measure {
    fn new(name: String, mut changes: Vec<Change>) -> Self {
        let totals =
            |changes: &[Change]| changes.iter().fold([0.0; 2], |[a, b], change| [a + change.before, b + change.after]);
        let shared = totals(&changes);
        changes.retain(|change| change.before != change.after);
        changes.sort_by(|a, b| a.relative().total_cmp(&b.relative()));
        let spread = |sign: f64| {
            let group: Vec<&Change> = changes.iter().filter(|change| change.absolute().signum() == sign).collect();
            let summary =
                |size: fn(&Change) -> f64| Summary::of(group.iter().map(|change| size(change).abs()).collect());
            (!group.is_empty()).then(|| Spread {
                count: group.len(),
                absolute: summary(Change::absolute),
                relative: summary(Change::relative),
            })
        };
        let mean = |size: fn(&Change) -> f64| mean_interval(&changes.iter().map(size).collect::<Vec<_>>());
        let interval = mean(Change::absolute)
            .zip(mean(Change::relative))
            .map(|(absolute, relative)| Interval { absolute, relative });
        let verdict =
            interval.map_or(if changes.is_empty() { Verdict::Unchanged } else { Verdict::TooFew }, Interval::verdict);
        Self {
            name,
            shared,
            affected: totals(&changes),
            helped: spread(-1.0),
            hurt: spread(1.0),
            interval,
            verdict,
            changes,
        }
    }
}

impl Summary {
    fn of(sample: Vec<f64>) -> Self {
        let (min, max, mean) = (Statistics::min(&sample), Statistics::max(&sample), Statistics::mean(&sample));
        Self { min, max, mean, median: Data::new(sample).median() }
    }
}

/// Where the mean of what a sample was drawn from lies, by Student's t, if the sample is large enough to say.
pub fn mean_interval(sample: &[f64]) -> Option<[f64; 2]> {
    if sample.len() < LEAST_SAMPLE {
        return None;
    }
    let count = sample.len() as f64;
    let quantile = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf((1.0 + CONFIDENCE) / 2.0);
    let (mean, margin) = (sample.mean(), quantile * sample.std_dev() / count.sqrt());
    Some([mean - margin, mean + margin])
}

impl Interval {
    fn verdict(self) -> Verdict {
        let side = |[low, high]: [f64; 2]| {
            if low > 0.0 { Some(Verdict::Hurt) } else { (high < 0.0).then_some(Verdict::Helped) }
        };
        match (side(self.absolute), side(self.relative)) {
            (None, _) => Verdict::ValueIncludesZero,
            (_, None) => Verdict::PercentIncludesZero,
            (Some(absolute), Some(relative)) if absolute == relative => absolute,
            _ => Verdict::Disagree,
        }
    }
}

/// At most two decimals, and none for a whole number.
fn figure(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

fn percent(fraction: f64) -> String {
    if fraction != 0.0 && fraction.abs() < 1e-4 { "<.01%".into() } else { format!("{:.2}%", fraction * 100.0) }
}

fn totals([before, after]: [f64; 2]) -> String {
    let change = if before == 0.0 { String::new() } else { format!(" ({})", percent((after - before) / before.abs())) };
    format!("{} -> {}{change}", figure(before), figure(after))
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.shader), totals([self.before, self.after]))
    }
}

/// The summary that goes in a commit message.
impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, groups) = (&self.name, [("helped", &self.helped), ("HURT", &self.hurt)]);
        writeln!(f, "total {name} in shared programs: {}", totals(self.shared))?;
        writeln!(f, "{name} in affected programs: {}", totals(self.affected))?;
        for (label, spread) in groups {
            writeln!(f, "{label}: {}", spread.as_ref().map_or(0, |spread| spread.count))?;
        }
        for (label, spread) in groups {
            let Some(Spread { absolute, relative, .. }) = spread else { continue };
            let [min, max, median] = [absolute.min, absolute.max, absolute.median].map(figure);
            let (title, mean) = (format!("{label} stats (abs)"), absolute.mean);
            writeln!(f, "{title:18} min: {min} max: {max} x\u{304}: {mean:.2} x\u{303}: {median}")?;
            let [min, max, mean, median] = [relative.min, relative.max, relative.mean, relative.median].map(percent);
            writeln!(
                f,
                "{:18} min: {min} max: {max} x\u{304}: {mean} x\u{303}: {median}",
                format!("{label} stats (rel)")
            )?;
        }
        if let Some(Interval { absolute: [low, high], relative }) = self.interval {
            writeln!(f, "95% mean confidence interval for {name} value: {low:.2} {high:.2}")?;
            writeln!(f, "95% mean confidence interval for {name} %-change: {}", relative.map(percent).join(" "))?;
        }
        let subject: String = name.chars().take(1).flat_map(char::to_uppercase).chain(name.chars().skip(1)).collect();
        let doubt = match self.verdict {
            Verdict::Unchanged => return Ok(()),
            Verdict::Helped => return writeln!(f, "{subject} are helped."),
            Verdict::Hurt => return writeln!(f, "{subject} are HURT."),
            Verdict::TooFew => "too few affected programs for a confidence interval",
            Verdict::ValueIncludesZero => "value mean confidence interval includes 0",
            Verdict::PercentIncludesZero => "%-change mean confidence interval includes 0",
            Verdict::Disagree => "value mean confidence interval and %-change mean confidence interval disagree",
        };
        writeln!(f, "Inconclusive result ({doubt}).")
    }
}
