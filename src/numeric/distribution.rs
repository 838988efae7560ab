//! Tails and quantiles that stay accurate where the usual functions underflow.

use std::f64::consts::{LN_2, PI, SQRT_2};

use statrs::function::{beta::ln_beta, erf::erfc_inv};

pub use statrs::function::gamma::digamma;

/// P(|Z| > |z|) for a standard normal Z.
pub fn two_sided_p(z: f64) -> f64 {
    libm::erfc(z.abs() / SQRT_2)
}

/// ln P(Z > z) for a standard normal Z.
pub fn ln_normal_tail(z: f64) -> f64 {
    if z < 30.0 {
        return libm::log(0.5 * libm::erfc(z / SQRT_2));
    }
    let inverse = 1.0 / (z * z);
    let series = 1.0 - inverse * (1.0 - inverse * (3.0 - 15.0 * inverse));
    -0.5 * z * z + libm::log(series / (z * (2.0 * PI).sqrt()))
}

/// The z ≥ 0 whose two-sided normal p-value has this logarithm.
pub fn z_from_ln_p(ln_p: f64) -> f64 {
    if ln_p > -600.0 {
        return SQRT_2 * erfc_inv(libm::exp(ln_p).min(1.0));
    }
    let start = (-2.0 * ln_p).sqrt();
    (0..4).fold(start, |z, _| z + (ln_normal_tail(z) + LN_2 - ln_p) / (z + 1.0 / z))
}

/// ln P(F > f) for an F variable with these degrees of freedom. With one in the numerator and
/// `f` = t², it is the two-sided p-value of a t statistic.
pub fn ln_f_tail(f: f64, numerator_df: f64, denominator_df: f64) -> f64 {
    let (a, b) = (denominator_df / 2.0, numerator_df / 2.0);
    let odds = f * b / a;
    if odds <= 0.0 {
        return 0.0;
    }
    let (x, ln_x) = (1.0 / (1.0 + odds), -libm::log1p(odds));
    let front = a * ln_x + b * (libm::log(odds) + ln_x) - ln_beta(a, b);
    if x < (a + 1.0) / (a + b + 2.0) {
        front + libm::log(beta_fraction(x, a, b) / a)
    } else {
        libm::log1p(-libm::exp(front) * beta_fraction(odds * x, b, a) / b)
    }
}

/// The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method.
fn beta_fraction(x: f64, a: f64, b: f64) -> f64 {
    let (mut value, mut upper, mut lower) = (1.0, 1.0, 0.0);
    for step in 1..20_000 {
        let m = f64::from(step / 2);
        let term = if step % 2 == 0 {
            m * (b - m) * x / ((a + 2.0 * m - 1.0) * (a + 2.0 * m))
        } else {
            -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0))
        };
        lower = 1.0 / (1.0 + term * lower);
        upper = 1.0 + term / upper;
        value *= upper * lower;
        if (upper * lower - 1.0).abs() < 1e-13 {
            break;
        }
    }
    1.0 / value
}

/// Φ⁻¹(F(t)) for Student's t: finite for every finite `t`.
pub fn z_from_t(t: f64, df: f64) -> f64 {
    let size = t.abs().min(1e150);
    if df > 1e7 {
        t
    } else if df >= 5.0 && size * size < 3.0 * df {
        // Hill's series (1970, Algorithm 395): ten times faster, and good to 1e-5 here.
        let y = (df - 0.5) * libm::log1p(size * size / df);
        let b = 48.0 * (df - 0.5) * (df - 0.5);
        let correction = (((-0.4 * y - 3.3) * y - 24.0) * y - 85.5) / (0.8 * y * y + 100.0 + b);
        (((correction + y + 3.0) / b + 1.0) * y.sqrt()).copysign(t)
    } else {
        z_from_ln_p(ln_f_tail(size * size, 1.0, df)).copysign(t)
    }
}

/// The inverse of [`z_from_t`] for `z` > 0.
pub fn t_from_z(z: f64, df: f64) -> f64 {
    let high = libm::log(z) + z * z / df + 2.0;
    libm::exp(bisect(libm::log(z), high, |ln_t| z_from_t(libm::exp(ln_t), df) > z))
}

/// The point between `low` and `high` at which `beyond` turns true.
pub fn bisect(mut low: f64, mut high: f64, beyond: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        *(if beyond(middle) { &mut high } else { &mut low }) = middle;
    }
    (low + high) / 2.0
}

/// The derivative of the digamma function, for `x` > 0.
pub fn trigamma(x: f64) -> f64 {
    if x < 8.0 {
        return 1.0 / (x * x) + trigamma(x + 1.0);
    }
    let square = 1.0 / (x * x);
    (1.0 + 0.5 / x + square * (1.0 / 6.0 - square * (1.0 / 30.0 - square / 42.0))) / x
}

#[cfg(test)]
mod tests {
    use super::*;
    use statrs::distribution::{ContinuousCDF, FisherSnedecor};

    #[test]
    fn f_tails_match_statrs() {
        for (numerator, denominator) in [(1.0, 3.0), (1.0, 200.5), (4.0, 9.0)] {
            for f in [0.01, 0.7, 3.0, 25.0] {
                let expected = FisherSnedecor::new(numerator, denominator).unwrap().sf(f).ln();
                assert!((ln_f_tail(f, numerator, denominator) - expected).abs() < 1e-8);
            }
        }
    }

    #[test]
    fn the_series_for_moderate_t_matches_the_exact_tail() {
        for df in [5.0_f64, 7.5, 30.0, 1000.0] {
            for share in [0.01, 0.3, 1.0, 2.99] {
                let exact = z_from_ln_p(ln_f_tail(share * df, 1.0, df));
                assert!((z_from_t((share * df).sqrt(), df) / exact - 1.0).abs() < 1e-5, "{df} {share}");
            }
        }
    }

    #[test]
    fn huge_t_stays_finite_and_inverts() {
        assert!((z_from_t(2.228_138_852, 10.0) - 1.959_963_985).abs() < 1e-7);
        assert!(z_from_t(-1e300, 500.0).is_finite());
        assert!((z_from_t(60.0, 1e6) - 59.946).abs() < 1e-2);
        assert!((z_from_t(t_from_z(7.0, 3.0), 3.0) - 7.0).abs() < 1e-6);
        assert!((trigamma(1.0) - PI * PI / 6.0).abs() < 1e-8);
    }
}
