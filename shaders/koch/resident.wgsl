// A ring that fits one workgroup: each lane keeps its cell in registers for the whole dispatch.
// Lanes past CELLS repeat a cell, which spares the step every bounds check.

const STEP_WORK: u32 = 8u;

var<private> site: vec4f;
var<private> current: vec4f;
var<private> current_side: Side;
var<private> next: vec4f;

fn open_ring() {
    site = sites[run * CELLS + lane % CELLS];
    current = states[run * CELLS + lane % CELLS];
}

fn survey_ring(c: Constants, drive: Drive, steps: u32) -> u32 {
    exchange[lane] = current;
    current_side = side(c, current);
    return rate_bits(c, forcing(drive, site), current_side);
}

fn advance_ring(c: Constants, drive: Drive, steps: u32, dt: f32) {
    next = advance_cell(c, forcing(drive, site), current_side, (lane + CELLS - 1u) % CELLS, (lane + 1u) % CELLS, dt);
}

fn record_ring(steps: u32, first: u32, weight: f32) {
    if lane < CELLS {
        frames[first + lane] = blend(current, next, weight);
    }
}

fn commit_ring() {
    current = next;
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
        states[run * CELLS + lane] = current;
    }
}
