// A ring that fits one workgroup: each lane keeps its cell in registers for the whole dispatch.
// Lanes past CELLS repeat a cell, which spares the step every bounds check.

const STEP_WORK: u32 = 8u + 2u * TERMS;

var<private> site: vec4f;
var<private> current: vec4f;
var<private> current_side: Side;
var<private> next: vec4f;
var<private> tracked: vec2f;
var<private> next_tracked: vec2f;

fn open_ring() {
    site = sites[run * CELLS + lane % CELLS];
    current = states[run * COPY_SIZE + lane % CELLS];
    if TERMS > 0u {
        tracked = states[run * COPY_SIZE + CELLS + lane % CELLS].xy;
    }
}

fn survey_ring(c: Constants, drive: Drive, steps: u32) -> u32 {
    exchange[lane] = current;
    current_side = side(c, current);
    return rate_bits(c, forcing(drive, site), current_side, tracked);
}

fn advance_ring(c: Constants, drive: Drive, steps: u32, dt: f32) {
    next = advance_cell(c, forcing(drive, site), current_side, (lane + CELLS - 1u) % CELLS, (lane + 1u) % CELLS, dt);
    if TERMS > 0u {
        let around = (vec4u(lane + CELLS - 2u) + vec4u(0u, 1u, 3u, 4u)) % vec4u(CELLS);
        let change = correct_cell(c, current_side, tracked, around, drive.running * dt);
        next.z += heat(c, next.x, change.x);
        next_tracked = tracked + change.yz;
    }
}

fn record_ring(c: Constants, steps: u32, row: u32, weight: f32) {
    if lane < CELLS {
        record_cell(c, row, lane, blend(current, next, weight), blend(tracked.xyxy, next_tracked.xyxy, weight).xy);
    }
}

fn commit_ring() {
    current = next;
    tracked = next_tracked;
}

fn share_ring() {
    exchange[lane] = current;
    workgroupBarrier();
}

fn read_ring(steps: u32, cell: u32) -> vec4f {
    return exchange[cell];
}

fn close_ring() {
    if lane < CELLS {
        states[run * COPY_SIZE + lane] = current;
        if TERMS > 0u {
            states[run * COPY_SIZE + CELLS + lane] = vec4f(tracked, 0.0, 0.0);
        }
    }
}
