//! Brings betas, percentages and M-values to the 0–1 scale.

use super::settings::Values;

/// How far rounding may carry a proportion outside 0–1.
const SLACK: f64 = 1e-6;

/// What wgbstools writes for a locus without reads.
const NO_DATA: f64 = -1.0;

/// What to tell a user whose numbers [`recognise`] cannot place.
pub const UNCLEAR: &str = "the numbers are not clearly betas, percentages or M-values; say what they are with \
    --values beta, percent, m, logit or signal (read counts need --coverage or --columns, and raw intensities cannot be used)";

const MIXED: &str = "its numbers seem to be on another scale than the other files'; put all on one scale, or \
    name theirs with --values";

/// The scale of a file's first numbers, if their spread leaves no doubt. A few strays do not change
/// it, so that [`convert`] reports them with their line.
pub fn recognise(numbers: &[f64]) -> Option<Values> {
    recognise_from(numbers, 50.0)
}

/// The same, where numbers with fractions are percentages if some reach `high`.
fn recognise_from(numbers: &[f64], high: f64) -> Option<Values> {
    let numbers: Vec<f64> =
        numbers.iter().copied().filter(|&number| !number.is_nan() && number != NO_DATA).collect();
    let share = |test: &dyn Fn(f64) -> bool| {
        numbers.iter().filter(|&&number| test(number)).count() as f64 / numbers.len() as f64
    };
    let beyond_beta = share(&|x| !(-SLACK..=1.0 + SLACK).contains(&x));
    // Whole numbers could be depths, which seldom come so near 100 without passing it.
    let high = if share(&|x| x.fract() != 0.0) > 0.0 { high } else { 90.0 };
    if numbers.is_empty() || beyond_beta <= 0.1f64.max(1.0 / numbers.len().max(3) as f64) {
        Some(Values::Beta)
    } else if beyond_beta >= 0.25
        && share(&|x| (0.0..=100.0).contains(&x)) >= 0.95
        && share(&|x| x >= high) > 0.02
    {
        Some(Values::Percent)
    } else if share(&|x| x < 0.0) >= 0.05
        && share(&|x| x.abs() > 2.0) >= 0.25
        && share(&|x| x.abs() < 20.0) >= 0.95
    {
        Some(Values::M)
    } else {
        None
    }
}

/// One scale for files that do not state theirs, given each one's first numbers, and those files that
/// taken alone would pass for betas. The error is a file and what is wrong with it.
pub fn of_study(files: &[&[f64]]) -> Result<(Values, Vec<usize>), (usize, &'static str)> {
    // The first rows of one sample may well have no high level.
    let own: Vec<_> = files.iter().map(|numbers| recognise_from(numbers, 20.0)).collect();
    let scale = [Values::Percent, Values::M].into_iter().find(|&scale| own.contains(&Some(scale)));
    let (scale, mut low) = (scale.unwrap_or(Values::Beta), Vec::new());
    for (file, (numbers, own)) in files.iter().zip(own).enumerate() {
        let high = numbers.iter().filter(|&&number| number > 0.7).count();
        match own {
            // Few are near 1% in a file that never passes it.
            Some(Values::Beta)
                if scale != Values::Beta && !numbers.is_empty() && numbers.iter().all(|&x| x <= 1.0) =>
            {
                if scale != Values::Percent || 5 * high > numbers.len() {
                    return Err((file, MIXED));
                }
                low.push(file);
            }
            Some(Values::M) if scale != Values::M => return Err((file, MIXED)),
            None if scale == Values::Beta => return Err((file, UNCLEAR)),
            _ => {}
        }
    }
    Ok((scale, low))
}

/// The number to store, or `None` if it is out of range. NaN stays NaN.
#[inline(always)]
pub fn convert(scale: Values, number: f64) -> Option<f32> {
    let proportion = match scale {
        Values::Beta => number,
        Values::Percent => number / 100.0,
        Values::M => 1.0 / (1.0 + libm::exp2(-number)),
        Values::Logit => 1.0 / (1.0 + libm::exp(-number)),
        Values::Signal => return Some(number as f32).filter(|signal| !signal.is_infinite()),
    };
    if (0.0..=1.0).contains(&proportion) {
        Some(proportion as f32)
    } else if number.is_nan() || number == NO_DATA {
        Some(f32::NAN)
    } else {
        (-SLACK..=1.0 + SLACK).contains(&proportion).then(|| proportion.clamp(0.0, 1.0) as f32)
    }
}

/// Stores the bits of each converted number. The error is the place of one that is out of range.
pub fn convert_all(scale: Values, numbers: &[f64], cells: &mut [u32]) -> Result<(), usize> {
    // Betas that need no correction, the commonest rows, go through vectors.
    if scale == Values::Beta
        && numbers.iter().fold(true, |all, number| all & ((0.0..=1.0).contains(number) | number.is_nan()))
    {
        cells.iter_mut().zip(numbers).for_each(|(cell, &number)| {
            *cell = if number.is_nan() { f32::NAN } else { number as f32 }.to_bits()
        });
        return Ok(());
    }
    for (at, (cell, &number)) in cells.iter_mut().zip(numbers).enumerate() {
        *cell = convert(scale, number).ok_or(at)?.to_bits();
    }
    Ok(())
}

/// What is wrong with a number that [`convert`] refuses.
pub fn out_of_range(scale: Values) -> &'static str {
    match scale {
        Values::Percent => "is outside 0 to 100; correct it, or name another scale with --values",
        Values::Signal => "is not finite; write NA if it is missing",
        _ => "is outside 0 to 1; correct it, or name another scale with --values",
    }
}

/// The scale in words.
pub fn describe(scale: Values) -> &'static str {
    match scale {
        Values::Beta => "betas",
        Values::Percent => "percentages",
        Values::M => "M-values",
        Values::Logit => "logits",
        Values::Signal => "untransformed signal",
    }
}
