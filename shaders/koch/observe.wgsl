// Running sums over a run's samples, from which the host names its regime.
// CPU kernels: `ModeSums::add` in src/ring/modes.rs and `Observer::observe` in src/koch/observer.rs.

struct ModeSums {
    samples: u32,
    first_re: f32,
    first_im: f32,
    re: f32,
    im: f32,
    total_re: f32,
    total_im: f32,
    amplitude: f32,
    power: f32,
    change: f32,
    spin: f32,
    windings: f32,
}

struct Summary {
    temperature: f32,
    pressure: f32,
    peak_temperature: f32,
    peak_pressure: f32,
    variance: f32,
    modes: array<ModeSums, MODES>,
    // The ring's mean temperature and pressure, at every `job.stride`th sample.
    levels: array<array<f32, 2>, LEVELS>,
}

fn add_mode(before: ModeSums, a: vec2f, is_first: bool) -> ModeSums {
    var sums = before;
    if is_first {
        sums.first_re = a.x;
        sums.first_im = a.y;
    }
    let last = select(vec2f(before.re, before.im), a, is_first);
    let spin = a.y * last.x - a.x * last.y;
    let was_above = last.y >= 0.0;
    let is_above = a.y >= 0.0;
    sums.windings += f32(was_above && !is_above && spin > 0.0) - f32(is_above && !was_above && spin < 0.0);
    sums.change += dot(a - last, a - last);
    sums.spin += spin;
    sums.total_re += a.x;
    sums.total_im += a.y;
    sums.amplitude += length(a);
    sums.power += dot(a, a);
    sums.samples += 1u;
    sums.re = a.x;
    sums.im = a.y;
    return sums;
}

fn add_peaks(slot: u32, peaks: vec2f) {
    summaries[slot].peak_temperature = max(summaries[slot].peak_temperature, peaks.x);
    summaries[slot].peak_pressure = max(summaries[slot].peak_pressure, peaks.y);
}

// Lane k sums wavenumber k + 1 of the temperature.
fn observe(c: Constants, steps: u32, slot: u32) {
    if lane >= MODES {
        return;
    }
    // Measuring from one cell's value keeps a faint ripple clear of round-off in the mean.
    let level = gas(c, read_ring(steps, 0u)).temperature;
    var coefficient = vec2f(0.0);
    var sum = vec3f(0.0);
    var peak = vec2f(0.0);
    for (var cell = 0u; cell < CELLS; cell++) {
        let g = gas(c, read_ring(steps, cell));
        let deviation = g.temperature - level;
        coefficient += deviation * unit_circle(-f32((lane + 1u) * cell % CELLS) / f32(CELLS));
        sum += vec3f(deviation, deviation * deviation, g.pressure);
        peak = max(peak, vec2f(g.temperature, g.pressure));
    }
    let before = summaries[slot].modes[lane];
    summaries[slot].modes[lane] = add_mode(before, coefficient / f32(CELLS), before.samples == 0u);
    if lane == 0u {
        let mean = sum / f32(CELLS);
        summaries[slot].temperature += level + mean.x;
        summaries[slot].pressure += mean.z;
        add_peaks(slot, peak);
        if before.samples % job.stride == 0u {
            summaries[slot].levels[before.samples / job.stride] = array(level + mean.x, mean.z);
        }
        summaries[slot].variance += mean.y - mean.x * mean.x;
    }
}
