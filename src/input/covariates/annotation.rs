//! A locus's relation to CpG islands, and its probe's chemistry.

use std::collections::HashMap;
use std::path::Path;

use crate::error::{Error, Result};
use crate::genome::contig::canonical;
use crate::genome::manifest::{Infinium, Manifest};

/// The columns of [`relations`]. Open sea has 0 in all three.
pub const RELATIONS: [&str; 3] = ["island", "shore", "shelf"];
/// The width of a shore, and of the shelf beyond it.
const FLANK: u32 = 2000;

/// The relation of the positions `first` to `last` to the nearest of a contig's disjoint and
/// ascending islands: 0 in one, 1 on its shore, 2 on its shelf, and more in open sea.
pub fn island_relation(islands: &[(u32, u32)], first: u32, last: u32) -> usize {
    let next = islands.partition_point(|island| island.1 < first);
    let ahead = islands.get(next).map(|island| (island.0 + 1).saturating_sub(last));
    let behind = islands[..next].last().map(|island| first - island.1);
    ahead.into_iter().chain(behind).min().unwrap_or(u32::MAX).div_ceil(FLANK) as usize
}

/// Indicators of island, shore and shelf, from a contig's disjoint and ascending islands.
pub fn relations(islands: &[(u32, u32)], positions: &[u32]) -> [Vec<f32>; 3] {
    let mut columns = RELATIONS.map(|_| vec![0.0; positions.len()]);
    for (locus, &position) in positions.iter().enumerate() {
        if let Some(column) = columns.get_mut(island_relation(islands, position, position)) {
            column[locus] = 1.0;
        }
    }
    columns
}

/// Which probes are of Infinium type II.
#[derive(Debug)]
pub struct Chemistry {
    manifest: Manifest,
    /// By canonical contig name, in order of position.
    places: HashMap<String, Vec<(u32, bool)>>,
}

impl Chemistry {
    pub fn read(path: &Path) -> Result<Self> {
        let manifest = Manifest::read(path)?;
        let mut places: HashMap<String, Vec<(u32, bool)>> = HashMap::new();
        for ((contig, position), kind) in
            manifest.probes().filter_map(|probe| probe.place.zip(probe.infinium))
        {
            let name = canonical(&manifest.contigs()[contig as usize]);
            places.entry(name.into()).or_default().push((position, kind == Infinium::II));
        }
        if places.is_empty() {
            return Err(Error::input(
                path,
                "it needs a column Infinium_Design_Type or design, with I and II",
            ));
        }
        places.values_mut().for_each(|probes| probes.sort_unstable());
        Ok(Self { manifest, places })
    }

    /// 1 for type II and 0 for type I. A position with several probes gets their mean.
    pub fn column(&self, contig: &str, positions: &[u32], probes: Option<&[&str]>) -> Vec<f32> {
        let places = self.places.get(canonical(contig)).map_or(&[][..], Vec::as_slice);
        let by_id = |locus: usize| self.manifest.get(probes?.get(locus)?)?.infinium;
        let value = |(locus, &position): (usize, &u32)| {
            if let Some(kind) = by_id(locus) {
                return f32::from(kind == Infinium::II);
            }
            let rest = &places[places.partition_point(|place| place.0 < position)..];
            let here = || rest.iter().take_while(|place| place.0 == position);
            here().filter(|place| place.1).count() as f32 / here().count() as f32
        };
        positions.iter().enumerate().map(value).collect()
    }
}
