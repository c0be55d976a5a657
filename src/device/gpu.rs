//! Finding adapters, opening one, and noticing when it fails.

use std::fmt;
use std::ops::Range;
use std::sync::mpsc;

use super::Shader;
use super::fault::Fault;
use crate::error::{Error, Result};

/// A GPU, or a driver that imitates one, that could be opened.
#[derive(Clone, Debug)]
pub struct Adapter {
    pub(crate) instance: wgpu::Instance,
    pub(crate) handle: wgpu::Adapter,
    pub(crate) info: wgpu::AdapterInfo,
}

/// Every Vulkan, Metal and DX12 adapter, best first.
pub fn adapters() -> Vec<Adapter> {
    let descriptor = wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut adapters: Vec<_> =
        pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY))
            .into_iter()
            .map(|handle| Adapter { instance: instance.clone(), info: handle.get_info(), handle })
            .collect();
    adapters.sort_by_key(|adapter| match adapter.info.device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::IntegratedGpu => 1,
        wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => 2,
        wgpu::DeviceType::Cpu => 3,
    });
    adapters
}

/// What to do, if the machine has an NVIDIA card that is not among its adapters.
pub fn missing_driver(adapters: &[Adapter]) -> Option<&'static str> {
    const NVIDIA: u32 = 0x10de;
    let is_hidden = std::path::Path::new("/dev/nvidiactl").exists()
        && adapters.iter().all(|adapter| adapter.info.vendor != NVIDIA);
    is_hidden.then_some("this machine has an NVIDIA card but no Vulkan driver for it; install libvulkan1 and NVIDIA's graphics libraries, and in a container set NVIDIA_DRIVER_CAPABILITIES=all")
}

impl Adapter {
    /// The name that the driver gives it.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// `vulkan`, `metal` or `dx12`.
    pub fn backend(&self) -> &'static str {
        self.info.backend.to_str()
    }

    /// Whether it runs shaders on the CPU, as lavapipe and WARP do.
    pub fn is_software(&self) -> bool {
        self.info.device_type == wgpu::DeviceType::Cpu
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_software() { "software adapter" } else { "gpu" };
        write!(f, "{kind} ({}, {})", self.name(), self.backend())
    }
}

/// A copy on its way to the host.
pub(crate) struct Download {
    staging: wgpu::Buffer,
    submission: wgpu::SubmissionIndex,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

/// An open wgpu device.
#[derive(Debug)]
pub struct Gpu {
    pub(crate) adapter: Adapter,
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) fault: Fault,
    /// burn's handle on this same device, registered on first use.
    #[cfg(feature = "learn")]
    pub(crate) burn: std::sync::OnceLock<Result<burn::tensor::Device, String>>,
}

impl Gpu {
    pub(super) fn open(adapter: Adapter) -> Result<Self> {
        // burn reads its capabilities from the adapter, so the device must have them too.
        let unwanted =
            wgpu::Features::MAPPABLE_PRIMARY_BUFFERS | wgpu::Features::all_experimental_mask();
        let request = adapter.handle.request_device(&wgpu::DeviceDescriptor {
            label: Some("cheap2rich"),
            required_features: adapter.handle.features() - unwanted,
            required_limits: adapter.handle.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request)
            .map_err(|cause| Error::device(format!("cannot open {adapter}: {cause}")))?;

        let fault = Fault::default();
        fault.watch(&device);
        Ok(Self {
            adapter,
            device,
            queue,
            fault,
            #[cfg(feature = "learn")]
            burn: Default::default(),
        })
    }

    /// Fails if the device has reported an error or was lost.
    pub(crate) fn check(&self) -> Result<()> {
        self.fault.check()
    }

    pub(crate) fn pipeline(&self, shader: &Shader) -> Result<wgpu::ComputePipeline> {
        let module = self.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(shader.source().into()),
        });
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: Some("main"),
            // Our shaders write before they read. Zeroing takes DX12's compiler many seconds.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        self.check().map(|()| pipeline)
    }

    /// Binds whole buffers, in the order of the shader's bindings.
    pub(crate) fn bind(
        &self,
        to: &wgpu::ComputePipeline,
        buffers: &[wgpu::Buffer],
    ) -> wgpu::BindGroup {
        let entry = |(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::Buffer::as_entire_binding(buffer),
        };
        let (layout, entries) =
            (&to.get_bind_group_layout(0), &Vec::from_iter((0..).zip(buffers).map(entry)));
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    }

    /// A storage buffer of `bytes` zeros.
    pub(crate) fn zeroed(&self, bytes: usize) -> wgpu::Buffer {
        use wgpu::BufferUsages as Use;
        self.buffer(bytes, Use::STORAGE | Use::UNIFORM | Use::COPY_SRC | Use::COPY_DST)
    }

    /// A storage buffer that holds `values`.
    pub(crate) fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> wgpu::Buffer {
        let buffer = self.zeroed(size_of_val(values));
        self.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(values));
        buffer
    }

    /// Queues the zeroing of a buffer.
    pub(crate) fn clear(&self, buffer: &wgpu::Buffer) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.clear_buffer(buffer, 0, None);
        self.queue.submit([encoder.finish()]);
    }

    /// Queues a copy of a buffer as the work so far leaves it. More work may follow at once.
    pub(crate) fn start_download(&self, buffer: &wgpu::Buffer) -> Download {
        self.start_download_of(buffer, std::slice::from_ref(&(0..buffer.size())))
    }

    /// The same for some of its bytes, which arrive end to end.
    pub(crate) fn start_download_of(
        &self,
        buffer: &wgpu::Buffer,
        parts: &[Range<u64>],
    ) -> Download {
        use wgpu::BufferUsages as Use;
        let bytes: u64 = parts.iter().map(|part| part.end - part.start).sum();
        let staging = self.buffer(bytes as usize, Use::MAP_READ | Use::COPY_DST);
        let (mut encoder, mut at) = (self.device.create_command_encoder(&Default::default()), 0);
        for part in parts {
            encoder.copy_buffer_to_buffer(buffer, part.start, &staging, at, part.end - part.start);
            at += part.end - part.start;
        }
        let submission = self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        Download { staging, submission, mapped }
    }

    pub(crate) fn finish_download<T: bytemuck::Pod>(&self, download: Download) -> Result<Vec<T>> {
        self.check()?;
        let wait =
            wgpu::PollType::Wait { submission_index: Some(download.submission), timeout: None };
        self.fault.guard(|| self.device.poll(wait).map_err(Error::device))?;
        download.mapped.recv().map_err(Error::device)?.map_err(Error::device)?;
        let bytes = download.staging.get_mapped_range(..).map_err(Error::device)?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }

    fn buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage,
            mapped_at_creation: false,
        };
        self.device.create_buffer(&descriptor)
    }
}
