//! The direct sampler against the Markov chain, and the draws against their stated moments.

use methwave::internals::Row;
use methwave::internals::Transform;
use methwave::run::Encoding;
use methwave::run::Prior;
use methwave::run::Wavelet;
use rand::prelude::*;
use rayon::prelude::*;

use crate::gibbs;
use crate::study::{Layout, Noise, distance, mean};

fn kolmogorov_smirnov(mut first: Vec<f64>, mut second: Vec<f64>) -> f64 {
    [&mut first, &mut second].into_iter().for_each(|values| values.sort_by(f64::total_cmp));
    let gap = |(rank, value): (usize, &f64)| {
        (rank as f64 / first.len() as f64
            - second.partition_point(|other| other < value) as f64 / second.len() as f64)
            .abs()
    };
    first.iter().enumerate().map(gap).fold(0.0, f64::max)
}

#[test]
fn draws_agree_with_metropolis_within_gibbs() {
    const LOCI: usize = 6;
    const DRAWS: usize = 8000;
    let transform = Transform::new(Wavelet::Db4, 8);
    for layout in Layout::all().into_iter().filter(|layout| layout.sds[2] == 0.0) {
        let mut noise = Noise::new(5);
        let values: Vec<_> = (0..LOCI).map(|_| layout.noise(&mut noise)).collect();
        let study = layout.study(&values);
        let run = study.run("run", |settings| {
            (settings.model.as_published, settings.model.draws, settings.model.archive) =
                (true, DRAWS, Encoding::Lossless)
        });

        let samples = layout.samples();
        let mut fixed = vec![vec![1.0; samples]];
        fixed.extend(layout.formula.contains("age").then(|| (0..samples).map(Layout::age).collect()));
        fixed.push(layout.group.iter().map(|&group| group as f64).collect());
        let random = [&layout.subject, &layout.batch]
            .into_iter()
            .zip(layout.sds)
            .filter(|(_, sd)| *sd > 0.0)
            .map(|(levels, _)| levels.clone())
            .collect();
        let model = gibbs::Model {
            fixed,
            random,
            second_group: (layout.sds[3] != 1.0)
                .then(|| layout.group.iter().map(|&group| group == 1).collect()),
        };
        let mut rows: Vec<_> = values
            .iter()
            .map(|row| Row::from_fn(|sample| row.get(sample).map_or(0.0, |&value| value as f32)))
            .collect();
        transform.forward(LOCI, 0, &mut rows);
        let chain = |(index, row): (usize, &Row)| {
            let response: Vec<f64> = row.values()[..samples].iter().map(|&value| value.into()).collect();
            model.sample(&response, 500, DRAWS, 1, &mut rand::rngs::ChaCha8Rng::seed_from_u64(index as u64))
        };
        let chains: Vec<_> = rows.par_iter().enumerate().map(chain).collect();
        let mut curves = vec![Vec::new(); LOCI];
        for first in (0..DRAWS).step_by(64) {
            let coefficient = |index: usize| Row::from_fn(|draw| chains[index][first + draw] as f32);
            transform.inverse_rows(LOCI, 0..LOCI, &mut Default::default(), coefficient, |locus, row| {
                curves[locus].extend(row.values().iter().map(|&value| f64::from(value)))
            });
        }

        let mut direct: Vec<Vec<f64>> =
            run.draws().iter().map(|draws| draws.iter().map(|&draw| draw.into()).collect()).collect();
        // The sum and the largest size test the joint distribution.
        for curves in [&mut curves, &mut direct] {
            let across = |draw: usize| curves.iter().map(move |curve| curve[draw]);
            let joint = [
                (0..DRAWS).map(|draw| across(draw).sum()).collect(),
                (0..DRAWS).map(|draw| across(draw).map(f64::abs).fold(0.0, f64::max)).collect(),
            ];
            curves.extend(joint);
        }
        let worst = curves
            .into_iter()
            .zip(direct)
            .map(|(chain, direct)| kolmogorov_smirnov(chain, direct))
            .fold(0.0, f64::max);
        println!("{}: largest Kolmogorov-Smirnov distance {worst:.4}", layout.name);
        // Two samples of this size from one distribution exceed 0.035 once in 10,000 times.
        assert!(worst < 0.035, "{}", layout.name);
    }
}

#[test]
fn draws_have_the_stated_mean_and_sd_to_the_contigs_ends() {
    let (layout, mut noise) = (Layout::named("paired"), Noise::new(2));
    let bump = |locus: usize, sample: usize| {
        3.0 * f64::from((20..50).contains(&locus)) * layout.group[sample] as f64
    };
    let values: Vec<Vec<f64>> = (0..301)
        .map(|locus| {
            layout
                .noise(&mut noise)
                .iter()
                .enumerate()
                .map(|(sample, value)| value + bump(locus, sample))
                .collect()
        })
        .collect();
    let study = layout.study(&values);
    let variants = [
        (false, Wavelet::Db4, Prior::Flat),
        (false, Wavelet::None, Prior::Flat),
        (true, Wavelet::Sym8, Prior::Flat),
        (true, Wavelet::Haar, Prior::SpikeSlab),
    ];
    for (index, variant) in variants.into_iter().enumerate() {
        let run = study.run(&index.to_string(), |settings| {
            (
                (settings.model.as_published, settings.model.wavelet, settings.model.prior),
                settings.model.draws,
            ) = (variant, 20_000)
        });
        for ((draws, effect), sd) in run.draws().iter().zip(run.sites("effect")).zip(run.sites("effect_sd")) {
            let standard = || draws.iter().map(|&draw| (f64::from(draw) - effect) / sd);
            assert!(mean(standard()).abs() < 0.04, "{variant:?}");
            assert!(
                (mean(standard().map(|value| value * value)) - 1.0).abs()
                    < if variant.2 == Prior::Flat { 0.08 } else { 0.3 },
                "{variant:?}"
            );
        }
    }
}

#[test]
fn a_fixed_wavelets_draws_follow_the_residuals_correlation() {
    follows_the_residuals_correlation(&Layout::named("covariate"));
}

#[test]
fn so_do_they_when_the_residuals_are_folded() {
    // Each pair's opposite residuals share a lane.
    let formula = "~ group + subject";
    follows_the_residuals_correlation(&Layout::new("pairs", formula, 128, [1.0, 0.0, 0.0, 1.0], |i| {
        [i / 64, i % 64, 0]
    }));
}

fn follows_the_residuals_correlation(layout: &Layout) {
    let mut noise = Noise::new(3);
    let mut values = vec![layout.noise(&mut noise)];
    for locus in 1..1024 {
        let link: f64 = if locus < 512 { 0.9 } else { 0.0 };
        values.push(
            values[locus - 1]
                .iter()
                .zip(layout.noise(&mut noise))
                .map(|(last, new)| link * last + (1.0 - link * link).sqrt() * new)
                .collect(),
        );
    }
    let study = layout.study(&values);
    let run = study.run("run", |settings| settings.model.wavelet = Wavelet::Db4);
    let (draws, effect, sd) = (run.draws(), run.sites("effect"), run.sites("effect_sd"));
    let product = |locus: usize, draw: usize| (f64::from(draws[locus][draw]) - effect[locus]) / sd[locus];
    let correlation = |loci: std::ops::Range<usize>| {
        mean(
            loci.flat_map(|locus| (0..1000).map(move |draw| product(locus, draw) * product(locus + 1, draw))),
        )
    };
    assert!((correlation(50..450) - 0.9).abs() < 0.06 && correlation(600..1000).abs() < 0.06);
}

#[test]
fn the_sparsity_prior_and_compression_denoise_a_smooth_effect() {
    let (layout, mut noise) = (Layout::named("two groups"), Noise::new(4));
    let truth: Vec<f64> =
        (0..2000).map(|locus| 4.0 * (-(f64::from(locus - 700) / 40.0).powi(2)).exp()).collect();
    let values: Vec<Vec<f64>> = truth
        .iter()
        .map(|effect| {
            layout
                .noise(&mut noise)
                .iter()
                .zip(&layout.group)
                .map(|(value, &group)| value + effect * group as f64)
                .collect()
        })
        .collect();
    let study = layout.study(&values);
    let fit = |name: &str, prior, compress| {
        study.run(name, |settings| {
            (settings.model.as_published, settings.model.prior, settings.model.compress) =
                (true, prior, compress)
        })
    };
    let error = |run: &crate::study::Finished| {
        mean(run.sites("effect").iter().zip(&truth).map(|(effect, truth)| (effect - truth).powi(2)))
    };
    let (flat, sparse, compressed) = (
        fit("flat", Prior::Flat, None),
        fit("sparse", Prior::SpikeSlab, None),
        fit("compressed", Prior::Flat, Some(0.3)),
    );
    assert!(error(&sparse) < 0.15 * error(&flat) && error(&compressed) < 0.5 * error(&flat));
    assert!(compressed.summary.priors.compression.as_ref().unwrap().kept < 0.3);
    assert!(distance(&fit("whole", Prior::Flat, Some(1.0)).sites("effect"), &flat.sites("effect")) < 0.2);
    // SimBaS under the sparsity prior flags the bump, and nothing where the effect has died away.
    let simbas = sparse.sites("simbas");
    assert!(
        simbas[700] <= 0.05
            && simbas.iter().zip(&truth).all(|(&simbas, &truth)| simbas > 0.05 || truth > 0.01)
    );
}
