//! Non-negative least squares over many sparse equations in few unknowns.

use ndarray::{Array1, Array2, s};

/// `terms · x = value`, give or take `spread`.
#[derive(Clone, Debug)]
pub(super) struct Equation {
    /// Unknowns and their factors. One may appear twice.
    pub terms: Vec<(usize, f64)>,
    pub value: f64,
    pub spread: f64,
}

impl Equation {
    /// How far `x` misses, in spreads.
    pub fn miss(&self, x: &[f64]) -> f64 {
        (self.terms.iter().map(|&(unknown, factor)| factor * x[unknown]).sum::<f64>() - self.value) / self.spread
    }
}

/// The `x >= 0` with the least sum of weighted squared misses. Each unknown needs an equation of its own.
pub(super) fn solve<'e>(unknowns: usize, equations: impl Iterator<Item = (&'e Equation, f64)>) -> Vec<f64> {
    let (mut gram, mut moments) = (Array2::<f64>::zeros((unknowns, unknowns)), Array1::<f64>::zeros(unknowns));
    for (equation, weight) in equations {
        let weight = weight / (equation.spread * equation.spread);
        for &(row, factor) in &equation.terms {
            moments[row] += weight * factor * equation.value;
            equation.terms.iter().for_each(|&(column, other)| gram[(row, column)] += weight * factor * other);
        }
    }
    // Cholesky's factor is a square system with the same solution, so the solver's time does not grow with the samples.
    let mut lower = Array2::<f64>::zeros((unknowns, unknowns));
    for row in 0..unknowns {
        for column in 0..=row {
            let rest = gram[(row, column)] - lower.slice(s![row, ..column]).dot(&lower.slice(s![column, ..column]));
            lower[(row, column)] =
                if row == column { rest.max(f64::EPSILON).sqrt() } else { rest / lower[(column, column)] };
        }
        moments[row] = (moments[row] - lower.slice(s![row, ..row]).dot(&moments.slice(s![..row]))) / lower[(row, row)];
    }
    nnls::nnls(lower.t(), moments.view()).0.to_vec()
}

/// The middle value; of two, the upper.
pub(super) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solved(rows: &[([f64; 3], f64)]) -> Vec<f64> {
        let equation =
            |&(factors, value): &([f64; 3], f64)| Equation { terms: (0..).zip(factors).collect(), value, spread: 1.0 };
        let equations: Vec<_> = rows.iter().map(equation).collect();
        solve(3, equations.iter().map(|equation| (equation, 1.0))).iter().map(|x| (x * 1e6).round() / 1e6).collect()
    }

    #[test]
    fn solves_an_exact_system() {
        let rows = [([1., 1., 0.], 3.), ([0., 2., 1.], 7.), ([1., 0., 4.], 13.), ([1., 1., 1.], 6.)];
        assert_eq!(solved(&rows), [1.0, 2.0, 3.0]);
    }

    #[test]
    fn what_would_be_negative_is_zero_and_the_rest_adapts() {
        assert_eq!(solved(&[([1., 0., 0.], 4.), ([1., 1., 0.], 2.), ([0., 0., 1.], 1.)]), [3.0, 0.0, 1.0]);
    }
}
