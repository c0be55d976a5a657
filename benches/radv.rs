//! What AMD's Vulkan compiler makes of the solver, for a card that need not be there. Prints a Markdown table.
//! It needs Mesa's RADV driver, as in Debian's `mesa-vulkan-drivers`. Nothing is run.

use std::process::Command;

use ash::vk;
use naga::valid::{Capabilities, ValidationFlags, Validator};

const DRIVER: &str = "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json";

/// RADV prints its statistics as it makes the pipeline. wgpu cannot open a device that runs nothing.
fn compile(source: &str) {
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let info =
        Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
    let options = naga::back::spv::Options {
        zero_initialize_workgroup_memory: naga::back::spv::ZeroInitializeWorkgroupMemoryMode::None,
        ..Default::default()
    };
    let words = naga::back::spv::write_vec(&module, &info, &options, None).unwrap();
    let binding = |(_, global): (_, &naga::GlobalVariable)| {
        let is_uniform = global.space == naga::AddressSpace::Uniform;
        let kind = if is_uniform {
            vk::DescriptorType::UNIFORM_BUFFER
        } else {
            vk::DescriptorType::STORAGE_BUFFER
        };
        let entry = vk::DescriptorSetLayoutBinding::default().binding(global.binding?.binding);
        Some(
            entry
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE),
        )
    };
    let bindings = Vec::from_iter(module.global_variables.iter().filter_map(binding));
    // SAFETY: each handle comes from the call before, and lives until the process ends.
    unsafe {
        let entry = ash::Entry::load().unwrap();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let instance = entry
            .create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )
            .unwrap();
        let card = instance.enumerate_physical_devices().unwrap()[0];
        let device = instance.create_device(card, &Default::default(), None).unwrap();
        let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sets = [device.create_descriptor_set_layout(&set, None).unwrap()];
        let layout = device
            .create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                None,
            )
            .unwrap();
        let shader = device
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
            .unwrap();
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(shader)
            .name(c"main");
        let pipeline = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        device.create_compute_pipelines(vk::PipelineCache::null(), &[pipeline], None).unwrap();
        std::mem::forget(entry);
    }
}

/// The vector instructions in the innermost loops that take an exponential: the two over a lane's cells.
fn in_cell_loops(code: &[&str]) -> usize {
    let target = |line: &str| {
        code.iter()
            .position(|label| Some(label.trim_end_matches(':')) == line.split_whitespace().nth(1))
    };
    let jumps = code.iter().enumerate().filter(|(_, line)| line.contains("branch"));
    let loops = Vec::from_iter(jumps.filter_map(|(end, line)| Some(target(line)?..end)));
    let around = |at: usize| {
        loops.iter().filter(|range| range.contains(&at)).min_by_key(|range| range.len())
    };
    let mut cell_loops = Vec::from_iter(
        (0..code.len()).filter(|&at| code[at].starts_with("v_exp")).filter_map(around),
    );
    cell_loops.dedup();
    cell_loops
        .into_iter()
        .flat_map(|range| &code[range.clone()])
        .filter(|line| line.starts_with("v_"))
        .count()
}

fn main() {
    if let Some(cells) = std::env::args().nth(1).and_then(|cells| cells.parse().ok()) {
        return compile(&cheap2rich::koch::shader_source(cells));
    }
    println!(
        "| Cells | Registers | Spills | Workgroup memory | Waves on a SIMD | Instructions for a cell |"
    );
    println!("|---|---|---|---|---|---|");
    for cells in ["100", "384", "960", "4800"] {
        let settings = [
            ("VK_ICD_FILENAMES", DRIVER),
            ("RADV_FORCE_FAMILY", "navi21"),
            ("RADV_DEBUG", "shaders,shaderstats,nocache"),
        ];
        let output = Command::new(std::env::current_exe().unwrap())
            .arg(cells)
            .envs(settings)
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let stat = |name: &str| {
            said.lines()
                .find_map(|line| line.strip_prefix(name))
                .unwrap_or_else(|| panic!("{said}"))
                .trim()
        };
        let stats =
            ["VGPRs:", "Spilled VGPRs:", "LDS size:", "Subgroups per SIMD:"].map(stat).join(" | ");
        let code = Vec::from_iter(
            said.lines().skip_while(|line| !line.starts_with("disasm")).map(str::trim),
        );
        println!("| {cells} | {stats} | {} |", in_cell_loops(&code));
    }
}
