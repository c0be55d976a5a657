//! The paper's networks, with the sizes of its Table 4.

use burn::module::{Module, Param};
use burn::tensor::activation::softmax;
use rand::rngs::StdRng;

use super::windows::LAGS;
use crate::learn::layers::{Builder, Lstm, Mlp, Sequences};
use crate::ops::Activation::{LeakyRelu, Linear, Relu, Softplus, Tanh};
use crate::ops::{self, Matrix};

const LATENT: usize = 32;
/// The farthest that the deformation moves a value, in cells.
const MAX_SHIFT: usize = 10;

/// A two-layer LSTM's normalised last state (equations 2 and 16).
#[derive(Module, Debug)]
pub(super) struct Encoder {
    lstm: Lstm,
    /// Gains, then biases.
    norm: Param<Matrix>,
}

impl Encoder {
    fn new(build: &mut Builder, inputs: usize) -> Self {
        Self {
            lstm: build.lstm(inputs, LATENT, 2),
            norm: Param::from_tensor(Matrix::from_data(
                [[1.0f32; LATENT], [0.0; LATENT]],
                build.device,
            )),
        }
    }

    pub(super) fn forward(&self, windows: &Sequences, dropout: Option<&mut StdRng>) -> Matrix {
        ops::layer_norm(self.lstm.last(windows, dropout), self.norm.val())
    }
}

/// The shallow recurrent decoder: a sensor history in, a ring out.
#[derive(Module, Debug)]
pub(super) struct Shred {
    pub encoder: Encoder,
    decoder: Mlp,
}

impl Shred {
    pub(super) fn new(build: &mut Builder, sensors: usize, cells: usize) -> Self {
        Self {
            encoder: Encoder::new(build, sensors),
            decoder: build.mlp(&[LATENT, 128, 128, cells]),
        }
    }

    pub(super) fn forward(&self, windows: &Sequences, dropout: Option<&mut StdRng>) -> Matrix {
        self.decode(self.encoder.forward(windows, dropout))
    }

    pub(super) fn decode(&self, latents: Matrix) -> Matrix {
        self.decoder.forward(latents, Relu, Linear)
    }
}

/// The residual map between latent spaces (equation 3).
#[derive(Module, Debug)]
pub(super) struct Generator {
    correction: Mlp,
}

impl Generator {
    pub(super) fn new(build: &mut Builder) -> Self {
        Self { correction: build.quiet_mlp(&[LATENT, 64, 64, LATENT]) }
    }

    pub(super) fn forward(&self, latents: Matrix) -> Matrix {
        latents.clone() + self.correction.forward(latents, LeakyRelu, Linear)
    }
}

/// The log-odds that a latent comes from the real sensors.
#[derive(Module, Debug)]
pub(super) struct Discriminator {
    judge: Mlp,
}

impl Discriminator {
    pub(super) fn new(build: &mut Builder) -> Self {
        Self { judge: build.mlp(&[LATENT, 64, 64, 1]) }
    }

    pub(super) fn forward(&self, latents: Matrix) -> Matrix {
        self.judge.forward(latents, LeakyRelu, Linear)
    }
}

/// The low-frequency pathway (equations 29 to 31).
#[derive(Module, Debug)]
pub(super) struct LfNetwork {
    pub shred: Shred,
    pub generator: Generator,
}

impl LfNetwork {
    pub(super) fn forward(&self, windows: &Sequences, cutoff: usize) -> Matrix {
        let aligned = self.generator.forward(self.shred.encoder.forward(windows, None));
        ops::low_pass(self.shred.decode(aligned), cutoff)
    }
}

/// The high-frequency pathway (appendix D).
#[derive(Module, Debug)]
pub(super) struct HfNetwork {
    main: Encoder,
    all_lags: Lstm,
    attention: Mlp,
    decoder: Mlp,
    shift: Mlp,
    amplitude: Mlp,
    gamma: Param<Matrix>,
}

impl HfNetwork {
    pub(super) fn new(build: &mut Builder, sensors: usize, cells: usize) -> Self {
        Self {
            main: Encoder::new(build, 3 * sensors),
            all_lags: build.lstm(3 * sensors, LATENT, 1),
            attention: build.mlp(&[LATENT, 64, LAGS]),
            decoder: build.mlp(&[LATENT, 128, 128, cells]),
            shift: build.mlp(&[LATENT, 128, cells]),
            amplitude: build.mlp(&[LATENT, 64, cells]),
            gamma: Param::from_tensor(Matrix::full([1, 1], 0.5, build.device)),
        }
    }

    fn scores(&self, embedded: &Sequences, dropout: Option<&mut StdRng>) -> Matrix {
        self.attention.forward(self.main.forward(embedded, dropout), Tanh, Linear)
    }

    /// The `[batch, lag]` weights of equation 17.
    pub(super) fn attention(&self, embedded: &Sequences) -> Matrix {
        softmax(self.scores(embedded, None), 1)
    }

    /// Maps embedded residuals to `[batch, cells]` corrections.
    pub(super) fn forward(&self, embedded: &Sequences, dropout: Option<&mut StdRng>) -> Matrix {
        let latents =
            ops::attend(self.scores(embedded, dropout), self.all_lags.forward(embedded, None));
        let base = self.decoder.forward(latents.clone(), Relu, Linear);
        let warped =
            ops::warp(base, self.shift.forward(latents.clone(), Relu, Tanh), MAX_SHIFT, MAX_SHIFT);
        ops::modulate(warped, self.amplitude.forward(latents, Relu, Softplus), self.gamma.val())
    }
}

/// What a saved model holds. The discriminator is needed only in training.
#[derive(Module, Debug)]
pub(super) struct Networks {
    pub lf: LfNetwork,
    pub hf: HfNetwork,
}

impl Networks {
    pub(super) fn new(build: &mut Builder, sensors: usize, cells: usize) -> Self {
        let lf = LfNetwork {
            shred: Shred::new(build, sensors, cells),
            generator: Generator::new(build),
        };
        Self { lf, hf: HfNetwork::new(build, sensors, cells) }
    }
}
