//! One ring in memory, and one step over it. Twin: `shaders/koch/tiled.wgsl` and `advance_cell`.
//!
//! Where the shader has barriers this has passes over a tile, whose scratch stays in the L1 cache.

use super::physics::{
    Fan, Forcing, Side, Vec4, euler_flux, hllc, is_physical, side, sources, step_rate, wave_share,
};
use crate::koch::case::Constants;
use crate::simd::{Lanes, MAX_LANES, Real};

const HALO: usize = 2;
const TILE: usize = 240;
const SCRATCH: usize = TILE + 3 * MAX_LANES;

/// Four values for each cell, as four planes with the ring wrapped into their margins.
pub(super) struct Planes<T> {
    values: Vec<T>,
    /// Where cell 0 of the first plane lies, on a cache line.
    origin: usize,
    stride: usize,
    cells: usize,
}

impl<T: Real> Planes<T> {
    pub(super) fn new(cells: usize, source: impl IntoIterator<Item = [f64; 4]>) -> Self {
        let stride = cells.next_multiple_of(MAX_LANES) + 3 * MAX_LANES;
        let values = vec![T::of(1.0); 4 * stride + 2 * MAX_LANES];
        let origin = MAX_LANES + values.as_ptr().align_offset(64).min(MAX_LANES);
        let mut planes = Self { values, origin, stride, cells };
        for (cell, four) in source.into_iter().enumerate() {
            for (plane, value) in four.into_iter().enumerate() {
                planes.values[origin + plane * stride + cell] = T::of(value);
            }
        }
        planes.wrap();
        planes
    }

    #[inline(always)]
    pub(super) fn cell(&self, cell: usize) -> [f64; 4] {
        std::array::from_fn(|plane| self.values[self.origin + plane * self.stride + cell].f64())
    }

    /// Refills the margins, so that lanes past the last cell repeat real cells.
    #[inline(always)]
    fn wrap(&mut self) {
        for plane in 0..4 {
            let (first, end) =
                (self.origin + plane * self.stride, self.origin + plane * self.stride + self.cells);
            self.values.copy_within(first..first + MAX_LANES, end);
            self.values.copy_within(end - HALO..end, first - HALO);
        }
    }

    /// The vector that starts `back` cells before `cell`.
    #[inline(always)]
    fn load<V: Lanes<Scalar = T>>(&self, lanes: V, cell: usize, back: usize) -> Vec4<V> {
        let values = &self.values[self.origin + cell - back..];
        Vec4 {
            x: lanes.load(values),
            y: lanes.load(&values[self.stride..]),
            z: lanes.load(&values[2 * self.stride..]),
            w: lanes.load(&values[3 * self.stride..]),
        }
    }

    #[inline(always)]
    fn store<V: Lanes<Scalar = T>>(&mut self, cell: usize, q: Vec4<V>) {
        let values = &mut self.values[self.origin + cell..];
        q.x.store(values);
        q.y.store(&mut values[self.stride..]);
        q.z.store(&mut values[2 * self.stride..]);
        q.w.store(&mut values[3 * self.stride..]);
    }
}

/// One value for each cell of a tile.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row<T>([T; SCRATCH]);

impl<T: Real> Row<T> {
    #[inline(always)]
    fn load<V: Lanes<Scalar = T>>(&self, lanes: V, at: usize) -> V {
        lanes.load(&self.0[at..])
    }

    #[inline(always)]
    fn store<V: Lanes<Scalar = T>>(&mut self, at: usize, value: V) {
        value.store(&mut self.0[at..]);
    }
}

impl<T: Real> Vec4<Row<T>> {
    #[inline(always)]
    fn load<V: Lanes<Scalar = T>>(&self, lanes: V, at: usize) -> Vec4<V> {
        Vec4 {
            x: self.x.load(lanes, at),
            y: self.y.load(lanes, at),
            z: self.z.load(lanes, at),
            w: self.w.load(lanes, at),
        }
    }

    #[inline(always)]
    fn store<V: Lanes<Scalar = T>>(&mut self, at: usize, q: Vec4<V>) {
        self.x.store(at, q.x);
        self.y.store(at, q.y);
        self.z.store(at, q.z);
        self.w.store(at, q.w);
    }
}

impl<T: Real> Side<Row<T>> {
    #[inline(always)]
    fn load<V: Lanes<Scalar = T>>(&self, lanes: V, at: usize) -> Side<V> {
        Side {
            q: self.q.load(lanes, at),
            velocity: self.velocity.load(lanes, at),
            pressure: self.pressure.load(lanes, at),
            sound: self.sound.load(lanes, at),
            root_density: self.root_density.load(lanes, at),
            inverse_density: self.inverse_density.load(lanes, at),
        }
    }

    #[inline(always)]
    fn store<V: Lanes<Scalar = T>>(&mut self, at: usize, s: Side<V>) {
        self.q.store(at, s.q);
        self.velocity.store(at, s.velocity);
        self.pressure.store(at, s.pressure);
        self.sound.store(at, s.sound);
        self.root_density.store(at, s.root_density);
        self.inverse_density.store(at, s.inverse_density);
    }
}

/// A tile between passes. Entry j of `sides` is the cell j − 2, and of `fans` the interface on that
/// cell's right. Entry j of `fluxes` is the interface on the left of cell j.
struct Scratch<T> {
    sides: Side<Row<T>>,
    fans: Fan<Row<T>>,
    fluxes: Vec4<Row<T>>,
}

/// Multiplies a cell's site: (spark switch, 1, cos, sin of the feed's phase).
#[derive(Clone, Copy)]
pub(super) struct Drive<V> {
    pub weights: Vec4<V>,
    pub running: V,
}

#[inline(always)]
fn forcing<V: Lanes>(drive: Drive<V>, site: Vec4<V>) -> Forcing<V> {
    let area = drive.weights.w.mul_add(site.w, drive.weights.z.mul_add(site.z, site.y));
    Forcing { spark: drive.weights.x * site.x, area, running: drive.running }
}

pub(super) struct Ring<T> {
    pub current: Planes<T>,
    pub next: Planes<T>,
    sites: Planes<T>,
    scratch: Box<Scratch<T>>,
}

impl<T: Real> Ring<T> {
    pub(super) fn new(state: Vec<[f64; 4]>, sites: impl Iterator<Item = [f64; 4]>) -> Self {
        let cells = state.len();
        let row = Row([T::of(1.0); SCRATCH]);
        let four = Vec4 { x: row, y: row, z: row, w: row };
        let sides = Side {
            q: four,
            velocity: row,
            pressure: row,
            sound: row,
            root_density: row,
            inverse_density: row,
        };
        Self {
            current: Planes::new(cells, state),
            next: Planes::new(cells, []),
            sites: Planes::new(cells, sites),
            scratch: Box::new(Scratch {
                sides,
                fans: Fan { waves: [four; 3], speeds: [row; 3] },
                fluxes: four,
            }),
        }
    }

    /// The reciprocal of the longest step that every cell allows; infinite if one is unphysical.
    #[inline(always)]
    pub(super) fn survey<V: Lanes<Scalar = T>>(&self, c: &Constants<V>, drive: Drive<V>) -> T {
        let lanes = c.gamma;
        let mut peak = lanes.constant(0.0);
        for cell in (0..self.current.cells).step_by(V::LEN) {
            let s = side(c, self.current.load(lanes, cell, 0));
            let rate = step_rate(c, forcing(drive, self.sites.load(lanes, cell, 0)), s);
            peak = peak.max(V::select(is_physical(s), rate, lanes.constant(f64::INFINITY)));
        }
        peak.largest()
    }

    /// Fills `next` with the state one step after `current`.
    #[inline(always)]
    pub(super) fn advance<V: Lanes<Scalar = T>>(
        &mut self,
        c: &Constants<V>,
        drive: Drive<V>,
        dt: V,
    ) {
        let lanes = dt;
        let nu = dt * c.cells_per_length;
        let Scratch { sides, fans, fluxes } = &mut *self.scratch;
        for first in (0..self.current.cells).step_by(TILE) {
            let count = (self.current.cells - first).min(TILE);
            for j in (0..count + 2 * HALO).step_by(V::LEN) {
                sides.store(j, side(c, self.current.load(lanes, first + j, HALO)));
            }
            for j in (0..count + 3).step_by(V::LEN) {
                let fan = hllc(c, sides.load(lanes, j), sides.load(lanes, j + 1));
                for family in 0..3 {
                    fans.waves[family].store(j, fan.waves[family]);
                    fans.speeds[family].store(j, fan.speeds[family]);
                }
            }
            for j in (0..count + 1).step_by(V::LEN) {
                let here = sides.load(lanes, j + 1);
                let mut flux = euler_flux(here.q, here.velocity, here.pressure);
                for family in 0..3 {
                    let (waves, speed) =
                        (&fans.waves[family], fans.speeds[family].load(lanes, j + 1));
                    let wave = waves.load(lanes, j + 1);
                    let upwind = Vec4::select(
                        speed.above(lanes.constant(0.0)),
                        waves.load(lanes, j),
                        waves.load(lanes, j + 2),
                    );
                    flux = flux.plus(wave_share(wave, upwind, speed, nu), wave);
                }
                fluxes.store(j, flux);
            }
            // The shader's `react`, as two passes: their shorter chains of dependent instructions
            // overlap better. The waves are spent, so their rows hold the values in between.
            let [transports, midpoints, _] = &mut fans.waves;
            for j in (0..count).step_by(V::LEN) {
                let f = forcing(drive, self.sites.load(lanes, first + j, 0));
                let transport = (fluxes.load(lanes, j) - fluxes.load(lanes, j + 1)).scaled(nu);
                let moved = self.current.load(lanes, first + j, 0) + transport;
                transports.store(j, transport);
                midpoints.store(j, moved.plus(dt * 0.5, sources(c, f, moved)));
            }
            for j in (0..count).step_by(V::LEN) {
                let f = forcing(drive, self.sites.load(lanes, first + j, 0));
                let change =
                    transports.load(lanes, j).plus(dt, sources(c, f, midpoints.load(lanes, j)));
                self.next.store(first + j, self.current.load(lanes, first + j, 0) + change);
            }
        }
    }

    #[inline(always)]
    pub(super) fn commit(&mut self) {
        std::mem::swap(&mut self.current, &mut self.next);
        self.current.wrap();
    }
}
