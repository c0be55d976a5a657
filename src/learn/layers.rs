//! The building blocks of the networks.
//!
//! Weights are drawn on the host from the caller's generator, so a seed gives every device the same
//! start. The distributions are PyTorch's defaults, which the paper used.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor, TensorData};
use rand::prelude::*;

use crate::ops::{self, Activation, Drive, Matrix};

/// The share of values dropped between LSTM layers in training.
const DROPOUT_PER_MILLE: u32 = 100;

/// Makes the layers of one network.
pub(super) struct Builder<'a> {
    pub rng: &'a mut StdRng,
    pub device: &'a Device,
}

impl Builder<'_> {
    /// Weights uniform in `±bound`, and with `draws` a last row of biases, each the sum of that many such values.
    pub(super) fn layer(
        &mut self,
        [inputs, outputs]: [usize; 2],
        bound: f32,
        draws: Option<usize>,
    ) -> Param<Matrix> {
        let mut draw = |index: usize| {
            let draws = if index < inputs * outputs { 1 } else { draws.unwrap_or(0) };
            (0..draws).map(|_| bound * self.rng.random_range(-1.0..1.0f32)).sum::<f32>()
        };
        let rows = inputs + usize::from(draws.is_some());
        let values = (0..rows * outputs).map(&mut draw).collect();
        Param::from_tensor(Tensor::from_data(TensorData::new(values, [rows, outputs]), self.device))
    }

    pub(super) fn mlp(&mut self, widths: &[usize]) -> Mlp {
        Mlp {
            layers: widths
                .windows(2)
                .map(|pair| {
                    self.layer([pair[0], pair[1]], (pair[0] as f32).sqrt().recip(), Some(1))
                })
                .collect(),
        }
    }

    /// An MLP whose output starts near zero, for a correction to something already good.
    pub(super) fn quiet_mlp(&mut self, widths: &[usize]) -> Mlp {
        let [hidden @ .., inputs, outputs] = widths else {
            panic!("an MLP has inputs and outputs")
        };
        let mut mlp = self.mlp(&widths[..=hidden.len()]);
        mlp.layers.push(self.layer([*inputs, *outputs], 0.1 / (*inputs as f32).sqrt(), Some(0)));
        mlp
    }

    pub(super) fn lstm(&mut self, inputs: usize, hidden: usize, layers: usize) -> Lstm {
        let bound = (hidden as f32).sqrt().recip();
        let mut layer = |inputs| LstmLayer {
            // PyTorch keeps two biases for each gate, and only their sum matters.
            input: self.layer([inputs, 4 * hidden], bound, Some(2)),
            recurrent: self.layer([hidden, 4 * hidden], bound, None),
        };
        Lstm {
            layers: (0..layers)
                .map(|index| layer(if index == 0 { inputs } else { hidden }))
                .collect(),
        }
    }
}

/// Fully connected layers.
#[derive(Module, Debug)]
pub(super) struct Mlp {
    layers: Vec<Param<Matrix>>,
}

impl Mlp {
    pub(super) fn forward(&self, input: Matrix, between: Activation, last: Activation) -> Matrix {
        (1..).zip(&self.layers).fold(input, |values, (number, weights)| {
            let activation = if number < self.layers.len() { between } else { last };
            ops::dense(values, weights.val(), activation)
        })
    }
}

/// A batch of sequences, which may share rows.
pub(super) struct Sequences {
    /// `[row, input]`.
    pub rows: Matrix,
    /// The row of each sequence at each step, step by step.
    pub places: Vec<usize>,
    /// The first of some more rows: one to take from each sequence's own, and then one of zeros.
    pub offsets: Option<usize>,
    pub steps: usize,
}

impl Sequences {
    fn batch(&self) -> usize {
        self.places.len() / self.steps
    }

    /// An LSTM's input layer.
    fn drive(&self, weights: Matrix) -> Drive<'_> {
        // The row of zeros puts back the bias that an offset's row takes away.
        let rows = ops::dense(self.rows.clone(), weights, Activation::Linear);
        Drive { rows, places: Some(&self.places), shifts: self.offsets }
    }
}

#[derive(Module, Debug)]
struct LstmLayer {
    input: Param<Matrix>,
    recurrent: Param<Matrix>,
}

/// Stacked LSTM layers.
#[derive(Module, Debug)]
pub(super) struct Lstm {
    layers: Vec<LstmLayer>,
}

impl Lstm {
    /// The states, as `[steps · batch, hidden]`. A generator turns dropout on.
    pub(super) fn forward(
        &self,
        sequences: &Sequences,
        mut dropout: Option<&mut StdRng>,
    ) -> Matrix {
        let steps = sequences.steps;
        let (first, rest) = self.layers.split_first().expect("an LSTM has a layer");
        let mut states =
            ops::lstm(sequences.drive(first.input.val()), first.recurrent.val(), steps);
        for layer in rest {
            if let Some(rng) = dropout.as_mut() {
                states = ops::dropout(states, DROPOUT_PER_MILLE, rng);
            }
            states = ops::lstm(
                ops::dense(states, layer.input.val(), Activation::Linear).into(),
                layer.recurrent.val(),
                steps,
            );
        }
        states
    }

    /// The last step of [`Self::forward`], as `[batch, hidden]`.
    pub(super) fn last(&self, sequences: &Sequences, dropout: Option<&mut StdRng>) -> Matrix {
        let batch = sequences.batch();
        self.forward(sequences, dropout).narrow(0, (sequences.steps - 1) * batch, batch)
    }
}
