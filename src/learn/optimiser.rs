//! Adam over all of a module's weights at once.
//!
//! burn's own optimiser takes a dozen passes for each tensor and clips each tensor's gradient
//! separately. This takes one pass, and clips the norm of the whole gradient.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{Gradients, Tensor};

use crate::error::Result;
use crate::ops::{AdamState, AdamStep, Matrix, pack, unpack};

/// A module in training.
pub(super) struct Optimiser<M> {
    module: M,
    state: AdamState,
}

impl<M: Module> Optimiser<M> {
    pub(super) fn new(module: M) -> Self {
        let state = AdamState::new(flatten(&module, None));
        Self { module: module.map(&mut Unflatten::new(&state.weights, true)), state }
    }

    /// The module, with gradients tracked.
    pub(super) fn module(&self) -> &M {
        &self.module
    }

    /// The module as it now is, outside autodiff.
    pub(super) fn frozen(&self) -> M {
        self.module.clone().map(&mut Unflatten::new(&self.state.weights, false))
    }

    /// Takes one step down the gradient of the sum of `loss`. That of `reported` counts toward the round's mean.
    pub(super) fn descend(&mut self, loss: &Matrix, reported: &Matrix, step: AdamStep) {
        self.state.step(&flatten(&self.module, Some(&mut loss.backward())), reported, step);
        self.module = self.module.clone().map(&mut Unflatten::new(&self.state.weights, true));
    }

    /// The mean of what was reported since the last call. It is the only time that the host waits.
    pub(super) fn end_round(&mut self) -> Result<f64> {
        self.state.end_round()
    }
}

/// A module's weights, or else their gradients, as one row.
fn flatten(module: &impl Module, grads: Option<&mut Gradients>) -> Matrix {
    let mut visitor = Flatten { grads, parts: Vec::new() };
    module.visit(&mut visitor);
    pack(&visitor.parts)
}

fn matrix_shape<const D: usize>(shape: [usize; D]) -> [usize; 2] {
    [shape[0], shape[1..].iter().product()]
}

struct Flatten<'a> {
    grads: Option<&'a mut Gradients>,
    parts: Vec<Matrix>,
}

impl ModuleVisitor for Flatten<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let part = match &mut self.grads {
            Some(grads) => {
                param.val().grad_remove(grads).unwrap_or_else(|| param.val().inner().zeros_like())
            }
            None => param.val().inner(),
        };
        let shape = matrix_shape(part.dims());
        self.parts.push(part.reshape(shape));
    }
}

struct Unflatten {
    weights: Matrix,
    taken: usize,
    tracked: bool,
}

impl Unflatten {
    fn new(weights: &Matrix, tracked: bool) -> Self {
        Self { weights: weights.clone(), taken: 0, tracked }
    }
}

impl ModuleMapper for Unflatten {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let shape = param.val().dims();
        let value = unpack(&self.weights, &mut self.taken, matrix_shape(shape)).reshape(shape);
        Param::initialized(
            param.id,
            if self.tracked { value.autodiff().require_grad() } else { value },
        )
    }
}
