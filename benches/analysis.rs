//! How often `analyze` is right on random firings, as Markdown tables. No setting was chosen on these seeds.

#[path = "../tests/common/scoring.rs"]
mod scoring;
#[path = "../tests/common/stand.rs"]
#[expect(dead_code)]
mod stand;

use std::collections::BTreeSet;

use scoring::{Score, outcomes};

const SEEDS: std::ops::Range<u64> = 1_000_000..1_001_000;

fn row(name: &str, score: &Score) {
    let Score { all, identifiable, right, right_but_ambiguous, confidently_wrong, .. } = score;
    println!(
        "| {name} | {all} | {identifiable} | {right} | {right_but_ambiguous} | {confidently_wrong} |"
    );
}

fn main() {
    println!(
        "| Firings | All | Identifiable | Right | Right, but marked | Wrong, and not marked |\n{}|",
        "|---".repeat(6)
    );
    let known = outcomes(SEEDS, true);
    for kind in BTreeSet::from_iter(known.iter().map(|outcome| outcome.firing.kind)) {
        row(
            &format!("{kind:?}"),
            &known.iter().filter(|outcome| outcome.firing.kind == kind).collect(),
        );
    }
    let all: Score = known.iter().collect();
    row("All", &all);
    row("All, with no diameter", &outcomes(SEEDS, false).iter().collect());
    println!("\nChanges of mode are placed within {:.1} revolutions.", all.worst_change);
}
