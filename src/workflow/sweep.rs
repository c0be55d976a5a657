//! A sweep, from its parameters to its file.

use crate::error::Result;
use crate::io::{Output, RunRecord, SweepWriter};
use crate::koch::{Solver, Sweep};

/// Makes every run and writes the sweep. `progress` is told how many runs are done.
pub fn sweep_to_file(
    sweep: &Sweep,
    solver: &mut Solver,
    output: &Output,
    progress: &mut dyn FnMut(usize),
) -> Result<Vec<RunRecord>> {
    let mut writer =
        SweepWriter::create(output, sweep, &solver.device().to_string(), solver.precision())?;
    let mut done = 0;
    sweep.run(solver, |runs| {
        writer.append(&runs)?;
        done += runs.len();
        progress(done);
        Ok(())
    })?;
    writer.finish()
}
