//! The simulated genome and samples. Each stretch of loci has random streams of its own.

use std::fmt;

use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Binomial, Exp1, StandardNormal};

use super::{Plan, Settings};
use crate::genome::cut;

/// The loci in a stretch, and the bases that it has room for.
const STRETCH: usize = 2048;
const BASES: u32 = 200 * STRETCH as u32;

/// The distance over which noise stays correlated, in bases.
const RANGE: f32 = 150.0;

/// The noise on the logit scale: along the genome, of a locus alone, of a subject, and of the factor.
const SMOOTH_SD: f32 = 0.3;
const OWN_SD: f32 = 0.2;
const SUBJECT_SD: f32 = 0.4;
const FACTOR_SD: f32 = 0.1;

fn stream(settings: &Settings, key: [usize; 3]) -> Xoshiro256PlusPlus {
    let key = key.map(|part| (part as u64).to_le_bytes());
    Xoshiro256PlusPlus::seed_from_u64(crate::disk::files::keyed_checksum(key.as_flattened(), settings.seed))
}

fn normal(random: &mut impl Rng) -> f32 {
    random.sample(StandardNormal)
}

fn expit(logit: f32) -> f32 {
    1.0 / (1.0 + libm::expf(-logit))
}

pub(super) struct Sample {
    pub name: String,
    index: usize,
    patient: usize,
    age: u32,
    is_male: bool,
    /// The multiple of a region's effect that it carries, and its value of the shared factor.
    dose: f32,
    factor: f32,
}

impl Sample {
    pub fn all(settings: &Settings) -> Vec<Self> {
        let sample = |index: usize| {
            let patient = if settings.design == Plan::Paired { index / 2 } else { index };
            let mut random = stream(settings, [0, 0, patient]);
            let (age, is_male) = (random.random_range(20..80), random.random());
            let dose = if settings.design == Plan::Continuous {
                (age as f32 - 20.0) / 30.0
            } else {
                (index % 2) as f32
            };
            Self {
                name: format!("s{}", index + 1),
                index,
                patient,
                age,
                is_male,
                dose,
                factor: normal(&mut stream(settings, [1, 0, index])),
            }
        };
        (0..settings.samples).map(sample).collect()
    }
}

/// The sample's row of the sheet.
impl fmt::Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, sex) =
            (["normal", "tumour"][self.index % 2], ["female", "male"][usize::from(self.is_male)]);
        write!(out, "{},{group},p{},{},{sex},b{}", self.name, self.patient + 1, self.age, self.index % 5 + 1)
    }
}

/// Consecutive loci of one contig.
pub(super) struct Stretch {
    pub contig: usize,
    /// Its place on the contig, and in the genome.
    along: usize,
    number: usize,
    loci: usize,
}

impl Stretch {
    /// All stretches, in batches of some thousand loci.
    pub fn batches(settings: &Settings) -> Vec<Vec<Self>> {
        let (mut batches, mut held) = (Vec::<Vec<Self>>::new(), usize::MAX);
        for contig in 0..settings.contigs() {
            let [start, end] = [contig, contig + 1].map(|contig| contig * settings.loci / settings.contigs());
            for (along, loci) in cut(start..end, STRETCH).enumerate() {
                if held >= STRETCH {
                    batches.push(Vec::new());
                    held = 0;
                }
                held += loci.len();
                batches.last_mut().into_iter().for_each(|batch| {
                    batch.push(Self { contig, along, number: loci.start, loci: loci.len() })
                });
            }
        }
        batches
    }

    pub fn landscape(&self, settings: &Settings) -> Landscape {
        let mut random = stream(settings, [2, self.number, 0]);
        let mut landscape = Landscape { number: self.number, ..Landscape::default() };
        let (mut position, mut island, mut drift) = (self.along as u32 * BASES, false, 0.0);
        for _ in 0..self.loci {
            island ^= random.random_bool(if island { 0.02 } else { 0.004 });
            let gap = 2 + (random.sample::<f32, _>(Exp1) * if island { 10.0 } else { 110.0 }) as u32;
            let link = libm::expf(-(gap as f32) / RANGE);
            position += gap;
            drift = 0.95 * drift + 0.25 * normal(&mut random);
            let logit = drift + 0.3 * normal(&mut random) + if island { -2.5 } else { 1.4 };
            landscape.positions.push(position);
            landscape.loci.push(Locus {
                logit,
                effect: 0.0,
                link,
                loading: normal(&mut random),
                reads: libm::expf(0.3 * normal(&mut random)),
            });
        }
        let mut first = 0;
        while first < self.loci {
            let region = first..self.loci.min(first + random.random_range(5..40));
            first = region.end;
            if random.random::<f32>() < settings.share {
                let loci = &mut landscape.loci[region.clone()];
                // A difference moves methylation toward the side that has room.
                let effect = -(settings.effect * random.random_range(0.5..1.5)) * loci[0].logit.signum();
                loci.iter_mut().for_each(|locus| locus.effect = effect);
                let difference =
                    loci.iter().map(|locus| expit(locus.logit + effect) - expit(locus.logit)).sum::<f32>()
                        / loci.len() as f32;
                landscape.truth.push((
                    landscape.positions[region.start] - 1,
                    landscape.positions[region.end - 1],
                    difference,
                ));
            }
        }
        landscape
    }
}

struct Locus {
    logit: f32,
    effect: f32,
    /// The noise's correlation with the locus before.
    link: f32,
    loading: f32,
    /// Its relative coverage.
    reads: f32,
}

/// What all samples share in a stretch.
#[derive(Default)]
pub(super) struct Landscape {
    number: usize,
    pub positions: Vec<u32>,
    loci: Vec<Locus>,
    /// The true regions as in BED, with their mean difference without noise.
    pub truth: Vec<(u32, u32, f32)>,
}

impl Landscape {
    fn smooth_noise(&self, mut random: Xoshiro256PlusPlus) -> impl Iterator<Item = f32> {
        self.loci.iter().scan(normal(&mut random), move |noise, locus| {
            *noise = locus.link * *noise + (1.0 - locus.link * locus.link).sqrt() * normal(&mut random);
            Some(*noise)
        })
    }

    pub fn proportions(&self, settings: &Settings, sample: &Sample) -> Vec<f32> {
        let mut random = stream(settings, [3, self.number, sample.index]);
        let smooth = self.smooth_noise(stream(settings, [4, self.number, sample.index]));
        let subject = self.smooth_noise(stream(settings, [5, self.number, sample.patient]));
        let proportion = |(locus, (smooth, subject)): (&Locus, (f32, f32))| {
            let noise = SMOOTH_SD * smooth
                + SUBJECT_SD * subject
                + OWN_SD * normal(&mut random)
                + FACTOR_SD * locus.loading * sample.factor;
            expit(locus.logit + sample.dose * locus.effect + noise)
        };
        self.loci.iter().zip(smooth.zip(subject)).map(proportion).collect()
    }

    /// Each locus's methylated and total reads.
    pub fn counts(&self, settings: &Settings, sample: &Sample) -> Vec<(u64, u64)> {
        let mut random = stream(settings, [6, self.number, sample.index]);
        let count = |(locus, proportion): (&Locus, f32)| {
            // Gamma-distributed with shape 2, so that some loci have no reads.
            let spread = (random.sample::<f32, _>(Exp1) + random.sample::<f32, _>(Exp1)) / 2.0;
            let total = (settings.coverage * locus.reads * spread) as u64;
            (Binomial::new(total, f64::from(proportion)).map_or(0, |reads| random.sample(reads)), total)
        };
        self.loci.iter().zip(self.proportions(settings, sample)).map(count).collect()
    }
}
