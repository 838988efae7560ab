//! What a relabelling of a design may move, and where.
//!
//! Where the tested column varies mostly between the levels of a random term, those levels are the
//! *units* that move whole. Where it varies within them, they are *strata* that it moves inside. A column
//! with its own random slope, or whose groups have their own variances, has its signs flipped instead.

use super::labellings::Relabelling;
use super::space::{Space, centred, group_means, members, renumber};
use super::{Contrast, Design, Factor};
use crate::error::{Result, refuse};
use crate::numeric::linear::{Basis, add_scaled, dot};

/// With less of its variation than this within a grouping's levels, a column varies between them.
const WITHIN_SHARE: f64 = 0.25;

/// The samples that a contrast does not compare are left out if the rest have this many residual degrees
/// of freedom.
const ENOUGH_DF: usize = 4;

/// A factor, as some of the samples have it.
#[derive(PartialEq)]
struct Grouping<'a> {
    name: &'a str,
    codes: Vec<usize>,
    levels: usize,
}

impl<'a> Grouping<'a> {
    fn new(factor: &'a Factor, samples: &[usize]) -> Self {
        let (codes, levels) =
            renumber(&samples.iter().map(|&sample| factor.codes[sample]).collect::<Vec<_>>());
        Self { name: &factor.name, codes, levels }
    }
}

impl Design {
    /// The relabellings for lists at this level.
    pub fn relabel(&self, contrast: &Contrast, level: f64, seed: u64) -> Result<Relabelling> {
        let mut compared: Vec<_> = contrast.groups.iter().flat_map(|group| &group.samples).copied().collect();
        compared.sort_unstable();
        compared.dedup();
        let alone =
            (compared.len() < self.samples).then(|| self.relabel_samples(contrast, &compared).ok()).flatten();
        let relabelling = match alone.filter(|own| own.space.dimension() >= own.truth.len() + ENOUGH_DF) {
            Some(relabelling) => relabelling,
            None => self.relabel_samples(contrast, &Vec::from_iter(0..self.samples))?,
        };
        Ok(relabelling.at_level(level, seed))
    }

    fn relabel_samples(&self, contrast: &Contrast, samples: &[usize]) -> Result<Relabelling> {
        let of_samples = |columns: Vec<Vec<f64>>| -> Vec<Vec<f64>> {
            columns.iter().map(|column| samples.iter().map(|&sample| column[sample]).collect()).collect()
        };
        let [others, tested] = <[_; 2]>::from(self.split(contrast)).map(of_samples);
        let within = |grouping: &Grouping| {
            let parts = tested.iter().map(|column| centred(column, &grouping.codes));
            parts.map(|part| dot(&part, &part)).sum::<f64>()
                / tested.iter().map(|column| dot(column, column)).sum::<f64>()
        };
        let random = self.random.iter().map(|term| (Grouping::new(&term.grouping, samples), &term.slopes));
        let (between, crossing): (Vec<_>, Vec<_>) =
            random.partition(|(grouping, _)| within(grouping) < WITHIN_SHARE);
        let units = between.iter().map(|(grouping, _)| grouping).min_by_key(|grouping| grouping.levels);
        let (unit_of, count) = units.map_or((Vec::from_iter(0..samples.len()), samples.len()), |units| {
            (units.codes.clone(), units.levels)
        });
        let of_units = |grouping: &Grouping| {
            let mut codes = vec![0; count];
            unit_of.iter().zip(&grouping.codes).for_each(|(&unit, &code)| codes[unit] = code);
            unit_of.iter().zip(&grouping.codes).all(|(&unit, &code)| codes[unit] == code).then_some(codes)
        };

        let fixed = self
            .formula
            .fixed
            .iter()
            .filter(|term| term.len() == 1)
            .filter_map(|term| self.values[term[0]].factor());
        let fixed: Vec<_> =
            fixed.map(|factor| Grouping::new(factor, samples)).filter(|own| within(own) > 0.99).collect();
        let candidates =
            crossing.iter().map(|(grouping, _)| (true, grouping)).chain(fixed.iter().map(|own| (false, own)));
        let candidates =
            candidates.filter(|(_, grouping)| grouping.levels > 1 && of_units(grouping).is_some());
        let strata = candidates
            .rev()
            .max_by_key(|(is_random, grouping)| (*is_random, grouping.levels))
            .map(|own| own.1);
        let sloped = crossing
            .iter()
            .filter(|(_, slopes)| slopes.iter().any(|variable| contrast.variables.contains(variable)));
        let sloped = sloped.map(|(grouping, _)| grouping).min_by_key(|grouping| grouping.levels);

        let mut space = Space::new(&strata.and_then(of_units).unwrap_or(vec![0; count]));
        others.iter().for_each(|column| space.remove(&group_means(column, &unit_of)));
        let tested: Vec<_> = tested.iter().map(|column| group_means(column, &unit_of)).collect();
        // Other groupings that the tested column crosses become covariates while there is room.
        for (grouping, _) in crossing.iter().filter(|(grouping, _)| Some(grouping) != strata) {
            let mut wider = space.clone();
            for level in 0..grouping.levels {
                let indicator: Vec<_> = grouping.codes.iter().map(|&code| f64::from(code == level)).collect();
                wider.remove(&group_means(&indicator, &unit_of));
            }
            if 2 * wider.dimension() > space.dimension() + tested.len() && wider.directions(&tested).is_some()
            {
                space = wider;
            }
        }

        let (unit_name, members) = (
            units.map_or("samples".into(), |units| format!("levels of {}", units.name)),
            members(&unit_of, samples.iter().copied()),
        );
        let is_one_unit =
            |group: &[usize]| members.iter().any(|unit| group.iter().all(|sample| unit.contains(sample)));
        let has_replicates = space.dimension() > tested.len()
            && !contrast.groups.iter().any(|group| is_one_unit(&group.samples));
        let Some(truth) = space.directions(&tested).filter(|_| has_replicates) else {
            refuse!(
                "cannot test {}: the {count} {unit_name} leave no replicates to measure its noise; each group needs at least two",
                contrast.name
            );
        };
        // A shuffle would put quiet samples in a noisy group's place; a flip leaves each its own share.
        let has_own_noise =
            self.variance_groups.as_ref().is_some_and(|own| Some(&Grouping::new(own, samples)) != strata);
        let by_level = sloped.and_then(|grouping| Some((grouping, of_units(grouping)?)));
        let flip_of = by_level
            .as_ref()
            .map(|own| own.1.clone())
            .or_else(|| has_own_noise.then(|| Vec::from_iter(0..count)));
        let moves = match (by_level, strata) {
            (Some((grouping, _)), _) => format!("sign flips of whole levels of {}", grouping.name),
            (None, _) if has_own_noise => format!("sign flips of {unit_name}"),
            (None, Some(strata)) => format!("permutations of {unit_name} within {}", strata.name),
            (None, None) => format!("permutations of {unit_name}"),
        };
        Ok(Relabelling {
            units: members,
            effect_scale: 1.0 / dot(&truth[0], &tested[0]),
            sees_random_effects: units.or(sloped).is_some(),
            space,
            truth,
            moves,
            flip_of,
            seed: 0,
            least_rounds: 1,
            all_shuffles: None,
        })
    }

    /// The model's columns under the null, and the tested ones freed of them.
    pub(crate) fn split(&self, contrast: &Contrast) -> (Vec<Vec<f64>>, Vec<Vec<f64>>) {
        self.split_along(&contrast.directions)
    }

    /// The same, for a test of these independent weights on the fixed coefficients.
    pub(super) fn split_along(&self, directions: &[Vec<f64>]) -> (Vec<Vec<f64>>, Vec<Vec<f64>>) {
        let combine = |weights: &[f64]| {
            let mut column = vec![0.0; self.samples];
            weights
                .iter()
                .zip(&self.fixed)
                .for_each(|(weight, values)| add_scaled(&mut column, weight / dot(weights, weights), values));
            column
        };
        let mut weights = Basis::spanning(directions);
        for axis in 0..self.fixed.len() {
            weights.extend(&(0..self.fixed.len()).map(|other| f64::from(other == axis)).collect::<Vec<_>>());
        }
        let others =
            Basis::spanning(weights.vectors[directions.len()..].iter().map(|weights| combine(weights)));
        let tested = directions.iter().map(|weights| others.residual(&combine(weights))).collect();
        (others.vectors, tested)
    }
}
