//! A grid of runs, solved batch by batch.

use std::str::FromStr;

use super::params::{parse_number, split_setting};
use super::{Case, Params, Quantity, Run, Solver, solver};
use crate::error::{Error, Result, ensure, invalid};

/// The most runs in one sweep.
pub const MAX_RUNS: usize = 1 << 24;

/// One varied parameter. Parses from `NAME=START:STOP:COUNT`, ends included, or `NAME=A,B,C`.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// The parameter, as [`Params::GLOSSARY`] spells it.
    pub name: &'static str,
    /// The values that it takes.
    pub values: Vec<f64>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, values) = split_setting(text)?;
        let number = |text| parse_number(name, text);
        let values = match values.split(':').collect::<Vec<_>>()[..] {
            [list] => list.split(',').map(number).collect::<Result<_>>()?,
            [start, stop, count] => {
                let (start, stop) = (number(start)?, number(stop)?);
                let count =
                    count.trim().parse().ok().filter(|count| (1..=MAX_RUNS).contains(count));
                let count: usize = count.ok_or_else(|| {
                    invalid!("the count in {text:?} must be a whole number from 1 to {MAX_RUNS}")
                })?;
                ensure!(
                    count > 1 || start == stop,
                    "{text:?} cannot include both ends with one value"
                );
                (0..count)
                    .map(|index| {
                        tidy(start + (stop - start) * index as f64 / (count - 1).max(1) as f64)
                    })
                    .collect()
            }
            _ => return Err(invalid!("{text:?} is neither NAME=START:STOP:COUNT nor NAME=A,B,C")),
        };
        Ok(Self { name, values })
    }
}

/// Drops the last bits' noise, so that a grid's 0.06 is the 0.06 that a user types.
fn tidy(value: f64) -> f64 {
    format!("{value:.13e}").parse().unwrap_or(value)
}

/// Every combination of some parameters' values. The last axis changes fastest.
#[derive(Clone, Debug)]
pub struct Sweep {
    base: Params,
    axes: Vec<Axis>,
    save: Vec<Quantity>,
}

impl Sweep {
    /// Checks every run of the sweep before any is made.
    pub fn new(base: Params, axes: Vec<Axis>, save: &[Quantity]) -> Result<Self> {
        let runs: f64 = axes.iter().map(|axis| axis.values.len() as f64).product();
        ensure!(
            (1.0..=MAX_RUNS as f64).contains(&runs),
            "a sweep takes 1 to {MAX_RUNS} runs, not {runs}"
        );
        for (index, Axis { name, .. }) in axes.iter().enumerate() {
            ensure!(
                axes[..index].iter().all(|earlier| earlier.name != *name),
                "{name} is varied twice"
            );
            ensure!(
                save.is_empty() || !["cells", "frames", "t_end", "save_from", "dt"].contains(name),
                "fields cannot be saved while {name} varies, because their axes would differ between runs"
            );
        }
        let save = Quantity::ALL.into_iter().filter(|quantity| save.contains(quantity)).collect();
        let sweep = Self { base, axes, save };
        (0..sweep.runs()).try_for_each(|run| solver::validate(&sweep.case(run)?, &sweep.save))?;
        Ok(sweep)
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// The parameters that do not vary.
    pub fn base(&self) -> &Params {
        &self.base
    }

    /// The parameters that vary.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The fields that each run saves.
    pub fn saved(&self) -> &[Quantity] {
        &self.save
    }

    /// The value of each axis in one run.
    pub fn coordinates(&self, run: usize) -> impl Iterator<Item = f64> {
        let mut stride = self.runs();
        self.axes.iter().map(move |axis| {
            stride /= axis.values.len();
            axis.values[run / stride % axis.values.len()]
        })
    }

    fn case(&self, run: usize) -> Result<Case> {
        let mut params = self.base.clone();
        for (axis, value) in self.axes.iter().zip(self.coordinates(run)) {
            params.set(axis.name, value)?;
        }
        Ok(params.into())
    }

    /// Makes the runs in order, and hands each finished batch to `sink`.
    pub fn run(
        &self,
        solver: &mut Solver,
        mut sink: impl FnMut(Vec<Run>) -> Result<()>,
    ) -> Result<()> {
        let mut first = 0;
        while first < self.runs() {
            let end =
                (first + solver.batch_size(&self.case(first)?.params, &self.save)).min(self.runs());
            let cases = (first..end).map(|run| self.case(run)).collect::<Result<Vec<_>>>()?;
            sink(solver.solve(&cases, &self.save)?)?;
            first = end;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_include_both_ends_and_grids_vary_the_last_axis_fastest() {
        let axes = vec!["s=0.04:0.07:4".parse().unwrap(), "HV=20, 24".parse().unwrap()];
        let sweep = Sweep::new(Params::default(), axes, &[]).unwrap();
        assert_eq!(sweep.axes()[0].values, [0.04, 0.05, 0.06, 0.07]);
        assert_eq!(sweep.runs(), 8);
        assert_eq!(sweep.coordinates(5).collect::<Vec<_>>(), [0.06, 24.0]);
    }

    #[test]
    fn one_impossible_run_refuses_the_whole_sweep() {
        let sweep = Sweep::new(Params::default(), vec!["gamma=1.3,0.9".parse().unwrap()], &[]);
        assert!(sweep.unwrap_err().to_string().contains("gamma"));
    }
}
