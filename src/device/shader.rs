//! Assembling a WGSL module from files and compile-time sizes.

use std::fmt::Write;

/// One compute entry point, with everything that decides its source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shader {
    /// WGSL files, joined in this order after `shaders/common.wgsl`.
    pub files: Vec<&'static str>,
    /// The function that becomes `main`, the only name that burn can launch.
    pub entry: &'static str,
    /// Declared as `const NAME: u32`, so that they can size arrays and workgroups.
    pub sizes: Vec<(&'static str, usize)>,
}

impl Shader {
    pub(crate) fn source(&self) -> String {
        let mut source = String::new();
        for (name, value) in &self.sizes {
            let _ = writeln!(source, "const {name}: u32 = {value}u;");
        }
        source.push_str(include_str!("../../shaders/common.wgsl"));
        source.extend(self.files.iter().copied());
        source.replace(&format!("fn {}(", self.entry), "fn main(")
    }
}

#[cfg(test)]
pub(crate) mod testing {
    use std::sync::LazyLock;

    use naga::back::{hlsl, msl, spv};
    use naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::Shader;
    use crate::device::{Device, DeviceChoice};

    /// The adapter that tests share. A machine without one fails them.
    pub(crate) fn gpu() -> Device {
        static GPU: LazyLock<Device> = LazyLock::new(|| Device::open(DeviceChoice::Gpu).unwrap());
        GPU.clone()
    }

    /// Validates a shader with no optional capability, and translates it for every backend.
    pub(crate) fn validate_and_translate(shader: &Shader) -> naga::Module {
        let source = shader.source();
        let module = naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty())
            .validate(&module)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        assert!(module.entry_points.iter().any(|entry| entry.name == "main"));

        let main = (naga::ShaderStage::Compute, "main".to_owned());
        let pipeline = spv::PipelineOptions { shader_stage: main.0, entry_point: main.1.clone() };
        let words = spv::write_vec(&module, &info, &Default::default(), Some(&pipeline)).unwrap();
        assert!(!words.is_empty());

        let options = msl::Options { lang_version: (2, 1), ..Default::default() };
        let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.entry_point_names.iter().all(Result::is_ok));

        let (options, mut text) = (hlsl::Options::default(), String::new());
        let pipeline = hlsl::PipelineOptions { entry_point: Some(main) };
        let direct = hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None);
        assert!(direct.unwrap().entry_point_names.iter().all(Result::is_ok));
        module
    }

    /// The size of a WGSL struct and the offsets of its members, as naga lays them out.
    pub(crate) fn layout(module: &naga::Module, name: &str) -> (usize, Vec<(String, usize)>) {
        let (_, ty) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
        let naga::TypeInner::Struct { members, span } = &ty.inner else {
            panic!("{name} is not a struct")
        };
        let offsets = members.iter().map(|m| (m.name.clone().unwrap(), m.offset as usize));
        (*span as usize, offsets.collect())
    }
}
