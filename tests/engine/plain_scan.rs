//! The focal scan as `docs/methods.md` gives it, in plain loops and double precision, against the vector one.

use std::fs;
use std::ops::Range;

use serde_json::Value;

use crate::study::{Noise, Study, column};

const SAMPLES: usize = 11;
const WIDTHS: [usize; 11] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48];
const STEPS: [usize; 11] = [1, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8];

fn sum(term: impl Fn(usize) -> f64) -> f64 {
    (0..SAMPLES).map(term).sum()
}

/// The true labelling: five samples against six.
fn x(sample: usize) -> f64 {
    (if sample < 5 { -6.0 } else { 5.0 }) / 330_f64.sqrt()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The sum of squares that a variance prior adds.
fn prior_squares(prior: &Value, trend: [f64; 2]) -> f64 {
    let seen = |name: &str, value: f64| {
        value.clamp(number(&prior["seen"][0][name]), number(&prior["seen"][1][name]))
    };
    let quartic: f64 =
        (0..5).map(|k| number(&prior["level"][k]) * seen("level", trend[0]).powi(k as i32)).sum();
    number(&prior["df"]) * (quartic + number(&prior["cover"]) * seen("cover", trend[1])).exp()
}

struct Locus {
    u: Vec<f64>,
    weight: f64,
    trend: [f64; 2],
    prior: f64,
}

fn locus(betas: &[f64], priors: &Value, is_arcsine: bool) -> Locus {
    let n = SAMPLES as f64;
    let present = |i: usize| f64::from(!betas[i].is_nan());
    let w = |i: usize| present(i) * number(&priors["precisions"][i]);
    let beta = |i: usize| if betas[i].is_nan() { 0.5 } else { betas[i] };
    let y = |i: usize| if is_arcsine { (2.0 * beta(i) - 1.0).asin() } else { beta(i) };
    let (total, roots) = (sum(w), sum(|i| w(i).sqrt()));
    let (m, mean) = (sum(|i| w(i) * beta(i)) / total, sum(|i| w(i) * y(i)) / total);

    let df = sum(present) - 1.0 - (sum(present) - roots * roots / total) / n;
    let true_variance = sum(|i| present(i) * x(i) * x(i)) - sum(|i| w(i).sqrt() * x(i)).powi(2) / total;
    let weighted = |i: usize| w(i).sqrt() * (y(i) - mean);
    let stretch = (df / (n - 1.0) / true_variance).sqrt().min(2.0) - 1.0;
    let r = |i: usize| weighted(i) - sum(weighted) / n + stretch * sum(|j| x(j) * weighted(j)) * x(i);

    let (prior, trend) =
        (&priors["variances"][usize::from(!is_arcsine)][0], [m.sqrt() - (1.0 - m).sqrt(), (total / n).ln()]);
    let v = (sum(|i| r(i) * r(i)) + prior_squares(prior, trend)) / (df + number(&prior["df"]));
    let a = roots / n / (v * if is_arcsine { m * (1.0 - m) } else { 1.0 }).sqrt();
    let weight = a * df / (n - 1.0);
    let u = (0..SAMPLES).map(|i| r(i) * (a / v).sqrt()).collect();
    Locus { u, weight, trend, prior: weight * prior_squares(prior, trend) / v }
}

fn window_z(loci: &[Locus], prior: &Value) -> f64 {
    let over = |term: &dyn Fn(&Locus) -> f64| loci.iter().map(term).sum::<f64>();
    let (u, weight) = (|i: usize| over(&|own| own.u[i]), over(&|own| own.weight));
    let trend = [0, 1].map(|k| over(&|own| own.weight * own.trend[k]) / weight);
    let added = if loci.len() == 1 { loci[0].prior } else { weight * prior_squares(prior, trend) };
    let (along, df) = (sum(|i| x(i) * u(i)), SAMPLES as f64 - 2.0 + number(&prior["df"]));
    let rest = sum(|i| u(i) * u(i)) + added - along * along;
    (df * (along * along / rest).ln_1p()).sqrt().copysign(along) * (8.0 * df + 1.0) / (8.0 * df + 3.0)
}

/// How many of the terms have the largest sum.
fn best_run(terms: Vec<f64>, inside: usize) -> usize {
    let total = |count: usize| terms[..count].iter().sum::<f64>();
    let mut best = 1;
    for count in 2..=terms.len() {
        if total(count) > total(best) {
            best = count;
        } else if count >= best.max(inside) + inside.max(8) {
            break;
        }
    }
    best
}

/// The candidates' loci and scores.
fn scan(betas: &[Vec<f64>], positions: &[f64], plan: &Value) -> Vec<(Range<usize>, f64)> {
    let priors = &plan["priors"];
    let [arcsine, plain] =
        [true, false].map(|own| betas.iter().map(|row| locus(row, priors, own)).collect::<Vec<_>>());
    let is_gap = |locus: usize| positions[locus] - positions[locus - 1] > number(&priors["gap"]);
    let mut hits = Vec::new();
    for (k, (width, step)) in WIDTHS.into_iter().zip(STEPS).enumerate() {
        for window in (0..=betas.len() - width).step_by(step).map(|first| first..first + width) {
            let z = window_z(&arcsine[window.clone()], &priors["variances"][0][k]);
            let confirming = z.signum() * window_z(&plain[window.clone()], &priors["variances"][1][k]);
            let score = z.abs().min(confirming + number(&priors["allowance"])).max(0.0).powi(2);
            if score > number(&plan["focal"]["least_score"]) && !window.clone().skip(1).any(is_gap) {
                hits.push((window, score));
            }
        }
    }
    hits.sort_by(|a, b| b.1.total_cmp(&a.1));

    let along = |locus: usize| sum(|i| x(i) * arcsine[locus].u[i]);
    let mut chosen: Vec<(Range<usize>, f64)> = Vec::new();
    for (window, score) in hits {
        if let Some((_, own)) =
            chosen.iter_mut().find(|(own, _)| own.start < window.end && window.start < own.end)
        {
            *own += 2.0 * ((score - *own) / 2.0).exp().ln_1p();
            continue;
        }
        let size = window.clone().map(along).sum::<f64>()
            / window.clone().map(|own| arcsine[own].weight).sum::<f64>();
        let excess = |locus: usize| size.signum() * (along(locus) - 0.4 * size * arcsine[locus].weight);
        let is_free = |locus: usize| !chosen.iter().any(|(own, _)| own.contains(&locus));
        let before = (0..window.end)
            .rev()
            .take_while(|&own| is_free(own) && (own + 1 == window.end || !is_gap(own + 1)));
        let start = window.end - best_run(before.map(excess).collect(), window.len());
        let after = (start..betas.len()).take_while(|&own| is_free(own) && (own == start || !is_gap(own)));
        let end = start + best_run(after.map(excess).collect(), window.end - start);
        chosen.push((start..end, score));
    }
    chosen
}

#[test]
fn the_vector_scan_finds_the_plain_scans_candidates() {
    let mut noise = Noise::new(5);
    let mut row = |locus: usize| {
        let (level, effect) =
            (1.5 * noise.normal(), f64::from(locus % 150 < 3 + locus / 150) * [0.9, -0.6][locus / 150 % 2]);
        let beta = |sample: usize| {
            let logit =
                level + effect * f64::from(sample >= 5) + noise.normal() * (0.3 + 0.03 * sample as f64);
            let is_missing = locus % 97 < 6 || (locus + sample) % 9 == 1 && sample % 2 == 1;
            if is_missing { f64::NAN } else { 1.0 / (1.0 + (-logit).exp()) }
        };
        (0..SAMPLES).map(beta).collect()
    };
    let values: Vec<Vec<f64>> = (0..3000).map(&mut row).collect();
    let sheet: String = (0..SAMPLES).map(|i| format!("s{i},{}\n", ["a", "b"][usize::from(i >= 5)])).collect();
    let study = Study::of_matrix(&format!("sample,group\n{sheet}"), &values, "~ group", "group");
    let run = study.run("run", |settings| settings.model.draws = 50);

    let tiles = fs::read_dir(run.folder.join("tiles")).unwrap().map(|entry| entry.unwrap().path());
    let plan = fs::read(tiles.into_iter().find(|path| path.is_dir()).unwrap().join("plan.json")).unwrap();
    let (plan, positions) = (serde_json::from_slice::<Value>(&plan).unwrap(), run.sites("pos"));
    let betas: Vec<_> =
        positions.iter().map(|&position| values[position as usize / 100 - 1].clone()).collect();
    let expected = scan(&betas, &positions, &plan["content"]);

    // Called candidates that touch are one row, with the best one's score.
    let [start, end, score] =
        ["start", "end", "score"].map(|name| column(&run.folder.join("regions.parquet"), name));
    let mut matched = 0;
    for row in 0..score.len() {
        let is_inside = |own: &&(Range<usize>, f64)| {
            start[row] < positions[own.0.start] && positions[own.0.end - 1] <= end[row]
        };
        let parts: Vec<_> = expected.iter().filter(is_inside).collect();
        assert!(parts.iter().any(|own| positions[own.0.start] == start[row] + 1.0), "row {row}");
        assert!(parts.iter().any(|own| positions[own.0.end - 1] == end[row]), "row {row}");
        let best = parts.iter().map(|own| own.1).fold(0.0, f64::max);
        assert!((score[row] / best - 1.0).abs() < 2e-3, "{} is not {best}", score[row]);
        matched += parts.len();
    }
    assert!(matched == expected.len() && matched > 30 && run.summary.calls.regions > 10);
}
