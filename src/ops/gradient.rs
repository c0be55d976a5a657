//! Registers a hand-written backward pass with burn's autodiff.

use std::fmt;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::{Autodiff, Backend, DispatchKindConversion, DispatchTensor, Flex};
use burn_wgpu::CubeBackend;

use super::Matrix;
use super::kernel::is_on_cpu;

/// Makes `output`, which was computed from `inputs` outside autodiff, differentiable.
///
/// `backward` maps the output's gradient to those of the inputs, and may leave out any input for
/// which [`Matrix::is_tracked`] was false.
pub(super) fn with_gradient<const N: usize>(
    inputs: [Matrix; N],
    output: Matrix,
    backward: impl FnOnce(Matrix) -> [Option<Matrix>; N] + Send + 'static,
) -> Matrix {
    if !inputs.iter().any(Matrix::is_tracked) {
        output
    } else if is_on_cpu(&output) {
        register::<Flex, N>(inputs, output, Pullback(Box::new(backward)))
    } else {
        register::<CubeBackend, N>(inputs, output, Pullback(Box::new(backward)))
    }
}

fn register<B: Backend, const N: usize>(
    inputs: [Matrix; N],
    output: Matrix,
    pullback: Pullback<N>,
) -> Matrix
where
    DispatchTensor: DispatchKindConversion<B> + DispatchKindConversion<Autodiff<B>>,
{
    let node = |input: Matrix| {
        input.autodiff().try_into_primitive::<Autodiff<B>>().expect(ONE_DEVICE).node()
    };
    let output = output.try_into_primitive::<B>().expect(ONE_DEVICE);
    let prepared = Backward::<B, N>::prepare::<NoCheckpointing>(pullback, inputs.map(node));
    Matrix::from_primitive::<Autodiff<B>>(prepared.compute_bound().stateless(output))
}

const ONE_DEVICE: &str = "an op's inputs, output and gradients share a device";

struct Pullback<const N: usize>(Box<dyn FnOnce(Matrix) -> [Option<Matrix>; N] + Send>);

impl<const N: usize> fmt::Debug for Pullback<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pullback")
    }
}

impl<B: Backend, const N: usize> Backward<B, N> for Pullback<N>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    type State = ();

    fn backward(self, ops: Ops<(), N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let output_grad = Matrix::from_primitive::<B>(grads.consume::<B>(&ops.node));
        for (parent, grad) in ops.parents.into_iter().zip(self.0(output_grad)) {
            if let Some(parent) = parent {
                let grad = grad.expect("a tracked input has a gradient");
                grads.register::<B>(parent.id, grad.try_into_primitive::<B>().expect(ONE_DEVICE));
            }
        }
    }
}
