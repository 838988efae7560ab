//! Notices genes or islands of another genome build.
//!
//! A vertebrate's CpGs, and still more the loci of RRBS and arrays, crowd into islands and around the
//! starts of genes. With annotation of another build they lie there no more often than if they were moved.

use super::annotation::Annotation;
use crate::error::Result;
use crate::genome::bed::{covers, join_overlaps};
use crate::genome::cut;
use crate::input::Context;
use crate::progress::Warning;
use crate::store::{Kind, Store};

/// The warning's kind.
pub const OTHER_BUILD: &str = "annotation_build";

/// So many stretches of so many loci are looked at.
const STRETCHES: usize = 128;
const STRETCH: usize = 512;
/// The distances by which they are moved for comparison, to either side.
const SHIFTS: [u32; 6] = [15_013, 23_003, 37_003, 52_009, 71_011, 94_007];
/// With fewer features among them, the shares say little.
const FEWEST_FEATURES: usize = 30;
/// Loci that lie closer than this on average are of a genome that is not poor in CpGs, and so has no islands.
const LEAST_SPACING: u64 = 50;
/// Loci that lie closer than this are all CpGs of a genome, which favour features less than chosen ones do.
const WHOLE_SPACING: u64 = 300;
/// The bases on each side of a gene's start.
const START_REACH: u32 = 500;

/// Each contig's name, and stretches of its positions.
type Sampled<'a> = Vec<(&'a str, Vec<Vec<u32>>)>;

fn sample(store: &Store) -> Result<Sampled<'_>> {
    let stretches = store
        .contigs()
        .iter()
        .flat_map(|own| cut(own.loci.clone(), STRETCH).map(move |loci| (&*own.name, loci)));
    let mut sampled = Sampled::new();
    for (contig, loci) in stretches.clone().step_by(stretches.count().div_ceil(STRETCHES).max(1)) {
        match sampled.last_mut().filter(|last| last.0 == contig) {
            Some((_, stretches)) => stretches.push(store.positions(loci)?),
            None => sampled.push((contig, vec![store.positions(loci)?])),
        }
    }
    Ok(sampled)
}

/// Neighbouring stretches that together have enough features to be judged.
#[derive(Default)]
struct Tract {
    loci: usize,
    /// Those in a feature, and those that are once they are moved, summed over the shifts.
    inside: usize,
    moved: usize,
    features: usize,
    bases: u64,
}

/// Counts the loci in the features that `spans` gives for each contig.
fn tracts(sampled: &Sampled, spans: impl Fn(&str) -> Vec<(u32, u32)>) -> Vec<Tract> {
    let (mut tracts, mut tract) = (Vec::new(), Tract::default());
    for (contig, stretches) in sampled {
        let spans = spans(contig);
        for positions in stretches.iter().filter(|_| !spans.is_empty()) {
            let count = |shift: &dyn Fn(u32) -> u32| {
                positions.iter().filter(|&&at| covers(&spans, shift(at))).count()
            };
            let (first, last) = (positions[0], positions[positions.len() - 1]);
            tract.loci += positions.len();
            tract.bases += u64::from(last - first);
            tract.inside += count(&|at| at);
            tract.moved += SHIFTS
                .iter()
                .map(|&by| count(&|at| at + by) + count(&|at| at.saturating_sub(by)))
                .sum::<usize>();
            tract.features +=
                spans.partition_point(|span| span.0 < last) - spans.partition_point(|span| span.0 < first);
            tracts.extend((tract.features >= FEWEST_FEATURES).then(|| std::mem::take(&mut tract)));
        }
    }
    tracts.retain(|tract| tract.bases >= LEAST_SPACING * tract.loci as u64);
    tracts
}

/// If the loci do not favour the features in much of the genome, the share of them that lies in a feature
/// there, and the share that would by chance. Two builds may well agree in the rest.
/// `least_ratios` are those of the two shares for all CpGs, and for chosen ones.
fn unfavoured(tracts: &[Tract], least_ratios: [f64; 2]) -> Option<(f64, f64)> {
    let chance = |tract: &Tract| tract.moved as f64 / (2 * SHIFTS.len()) as f64;
    let least_ratio =
        |tract: &Tract| least_ratios[usize::from(tract.bases >= WHOLE_SPACING * tract.loci as u64)];
    let failing = Vec::from_iter(
        tracts.iter().filter(|tract| (tract.inside as f64) < least_ratio(tract) * chance(tract)),
    );
    let share = |count: &dyn Fn(&Tract) -> f64| {
        failing.iter().map(|tract| count(tract)).sum::<f64>()
            / failing.iter().map(|tract| tract.loci).sum::<usize>() as f64
    };
    (5 * failing.len() > 2 * tracts.len()).then(|| (share(&|tract| tract.inside as f64), share(&chance)))
}

/// A warning for each file whose features the loci do not favour.
pub fn doubts(annotation: &Annotation, store: &Store) -> Result<Vec<Warning>> {
    let is_cpg = store.kind() != Kind::Signal
        && store.import_settings().is_none_or(|own| own.context() == Context::Cg);
    if !is_cpg || annotation.genes.is_none() && annotation.islands.is_none() {
        return Ok(Vec::new());
    }
    let sampled = sample(store)?;
    let islands = annotation.islands.iter().map(|own| {
        (
            &own.file,
            "in its islands",
            [1.4, 3.0],
            tracts(&sampled, |contig| own.features.spans(contig).to_vec()),
        )
    });
    let genes = annotation.genes.iter().map(|own| {
        let starts = |contig: &str| {
            let starts = own.features.overlapping(contig, 0, u32::MAX).map(|gene| gene.first_base());
            let mut spans =
                starts.map(|start| (start.saturating_sub(START_REACH), start + START_REACH)).collect();
            join_overlaps(&mut spans);
            spans
        };
        (&own.file, "at its genes' starts", [1.2, 1.7], tracts(&sampled, starts))
    });
    let doubts = islands.chain(genes).filter_map(|(file, place, least_ratios, tracts)| {
        let (inside, moved) = unfavoured(&tracts, least_ratios)?;
        let text = format!(
            "{file} may be of another genome build than the data: in much of the genome {:.1}% of the loci lie {place}, and {:.1}% would by \
             chance. Check both builds before you trust the annotation",
            100.0 * inside,
            100.0 * moved
        );
        Some(Warning::new(OTHER_BUILD, text))
    });
    Ok(doubts.collect())
}
