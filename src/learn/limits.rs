//! The sizes that a recipe takes.

use std::ops::RangeInclusive;

use crate::error::{Result, ensure, require};
use crate::ring::Angles;

pub(super) struct Limits {
    pub recipe: &'static str,
    pub cells: RangeInclusive<usize>,
    pub sensors: usize,
}

impl Limits {
    pub(super) fn check(&self, angles: &Angles, cells: usize) -> Result<()> {
        let Self { recipe, sensors, .. } = self;
        ensure!(
            self.cells.contains(&cells),
            "the {recipe} recipe takes {} to {} cells, not {cells}",
            self.cells.start(),
            self.cells.end()
        );
        ensure!(
            angles.count() <= *sensors,
            "the {recipe} recipe takes at most {sensors} sensors, not {}",
            angles.count()
        );
        Ok(())
    }
}

pub(crate) fn check_effort(effort: f64) -> Result<()> {
    require(effort > 0.0 && effort <= 100.0, "effort", "must be above 0 and at most 100")
}
