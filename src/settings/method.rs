//! The default method and the papers', side by side. Nothing else reads `--as-published`.

use crate::hmm::Estimation;
use crate::numeric::wavelet::Wavelet;
use crate::posterior::Estimator;

/// The choices in which the two methods differ.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Method {
    /// Where the mixed model is fitted.
    pub estimator: Estimator,
    /// The default of `--wavelet`.
    pub wavelet: Wavelet,
    /// How the hidden Markov model is fitted.
    pub hmm: Estimation,
    /// Whether the lists are checked against null tracks.
    pub is_calibrated: bool,
    /// The default of `--min-loci`.
    pub min_loci: usize,
}

impl Method {
    pub fn new(as_published: bool) -> Self {
        if as_published {
            Self {
                estimator: Estimator::Coefficients,
                wavelet: Wavelet::Db4,
                hmm: Estimation::Unconstrained,
                is_calibrated: false,
                min_loci: 3,
            }
        } else {
            Self {
                estimator: Estimator::Loci,
                wavelet: Wavelet::Adaptive,
                hmm: Estimation::Constrained,
                is_calibrated: true,
                min_loci: 1,
            }
        }
    }
}
