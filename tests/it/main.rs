//! Tests through the public API and the command line. They are one program, because each program
//! links all of burn.

#[cfg(feature = "learn")]
mod cli;
mod corrections;
mod discovery;
#[cfg(feature = "learn")]
#[path = "../common/engines.rs"]
mod engines;
mod files;
mod prepare;
mod scheme;
mod solver;
mod support;
mod sweeps;
#[cfg(feature = "learn")]
mod twin;
