// Helpers that every shader may use.

const TAU: f32 = 6.283185307179586;

// (cos, sin) of a fraction of a revolution. WGSL promises only 11 bits from its own sin and cos.
fn unit_circle(turns: f32) -> vec2f {
    let quarters = round(4.0 * turns);
    let x = TAU * (turns - 0.25 * quarters);
    let x2 = x * x;
    let c = 1.0 + x2 * (-0.5 + x2 * (1.0 / 24.0 + x2 * (-1.0 / 720.0 + x2 / 40320.0)));
    let s = x * (1.0 + x2 * (-1.0 / 6.0 + x2 * (1.0 / 120.0 + x2 * (-1.0 / 5040.0 + x2 / 362880.0))));
    let quadrant = i32(quarters) & 3;
    let turned = select(vec2f(c, s), vec2f(-s, c), (quadrant & 1) == 1);
    return select(turned, -turned, quadrant >= 2);
}

// Tests the exponent bits, because Metal's fast math may remove `x != x`.
fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7f800000u) != 0x7f800000u;
}
