//! Fitting a cost model to a driver's figures.
//!
//! 1. [`Probe`]s, which are small shaders built here, settle the yes-or-no features and what each operation costs.
//! 2. Each real shader is optimized into a few forms, which are counted and measured: a [`Sample`].
//! 3. The fit finds the prices that explain the samples, and above all the differences between forms. A second fit
//!    does that for cycles, and a third finds the rates for registers.
//! 4. [`Accuracy`] says how well that does on shaders that the fit has not seen, and so which [`margin()`] is safe.
//!
//! [`choose()`] tunes one shader instead: the driver picks among its variants.

mod accuracy;
mod average;
mod choose;
mod features;
mod fit;
mod margin;
mod page;
mod probe;
mod registers;
mod regression;
mod sample;

pub use accuracy::{Accuracy, Prediction};
pub use average::average;
pub use choose::{Figures, choose};
pub use features::{Readings, all_probes};
pub use fit::fit;
pub use margin::margin;
pub use page::page;
pub use probe::Probe;
pub use registers::{fit_registers, held_out_register_error};
pub use sample::{Form, Measured, Sample};
