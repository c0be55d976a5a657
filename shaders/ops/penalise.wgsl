// The paper's HF loss, from its parts' shares. CPU kernel: src/ops/penalise.rs.
//
// Sizes: ROWS.

struct Settings {
    limit: f32,
    sparsity: f32,
}

@group(0) @binding(0) var<storage, read_write> errors: array<f32>;
@group(0) @binding(1) var<storage, read_write> magnitudes: array<f32>;
@group(0) @binding(2) var<storage, read_write> penalties: array<f32>;
// The loss, and the mean magnitude's excess.
@group(0) @binding(3) var<storage, read_write> total: array<f32>;
@group(0) @binding(4) var<storage, read_write> excess: array<f32>;
@group(0) @binding(5) var<storage, read> settings: Settings;

@compute @workgroup_size(LANES)
fn penalise(invocation: Invocation) {
    if item_of(invocation) > 0u {
        return;
    }
    var sums = vec3f(0.0);
    for (var row = 0u; row < ROWS; row++) {
        sums += vec3f(errors[row], magnitudes[row], penalties[row]);
    }
    excess[0] = max(sums.y - settings.limit, 0.0);
    total[0] = sums.x + excess[0] * excess[0] + settings.sparsity * sums.z / f32(ROWS);
}

@group(0) @binding(0) var<storage, read_write> grad: array<f32>;
@group(0) @binding(1) var<storage, read_write> saved_excess: array<f32>;
@group(0) @binding(2) var<storage, read_write> errors_grad: array<f32>;
@group(0) @binding(3) var<storage, read_write> magnitudes_grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> penalties_grad: array<f32>;

@compute @workgroup_size(LANES)
fn penalise_backward(invocation: Invocation) {
    let row = item_of(invocation);
    if row < ROWS {
        errors_grad[row] = grad[0];
        magnitudes_grad[row] = grad[0] * 2.0 * saved_excess[0];
        penalties_grad[row] = grad[0] * settings.sparsity / f32(ROWS);
    }
}
