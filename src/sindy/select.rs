//! Choosing the few terms that an equation keeps.

use std::str::FromStr;

use faer::Mat;

use super::moments::{DEPENDENT, Fit, Folds, Moments, Support, members, sweep};
use crate::error::{Error, Result, invalid};

/// The best sets of each size that the search extends.
const BEAM: usize = 40;
/// The largest equation that the search tries.
const MOST_TERMS: usize = 10;
/// A term must divide the held-out error by this much to be kept.
const TERM_PRICE: f64 = 1.25;
/// Below this relative error, more terms would only fit the grid's and the steps' own errors.
const ERROR_FLOOR: f64 = 0.001;
/// The paper's first threshold, and the sizes that it accepts.
const FIRST_THRESHOLD: f64 = 0.001;
const PAPER_SIZES: std::ops::RangeInclusive<u32> = 2..=8;
/// The factor by which it is raised.
const THRESHOLD_STEP: f64 = 1.2;
/// A term is a rival if taking it costs less than this share of a term's price.
const RIVAL_PRICE: f64 = 0.25;
/// Keeps nearly equal columns from taking huge opposite weights while terms are being dropped.
const RIDGE: f64 = 1e-8;

/// How terms are chosen. Parses from `auto`, `adaptive`, `all` or a threshold.
///
/// Columns and target are scaled to length 1, so no choice depends on units. The chosen terms are
/// then refitted by plain least squares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selection {
    /// The best equation of each size is found by a beam search, and the size by cross-validation.
    Auto,
    /// The paper's rule: sequentially thresholded least squares, with the threshold raised from 0.001
    /// until 2 to 8 terms are left.
    Adaptive,
    /// Sequentially thresholded least squares with this threshold.
    Threshold(f64),
    /// Every term.
    All,
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "adaptive" => Ok(Self::Adaptive),
            "all" => Ok(Self::All),
            other => match other.parse() {
                Ok(threshold @ 0.0..=1e6) => Ok(Self::Threshold(threshold)),
                _ => {
                    Err(invalid!("{text:?} is not auto, adaptive, all or a threshold such as 0.05"))
                }
            },
        }
    }
}

impl Selection {
    pub(super) fn choose(self, data: &Folds) -> Support {
        let all = (1 << data.terms()) - 1;
        match self {
            Self::Auto => {
                let priced = best_of_each_size(data, 1)
                    .into_iter()
                    .map(|support| (price(data, support), support));
                priced.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, support)| support)
            }
            Self::Adaptive => adaptive(&data.total, all),
            Self::Threshold(threshold) => thresholded(&data.total, all, threshold),
            Self::All => all,
        }
    }
}

/// The logarithm of the held-out error, plus the terms' price.
pub(super) fn price(data: &Folds, support: Support) -> f64 {
    price_of(
        (data.held_out_squares(support) / data.squares()).sqrt(),
        support.count_ones() as usize,
    )
}

pub(super) fn price_of(error: f64, terms: usize) -> f64 {
    error.hypot(ERROR_FLOOR).ln() + terms as f64 * TERM_PRICE.ln()
}

impl Moments {
    /// The columns of the `count` best equations of each size, from one term up.
    pub(crate) fn best_sets(&self, count: usize) -> Vec<Vec<usize>> {
        best_of_each_size(&self.whole(), count)[1..]
            .iter()
            .map(|&set| members(set).collect())
            .collect()
    }
}

fn best_of_each_size(data: &Folds, count: usize) -> Vec<Support> {
    let target = data.total.ncols() - 1;
    let mut beam: Vec<(Support, Mat<f64>)> = vec![(0, data.total.clone())];
    let mut best = vec![0];
    for _ in 0..MOST_TERMS {
        let mut larger = Vec::new();
        for (parent, (support, left)) in beam.iter().enumerate() {
            for column in (0..data.terms()).filter(|column| support >> column & 1 == 0) {
                let square = left[(column, column)];
                if square > DEPENDENT * data.total[(column, column)] {
                    let squares = left[(target, target)] - left[(column, target)].powi(2) / square;
                    // Round-off must not choose between terms that fit alike; the simplest then wins.
                    let rounded = (squares / data.squares()).max(1e-10) as f32;
                    larger.push((rounded.to_bits(), support | 1 << column, parent, column));
                }
            }
        }
        larger.sort_unstable();
        let mut next: Vec<(Support, Mat<f64>)> = Vec::new();
        for (_, support, parent, column) in larger {
            if next.len() < BEAM && next.iter().all(|(known, _)| *known != support) {
                let mut left = beam[parent].1.clone();
                sweep(&mut left, column);
                next.push((support, left));
            }
        }
        best.extend(next.iter().take(count).map(|(support, _)| support));
        beam = next;
    }
    best
}

/// STLSQ: Brunton, Proctor and Kutz (2016), PNAS 113, 3932.
fn thresholded(products: &Mat<f64>, mut support: Support, threshold: f64) -> Support {
    loop {
        let fit = Fit::new(products, support, RIDGE);
        let kept = fit.terms.iter().filter(|term| term.weight.abs() >= threshold);
        let kept = kept.map(|term| 1 << term.column).sum();
        if std::mem::replace(&mut support, kept) == kept {
            return support;
        }
    }
}

fn adaptive(products: &Mat<f64>, all: Support) -> Support {
    let (mut threshold, mut support) =
        (FIRST_THRESHOLD, thresholded(products, all, FIRST_THRESHOLD));
    while support.count_ones() > *PAPER_SIZES.end() {
        threshold *= THRESHOLD_STEP;
        let fewer = thresholded(products, all, threshold);
        support = if fewer.count_ones() >= *PAPER_SIZES.start() {
            fewer
        } else {
            // No threshold gives an accepted size, so the weakest terms go one at a time.
            let fit = Fit::new(products, support, RIDGE);
            let weakest = fit.terms.iter().min_by(|a, b| a.weight.abs().total_cmp(&b.weight.abs()));
            support & !weakest.map_or(0, |term| 1 << term.column)
        };
    }
    support
}

/// Each chosen column that another could replace at almost no cost, with that other.
pub(super) fn rivals(data: &Folds, support: Support) -> Vec<(usize, usize)> {
    let close = price(data, support) + RIVAL_PRICE * TERM_PRICE.ln();
    let rival = |column: usize| {
        let without = support & !(1 << column);
        // A term that does next to nothing can be replaced by anything.
        let matters = price(data, without) + TERM_PRICE.ln() > close;
        let others = (0..data.terms()).filter(|other| matters && support >> other & 1 == 0);
        let priced = others.map(|other| (price(data, without | 1 << other), other));
        let best = priced.filter(|(price, _)| *price <= close).min_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, other)| (column, other))
    };
    members(support).filter_map(rival).collect()
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn each_rule_finds_the_planted_terms_whatever_their_scales() {
        let (mut rng, scales) = (StdRng::seed_from_u64(0), [1.0, 1e6, 1.0, 1e-6, 1.0]);
        let mut block = || {
            let mut rows = Mat::from_fn(50, 8, |_, _| rng.random_range(-1.0..1.0));
            for row in 0..50 {
                rows[(row, 7)] = 2.0 * rows[(row, 1)] - rows[(row, 3)] + 0.01 * rows[(row, 7)];
                (0..5).for_each(|term| rows[(row, term)] *= scales[term]);
            }
            rows.transpose() * &rows
        };
        let moments = Moments::new((0..20).map(|_| block()).collect());
        let rules =
            [Selection::Auto, Selection::Adaptive, Selection::Threshold(0.5), Selection::All];
        assert_eq!(
            rules.map(|rule| rule.choose(&moments.whole())),
            [0b1010, 0b1010, 0b10, 0b11111]
        );
        let fitted = moments.least_squares();
        assert!((fitted[1] / 2e-6 - 1.0).abs() < 1e-3 && (fitted[3] / -1e6 - 1.0).abs() < 1e-3);
        assert_eq!(rivals(&moments.whole(), 0b1010), []);
    }
}
