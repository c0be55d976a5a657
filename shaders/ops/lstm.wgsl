// An LSTM's recurrence over all steps: one workgroup for each sequence, one lane for each unit.
// CPU kernel: src/ops/lstm.rs.
//
// Sizes: STEPS, BATCH, HIDDEN, PARTS, and the flags IS_PLACED, IS_SHIFTED and IS_TAUGHT. Row
// `step * BATCH + sequence` of a gate array holds the input, forget, candidate and output gates,
// HIDDEN values each.

const GATES: u32 = 4u * HIDDEN;

fn gate_slots(row: u32, unit: u32) -> vec4u {
    return row * GATES + unit + HIDDEN * vec4u(0u, 1u, 2u, 3u);
}

@group(0) @binding(0) var<storage, read_write> weights: array<f32>;

fn weights_at(at: vec4u) -> vec4f {
    return vec4f(weights[at.x], weights[at.y], weights[at.z], weights[at.w]);
}

// The inputs' share of each gate.
@group(0) @binding(1) var<storage, read_write> drive: array<f32>;
@group(0) @binding(2) var<storage, read_write> hidden: array<f32>;
@group(0) @binding(3) var<storage, read_write> gates: array<f32>;
@group(0) @binding(4) var<storage, read_write> cells: array<f32>;
// The row of the first shift, and then each step's row.
@group(0) @binding(5) var<storage, read> places: array<u32>;

fn drive_at(row: u32, unit: u32) -> vec4f {
    let at = gate_slots(row, unit);
    return vec4f(drive[at.x], drive[at.y], drive[at.z], drive[at.w]);
}

var<workgroup> last_hidden: array<f32, HIDDEN>;

@compute @workgroup_size(HIDDEN)
fn recur(invocation: Invocation) {
    let sequence = group_of(invocation);
    let unit = invocation.lane;
    var cell = 0.0;
    var output = 0.0;
    var shift = vec4f(0.0);
    if IS_SHIFTED == 1u && sequence < BATCH {
        shift = drive_at(places[0] + sequence, unit) - drive_at(places[0] + BATCH, unit);
    }
    for (var step = 0u; step < select(0u, STEPS, sequence < BATCH); step++) {
        last_hidden[unit] = output;
        workgroupBarrier();
        let row = step * BATCH + sequence;
        var given = row;
        if IS_PLACED == 1u {
            given = places[1u + row];
        }
        var sum = drive_at(given, unit) - shift;
        for (var source = 0u; source < HIDDEN; source++) {
            sum += last_hidden[source] * weights_at(gate_slots(source, unit));
        }
        workgroupBarrier();

        var gate = sigmoid(sum * vec4f(1.0, 1.0, 2.0, 1.0));
        gate.z = 2.0 * gate.z - 1.0;
        cell = gate.y * cell + gate.x * gate.z;
        output = gate.w * squash(cell);
        if IS_TAUGHT == 1u {
            let at = gate_slots(row, unit);
            gates[at.x] = gate.x;
            gates[at.y] = gate.y;
            gates[at.z] = gate.z;
            gates[at.w] = gate.w;
            cells[row * HIDDEN + unit] = cell;
        }
        hidden[row * HIDDEN + unit] = output;
    }
}

@group(0) @binding(1) var<storage, read_write> saved_gates: array<f32>;
@group(0) @binding(2) var<storage, read_write> saved_cells: array<f32>;
@group(0) @binding(3) var<storage, read_write> hidden_grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> drive_grad: array<f32>;

var<workgroup> next_grad: array<vec4f, HIDDEN>;

@compute @workgroup_size(HIDDEN)
fn recur_backward(invocation: Invocation) {
    let sequence = group_of(invocation);
    let unit = invocation.lane;
    var carried_cell = 0.0;
    var carried_hidden = 0.0;
    for (var left = select(0u, STEPS, sequence < BATCH); left > 0u; left--) {
        let row = (left - 1u) * BATCH + sequence;
        let at = gate_slots(row, unit);
        let gate = vec4f(saved_gates[at.x], saved_gates[at.y], saved_gates[at.z], saved_gates[at.w]);
        var before = 0.0;
        if left > 1u {
            before = saved_cells[(row - BATCH) * HIDDEN + unit];
        }
        let squashed = squash(saved_cells[row * HIDDEN + unit]);
        let output_grad = hidden_grad[row * HIDDEN + unit] + carried_hidden;
        let cell_grad = carried_cell + output_grad * gate.w * (1.0 - squashed * squashed);
        var slope = gate * (1.0 - gate);
        slope.z = 1.0 - gate.z * gate.z;
        let grad = slope * vec4f(cell_grad * gate.z, cell_grad * before, cell_grad * gate.x, output_grad * squashed);
        carried_cell = cell_grad * gate.y;
        drive_grad[at.x] = grad.x;
        drive_grad[at.y] = grad.y;
        drive_grad[at.z] = grad.z;
        drive_grad[at.w] = grad.w;

        next_grad[unit] = grad;
        workgroupBarrier();
        carried_hidden = 0.0;
        for (var other = 0u; other < HIDDEN; other++) {
            carried_hidden += dot(next_grad[other], weights_at(gate_slots(unit, other)));
        }
        workgroupBarrier();
    }
}

// Which steps read each row of the drive.
struct Readers {
    first_shift: u32,
    rows: u32,
    // Where each row's readers start, in this list; where the last end; and the readers.
    lists: array<u32>,
}

@group(0) @binding(0) var<storage, read_write> states: array<f32>;
@group(0) @binding(1) var<storage, read_write> gates_grad: array<f32>;
@group(0) @binding(2) var<storage, read_write> rows_grad: array<f32>;
@group(0) @binding(3) var<storage, read_write> weights_grad: array<f32>;
@group(0) @binding(4) var<storage, read> readers: Readers;

const WEIGHT_GROUPS: u32 = ((HIDDEN + 1u) * GATES * PARTS + LANES - 1u) / LANES;

// The first workgroups make the gradients of the weights and of the row that is added to all, and
// the rest those of the other rows.
@compute @workgroup_size(LANES)
fn recur_totals(invocation: Invocation) {
    let common_row = select(0xffffffffu, readers.first_shift + BATCH, IS_SHIFTED == 1u);
    var sum = 0.0;
    if group_of(invocation) < WEIGHT_GROUPS {
        let share = share_of(invocation, 0u, PARTS);
        let source = share.sum / GATES;
        for (var row = share.part; row < STEPS * BATCH; row += PARTS) {
            let before = select(0.0, states[(max(row, BATCH) - BATCH) * HIDDEN + source % HIDDEN], row >= BATCH);
            sum += select(1.0, before, source < HIDDEN) * gates_grad[row * GATES + share.sum % GATES];
        }
        sum = add_parts(invocation, PARTS, sum);
        if share.part == 0u && source < HIDDEN {
            weights_grad[share.sum] = sum;
        } else if share.part == 0u && source == HIDDEN && IS_SHIFTED == 1u {
            rows_grad[common_row * GATES + share.sum % GATES] = sum;
        }
        return;
    }
    let item = item_of(invocation) - WEIGHT_GROUPS * LANES;
    let row = item / GATES;
    if row < readers.rows && row != common_row {
        for (var word = readers.lists[row]; word < readers.lists[row + 1u]; word++) {
            sum += gates_grad[readers.lists[word] * GATES + item % GATES];
        }
        let is_shift = IS_SHIFTED == 1u && row >= readers.first_shift && row < common_row;
        rows_grad[item] = select(sum, -sum, is_shift);
    }
}
