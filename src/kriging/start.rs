//! What a fit is told about the waves before it begins.

use super::Findings;
use crate::analysis::{Alias, Hints};

/// Frequencies are per row.
pub(crate) enum Start {
    /// The analysis found these families, strongest first.
    Waves(Vec<KnownWaves>),
    /// It found pulses at this frequency.
    Pulses(f64),
    /// It found too little, as in a log of a few waves or one in their own frame.
    Search(Hints),
}

pub(crate) struct KnownWaves {
    pub waves: Alias,
    /// The other readings that the log leaves open, each with its likelihood against the first.
    pub aliases: Vec<(Alias, f64)>,
}

impl Start {
    pub(super) fn waves(&self) -> &[KnownWaves] {
        if let Self::Waves(all) = self { all } else { &[] }
    }

    /// Of the known terms, in radians a row.
    pub(super) fn speeds(&self) -> Vec<f64> {
        let pulses = if let Self::Pulses(frequency) = self { Some(*frequency) } else { None };
        let frequencies = self.waves().iter().map(|known| known.waves.frequency).chain(pulses);
        frequencies.map(|frequency| std::f64::consts::TAU * frequency).collect()
    }

    pub(super) fn hints(&self) -> Hints {
        if let Self::Search(hints) = self { *hints } else { Hints::default() }
    }

    /// Gives the families that were known their aliases, with the odds of each.
    pub(crate) fn weigh_aliases(&self, findings: &mut Findings) {
        for family in &mut findings.families {
            if let Some(known) = self.waves().get(family.term) {
                (family.aliases, family.odds) = known.aliases.iter().copied().unzip();
            }
        }
    }
}
