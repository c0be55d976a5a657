//! Sparse identification of the equation that a periodic field obeys: SINDy, as Rudy, Brunton,
//! Proctor and Kutz (2017), Science Advances 3, e1602614, apply it to partial differential equations.
//!
//! ```
//! use cheap2rich::ndarray::Array2;
//! use cheap2rich::ring::Field;
//! use cheap2rich::sindy::{self, Options};
//!
//! // Three waves that diffuse, on a ring 2π long.
//! let (dx, dt) = (std::f64::consts::TAU / 64.0, 0.02);
//! let wave = |k: f64, t: f64, x: f64| (-0.1 * k * k * t).exp() * (k * (x + k)).cos();
//! let values = Array2::from_shape_fn((100, 64), |(row, cell)| {
//!     [1.0, 2.0, 3.0].map(|k| wave(k, dt * row as f64, dx * cell as f64)).iter().sum()
//! });
//! let options = Options { dx: Some(dx), dt: Some(dt), ..Options::default() };
//! assert_eq!(sindy::discover(&Field::new(values), &options)?.text, "u_t = 0.1000 u_xx");
//! # Ok::<(), cheap2rich::Error>(())
//! ```

mod discovery;
mod evaluate;
mod forms;
mod library;
mod moments;
mod problems;
mod resolution;
mod select;

pub use discovery::{Discovery, Note, Units};
pub use library::Library;
pub(crate) use moments::{BLOCKS, Moments};
pub use problems::{Form, Options, discover, hf_dynamics, lf_correction, missing_physics};
pub use select::Selection;
