// The time loop: one workgroup advances one run, by as many steps as the dispatch's budget allows.
// CPU kernel: src/koch/cpu/mod.rs.
//
// Sizes: CELLS, LANES (the workgroup's), SPAN (a lane's cells), ON_CHIP (0 or 1), MODES, LEVELS.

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
    run: u32,
    // Its place among the runs whose frames are read, or UNREAD.
    reader: u32,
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

const UNREAD: u32 = 0xffffffffu;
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
var<workgroup> peak_rate: atomic<u32>;
var<workgroup> peak_bits: array<atomic<u32>, 2>;

var<private> lane: u32;
var<private> run: u32;
var<private> reader: u32;

// Multiplies a cell's site: (Da while the spark is on, 1, cos, sin of the feed's phase).
struct Drive {
    weights: vec4f,
    running: f32,
}

fn forcing(drive: Drive, site: vec4f) -> Forcing {
    return Forcing(drive.weights.x * site.x, dot(drive.weights.yzw, site.yzw), drive.running);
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

fn record_cell(c: Constants, frame: u32, cell: u32, q: vec4f, tracked: vec2f) {
    let slot = readout.slots[cell];
    if slot >= job.slot_count || reader == UNREAD {
        return;
    }
    let row = reader * (job.end_frame - job.first_frame) + frame - job.first_frame;
    let g = gas(c, q);
    var values = array(q.x, g.velocity, g.pressure, g.temperature, q.w * g.inverse_density, tracked.x, tracked.y);
    for (var index = 0u; index < job.channel_count; index++) {
        frames[(row * job.channel_count + index) * job.slot_count + slot] = values[(job.channels >> (4u * index)) & 15u];
    }
}

@compute @workgroup_size(LANES)
fn advance(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    lane = local;
    if local == 0u {
        first_clock = clocks[group.x];
        atomicStore(&peak_rate, 0u);
        atomicStore(&peak_bits[0], 0u);
        atomicStore(&peak_bits[1], 0u);
    }
    var clock = workgroupUniformLoad(&first_clock);
    run = clock.run;
    reader = clock.reader;
    if clock.status == WAITING_FOR_FRAME_SPACE && clock.frame < job.end_frame {
        clock.status = RUNNING;
    }
    let c = constants[run];
    let fixed = job.fixed_dt > 0.0;
    let beside = halo_slots();
    move_ring(true);

    var work = 0u;
    var peaks = vec2f(0.0);
    while clock.status == RUNNING && work < job.budget {
        work += STEP_WORK;
        let segment = segments[clock.segment];
        let time = segment.start + clock.offset * select(1.0, job.fixed_dt, fixed);
        let feed = unit_circle(time * c.feed_frequency + c.feed_phase);
        let drive = Drive(vec4f(segment.spark * c.da, 1.0, feed), segment.running);

        let survey = survey_strip(c, drive);
        let halo = read_halo(beside);
        atomicMax(&peak_rate, survey.rate_bits);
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
        var due = Due(clock.frame, clock.frame, clock.offset, stride);
        while due.end < job.end_frame && frame_is_due(due.end, clock.segment, reached) {
            due.end += 1u;
            work += SPAN * (job.channel_count + 2u);
        }
        let must_wait = frame_is_due(due.end, clock.segment, reached);
        advance_strip(c, drive, halo, select(stride, job.fixed_dt, fixed), due, is_kept && !must_wait);
        clock.frame = due.end;
        if must_wait {
            // The step is dropped, and taken again once the host has emptied `frames`.
            clock.status = WAITING_FOR_FRAME_SPACE;
            break;
        }
        if !is_kept {
            clock.status = FINISHED;
            break;
        }

        peaks = max(peaks, f32(segment.watched) * survey.peaks);
        clock.steps += 1u;
        clock.offset = reached;
        if reached >= segment.span {
            clock.segment += 1u;
            clock.offset = 0.0;
            if segment.sampled == 1u {
                peaks = max(peaks, observe(c));
                work += SAMPLE_WORK;
            }
        }
    }

    move_ring(false);
    atomicMax(&peak_bits[0], bitcast<u32>(peaks.x));
    atomicMax(&peak_bits[1], bitcast<u32>(peaks.y));
    workgroupBarrier();
    if local == 0u {
        add_peaks(bitcast<vec2f>(vec2u(atomicLoad(&peak_bits[0]), atomicLoad(&peak_bits[1]))));
        clock.dispatches += 1u;
        clocks[group.x] = clock;
    }
}
