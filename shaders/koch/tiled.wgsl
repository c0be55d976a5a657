// A ring of any size: the workgroup walks along it in overlapping tiles.
// `states` holds two copies a run. A step reads the one that its parity names and writes the other.

const HALO: u32 = 2u;
const TILE: u32 = LANES - 2u * HALO;
const STEP_WORK: u32 = (8u + 2u * TERMS) * ((CELLS + TILE - 1u) / TILE);

fn copy_start(steps: u32) -> u32 {
    return (2u * run + (steps & 1u)) * COPY_SIZE;
}

fn read_tracked(steps: u32, cell: u32) -> vec2f {
    if TERMS == 0u {
        return vec2f(0.0);
    }
    return read_ring(steps, CELLS + cell).xy;
}

fn open_ring() {}

fn survey_ring(c: Constants, drive: Drive, steps: u32) -> u32 {
    var peak = 0u;
    for (var cell = lane; cell < CELLS; cell += LANES) {
        let f = forcing(drive, sites[run * CELLS + cell]);
        peak = max(peak, rate_bits(c, f, side(c, read_ring(steps, cell)), read_tracked(steps, cell)));
    }
    return peak;
}

fn advance_ring(c: Constants, drive: Drive, steps: u32, dt: f32) {
    for (var first = 0u; first < CELLS; first += TILE) {
        let cell = (first + lane + CELLS - HALO) % CELLS;
        let q = read_ring(steps, cell);
        exchange[lane] = q;
        workgroupBarrier();
        let f = forcing(drive, sites[run * CELLS + cell]);
        let around = min(max(vec4u(lane) + vec4u(0u, 1u, 3u, 4u), vec4u(2u)) - vec4u(2u), vec4u(LANES - 1u));
        let here = side(c, q);
        var next = advance_cell(c, f, here, around.y, around.z, dt);
        var tracked = read_tracked(steps, cell);
        if TERMS > 0u {
            let change = correct_cell(c, here, tracked, around, drive.running * dt);
            next.z += heat(c, next.x, change.x);
            tracked += change.yz;
        }
        if lane >= HALO && lane < LANES - HALO && first + lane - HALO < CELLS {
            states[copy_start(steps + 1u) + cell] = next;
            if TERMS > 0u {
                states[copy_start(steps + 1u) + CELLS + cell] = vec4f(tracked, 0.0, 0.0);
            }
        }
    }
    storageBarrier();
}

fn record_ring(c: Constants, steps: u32, row: u32, weight: f32) {
    for (var cell = lane; cell < CELLS; cell += LANES) {
        let tracked = blend(read_tracked(steps, cell).xyxy, read_tracked(steps + 1u, cell).xyxy, weight);
        record_cell(c, row, cell, blend(read_ring(steps, cell), read_ring(steps + 1u, cell), weight), tracked.xy);
    }
}

// The next step overwrites the old copy, which slower lanes may still be reading.
fn commit_ring() {
    storageBarrier();
}

fn share_ring() {}

fn read_ring(steps: u32, cell: u32) -> vec4f {
    return states[copy_start(steps) + cell];
}

fn close_ring() {}
