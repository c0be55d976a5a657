// One step of a ring. CPU kernel: src/koch/cpu/ring.rs.
//
// Each lane walks along its own strip of SPAN cells, and keeps the last interface's waves in
// registers. It works out again the three interfaces before its strip, so that a step needs nothing
// from other lanes but two cells on either side.

// Cells lie in memory by their place in a strip, so that neighbouring lanes read neighbouring words.
const SLOTS: u32 = LANES * SPAN;
// A run in `states` has a row of states and, with a correction, one of (du, hf, 0, 0).
const RUN_SIZE: u32 = SLOTS * select(1u, 2u, TERMS > 0u);
// The loop iterations of a step.
const STEP_WORK: u32 = (2u + 2u * TERMS) * (SPAN + 3u);

// A ring that fits stays here for a whole dispatch. A larger one stays in `states`.
var<workgroup> chip_states: array<vec4f, select(1u, SLOTS, ON_CHIP > 0u)>;
var<workgroup> chip_tracked: array<vec2f, select(1u, SLOTS, ON_CHIP * TERMS > 0u)>;

struct Cell {
    q: vec4f,
    tracked: vec2f,
}

// The two cells before a strip, and the two after it.
struct Halo {
    second_before: Cell,
    before: Cell,
    after: Cell,
    second_after: Cell,
}

// The frames that fall within a step, from its start in its segment.
struct Due {
    first: u32,
    end: u32,
    offset: f32,
    stride: f32,
}

// The last strips may be short, or empty.
fn strip_length() -> u32 {
    return min(SPAN, CELLS - min(CELLS, lane * SPAN));
}

fn own_slot(place: u32) -> u32 {
    return place * LANES + lane;
}

fn load_cell(slot: u32, is_on_chip: bool) -> Cell {
    var cell = Cell(vec4f(0.0), vec2f(0.0));
    if is_on_chip {
        cell.q = chip_states[slot];
        if TERMS > 0u {
            cell.tracked = chip_tracked[slot];
        }
    } else {
        cell.q = states[run * RUN_SIZE + slot];
        if TERMS > 0u {
            cell.tracked = states[run * RUN_SIZE + SLOTS + slot].xy;
        }
    }
    return cell;
}

fn store_cell(slot: u32, cell: Cell, is_on_chip: bool) {
    if is_on_chip {
        chip_states[slot] = cell.q;
        if TERMS > 0u {
            chip_tracked[slot] = cell.tracked;
        }
    } else {
        states[run * RUN_SIZE + slot] = cell.q;
        if TERMS > 0u {
            states[run * RUN_SIZE + SLOTS + slot] = vec4f(cell.tracked, 0.0, 0.0);
        }
    }
}

fn read_cell(slot: u32) -> Cell {
    return load_cell(slot, ON_CHIP > 0u);
}

fn move_ring(is_to_chip: bool) {
    for (var place = 0u; place < ON_CHIP * SPAN; place++) {
        store_cell(own_slot(place), load_cell(own_slot(place), !is_to_chip), is_to_chip);
    }
}

fn halo_slots() -> vec4u {
    let first = lane * SPAN;
    let end = first + strip_length();
    let cells = vec4u(first + CELLS - 2u, first + CELLS - 1u, end, end + 1u) % vec4u(CELLS);
    return cells % vec4u(SPAN) * LANES + cells / vec4u(SPAN);
}

// Waits until every lane's cells are written, and reads those beside this lane's strip.
fn read_halo(slots: vec4u) -> Halo {
    workgroupBarrier();
    if ON_CHIP == 0u {
        storageBarrier();
    }
    let halo = Halo(read_cell(slots.x), read_cell(slots.y), read_cell(slots.z), read_cell(slots.w));
    // On the chip, the wait for the step's length keeps these reads before any write.
    if ON_CHIP == 0u {
        storageBarrier();
    }
    return halo;
}

// What limits the step in a strip, and its highest temperature and pressure.
struct Survey {
    // Positive floats order as their bits do, so an integer maximum finds the largest.
    rate_bits: u32,
    peaks: vec2f,
}

fn survey_strip(c: Constants, drive: Drive) -> Survey {
    var survey = Survey(0u, vec2f(0.0));
    for (var place = 0u; place < strip_length(); place++) {
        let cell = read_cell(own_slot(place));
        let s = side(c, cell.q);
        let f = forcing(drive, sites[run * SLOTS + own_slot(place)]);
        let temperature = gas(c, cell.q).temperature;
        var rate = step_rate(c, f, s);
        if TERMS > 0u {
            rate = max(rate, f.running * correction_rate(c, variables(temperature, cell.tracked)));
        }
        survey.rate_bits = max(survey.rate_bits, select(INFINITY_BITS, bitcast<u32>(rate), is_physical(s)));
        survey.peaks = max(survey.peaks, vec2f(temperature, s.pressure));
    }
    return survey;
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

// Records the frames that are due, and keeps the step if `is_kept`. One loop does every interface,
// so that two lanes round the flux between them alike.
fn advance_strip(c: Constants, drive: Drive, halo: Halo, dt: f32, due: Due, is_kept: bool) {
    let nu = dt * c.cells_per_length;
    let length = strip_length();
    var left = side(c, halo.second_before.q);
    var waves = Waves();
    var overlap_behind = vec3f(0.0);
    var flux_behind = vec4f(0.0);
    var stencil = array<vec4f, 5>();
    stencil[4] = variables(gas(c, left.q).temperature, halo.second_before.tracked);

    // A turn takes in the cell at the place `turn - 1`, and puts out the one two before that.
    for (var turn = 0u; turn < length + 3u; turn++) {
        var newest = read_cell(own_slot(min(turn - 1u, SPAN - 1u)));
        if turn == 0u {
            newest = halo.before;
        } else if turn == length + 1u {
            newest = halo.after;
        } else if turn > length {
            newest = halo.second_after;
        }
        let right = side(c, newest.q);
        let ahead = riemann(c, left, right);
        let overlap_ahead = overlap(waves, ahead);
        if TERMS > 0u {
            stencil = array(stencil[1], stencil[2], stencil[3], stencil[4], variables(gas(c, right.q).temperature, newest.tracked));
        }
        if turn >= 2u {
            let flux = limited_flux(c, waves, overlap_behind, overlap_ahead, nu);
            if turn >= 3u {
                let slot = own_slot(turn - 3u);
                let cell = read_cell(slot);
                let f = forcing(drive, sites[run * SLOTS + slot]);
                var next = Cell(react(c, f, cell.q, nu * (flux_behind - flux), dt), cell.tracked);
                if TERMS > 0u {
                    let change = correction_step(c, stencil, drive.running * dt);
                    next.q.z += heat(c, next.q.x, change.x);
                    next.tracked += change.yz;
                }
                for (var frame = due.first; frame < due.end; frame++) {
                    let weight = saturate((readout.frames[frame].offset - due.offset) / due.stride);
                    record_cell(c, frame, lane * SPAN + turn - 3u, blend(cell.q, next.q, weight), blend(cell.tracked.xyxy, next.tracked.xyxy, weight).xy);
                }
                if is_kept {
                    store_cell(slot, next, ON_CHIP > 0u);
                }
            }
            flux_behind = flux;
        }
        left = right;
        waves = ahead;
        overlap_behind = overlap_ahead;
    }
}
