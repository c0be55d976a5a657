//! Tests through the public API and the command line. They are one program, because each program
//! links all of burn.

mod analysis;
#[cfg(feature = "learn")]
mod cli;
mod corrections;
mod discovery;
#[path = "../common/engines.rs"]
mod engines;
mod files;
#[path = "../common/hot_fire.rs"]
mod hot_fire;
mod prepare;
mod scheme;
mod solver;
mod support;
mod sweeps;
#[cfg(feature = "learn")]
mod twin;
