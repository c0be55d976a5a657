// Running sums over a run's samples, from which the host names its regime.
// Twins: `ModeSums::add` in src/ring/modes.rs and `Observer::observe` in src/koch/summary.rs.

struct ModeSums {
    re: f32,
    im: f32,
    total_re: f32,
    total_im: f32,
    amplitude: f32,
    power: f32,
    change: f32,
    spin: f32,
    phase: f32,
}

struct Summary {
    samples: u32,
    temperature: f32,
    pressure: f32,
    peak_temperature: f32,
    peak_pressure: f32,
    variance: f32,
    modes: array<ModeSums, MODES>,
}

fn add_mode(before: ModeSums, a: vec2f) -> ModeSums {
    var sums = before;
    let last = vec2f(before.re, before.im);
    let turn = vec2f(dot(a, last), a.y * last.x - a.x * last.y);
    // Skips the first sample too. atan2 is undefined at the origin.
    if dot(turn, turn) > 1e-30 {
        sums.change += dot(a - last, a - last);
        sums.spin += turn.y;
        sums.phase += atan2(turn.y, turn.x);
    }
    sums.total_re += a.x;
    sums.total_im += a.y;
    sums.amplitude += length(a);
    sums.power += dot(a, a);
    sums.re = a.x;
    sums.im = a.y;
    return sums;
}

// Lane k sums wavenumber k + 1 of the temperature.
fn observe(c: Constants, steps: u32) {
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
        let swing = g.temperature - level;
        coefficient += swing * unit_circle(-f32((lane + 1u) * cell % CELLS) / f32(CELLS));
        sum += vec3f(swing, swing * swing, g.pressure);
        peak = max(peak, vec2f(g.temperature, g.pressure));
    }
    summaries[run].modes[lane] = add_mode(summaries[run].modes[lane], coefficient / f32(CELLS));
    if lane == 0u {
        let mean = sum / f32(CELLS);
        summaries[run].samples += 1u;
        summaries[run].temperature += level + mean.x;
        summaries[run].pressure += mean.z;
        summaries[run].peak_temperature = max(summaries[run].peak_temperature, peak.x);
        summaries[run].peak_pressure = max(summaries[run].peak_pressure, peak.y);
        summaries[run].variance += mean.y - mean.x * mean.x;
    }
}
