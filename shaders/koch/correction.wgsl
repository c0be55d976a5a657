// A discovered equation as a source on temperature. CPU kernel: src/koch/cpu/correction.rs.
// Sizes: TERMS, which is 0 for the plain model, and MAX_TERMS.

struct Term {
    // Of u, du, lf and hf.
    powers: vec4u,
    coefficient: f32,
    variable: u32,
    order: u32,
    channel: u32,
}

struct Correction {
    offset: f32,
    span: f32,
    inverse_span: f32,
    frame_speed: f32,
    terms: array<Term, MAX_TERMS>,
}

@group(0) @binding(9) var<uniform> correction: Correction;

// (u, du, lf, hf).
fn variables(temperature: f32, tracked: vec2f) -> vec4f {
    let u = (temperature - correction.offset) * correction.inverse_span;
    return vec4f(u, tracked.x, u - tracked.y, tracked.y);
}

// What multiplies the term's difference between cells.
fn term_weight(c: Constants, term: Term, v: vec4f) -> f32 {
    let square = v * v;
    let one = vec4f(1.0);
    let powers = select(one, v, (term.powers & vec4u(1u)) != vec4u(0u))
        * select(one, square, (term.powers & vec4u(2u)) != vec4u(0u))
        * select(one, square * square, (term.powers & vec4u(4u)) != vec4u(0u));
    let n = c.cells_per_length;
    var per_cell = array(1.0, n, n * n, n * n * n, n * n * n * n);
    let factor = select(c.du_factor, c.hf_factor, term.channel == 1u);
    return term.coefficient * factor * per_cell[term.order] * (powers.x * powers.y * powers.z * powers.w);
}

// Bounds the terms' fastest response, doubled: the reciprocal of the longest step that they allow.
fn correction_rate(c: Constants, v: vec4f) -> f32 {
    var reach = array(1.0, 1.0, 4.0, 4.0, 16.0);
    var rate = abs(correction.frame_speed) * c.cells_per_length;
    for (var index = 0u; index < TERMS; index++) {
        let term = correction.terms[index];
        let size = abs(term_weight(c, term, max(abs(v), vec4f(1.0))));
        rate += size * reach[term.order] * f32(1u + dot(term.powers, vec4u(1u)));
    }
    return 2.0 * rate;
}

// Lax and Wendroff's term, widened to third derivatives. It keeps central differences stable.
fn damping(advection: f32, dispersion: f32, second: vec4f, fourth: vec4f, dt: f32) -> vec4f {
    return 0.5 * dt * (advection + 4.0 * dispersion) * (advection * second - dispersion * fourth);
}

// The changes of u, du and hf over a step, from the variables at five cells.
fn correction_step(c: Constants, v: array<vec4f, 5>, dt: f32) -> vec3f {
    let first = 0.5 * (v[3] - v[1]);
    let second = (v[3] - v[2]) - (v[2] - v[1]);
    let third = 0.5 * (v[4] - v[0]) - 2.0 * first;
    let fourth = (v[4] - v[2]) - (v[2] - v[0]) - 4.0 * second;
    var differences = array(vec4f(1.0), first, second, third, fourth);
    var rates = vec2f(0.0);
    var advection = 0.0;
    var dispersion = 0.0;
    for (var index = 0u; index < TERMS; index++) {
        let term = correction.terms[index];
        let weight = term_weight(c, term, v[2]);
        let rate = weight * differences[term.order][term.variable];
        rates += select(vec2f(rate, 0.0), vec2f(0.0, rate), term.channel == 1u);
        advection += select(0.0, abs(weight), term.order == 1u);
        dispersion += select(0.0, abs(weight), term.order == 3u);
    }
    let drift = correction.frame_speed * c.cells_per_length;
    let of_tracked = damping(advection + abs(drift), dispersion, second, fourth, dt) - drift * first;
    return dt * vec3f(rates.x + rates.y + damping(advection, dispersion, second, fourth, dt).x, rates + of_tracked.yw);
}

// The energy that changes u by `change` at this density.
fn heat(c: Constants, density: f32, change: f32) -> f32 {
    return density * change * (correction.span / c.gamma_less_one);
}
