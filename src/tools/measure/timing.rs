//! What running a shader takes and gives: the workload, the times, and what may be concluded from them.

use std::fmt;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};
use statrs::statistics::{Data, Median};

use crate::tools::explore::CONFIDENCE;

/// The data that shaders are run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Chooses the numbers.
    pub seed: u64,
    /// The largest integer among them. Integers bound loops and index arrays.
    pub integers: u32,
    /// One draw or dispatch has the square of this many invocations. Without it, the device's kind decides.
    pub side: Option<u32>,
}

/// The times of one entry point, in one module or in two.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Timing {
    /// The entry point's name.
    pub entry_point: String,
    /// `vertex`, `fragment` or `compute`.
    pub stage: String,
    /// For each module, the nanoseconds that an invocation took in each round.
    pub rounds: Vec<Vec<f64>>,
    /// Whether two modules computed the same.
    pub agreement: Option<Agreement>,
}

/// How the outputs of two modules compare.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agreement {
    /// They are as near as rounding explains.
    Agree,
    /// They are not, in this way.
    Differ(String),
    /// They cannot be compared, for this reason.
    Unknown(String),
}

/// A figure, and the interval in which it lies with 95% confidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimated {
    /// The best guess.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Timing {
    /// The nanoseconds that an invocation takes in one of the modules.
    pub fn time(&self, module: usize) -> Estimated {
        Estimated::median(self.rounds[module].clone())
    }

    /// How many times faster the last module is than the first. Each round gives a ratio of its own, so a clock that
    /// drifts between rounds does no harm.
    pub fn speedup(&self) -> Estimated {
        let (first, last) = (&self.rounds[0], &self.rounds[self.rounds.len() - 1]);
        Estimated::median(first.iter().zip(last).map(|(before, after)| before / after).collect())
    }
}

impl Estimated {
    /// The median of a sample that is not empty. The interval comes from its order statistics, which assume no
    /// distribution and which a few interrupted rounds do not move. It takes six values to reach 95%.
    pub fn median(mut sample: Vec<f64>) -> Self {
        sample.sort_by(f64::total_cmp);
        let below = Binomial::new(0.5, sample.len() as u64).expect("a half is a probability");
        let is_unlikely = |&count: &u64| below.cdf(count) <= (1.0 - CONFIDENCE) / 2.0;
        let trimmed = (0..sample.len() as u64).take_while(is_unlikely).last().unwrap_or(0) as usize;
        Self { low: sample[trimmed], high: sample[sample.len() - 1 - trimmed], value: Data::new(sample).median() }
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agree => write!(f, "agree"),
            Self::Differ(how) => write!(f, "differ: {how}"),
            Self::Unknown(why) => write!(f, "unknown: {why}"),
        }
    }
}
