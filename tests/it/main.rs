//! Tests through the public API and the command line. They are one program, because each program
//! links all of burn.

#[cfg(feature = "learn")]
mod cli;
mod files;
mod scheme;
mod solver;
mod support;
