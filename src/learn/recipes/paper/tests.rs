//! Interpolation would pass the benchmark's scores, so these show that each stage learns.

use std::f64::consts::TAU;

use burn::module::Module;

use super::networks::Discriminator;
use super::*;
use crate::device::testing;
use crate::koch::Solver;
use crate::learn::koch_prior;
use crate::learn::paper::train;
use crate::learn::stages::OnRound;

fn trainer(progress: OnRound<'_>) -> Trainer<'_> {
    Trainer {
        rng: StdRng::seed_from_u64(1),
        device: burn::tensor::Device::flex(),
        batch: 32,
        progress,
    }
}

/// Three sharp waves that breathe, read by sensors between the cells.
fn engine(sensors: usize) -> (Field, Sensors) {
    let field = Field::new(Array2::from_shape_fn((90, 48), |(row, cell)| {
        let (time, angle) = (row as f64, TAU * cell as f64 / 48.0);
        300.0
            + 40.0 * (1.5 * (3.0 * angle + 0.5 * (0.2 * time).sin()).cos()).exp()
            + 15.0 * (5.0 * angle - 0.3 * time).sin()
    }));
    let angles = Angles::new(
        (0..sensors).map(|sensor| 1.7 + 360.0 * sensor as f64 / sensors as f64).collect(),
    );
    let sensors = field.sample(&angles.unwrap());
    (field, sensors)
}

fn prior(cells: usize) -> Field {
    koch_prior(&mut Solver::new(&Device::Cpu), crate::koch::Quantity::Temperature, 3, cells)
        .unwrap()
}

#[test]
fn the_parameter_counts_are_the_papers() {
    let mut silent = |_| Ok(());
    let mut trainer = trainer(&mut silent);
    let networks = Networks::new(&mut trainer.builder(), 25, 100);
    let discriminator = Discriminator::new(&mut trainer.builder());
    // The published counts have a second bias for each of an LSTM layer's 128 gates.
    assert_eq!(networks.lf.shred.num_params() + 2 * 128, 49_700);
    assert_eq!(networks.num_params() + discriminator.num_params() + 5 * 128, 163_915);
}

#[test]
fn shred_rebuilds_rows_of_the_prior_that_it_was_not_shown() {
    // A rotating prior, because its mean would rebuild one that stands still.
    let turning = prior(100).rotated(0.008);
    let options = Options { epochs: [300, 0, 0, 0], ..Options::default() };
    let (_, report) = train(&engine(25).1, &turning, &options, &Device::Cpu, &mut |_| ()).unwrap();
    assert!(report.prior_rmse < 0.05, "{report:?}");
    let options = Options { epochs: [1, 0, 0, 0], ..options };
    assert!(
        train(&engine(25).1, &turning, &options, &Device::Cpu, &mut |_| ()).unwrap().1.prior_rmse
            > 0.2
    );
}

#[test]
fn the_gan_brings_shifted_latents_closer_to_their_target() {
    let mut silent = |_| Ok(());
    let mut trainer = trainer(&mut silent);
    let mut cloud = |centre: f32| {
        Array2::from_shape_simple_fn((176, 32), || centre + trainer.rng.random_range(-0.5..0.5))
    };
    let (simulated, real) = (cloud(0.0), cloud(0.6));
    let [from, to] = [&simulated, &real].map(|latents| upload(latents.view(), &trainer.device));
    let generator = super::networks::Generator::new(&mut trainer.builder());
    let moved =
        download(trainer.fit_gan(generator, &from, &to, 400).unwrap().forward(from)).unwrap();
    let distance = |latents: &Array2<f32>| {
        rms(&(latents - &real).mean_axis(Axis(0)).unwrap().insert_axis(Axis(0)))
    };
    assert!(
        distance(&moved) < 0.5 * distance(&simulated),
        "{} from {}",
        distance(&moved),
        distance(&simulated)
    );
}

#[test]
fn the_sparsity_term_cuts_the_energy_above_the_cutoff() {
    let (_, sensors) = engine(14);
    let share_above_cutoff = |sparsity| {
        let options = Options { epochs: [30, 5, 150, 0], sparsity, seed: 2, batch: 32 };
        let (model, _) = train(&sensors, &prior(48), &options, &Device::Cpu, &mut |_| ()).unwrap();
        let spectrum = model.reconstruct(&sensors, &Device::Cpu).unwrap().hf.spectrum();
        let energy = |from: usize| {
            spectrum[from..].iter().map(|amplitude| amplitude * amplitude).sum::<f64>()
        };
        energy(8) / energy(0)
    };
    let (with, without) = (share_above_cutoff(0.1), share_above_cutoff(0.0));
    assert!(with < 0.1 * without, "{with} with the term, {without} without");
}

#[test]
fn training_takes_the_same_path_on_both_devices_and_models_move_between_them() {
    let (_, sensors) = engine(11);
    let prior = prior(48).slice_rows(0..70);
    let options = Options { epochs: [2, 2, 3, 2], ..Options::default() };
    let trained = |device: &Device| {
        let mut losses = Vec::new();
        (
            train(&sensors, &prior, &options, device, &mut |epoch| losses.extend(epoch.loss))
                .unwrap()
                .0,
            losses,
        )
    };
    let ((on_cpu, cpu_losses), (on_gpu, gpu_losses)) =
        (trained(&Device::Cpu), trained(&testing::gpu()));
    assert_eq!(on_cpu, trained(&Device::Cpu).0, "a seed decides the model");
    assert_eq!(cpu_losses.len(), 9);
    for (cpu, gpu) in cpu_losses.iter().zip(&gpu_losses) {
        assert!((cpu / gpu - 1.0).abs() < 1e-3, "{cpu_losses:?} against {gpu_losses:?}");
    }
    for model in [on_cpu, on_gpu] {
        let [here, there] = [Device::Cpu, testing::gpu()]
            .map(|device| model.reconstruct(&sensors, &device).unwrap().field.values);
        assert!((here - there).iter().all(|gap| gap.abs() < 2e-3), "the readings span about 200");
    }
}

#[test]
fn a_row_depends_on_its_own_window_alone() {
    let (field, short) = engine(9);
    let options = Options { epochs: [1; 4], ..Options::default() };
    let (model, _) = train(&short, &prior(48), &options, &Device::Cpu, &mut |_| ()).unwrap();
    let repeated = ndarray::concatenate(Axis(0), &[field.values.view(); 3]).unwrap();
    let long = model
        .reconstruct(&Field::new(repeated).sample(short.angles()), &Device::Cpu)
        .unwrap()
        .field
        .values;
    let short = model.reconstruct(&short, &Device::Cpu).unwrap().field.values;
    let gaps = [
        &long.slice(s![..90, ..]) - &short,
        &long.slice(s![90 + LAGS..180, ..]) - &short.slice(s![LAGS.., ..]),
    ];
    assert!(gaps.iter().flatten().all(|gap| gap.abs() < 1e-3));
}

#[test]
fn a_loss_that_is_not_finite_stops_training() {
    let options = Options { epochs: [1, 1, 10, 0], sparsity: 1e300, ..Options::default() };
    let error = train(&engine(9).1, &prior(48), &options, &Device::Cpu, &mut |_| ()).unwrap_err();
    assert!(
        matches!(error, crate::Error::Diverged(_)) && error.to_string().contains("the HF loss"),
        "{error}"
    );
}
