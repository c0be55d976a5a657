//! Synthetic engines with known rings: fine-grid Koch runs with physics that the recipe's prior and
//! its twins lack. The tests and the reconstruction benchmark share them.

use cheap2rich::koch::{Case, Params, Precision, Quantity, Solver};
use cheap2rich::ndarray::{Array2, Axis, concatenate, s};
use cheap2rich::ring::{Angles, Field, Sensors};
use rand::prelude::*;
use rand_distr::StandardNormal;

const FINE_CELLS: usize = 720;
const SETTLING_TIME: f64 = 200.0;

/// What the ring does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    /// This many waves, toward larger angles if positive.
    Waves(i32),
    /// A wave in each direction.
    CounterRotating,
    Pulsing,
    /// Two waves, and then three.
    ChangeOfMode,
}

#[derive(Clone, Copy, Debug)]
pub struct Engine {
    pub motion: Motion,
    pub quantity: Quantity,
    /// Whether it has discrete injectors with an unsteady feed.
    pub injectors: bool,
    /// The standard deviation of the waves' speed, as a share of it.
    pub wander: f64,
    pub rows_per_revolution: usize,
    pub rows: usize,
    pub cells: usize,
    pub seed: u64,
}

impl Engine {
    pub fn truth(&self) -> Field {
        let field = match self.motion {
            Motion::Waves(count) => self.waves(count),
            Motion::Pulsing => self.run(0.036, 24.0, 0),
            // The model's own pairs annihilate, so these pass through each other unchanged.
            Motion::CounterRotating => {
                self.waves(1) + Self { seed: self.seed + 1, ..*self }.waves(-1) * 0.7
            }
            Motion::ChangeOfMode => {
                let change = self.rows * 2 / 5;
                concatenate(
                    Axis(0),
                    &[self.waves(2).slice(s![..change, ..]), self.waves(3).slice(s![change.., ..])],
                )
                .unwrap()
            }
        };
        Field::new(field)
    }

    /// Neither the heat release nor the length is the prior's.
    fn waves(&self, count: i32) -> Array2<f64> {
        let (s, length) = [(0.052, 22.0), (0.061, 25.0), (0.065, 29.0), (0.065, 38.0)]
            [count.unsigned_abs() as usize - 1];
        self.run(s, length, count)
    }

    fn run(&self, s: f64, length: f64, count: i32) -> Array2<f64> {
        let mut rng = StdRng::seed_from_u64(self.seed);
        let (injectors, feed_depth) = if self.injectors { (24, 0.2) } else { (0, 0.0) };
        let base = Params {
            s,
            length,
            hv: 25.0,
            injectors,
            injector_depth: 0.06,
            feed_depth,
            cells: FINE_CELLS,
            cfl: 0.5,
            ..Params::paper()
        };
        let mut solver = Solver::cpu(Precision::F32);
        let (start, speed) = settle(&mut solver, &base, count.unsigned_abs() as usize);

        // The clock runs unevenly, which makes the speed wander.
        let (row_time, keep) = (
            length / speed / self.rows_per_revolution as f64,
            (-2.0 / self.rows_per_revolution as f64).exp(),
        );
        let (mut time, mut pace) = (0.0, 0.0);
        let times = Vec::from_iter((0..self.rows).map(|_| {
            pace = keep * pace + (1.0 - keep * keep).sqrt() * rng.sample::<f64, _>(StandardNormal);
            time += row_time * (1.0 + self.wander * pace);
            time
        }));
        let frames =
            ((1.5 * FINE_CELLS as f64 * time * speed / length) as usize).max(2 * self.rows);
        let params = Params { t_end: time, frames, ..base.running() };
        let run = solver
            .solve(&[Case { start: Some(start), ..params.into() }], &[self.quantity])
            .unwrap()
            .remove(0);
        let fine = &run.fields[0].1.values;

        let way = if count < 0 { -1.0 } else { 1.0 };
        let rows = Array2::from_shape_fn((self.rows, FINE_CELLS), |(row, cell)| {
            let place = (times[row] / time * frames as f64).min(frames as f64 - 1e-6);
            let (frame, cell) =
                (place as usize, if way > 0.0 { cell } else { FINE_CELLS - 1 - cell });
            fine[[frame, cell]] + place.fract() * (fine[[frame + 1, cell]] - fine[[frame, cell]])
        });
        Field::new(rows).regrid(self.cells, 0.0).values
    }
}

/// A settled state and its waves' speed. Waves are grown from copies of one that runs toward larger
/// x, so that their count is the one asked for. With a count of 0, the ring does as it will.
fn settle(solver: &mut Solver, base: &Params, count: usize) -> (Vec<[f64; 4]>, f64) {
    let mut solve = |params: Params, start| {
        let run = solver
            .solve(&[Case { start, keep_state: true, ..params.into() }], &[])
            .unwrap()
            .remove(0);
        (run.state.unwrap(), run.summary.unwrap())
    };
    if count == 0 {
        return (solve(Params { t_end: SETTLING_TIME, ..base.clone() }, None).0, 2.1);
    }
    let (mut wave, single) =
        solve(Params { s: 0.05, cells: FINE_CELLS / count, cfl: 0.4, ..Params::paper() }, None);
    if single.wave_speed < 0.0 {
        wave = wave
            .into_iter()
            .rev()
            .map(|[density, momentum, energy, burnt]| [density, -momentum, energy, burnt])
            .collect();
    }
    let (state, summary) =
        solve(Params { t_end: SETTLING_TIME, ..base.running() }, Some(wave.repeat(count)));
    assert!(
        summary.wave_count == count && summary.wave_speed > 0.0,
        "asked for {count} waves: {summary:?}"
    );
    (state, summary.wave_speed)
}

/// `count` sensors on cells, each within a third of a gap of even spacing.
pub fn uneven_angles(count: usize, cells: usize, seed: u64) -> Angles {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut cell = |sensor: usize| {
        ((sensor as f64 + 0.5 + rng.random_range(-0.33..0.33)) * cells as f64 / count as f64)
            .floor()
    };
    Angles::new((0..count).map(|sensor| 360.0 * cell(sensor) / cells as f64).collect()).unwrap()
}

/// What sensors read, with noise as a share of the field's standard deviation, and with a share of
/// the readings missing.
pub fn read(truth: &Field, angles: &Angles, noise: f64, missing: f64, seed: u64) -> Sensors {
    let (mut rng, deviation) = (StdRng::seed_from_u64(seed), noise * truth.values.std(0.0));
    let readings = truth.sample(angles).readings().mapv(|reading| {
        let noisy = reading + deviation * rng.sample::<f64, _>(StandardNormal);
        if rng.random::<f64>() < missing { f64::NAN } else { noisy }
    });
    Sensors::new(readings, angles.clone()).unwrap()
}
