// Copies: some rows of a table, and matrices into one row. CPU kernel: src/ops/gather.rs.
//
// Sizes: COUNT (the values that are written), COLUMNS.

@group(0) @binding(0) var<storage, read_write> table: array<f32>;
@group(0) @binding(1) var<storage, read_write> picked: array<f32>;
@group(0) @binding(2) var<storage, read> picks: array<u32>;

@compute @workgroup_size(LANES)
fn pick_rows(invocation: Invocation) {
    let item = item_of(invocation);
    if item < COUNT {
        picked[item] = table[picks[item / COLUMNS] * COLUMNS + item % COLUMNS];
    }
}

@group(0) @binding(0) var<storage, read_write> part_0: array<f32>;
@group(0) @binding(1) var<storage, read_write> part_1: array<f32>;
@group(0) @binding(2) var<storage, read_write> part_2: array<f32>;
@group(0) @binding(3) var<storage, read_write> part_3: array<f32>;
@group(0) @binding(4) var<storage, read_write> part_4: array<f32>;
@group(0) @binding(5) var<storage, read_write> part_5: array<f32>;
@group(0) @binding(6) var<storage, read_write> part_6: array<f32>;
@group(0) @binding(7) var<storage, read_write> part_7: array<f32>;
@group(0) @binding(8) var<storage, read_write> packed: array<f32>;
// Where each part starts and ends.
@group(0) @binding(9) var<storage, read> spans: array<vec2u, 8>;

@compute @workgroup_size(LANES)
fn pack(invocation: Invocation) {
    let item = item_of(invocation);
    var value = 0.0;
    for (var part = 0u; part < 8u; part++) {
        if item >= spans[part].x && item < spans[part].y {
            let at = item - spans[part].x;
            switch part {
                case 0u: { value = part_0[at]; }
                case 1u: { value = part_1[at]; }
                case 2u: { value = part_2[at]; }
                case 3u: { value = part_3[at]; }
                case 4u: { value = part_4[at]; }
                case 5u: { value = part_5[at]; }
                case 6u: { value = part_6[at]; }
                default: { value = part_7[at]; }
            }
        }
    }
    if item < COUNT {
        packed[item] = value;
    }
}
