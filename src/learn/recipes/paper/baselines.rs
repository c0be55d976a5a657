//! The supervised networks of the paper's appendix F. Unlike a recipe, they are shown whole fields.

use burn::module::Module;
use ndarray::{Array2, ArrayView2, s};
use rand::prelude::*;

use super::networks::Shred;
use super::trainer::Trainer;
use super::windows::Windows;
use crate::device::Device;
use crate::error::Result;
use crate::learn::layers::Sequences;
use crate::ops::{Activation, Matrix, burn_device, download, pick_rows, upload};

const LAGS: usize = 5;
const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Baseline {
    Shred,
    Mlp,
}

/// Readings, the rings that go with them, and the epochs to spend on them.
pub(crate) type TrainingSet<'a> = (ArrayView2<'a, f64>, ArrayView2<'a, f64>, usize);

impl Baseline {
    /// Takes the sets in turn, and returns the ring for each row of `readings`.
    pub(crate) fn learn_and_predict(
        self,
        sets: &[TrainingSet],
        readings: ArrayView2<f64>,
        seed: u64,
        device: &Device,
    ) -> Result<Array2<f64>> {
        let mut trainer = Trainer {
            rng: StdRng::seed_from_u64(seed),
            device: burn_device(device)?,
            batch: BATCH,
            progress: &mut |_| Ok(()),
        };
        let (sensors, cells) = (readings.ncols(), sets[0].1.ncols());
        match self {
            Self::Shred => {
                let network = Shred::new(&mut trainer.builder(), sensors, cells);
                fit(&mut trainer, network, Shred::forward, LAGS, sets, readings)
            }
            Self::Mlp => {
                let network = trainer.builder().mlp(&[sensors, 128, 128, 128, cells]);
                fit(
                    &mut trainer,
                    network,
                    |mlp, windows, _| {
                        mlp.forward(
                            pick_rows(&windows.rows, &windows.places),
                            Activation::Relu,
                            Activation::Linear,
                        )
                    },
                    1,
                    sets,
                    readings,
                )
            }
        }
    }
}

fn fit<M: Module>(
    trainer: &mut Trainer,
    mut network: M,
    forward: impl Fn(&M, &Sequences, Option<&mut StdRng>) -> Matrix,
    lags: usize,
    sets: &[TrainingSet],
    readings: ArrayView2<f64>,
) -> Result<Array2<f64>> {
    let device = trainer.device.clone();
    let narrow = |values: ArrayView2<f64>| values.mapv(|value| value as f32);
    // Rows before the first are zeros, as in the paper.
    let windows = |readings: ArrayView2<f64>| {
        let mut padded = Array2::zeros((readings.nrows() + 1, readings.ncols()));
        padded.slice_mut(s![1.., ..]).assign(&narrow(readings));
        Windows::new(padded.view(), &Vec::from_iter(1..padded.nrows()), lags).upload(&device)
    };
    for &(readings, rings, epochs) in sets {
        network = trainer.fit_states(
            "baseline",
            network,
            &forward,
            &windows(readings),
            &upload(narrow(rings).view(), &device),
            epochs,
        )?;
    }
    Ok(download(forward(&network, &windows(readings).all(), None))?.mapv(f64::from))
}
