//! Simultaneous bands, SimBaS and the global test (Lee and Morris 2016).

/// The distribution of the genome-wide maximum of |draw − mean| / sd.
#[derive(Debug, Clone)]
pub struct Bands {
    /// Largest first.
    maxima: Vec<f32>,
    /// The factor by which the relabellings widened it.
    pub widening: f32,
}

impl Bands {
    /// The bands as published, from each draw's maximum.
    pub fn new(maxima: &[f32]) -> Self {
        let mut maxima = maxima.to_vec();
        maxima.sort_by(|a, b| b.total_cmp(a));
        Self { maxima, widening: 1.0 }
    }

    /// Widens the bands until the one at `level` spans at least this many sd on each side.
    pub fn widened(mut self, least: f32, level: f64) -> Self {
        self.widening = (least / self.critical(level).max(1e-3)).max(1.0);
        self.maxima.iter_mut().for_each(|maximum| *maximum *= self.widening);
        self
    }

    /// The multiple of sd that the band spans on each side. It leaves out zero exactly where
    /// [`Self::simbas`] is at most `level`.
    pub fn critical(&self, level: f64) -> f32 {
        let passing = (1..=self.maxima.len()).take_while(|&rank| self.share(rank - 1) <= level).count();
        self.maxima[passing.max(1) - 1]
    }

    /// The least level at which the band leaves out zero, for a locus with this |mean| / sd.
    pub fn simbas(&self, size: f32) -> f64 {
        let weakest = self.maxima[self.maxima.len() - 1];
        if size <= weakest {
            1.0
        } else {
            self.share(self.maxima.partition_point(|&maximum| maximum >= size))
        }
    }

    fn share(&self, at_least: usize) -> f64 {
        (at_least + 1) as f64 / (self.maxima.len() + 1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_band_and_simbas_agree_also_after_widening() {
        let maxima: Vec<f32> = (1..=99).map(|rank| rank as f32).collect();
        let published = Bands::new(&maxima);
        assert_eq!(
            (
                published.critical(0.05),
                published.simbas(95.0),
                published.simbas(95.5),
                published.simbas(500.0)
            ),
            (95.0, 0.06, 0.05, 0.01)
        );
        let widened = published.widened(190.0, 0.05);
        assert_eq!((widened.widening, widened.critical(0.05), widened.simbas(191.0)), (2.0, 190.0, 0.05));
    }
}
