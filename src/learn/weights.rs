//! A network's weights on the host, by name.

use std::collections::BTreeMap;

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{Tensor, TensorData};
use ndarray::ArrayD;

use crate::error::{Error, Result, ensure};
use crate::ops::download;

/// Arrays named by their path in the network, such as `lf.decoder.layers.0.weight`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Weights(pub BTreeMap<String, ArrayD<f32>>);

impl Weights {
    pub(super) fn of(module: &impl Module) -> Result<Self> {
        let mut collector = Collector { path: Vec::new(), found: Vec::new() };
        module.visit(&mut collector);
        let weights = Self(collector.found.into_iter().collect::<Result<_>>()?);
        match weights.0.iter().find(|(_, values)| values.iter().any(|value| !value.is_finite())) {
            Some((name, _)) => {
                Err(Error::Diverged(format!("training diverged: {name} is not finite")))
            }
            None => Ok(weights),
        }
    }

    /// Replaces the weights of a module of the same architecture.
    pub(super) fn load_into<M: Module>(&self, module: M) -> Result<M> {
        let mut loader = Loader { weights: self, path: Vec::new(), misfits: Vec::new() };
        let module = module.map(&mut loader);
        ensure!(
            loader.misfits.is_empty(),
            "the model is damaged: {} is missing or has the wrong shape",
            loader.misfits[0]
        );
        Ok(module)
    }

    pub(super) fn count(&self) -> usize {
        self.0.values().map(ArrayD::len).sum()
    }
}

struct Collector {
    path: Vec<String>,
    found: Vec<Result<(String, ArrayD<f32>)>>,
}

impl ModuleVisitor for Collector {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let values = download(param.val().inner().reshape([1, -1]));
        let shaped = values.and_then(|values| {
            values.into_shape_with_order(&param.val().dims()[..]).map_err(Error::device)
        });
        self.found.push(shaped.map(|values| (self.path.join("."), values)));
    }
}

struct Loader<'a> {
    weights: &'a Weights,
    path: Vec<String>,
    misfits: Vec<String>,
}

impl ModuleMapper for Loader<'_> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (name, blank) = (self.path.join("."), param.val());
        let Some(values) =
            self.weights.0.get(&name).filter(|values| values.shape() == blank.dims())
        else {
            self.misfits.push(name);
            return param;
        };
        let data = TensorData::new(values.iter().copied().collect(), blank.dims());
        Param::initialized(param.id, Tensor::from_data(data, &blank.device()))
    }
}
