//! Tests through the public API and the command line. They are one program, because each program
//! links all of burn.

mod analysis;
mod campaigns;
#[cfg(feature = "learn")]
mod cli;
mod corrections;
mod defaults;
mod devices;
mod discovery;
#[path = "../common/engines.rs"]
#[cfg_attr(not(feature = "learn"), allow(dead_code))]
mod engines;
mod ensemble;
mod files;
#[cfg(feature = "learn")]
mod firing;
#[path = "../common/hot_fire.rs"]
#[cfg_attr(not(feature = "learn"), allow(dead_code))]
mod hot_fire;
mod instruments;
mod jobs;
mod outputs;
mod prepare;
mod released;
mod scheme;
#[path = "../common/scoring.rs"]
mod scoring;
mod solver;
#[path = "../common/stand.rs"]
mod stand;
mod stands;
mod support;
mod sweeps;
#[cfg(feature = "learn")]
mod twin;
