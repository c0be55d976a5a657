//! Least squares from sums of products, which are all that a regression keeps of its data.

use faer::{Accum, Mat, MatRef, Par};

/// The stretches of time whose sums are kept apart, to be held out and resampled.
pub(crate) const BLOCKS: usize = 20;
const FOLDS: usize = 5;
/// With less than this share of its square left by the terms before it, a term adds only round-off.
pub(super) const DEPENDENT: f64 = 1e-12;

/// A set of columns, a bit for each.
pub(super) type Support = u128;

pub(super) fn members(support: Support) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(support), |bits| Some(bits & bits.wrapping_sub(1)));
    rest.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize)
}

/// For each block, the products of every two columns: the library's terms, a constant, the subject's
/// slope in x, and last the target. Over all blocks, each column is scaled to length 1.
#[derive(Clone)]
pub(crate) struct Moments {
    blocks: Vec<Mat<f64>>,
    /// Each column's length before it was scaled.
    lengths: Vec<f64>,
}

impl Moments {
    /// Adds the products of the columns of some rows to a block's sums.
    pub(crate) fn add(sums: &mut Mat<f64>, rows: MatRef<f64>) {
        faer::linalg::matmul::matmul(
            sums.as_mut(),
            Accum::Add,
            rows.transpose(),
            rows,
            1.0,
            Par::Seq,
        );
    }

    pub(crate) fn new(blocks: Vec<Mat<f64>>) -> Self {
        let total = sum(&blocks);
        let length = |column| total[(column, column)].sqrt().max(1e-150);
        let lengths: Vec<_> = (0..total.ncols()).map(length).collect();
        let scaled = |block: &Mat<f64>| {
            Mat::from_fn(lengths.len(), lengths.len(), |i, j| {
                block[(i, j)] / lengths[i] / lengths[j]
            })
        };
        Self { blocks: blocks.iter().map(scaled).collect(), lengths }
    }

    /// The library's size.
    pub(super) fn terms(&self) -> usize {
        self.lengths.len() - 3
    }

    pub(super) fn slope_column(&self) -> usize {
        self.terms() + 1
    }

    pub(super) fn length(&self, column: usize) -> f64 {
        self.lengths[column]
    }

    pub(super) fn target_length(&self) -> f64 {
        self.lengths[self.terms() + 2]
    }

    /// Every block, in order of time.
    pub(super) fn whole(&self) -> Folds {
        self.sample(&Vec::from_iter(0..self.blocks.len()))
    }

    /// As many blocks as there are, each chosen by `pick` from that number. Copies of a block stay
    /// side by side, so that few are on both sides of a fold.
    pub(super) fn resample(&self, mut pick: impl FnMut(usize) -> usize) -> Folds {
        let mut picks: Vec<_> = self.blocks.iter().map(|_| pick(self.blocks.len())).collect();
        picks.sort_unstable();
        self.sample(&picks)
    }

    fn sample(&self, picks: &[usize]) -> Folds {
        let count = FOLDS.min(picks.len());
        let fold = |fold: usize| {
            let picks = &picks[picks.len() * fold / count..picks.len() * (fold + 1) / count];
            sum(picks.iter().map(|&block| &self.blocks[block]))
        };
        let held_out: Vec<_> = (0..count).map(fold).collect();
        let total = sum(&held_out);
        Folds { folds: held_out.into_iter().map(|fold| (&total - &fold, fold)).collect(), total }
    }

    /// The least-squares coefficients of all of the library, in the columns' own units.
    pub(crate) fn least_squares(&self) -> Vec<f64> {
        let fit = Fit::new(&sum(&self.blocks), (1 << self.terms()) - 1, 0.0);
        fit.terms
            .iter()
            .map(|term| term.weight * self.target_length() / self.length(term.column))
            .collect()
    }
}

fn sum<'a>(blocks: impl IntoIterator<Item = &'a Mat<f64>>) -> Mat<f64> {
    let mut blocks = blocks.into_iter();
    let first = blocks.next().expect("there is a block").clone();
    blocks.fold(first, |total, block| total + block)
}

/// A sample of the data, and its parts for cross-validation.
pub(super) struct Folds {
    pub total: Mat<f64>,
    /// What each fold trains on, and what it holds out.
    folds: Vec<(Mat<f64>, Mat<f64>)>,
}

impl Folds {
    pub(super) fn terms(&self) -> usize {
        self.total.ncols() - 3
    }

    /// The target's sum of squares.
    pub(super) fn squares(&self) -> f64 {
        let target = self.total.ncols() - 1;
        self.total[(target, target)]
    }

    /// The squared error of fits to these columns, each on a fold that it did not see.
    pub(super) fn held_out_squares(&self, support: Support) -> f64 {
        self.folds
            .iter()
            .map(|(seen, unseen)| Fit::new(seen, support, 0.0).squares_on(unseen))
            .sum()
    }

    /// R², from a squared error. A target that is all mean is measured from zero.
    pub(super) fn r2(&self, squares: f64) -> f64 {
        let about_mean = Fit::new(&self.total, 1 << self.terms(), 0.0).squares_on(&self.total);
        1.0 - squares
            / if about_mean > 1e-9 * self.squares() {
                about_mean
            } else {
                self.squares().max(1e-300)
            }
    }
}

/// Goodnight's sweep: moves one column of a table of products into the fit. For each column in the
/// fit, the last column then holds its weight, and the diagonal minus its variance factor. The other
/// entries are the products of what the fit leaves.
pub(super) fn sweep(products: &mut Mat<f64>, column: usize) {
    let (pivot, own) = (products[(column, column)], products.col_as_slice(column).to_vec());
    for (other, share) in own.iter().map(|product| product / pivot).enumerate() {
        products
            .col_as_slice_mut(other)
            .iter_mut()
            .zip(&own)
            .for_each(|(entry, own)| *entry -= own * share);
    }
    for (other, own) in own.iter().enumerate() {
        (products[(other, column)], products[(column, other)]) = (own / pivot, own / pivot);
    }
    products[(column, column)] = -1.0 / pivot;
}

#[derive(Clone, Copy)]
pub(super) struct Fitted {
    pub column: usize,
    pub weight: f64,
    /// The share of its square that the fit's other columns cannot stand in for.
    pub independence: f64,
}

/// Least squares on some columns. One that depends on those before it gets no weight.
pub(super) struct Fit {
    pub terms: Vec<Fitted>,
}

impl Fit {
    pub(super) fn new(products: &Mat<f64>, support: Support, ridge: f64) -> Self {
        let columns: Vec<_> = members(support).chain([products.ncols() - 1]).collect();
        let size = columns.len() - 1;
        let mut swept = Mat::from_fn(size + 1, size + 1, |i, j| {
            products[(columns[i], columns[j])] * if i == j { 1.0 + ridge } else { 1.0 }
        });
        let square = |index: usize| products[(columns[index], columns[index])];
        for index in 0..size {
            if swept[(index, index)] > DEPENDENT * square(index) {
                sweep(&mut swept, index);
            } else {
                swept.row_mut(index).fill(0.0);
                swept.col_mut(index).fill(0.0);
            }
        }
        let fitted = |index: usize| {
            let inflation = -swept[(index, index)] * square(index);
            let independence = if inflation > 0.0 { 1.0 / inflation } else { 0.0 };
            Fitted { column: columns[index], weight: swept[(index, size)], independence }
        };
        Self { terms: (0..size).map(fitted).collect() }
    }

    /// Its squared error on the data that has these products.
    pub(super) fn squares_on(&self, products: &Mat<f64>) -> f64 {
        let weights = || {
            self.terms
                .iter()
                .map(|term| (term.column, term.weight))
                .chain([(products.ncols() - 1, -1.0)])
        };
        weights()
            .flat_map(|(i, a)| weights().map(move |(j, b)| a * b * products[(i, j)]))
            .sum::<f64>()
            .max(0.0)
    }
}
