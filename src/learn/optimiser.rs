//! Adam over all of a module's weights at once.
//!
//! burn's own optimiser takes a dozen passes for each tensor and clips each tensor's gradient
//! separately. This takes one pass, and clips the norm of the whole gradient.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{Gradients, Tensor};

use crate::ops::{AdamState, AdamStep, Matrix};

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

    /// Takes one step down the gradient of `loss`.
    pub(super) fn descend(&mut self, loss: &Tensor<1>, step: AdamStep) {
        self.state.step(&flatten(&self.module, Some(&mut loss.backward())), step);
        self.module = self.module.clone().map(&mut Unflatten::new(&self.state.weights, true));
    }
}

/// A module's weights, or else their gradients, as one row.
fn flatten(module: &impl Module, grads: Option<&mut Gradients>) -> Matrix {
    let mut visitor = Flatten { grads, parts: Vec::new() };
    module.visit(&mut visitor);
    Tensor::cat(visitor.parts, 0).unsqueeze()
}

struct Flatten<'a> {
    grads: Option<&'a mut Gradients>,
    parts: Vec<Tensor<1>>,
}

impl ModuleVisitor for Flatten<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let part = match &mut self.grads {
            Some(grads) => {
                param.val().grad_remove(grads).unwrap_or_else(|| param.val().inner().zeros_like())
            }
            None => param.val().inner(),
        };
        self.parts.push(part.reshape([-1]));
    }
}

struct Unflatten {
    weights: Tensor<1>,
    taken: usize,
    tracked: bool,
}

impl Unflatten {
    fn new(weights: &Matrix, tracked: bool) -> Self {
        Self { weights: weights.clone().reshape([-1]), taken: 0, tracked }
    }
}

impl ModuleMapper for Unflatten {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let shape = param.val().dims();
        let count = shape.iter().product();
        let value = self.weights.clone().narrow(0, self.taken, count).reshape(shape);
        self.taken += count;
        Param::initialized(
            param.id,
            if self.tracked { value.autodiff().require_grad() } else { value },
        )
    }
}
