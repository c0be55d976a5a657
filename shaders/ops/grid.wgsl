// Where an invocation of an op lies in its dispatch, and sums within its workgroup.
//
// Sizes: LANES, ACROSS. A dispatch holds at most 65,535 workgroups a side, so a large one is folded
// into rows of ACROSS, and may hold spare workgroups.

struct Invocation {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) lane: u32,
}

fn group_of(invocation: Invocation) -> u32 {
    return invocation.group.y * ACROSS + invocation.group.x;
}

fn item_of(invocation: Invocation) -> u32 {
    return group_of(invocation) * LANES + invocation.lane;
}

// A lane's part in a long sum. It takes every so many terms, from `part`.
struct Share {
    sum: u32,
    part: u32,
}

// Where the workgroups from `first_group` on make sums, each in `parts` lanes.
fn share_of(invocation: Invocation, first_group: u32, parts: u32) -> Share {
    let sums = LANES / parts;
    return Share((group_of(invocation) - first_group) * sums + invocation.lane % sums, invocation.lane / sums);
}

var<workgroup> partial_sums: array<f32, LANES>;

// Every lane calls this, once. The lane with part 0 gets the whole sum.
fn add_parts(invocation: Invocation, parts: u32, value: f32) -> f32 {
    if parts == 1u {
        return value;
    }
    partial_sums[invocation.lane] = value;
    workgroupBarrier();
    var total = 0.0;
    if invocation.lane < LANES / parts {
        for (var part = 0u; part < parts; part++) {
            total += partial_sums[invocation.lane + part * (LANES / parts)];
        }
    }
    return total;
}
