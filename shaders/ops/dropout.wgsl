// Zeroes a seeded share of the values and scales up the rest. CPU kernel: src/ops/dropout.rs.
//
// Sizes: COUNT, PER_MILLE (the share dropped).

// An integer hash, so that every device drops the same values.
fn scramble(x: u32) -> u32 {
    var h = (x ^ (x >> 16u)) * 0x85ebca6bu;
    h = (h ^ (h >> 13u)) * 0xc2b2ae35u;
    return h ^ (h >> 16u);
}

@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> thinned: array<f32>;
@group(0) @binding(2) var<storage, read> seed: u32;

@compute @workgroup_size(LANES)
fn dropout(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= COUNT {
        return;
    }
    let kept = scramble(item + scramble(seed)) >= PER_MILLE * (0xffffffffu / 1000u);
    thinned[item] = select(0.0, values[item] * (1000.0 / f32(1000u - PER_MILLE)), kept);
}
