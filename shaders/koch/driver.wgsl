// The time loop: one workgroup advances one run, by as many steps as the dispatch's budget allows.
// CPU kernel: src/koch/cpu/mod.rs.
//
// Sizes: CELLS, LANES (the workgroup's), MODES, LEVELS.
// resident.wgsl or tiled.wgsl says where the ring is kept, by defining the `*_ring` functions.

struct Job {
    // Loop iterations that this dispatch may spend.
    budget: u32,
    // The leg ends at the offset `stop` into its last segment. A step that would pass it is not kept.
    last_segment: u32,
    stop: f32,
    // The frames that fit in `frames` now.
    first_frame: u32,
    end_frame: u32,
    frame_count: u32,
    // The fixed step, or 0 for adaptive steps.
    fixed_dt: f32,
    // What a frame holds: these channels, four bits each, at this many cells.
    channels: u32,
    channel_count: u32,
    slot_count: u32,
    // The step between the samples whose levels are kept.
    stride: u32,
}

// Time is a segment and an offset into it, so an f32 never has to hold a long run's clock.
struct Clock {
    segment: u32,
    offset: f32,
    frame: u32,
    steps: u32,
    step_limit: u32,
    status: u32,
    // Counts dispatches, so that the host can tell one that never ran.
    dispatches: u32,
}

struct Segment {
    start: f32,
    span: f32,
    spark: f32,
    running: f32,
    // 1 if the diagnostics take a sample at its end.
    sampled: u32,
    // 1 if they take peaks at each of its steps.
    watched: u32,
}

struct Frame {
    segment: u32,
    offset: f32,
}

struct Readout {
    // Each cell's place in a frame. One that is not read has none below `job.slot_count`.
    slots: array<u32, CELLS>,
    frames: array<Frame>,
}

const RUNNING: u32 = 0u;
const FINISHED: u32 = 1u;
const DIVERGED: u32 = 2u;
const OUT_OF_STEPS: u32 = 3u;
const WAITING_FOR_FRAME_SPACE: u32 = 4u;

// A copy of a run in `states` has a row of states and, with a correction, one of (du, hf, 0, 0).
const COPY_SIZE: u32 = CELLS * select(1u, 2u, TERMS > 0u);
const INFINITY_BITS: u32 = 0x7f800000u;

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> constants: array<Constants>;
@group(0) @binding(2) var<storage, read> segments: array<Segment>;
@group(0) @binding(3) var<storage, read> readout: Readout;
// Per cell: the spark's rate, then the injector area's mean, cosine and sine parts.
@group(0) @binding(4) var<storage, read> sites: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> clocks: array<Clock>;
@group(0) @binding(6) var<storage, read_write> states: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> frames: array<f32>;
@group(0) @binding(8) var<storage, read_write> summaries: array<Summary>;

var<workgroup> first_clock: Clock;
// Positive floats order as their bits do, so an integer maximum finds the largest.
var<workgroup> peak_rate: atomic<u32>;
// Each lane's state, and the waves and the flux at the interface on its right.
var<workgroup> exchange: array<vec4f, LANES>;
var<workgroup> waves: array<array<vec4f, LANES>, 3>;
var<workgroup> fluxes: array<vec4f, LANES>;

var<workgroup> peak_bits: array<atomic<u32>, 2>;

// The highest temperature and pressure that this lane has surveyed for the step in hand.
var<private> surveyed: vec2f;
var<private> lane: u32;
var<private> run: u32;

// Multiplies a cell's site: (Da while the spark is on, 1, cos, sin of the feed's phase).
struct Drive {
    weights: vec4f,
    running: f32,
}

fn forcing(drive: Drive, site: vec4f) -> Forcing {
    return Forcing(drive.weights.x * site.x, dot(drive.weights.yzw, site.yzw), drive.running);
}

fn rate_bits(c: Constants, f: Forcing, s: Side, tracked: vec2f) -> u32 {
    var rate = step_rate(c, f, s);
    surveyed = max(surveyed, vec2f(s.sound * s.sound / c.gamma, s.pressure));
    if TERMS > 0u {
        rate = max(rate, f.running * correction_rate(c, variables(s.pressure / s.q.x, tracked)));
    }
    return select(INFINITY_BITS, bitcast<u32>(rate), is_physical(s));
}

// The correction's changes of u, du and hf in this lane's cell. `around` has the lanes that lie
// 2 and 1 cells before it, and 1 and 2 after.
fn correct_cell(c: Constants, here: Side, tracked: vec2f, around: vec4u, dt: f32) -> vec3f {
    waves[0][lane] = variables(here.pressure / here.q.x, tracked);
    workgroupBarrier();
    let stencil = array(waves[0][around.x], waves[0][around.y], waves[0][lane], waves[0][around.z], waves[0][around.w]);
    workgroupBarrier();
    return correction_step(c, stencil, dt);
}

// Drivers regroup sums as they please. They cannot see through an OR with a zero that is known only
// at run time.
fn rounded(sum: vec4f) -> vec4f {
    return bitcast<vec4f>(bitcast<vec4u>(sum) | vec4u(job.budget >> 31u));
}

// Transport, then the sources by the midpoint rule. The increments are summed before they meet
// the state, which keeps a digit in f32.
fn react(c: Constants, f: Forcing, q: vec4f, transport: vec4f, dt: f32) -> vec4f {
    let moved = q + transport;
    let midpoint = moved + 0.5 * dt * sources(c, f, moved);
    return q + rounded(transport + dt * sources(c, f, midpoint));
}

// One step of this lane's cell. `exchange` must hold the neighbours' states.
fn advance_cell(c: Constants, f: Forcing, here: Side, left: u32, right: u32, dt: f32) -> vec4f {
    let there = side(c, exchange[right]);
    let outer = outer_speeds(c, here, there);
    let contact = contact_speed(here, there, outer.x, outer.y);
    let star_l = star_state(here, outer.x, contact);
    let star_r = star_state(there, outer.y, contact);
    let slow = star_l - here.q;
    let middle = star_r - star_l;
    let fast = there.q - star_r;
    waves[0][lane] = slow;
    waves[1][lane] = middle;
    waves[2][lane] = fast;
    workgroupBarrier();

    let nu = dt * c.cells_per_length;
    let upwind = select(vec3u(right), vec3u(left), vec3f(outer.x, contact, outer.y) > vec3f(0.0));
    let flux = euler_flux(here.q, here.velocity, here.pressure)
        + wave_share(slow, dot(slow, waves[0][upwind.x]), outer.x, nu, c.limiter) * slow
        + wave_share(middle, dot(middle, waves[1][upwind.y]), contact, nu, c.limiter) * middle
        + wave_share(fast, dot(fast, waves[2][upwind.z]), outer.y, nu, c.limiter) * fast;
    fluxes[lane] = flux;
    workgroupBarrier();

    return react(c, f, here.q, nu * (fluxes[left] - flux), dt);
}

// Rounds a step to the last bit of its segment's span, so that the offset sums steps exactly.
fn on_clock_grid(dt: f32, span: f32) -> f32 {
    let quantum = bitcast<f32>(bitcast<u32>(span) & INFINITY_BITS) / 8388608.0;
    return max(round(min(dt, span) / quantum), 1.0) * quantum;
}

fn frame_is_due(frame: u32, segment: u32, offset: f32) -> bool {
    return frame < job.frame_count && readout.frames[frame].segment == segment && readout.frames[frame].offset <= offset;
}

// A step that blows up must not spoil a frame at its start.
fn blend(before: vec4f, after: vec4f, weight: f32) -> vec4f {
    return select(before, (1.0 - weight) * before + weight * after, weight > 0.0);
}

fn record_cell(c: Constants, row: u32, cell: u32, q: vec4f, tracked: vec2f) {
    let slot = readout.slots[cell];
    if slot >= job.slot_count {
        return;
    }
    let g = gas(c, q);
    var values = array(q.x, g.velocity, g.pressure, g.temperature, q.w * g.inverse_density, tracked.x, tracked.y);
    for (var index = 0u; index < job.channel_count; index++) {
        frames[(row * job.channel_count + index) * job.slot_count + slot] = values[(job.channels >> (4u * index)) & 15u];
    }
}

@compute @workgroup_size(LANES)
fn advance(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    lane = local;
    run = group.x;
    if local == 0u {
        first_clock = clocks[group.x];
        atomicStore(&peak_rate, 0u);
    }
    var clock = workgroupUniformLoad(&first_clock);
    if clock.status == WAITING_FOR_FRAME_SPACE && clock.frame < job.end_frame {
        clock.status = RUNNING;
    }
    let c = constants[group.x];
    let fixed = job.fixed_dt > 0.0;
    open_ring();

    var work = 0u;
    var peaks = vec2f(0.0);
    while clock.status == RUNNING && work < job.budget {
        work += STEP_WORK;
        let segment = segments[clock.segment];
        let time = segment.start + clock.offset * select(1.0, job.fixed_dt, fixed);
        let feed = unit_circle(time * c.feed_frequency + c.feed_phase);
        let drive = Drive(vec4f(segment.spark * c.da, 1.0, feed), segment.running);

        surveyed = vec2f(0.0);
        atomicMax(&peak_rate, survey_ring(c, drive, clock.steps));
        let rate = workgroupUniformLoad(&peak_rate);
        if local == 0u {
            atomicStore(&peak_rate, 0u);
        }
        if rate >= INFINITY_BITS {
            clock.status = DIVERGED;
            break;
        }

        let remaining = segment.span - clock.offset;
        let stride = min(select(on_clock_grid(1.0 / bitcast<f32>(rate), segment.span), 1.0, fixed), remaining);
        let reached = select(clock.offset + stride, segment.span, stride == remaining);
        let is_kept = clock.segment < job.last_segment || reached <= job.stop;
        if !is_kept && clock.frame == job.frame_count {
            clock.status = FINISHED;
            break;
        }
        if is_kept && clock.steps >= clock.step_limit {
            clock.status = OUT_OF_STEPS;
            break;
        }
        advance_ring(c, drive, clock.steps, select(stride, job.fixed_dt, fixed));

        while clock.frame < job.end_frame && frame_is_due(clock.frame, clock.segment, reached) {
            let row = group.x * (job.end_frame - job.first_frame) + clock.frame - job.first_frame;
            let weight = saturate((readout.frames[clock.frame].offset - clock.offset) / stride);
            record_ring(c, clock.steps, row, weight);
            clock.frame += 1u;
            work += STEP_WORK / 4u * job.channel_count;
        }
        if frame_is_due(clock.frame, clock.segment, reached) {
            // The step is dropped, and taken again once the host has emptied `frames`.
            clock.status = WAITING_FOR_FRAME_SPACE;
            break;
        }
        if !is_kept {
            clock.status = FINISHED;
            break;
        }

        commit_ring();
        peaks = max(peaks, f32(segment.watched) * surveyed);
        clock.steps += 1u;
        clock.offset = reached;
        if reached >= segment.span {
            clock.segment += 1u;
            clock.offset = 0.0;
            if segment.sampled == 1u {
                share_ring();
                observe(c, clock.steps, group.x);
                workgroupBarrier();
                work += CELLS;
            }
        }
    }

    close_ring();
    atomicMax(&peak_bits[0], bitcast<u32>(peaks.x));
    atomicMax(&peak_bits[1], bitcast<u32>(peaks.y));
    workgroupBarrier();
    if local == 0u {
        add_peaks(group.x, bitcast<vec2f>(vec2u(atomicLoad(&peak_bits[0]), atomicLoad(&peak_bits[1]))));
        clock.dispatches += 1u;
        clocks[group.x] = clock;
    }
}
