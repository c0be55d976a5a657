//! Results for people: figures, tables, and the page that holds them.

mod analysis;
mod canvas;
mod charts;
mod maps;
mod page;
#[cfg(feature = "learn")]
mod reconstruction;
mod regimes;
pub mod tables;
#[cfg(feature = "learn")]
mod training;

pub use canvas::Figure;
pub use page::{Page, Table};
#[cfg(feature = "learn")]
pub use reconstruction::Comparison;
