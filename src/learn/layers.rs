//! The building blocks of the networks.
//!
//! Weights are drawn on the host from the caller's generator, so a seed gives every device the same
//! start. The distributions are PyTorch's defaults, which the paper used.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::{Device, Tensor, TensorData};
use rand::prelude::*;

use crate::ops::{self, Matrix};

/// The share of values dropped between LSTM layers in training.
const DROPOUT_PER_MILLE: u32 = 100;

/// Makes the layers of one network.
pub(super) struct Builder<'a> {
    pub rng: &'a mut StdRng,
    pub device: &'a Device,
}

impl Builder<'_> {
    /// The sum of `draws` values, each uniform in `±bound`.
    pub(super) fn uniform<const D: usize>(
        &mut self,
        shape: [usize; D],
        bound: f32,
        draws: usize,
    ) -> Param<Tensor<D>> {
        let mut draw =
            || (0..draws).map(|_| bound * self.rng.random_range(-1.0..1.0f32)).sum::<f32>();
        let values = (0..shape.iter().product()).map(|_| draw()).collect();
        Param::from_tensor(Tensor::from_data(TensorData::new(values, shape), self.device))
    }

    pub(super) fn linear(&mut self, inputs: usize, outputs: usize) -> Linear {
        let bound = (inputs as f32).sqrt().recip();
        Linear {
            weight: self.uniform([inputs, outputs], bound, 1),
            bias: Some(self.uniform([outputs], bound, 1)),
        }
    }

    pub(super) fn mlp(&mut self, widths: &[usize]) -> Mlp {
        Mlp { layers: widths.windows(2).map(|pair| self.linear(pair[0], pair[1])).collect() }
    }

    /// An MLP whose output starts near zero, for a correction to something already good.
    pub(super) fn quiet_mlp(&mut self, widths: &[usize]) -> Mlp {
        let [hidden @ .., inputs, outputs] = widths else {
            panic!("an MLP has inputs and outputs")
        };
        let mut mlp = self.mlp(&widths[..=hidden.len()]);
        let weight = self.uniform([*inputs, *outputs], 0.1 / (*inputs as f32).sqrt(), 1);
        mlp.layers.push(Linear { weight, bias: Some(self.uniform([*outputs], 0.0, 0)) });
        mlp
    }

    pub(super) fn lstm(&mut self, inputs: usize, hidden: usize, layers: usize) -> Lstm {
        let bound = (hidden as f32).sqrt().recip();
        let mut layer = |inputs| LstmLayer {
            // PyTorch keeps two biases for each gate, and only their sum matters.
            input: Linear {
                weight: self.uniform([inputs, 4 * hidden], bound, 1),
                bias: Some(self.uniform([4 * hidden], bound, 2)),
            },
            recurrent: self.uniform([hidden, 4 * hidden], bound, 1),
        };
        Lstm {
            layers: (0..layers)
                .map(|index| layer(if index == 0 { inputs } else { hidden }))
                .collect(),
        }
    }
}

/// Linear layers with an activation between them, and none at the end.
#[derive(Module, Debug)]
pub(super) struct Mlp {
    layers: Vec<Linear>,
}

impl Mlp {
    pub(super) fn forward(&self, input: Matrix, activation: impl Fn(Matrix) -> Matrix) -> Matrix {
        let (first, rest) = self.layers.split_first().expect("an MLP has a layer");
        rest.iter().fold(first.forward(input), |hidden, layer| layer.forward(activation(hidden)))
    }
}

#[derive(Module, Debug)]
struct LstmLayer {
    input: Linear,
    recurrent: Param<Matrix>,
}

/// Stacked LSTM layers.
#[derive(Module, Debug)]
pub(super) struct Lstm {
    layers: Vec<LstmLayer>,
}

impl Lstm {
    /// Maps `[steps, batch, inputs]` to `[steps, batch, hidden]`. A generator turns dropout on.
    pub(super) fn forward(
        &self,
        sequences: Tensor<3>,
        mut dropout: Option<&mut StdRng>,
    ) -> Tensor<3> {
        let [steps, batch, inputs] = sequences.dims();
        let mut states = sequences.reshape([steps * batch, inputs]);
        for (index, layer) in self.layers.iter().enumerate() {
            if let Some(rng) = dropout.as_mut().filter(|_| index > 0) {
                states = ops::dropout(states, DROPOUT_PER_MILLE, rng);
            }
            states = ops::lstm(layer.input.forward(states), layer.recurrent.val(), steps);
        }
        let hidden = states.dims()[1];
        states.reshape([steps, batch, hidden])
    }

    /// The last step of [`Self::forward`], as `[batch, hidden]`.
    pub(super) fn last(&self, sequences: Tensor<3>, dropout: Option<&mut StdRng>) -> Matrix {
        let states = self.forward(sequences, dropout);
        let [steps, batch, hidden] = states.dims();
        states.narrow(0, steps - 1, 1).reshape([batch, hidden])
    }
}
