//! A finished sweep, in memory or in its file.

use std::path::{Path, PathBuf};

use ndarray::Array2;

use crate::device::Device;
use crate::error::{Result, ensure, invalid};
use crate::io::{Identity, Row, SweepFile};
use crate::koch::{Precision, Quantity, Solver};
use crate::progress::Monitor;
use crate::ring::Field;

/// Consecutive runs of a sweep.
#[derive(Clone, Debug)]
pub struct SweepResult {
    /// The sweep, and what it ran on.
    pub identity: Identity,
    /// The number of its first run: 0 but in a shard.
    pub first: usize,
    /// A row for each run.
    pub rows: Vec<Row>,
    pub(super) saved: Saved,
}

#[derive(Clone, Debug)]
pub(super) enum Saved {
    /// The times, and each run's table of each saved quantity.
    Memory(Vec<f64>, Vec<Array2<f64>>),
    File(PathBuf),
}

impl SweepResult {
    /// Reads a sweep's table. Its fields stay on disk until they are asked for.
    pub fn open(path: &Path) -> Result<Self> {
        let (file, saved) = (SweepFile::open(path)?, Saved::File(path.to_owned()));
        Ok(Self {
            identity: file.identity().clone(),
            first: file.runs().start,
            rows: file.rows()?,
            saved,
        })
    }

    /// What a run saved of a quantity, as `[time, cell or probe]`, and its times.
    pub fn saved(&self, run: usize, quantity: Quantity) -> Result<(Array2<f64>, Vec<f64>)> {
        let save = &self.identity.sweep.plan().save;
        let place = save.iter().position(|&saved| saved == quantity);
        let place = place.ok_or_else(|| invalid!("the sweep did not save {}", quantity.name()))?;
        self.check_has(run)?;
        match &self.saved {
            Saved::File(path) => SweepFile::open(path)?.saved(run, quantity),
            Saved::Memory(times, all) => {
                Ok((all[(run - self.first) * save.len() + place].clone(), times.clone()))
            }
        }
    }

    /// A run's field around the whole ring. If it was not saved, the run is made again.
    pub fn field(
        &self,
        run: usize,
        quantity: Quantity,
        monitor: &mut dyn Monitor,
    ) -> Result<Field> {
        self.check_has(run)?;
        let Identity { sweep, device, precision, .. } = &self.identity;
        let (plan, mut case) = (sweep.plan(), sweep.case(run)?);
        if plan.save.contains(&quantity) && plan.probes.is_none() {
            let (values, times) = self.saved(run, quantity)?;
            return quantity.field(values, case.params.length).with_times(times);
        }
        ensure!(!plan.ramp, "a ramp's runs can be drawn only if the sweep saved that field");
        if case.params.t_end == 0.0 && case.params.save_until.is_none() {
            let end = self.rows[run - self.first].run.time_reached;
            case.params.save_until = Some(end).filter(|&end| end > case.params.save_from);
        }
        // Only the same device is sure to break the symmetry the same way.
        let device = Device::reopen(device)?;
        monitor.step(format!("making run {run} again on {device}"))?;
        let mut solver = if *precision == Precision::F64 {
            Solver::cpu(*precision)
        } else {
            Solver::new(&device)
        };
        Ok(solver.solve(&[case], &[quantity])?.remove(0).fields.remove(0).1)
    }

    fn check_has(&self, run: usize) -> Result<()> {
        let runs = self.first..self.first + self.rows.len();
        ensure!(
            runs.contains(&run),
            "there is no such run as {run}: the sweep holds runs {}:{}",
            runs.start,
            runs.end
        );
        Ok(())
    }
}
