//! Pictures of results.

mod canvas;
mod fields;
mod regimes;

pub use fields::plot_fields;
pub use regimes::plot_regimes;
