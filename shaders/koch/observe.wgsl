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

fn add_peaks(peaks: vec2f) {
    summaries[run].peak_temperature = max(summaries[run].peak_temperature, peaks.x);
    summaries[run].peak_pressure = max(summaries[run].peak_pressure, peaks.y);
}

// The loop iterations of a sample.
const SAMPLE_WORK: u32 = SPAN * (MODES + 2u) + 2u * LANES;

// A value from each lane.
var<workgroup> shares: array<vec4f, LANES>;

fn rotate(a: vec2f, by: vec2f) -> vec2f {
    return a.x * by + a.y * vec2f(-by.y, by.x);
}

// exp(−2πi · wavenumber · cell / CELLS).
fn twiddle(wavenumber: u32, cell: u32) -> vec2f {
    return unit_circle(-f32(wavenumber * cell % CELLS) / f32(CELLS));
}

// Takes a sample, and returns the highest temperature and pressure in this lane's strip.
// Among each MODES lanes, lane k sums wavenumber k + 1 of the temperature over all their strips.
fn observe(c: Constants) -> vec2f {
    // Measuring from one cell's value keeps a faint ripple clear of round-off in the mean.
    shares[lane].y = gas(c, read_cell(lane).q).temperature;
    workgroupBarrier();
    let level = shares[0].y;
    let mode = lane % MODES;
    let first_lane = lane - mode;
    let per_strip = twiddle(mode + 1u, SPAN);
    var coefficient = vec2f(0.0);
    var sum = vec3f(0.0);
    var peaks = vec2f(0.0);
    for (var place = 0u; place < SPAN; place++) {
        var deviation = 0.0;
        if place < strip_length() {
            let g = gas(c, read_cell(own_slot(place)).q);
            deviation = g.temperature - level;
            sum += vec3f(deviation, deviation * deviation, g.pressure);
            peaks = max(peaks, vec2f(g.temperature, g.pressure));
        }
        shares[lane].x = deviation;
        workgroupBarrier();
        var part = vec2f(0.0);
        for (var other = 1u; other <= MODES; other++) {
            part = rotate(part, per_strip);
            part.x += shares[first_lane + MODES - other].x;
        }
        coefficient += rotate(part, twiddle(mode + 1u, first_lane * SPAN + place));
        workgroupBarrier();
    }

    shares[lane] = vec4f(sum, 0.0);
    workgroupBarrier();
    if lane == 0u {
        var total = vec3f(0.0);
        for (var other = 0u; other < LANES; other++) {
            total += shares[other].xyz;
        }
        let mean = total / f32(CELLS);
        let samples = summaries[run].modes[0].samples;
        summaries[run].temperature += level + mean.x;
        summaries[run].pressure += mean.z;
        summaries[run].variance += mean.y - mean.x * mean.x;
        if samples % job.stride == 0u {
            summaries[run].levels[samples / job.stride] = array(level + mean.x, mean.z);
        }
    }
    workgroupBarrier();
    shares[lane] = coefficient.xyxy;
    workgroupBarrier();
    if lane < MODES {
        for (var other = lane + MODES; other < LANES; other += MODES) {
            coefficient += shares[other].xy;
        }
        let before = summaries[run].modes[lane];
        summaries[run].modes[lane] = add_mode(before, coefficient / f32(CELLS), before.samples == 0u);
    }
    return peaks;
}
