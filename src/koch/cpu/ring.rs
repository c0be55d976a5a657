//! One ring in memory, and one step over it. Shader: `shaders/koch/ring.wgsl`.
//!
//! The ring is cut into tiles that fit the L1 cache. A step is several short passes over a tile,
//! because a core overlaps short chains of dependent instructions far better than long ones.

use fearless_simd::dispatch;

use super::correction::Kernel;
use super::physics::{
    Forcing, Side, Vec4, contact_speed, euler_flux, is_physical, outer_speeds, side, sources,
    star_state, step_rate, wave_share,
};
use super::rows::{At, ROW, Row};
use crate::device::simd_level;
use crate::koch::Correction;
use crate::koch::case::Constants;
use crate::simd::{Lanes, Native, Real, Wide};

pub(super) const HALO: usize = 2;
const TILE: usize = ROW - 2 * HALO;

/// Runs `body` over a tile's first `count` entries, with `lanes` one or two vectors wide.
macro_rules! pass {
    ($one:expr, $count:expr, |$lanes:ident, $at:ident| $body:block) => {
        for vector in 0..$count.min(ROW).div_ceil(V::LEN) {
            let ($lanes, $at) = ($one, At::entry(vector * V::LEN));
            $body
        }
    };
    (paired $one:expr, $count:expr, |$lanes:ident, $at:ident| $body:block) => {
        let vectors = $count.min(ROW).div_ceil(V::LEN);
        for pair in 0..vectors / 2 {
            let ($lanes, $at) = (Wide($one, $one), At::entry(2 * pair * V::LEN));
            $body
        }
        if vectors % 2 == 1 {
            let ($lanes, $at) = ($one, At::entry((vectors - 1) * V::LEN));
            $body
        }
    };
}

/// Multiplies a cell's site: (spark switch, 1, cos, sin of the feed's phase).
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Drive<T> {
    pub weights: [T; 4],
    pub running: T,
    /// Whether peaks are wanted.
    pub watched: bool,
}

/// What a ring is like before a step.
#[derive(Clone, Copy, Default)]
pub(super) struct Survey {
    /// The reciprocal of the longest step that every cell allows. It is infinite if one is unphysical.
    pub rate: f64,
    /// The highest temperature and pressure, if they are wanted.
    pub peaks: [f64; 2],
}

/// Up to [`TILE`] cells, between copies of the two cells on either side.
struct Tile<T> {
    sides: Side<Row<T>>,
    sites: Vec4<Row<T>>,
    spark: Row<T>,
    area: Row<T>,
    /// 1 for a cell, and NaN past the last.
    live: Row<T>,
}

impl<T: Real> Tile<T> {
    #[inline(always)]
    fn forcing<V: Lanes<Scalar = T>>(&self, lanes: V, at: At, running: T) -> Forcing<V> {
        Forcing {
            spark: self.spark.load(lanes, at),
            area: self.area.load(lanes, at),
            running: lanes.splat(running),
        }
    }
}

/// A tile between passes. An entry stands for the interface on its cell's right.
struct Scratch<T> {
    speeds: [Row<T>; 3],
    waves: [Vec4<Row<T>>; 3],
    fluxes: Vec4<Row<T>>,
}

/// A correction, and for each tile its variables, of which du and hf last from step to step.
struct Corrector<T> {
    kernel: Kernel,
    variables: Vec<Vec4<Row<T>>>,
}

pub(super) struct Ring<T> {
    cells: usize,
    corrector: Option<Corrector<T>>,
    tiles: Vec<Tile<T>>,
    scratch: Box<Scratch<T>>,
    drive: Option<Drive<T>>,
    /// For each halo entry, the tile and place that it fills, and those that it copies.
    halos: Vec<[(usize, At); 2]>,
    are_halos_stale: bool,
}

#[inline(always)]
fn locate(cell: usize) -> (usize, At) {
    (cell / TILE, At::entry(cell % TILE + HALO))
}

/// Every entry of every tile, halos included, and the cell that it holds.
fn entries(cells: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..cells).step_by(TILE).flat_map(move |first| {
        let entries = 0..(cells - first).min(TILE) + 2 * HALO;
        entries.map(move |entry| (first / TILE, entry, (first + entry + cells - HALO) % cells))
    })
}

impl<T: Real> Ring<T> {
    /// A ring that has yet to be given its state.
    pub(super) fn new(sites: &[[f64; 4]], correction: Option<&Correction>) -> Self {
        let (cells, row) = (sites.len(), Row::blank());
        let (mut tiles, mut halos) = (Vec::new(), Vec::new());
        for (index, entry, cell) in entries(cells) {
            if entry == 0 {
                let (sides, sites) = (Side::blank(), Vec4::blank());
                tiles.push(Tile { sides, sites, spark: row, area: row, live: row });
            }
            tiles[index].live.set(At::entry(entry), T::of(1.0));
            if (index, entry) != (cell / TILE, cell % TILE + HALO) {
                halos.push([(index, At::entry(entry)), locate(cell)]);
            }
        }
        let scratch =
            Scratch { speeds: [row; 3], waves: [Vec4::blank(); 3], fluxes: Vec4::blank() };
        let corrector = correction.map(|correction| Corrector {
            kernel: Kernel::new(correction),
            variables: vec![Vec4::blank(); tiles.len()],
        });
        let mut ring = Self {
            cells,
            corrector,
            tiles,
            scratch: Box::new(scratch),
            drive: None,
            halos,
            are_halos_stale: true,
        };
        ring.set_sites(sites);
        ring
    }

    pub(super) fn set_sites(&mut self, sites: &[[f64; 4]]) {
        for (tile, entry, cell) in entries(self.cells) {
            self.tiles[tile].sites.set(At::entry(entry), sites[cell].map(T::of));
        }
        self.drive = None;
    }

    /// Sets the conserved state of the cells from `first`, and a correction's (du, hf).
    pub(super) fn write(&mut self, first: usize, state: &[[f64; 4]], tracked: &[[f64; 2]]) {
        for (cell, (tile, at)) in (first..first + state.len()).map(locate).enumerate() {
            self.tiles[tile].sides.q.set(at, state[cell].map(T::of));
            if let Some(Corrector { variables, .. }) = &mut self.corrector {
                variables[tile].set(at, [0.0, tracked[cell][0], 0.0, tracked[cell][1]].map(T::of));
            }
        }
        self.are_halos_stale = true;
    }

    /// Copies them out, as far as there is room.
    pub(super) fn read(&self, first: usize, mut state: &mut [[f64; 4]], tracked: &mut [[f64; 2]]) {
        let mut cell = first;
        while let Some(part) = state
            .split_off_mut(..state.len().min(TILE - cell % TILE))
            .filter(|part| !part.is_empty())
        {
            let q = &self.tiles[cell / TILE].sides.q;
            for (entry, state) in (cell % TILE + HALO..ROW).zip(part.iter_mut()) {
                *state = q.get(At::entry(entry)).map(T::f64);
            }
            cell += part.len();
        }
        let Some(Corrector { variables, .. }) = &self.corrector else { return };
        for (tracked, (tile, at)) in tracked.iter_mut().zip((first..).map(locate)) {
            let [_, du, _, hf] = variables[tile].get(at);
            *tracked = [du.f64(), hf.f64()];
        }
    }

    /// Prepares a step under `drive`.
    #[inline]
    pub(super) fn survey(&mut self, c: &Constants<T>, drive: Drive<T>) -> Survey {
        dispatch!(simd_level(), simd => self.survey_with(Native::<T, _>::zero(simd), c, drive))
    }

    /// Takes the step that [`Self::survey`] prepared.
    #[inline]
    pub(super) fn advance(&mut self, c: &Constants<T>, running: T, dt: T) {
        dispatch!(simd_level(), simd => self.advance_with(Native::<T, _>::zero(simd), c, running, dt));
    }

    #[inline(always)]
    fn survey_with<V: Lanes<Scalar = T>>(
        &mut self,
        one: V,
        c: &Constants<T>,
        drive: Drive<T>,
    ) -> Survey {
        if std::mem::take(&mut self.are_halos_stale) {
            self.fill_halos();
        }
        let is_new = self.drive.replace(drive) != Some(drive);
        let (zero, rates) = (one.constant(0.0), &mut self.scratch.fluxes.x);
        let (mut peak, mut sound, mut pressure) = (zero, zero, zero);
        for (index, tile) in self.tiles.iter_mut().enumerate() {
            let count = self.cells - index * TILE + 2 * HALO;
            if is_new {
                let [spark, _, cos, sin] = drive.weights;
                pass!(one, count, |lanes, at| {
                    let site = tile.sites.load(lanes, at);
                    tile.spark.store(at, lanes.splat(spark * c.da) * site.x);
                    tile.area.store(
                        at,
                        lanes.splat(sin).mul_add(site.w, lanes.splat(cos).mul_add(site.z, site.y)),
                    );
                });
            }
            pass!(paired one, count, |lanes, at| {
                let (c, q) = (&c.splat(lanes), tile.sides.q.load(lanes, at));
                let s = side(c, q);
                let rate = step_rate(c, tile.forcing(lanes, at, drive.running), s);
                tile.sides.store_derived(at, s);
                rates.store(at, Lanes::select(is_physical(s), rate, lanes.constant(f64::INFINITY)));
            });
            if let Some(corrector) = &mut self.corrector {
                corrector.survey(one, c, index, &tile.sides, count, drive.running, rates);
            }
            pass!(one, count, |lanes, at| {
                let is_live = tile.live.load(lanes, at).above(zero);
                peak = peak.max(V::select(is_live, rates.load(lanes, at), zero));
                if drive.watched {
                    sound = sound.max(V::select(is_live, tile.sides.sound.load(lanes, at), zero));
                    pressure =
                        pressure.max(V::select(is_live, tile.sides.pressure.load(lanes, at), zero));
                }
            });
        }
        let mut survey = Survey { rate: peak.largest().f64(), peaks: [0.0; 2] };
        if drive.watched {
            survey.peaks =
                [sound.largest().f64().powi(2) / c.gamma.f64(), pressure.largest().f64()];
        }
        survey
    }

    #[inline(always)]
    fn advance_with<V: Lanes<Scalar = T>>(&mut self, one: V, c: &Constants<T>, running: T, dt: T) {
        for (index, tile) in self.tiles.iter_mut().enumerate() {
            let count = self.cells - index * TILE + 2 * HALO;
            self.scratch.solve_riemann(one, c, &tile.sides, count);
            self.scratch.limit(one, &tile.sides, count, [dt * c.cells_per_length, c.limiter]);
            self.scratch.react(one, c, tile, count, running, dt);
            if let Some(corrector) = &mut self.corrector {
                let changes = &mut self.scratch.fluxes;
                corrector.advance(one, c, index, &mut tile.sides.q, count, running * dt, changes);
            }
        }
        self.are_halos_stale = true;
    }

    #[inline(always)]
    fn fill_halos(&mut self) {
        for &[(tile, at), (source, from)] in &self.halos {
            let q = self.tiles[source].sides.q.get(from);
            self.tiles[tile].sides.q.set(at, q);
        }
        if let Some(Corrector { variables, .. }) = &mut self.corrector {
            for &[(tile, at), (source, from)] in &self.halos {
                let values = variables[source].get(from);
                variables[tile].set(at, values);
            }
        }
    }
}

impl<T: Real> Corrector<T> {
    /// Works out a tile's variables, and raises `rates` to what the terms need.
    #[inline(always)]
    #[expect(clippy::too_many_arguments)]
    fn survey<V: Lanes<Scalar = T>>(
        &mut self,
        one: V,
        c: &Constants<T>,
        tile: usize,
        sides: &Side<Row<T>>,
        count: usize,
        running: T,
        rates: &mut Row<T>,
    ) {
        let rows = &mut self.variables[tile];
        pass!(one, count, |lanes, at| {
            let temperature = sides.pressure.load(lanes, at) / sides.q.x.load(lanes, at);
            let v = self
                .kernel
                .variables(temperature, [rows.y.load(lanes, at), rows.w.load(lanes, at)]);
            rows.store(at, v);
            let own = self.kernel.correction_rate(&c.splat(lanes), v) * lanes.splat(running);
            let known = rates.load(lanes, at);
            rates.store(at, V::select(own.above(known), own, known));
        });
    }

    /// Adds a step's heat to a tile's state, and moves its tracked fields on.
    #[inline(always)]
    #[expect(clippy::too_many_arguments)]
    fn advance<V: Lanes<Scalar = T>>(
        &mut self,
        one: V,
        c: &Constants<T>,
        tile: usize,
        q: &mut Vec4<Row<T>>,
        count: usize,
        dt: T,
        changes: &mut Vec4<Row<T>>,
    ) {
        let rows = &mut self.variables[tile];
        pass!(one, count, |lanes, at| {
            let c = &c.splat(lanes);
            let stencil = [
                rows.load(lanes, at.left().left()),
                rows.load(lanes, at.left()),
                rows.load(lanes, at),
                rows.load(lanes, at.right()),
                rows.load(lanes, at.right().right()),
            ];
            let [u, du, hf] = self.kernel.correction_step(c, stencil, lanes.splat(dt));
            q.z.store(at, q.z.load(lanes, at) + self.kernel.heat(c, q.x.load(lanes, at), u));
            changes.y.store(at, du);
            changes.w.store(at, hf);
        });
        pass!(one, count, |lanes, at| {
            rows.y.store(at, rows.y.load(lanes, at) + changes.y.load(lanes, at));
            rows.w.store(at, rows.w.load(lanes, at) + changes.w.load(lanes, at));
        });
    }
}

impl<T: Real> Scratch<T> {
    #[inline(always)]
    fn solve_riemann<V: Lanes<Scalar = T>>(
        &mut self,
        one: V,
        c: &Constants<T>,
        sides: &Side<Row<T>>,
        count: usize,
    ) {
        let [slow, contact, fast] = &mut self.speeds;
        pass!(paired one, count, |lanes, at| {
            let (l, r) = (sides.load(lanes, at), sides.load(lanes, at.right()));
            let [left, right] = outer_speeds(&c.splat(lanes), l, r);
            slow.store(at, left);
            fast.store(at, right);
            contact.store(at, contact_speed(l, r, left, right));
        });
        pass!(one, count, |lanes, at| {
            let (l, r, contact) =
                (sides.load(lanes, at), sides.load(lanes, at.right()), contact.load(lanes, at));
            let (star_l, star_r) = (
                star_state(l, slow.load(lanes, at), contact),
                star_state(r, fast.load(lanes, at), contact),
            );
            self.waves[0].store(at, star_l - l.q);
            self.waves[1].store(at, star_r - star_l);
            self.waves[2].store(at, r.q - star_r);
        });
    }

    #[inline(always)]
    fn limit<V: Lanes<Scalar = T>>(
        &mut self,
        one: V,
        sides: &Side<Row<T>>,
        count: usize,
        [nu, steepest]: [T; 2],
    ) {
        pass!(one, count, |lanes, at| {
            let here = sides.load(lanes, at);
            let mut flux = euler_flux(here.q, here.velocity, here.pressure);
            for family in 0..3 {
                let (waves, speed) = (&self.waves[family], self.speeds[family].load(lanes, at));
                let (wave, behind, ahead) = (
                    waves.load(lanes, at),
                    waves.load(lanes, at.left()),
                    waves.load(lanes, at.right()),
                );
                let overlap =
                    wave.dot(Vec4::select(speed.above(lanes.constant(0.0)), behind, ahead));
                flux = flux.plus(
                    wave_share(wave, overlap, speed, lanes.splat(nu), lanes.splat(steepest)),
                    wave,
                );
            }
            self.fluxes.store(at, flux);
        });
    }

    /// Transport, then the sources by the midpoint rule. The increments are summed before they meet
    /// the state, which keeps a digit in f32.
    #[inline(always)]
    fn react<V: Lanes<Scalar = T>>(
        &mut self,
        one: V,
        c: &Constants<T>,
        tile: &mut Tile<T>,
        count: usize,
        running: T,
        dt: T,
    ) {
        // The waves are spent, so their rows hold the values in between.
        let [transports, stages, _] = &mut self.waves;
        pass!(paired one, count, |lanes, at| {
            let inflow = self.fluxes.load(lanes, at.left()) - self.fluxes.load(lanes, at);
            let transport = inflow.scaled(lanes.splat(dt * c.cells_per_length));
            let moved = tile.sides.q.load(lanes, at) + transport;
            transports.store(at, transport);
            let rates = sources(&c.splat(lanes), tile.forcing(lanes, at, running), moved);
            stages.store(at, moved.plus_sources(lanes.splat(dt) * 0.5, rates));
        });
        pass!(paired one, count, |lanes, at| {
            let rates = sources(&c.splat(lanes), tile.forcing(lanes, at, running), stages.load(lanes, at));
            let change = transports.load(lanes, at).plus_sources(lanes.splat(dt), rates);
            tile.sides.q.store(at, tile.sides.q.load(lanes, at) + change);
        });
    }
}
