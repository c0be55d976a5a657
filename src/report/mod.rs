//! Results for people: figures, tables, and the page that holds them.

mod analysis;
mod campaign;
mod canvas;
mod charts;
mod figure;
mod maps;
mod page;
#[cfg(feature = "learn")]
mod reconstruction;
mod regimes;
pub mod tables;
#[cfg(feature = "learn")]
mod training;
mod waves;

pub use figure::Figure;
pub use page::Page;
#[cfg(feature = "learn")]
pub use reconstruction::Comparison;
pub use tables::Table;
