//! Hierarchical clustering by average linkage. Its time is cubic, so it is for a few hundred items.

/// The root mean square difference where both have a value, or NaN if they share none.
fn distance(left: &[f32], right: &[f32]) -> f64 {
    let gaps = left.iter().zip(right).map(|(left, right)| left - right).filter(|gap| !gap.is_nan());
    let (squares, count) = gaps.fold((0.0, 0.0), |(squares, count), gap| (squares + gap * gap, count + 1.0));
    f64::from(squares / count).sqrt()
}

/// A dendrogram.
#[derive(Debug, Clone)]
pub struct Tree {
    /// The items from one side to the other.
    pub order: Vec<usize>,
    /// The four corners of each join, the lowest join first: a place in `order`, and a distance.
    pub joins: Vec<[(f64, f64); 4]>,
}

impl Tree {
    /// Clusters rows of values, which are NaN where missing. Rows that share nothing are far apart.
    pub fn new(rows: &[impl AsRef<[f32]>]) -> Self {
        let count = rows.len();
        let below = |item: usize| {
            (0..item).map(|other| distance(rows[item].as_ref(), rows[other].as_ref())).collect()
        };
        let mut distances: Vec<Vec<f64>> = (0..count).map(below).collect();
        let farthest = distances.iter().flatten().copied().fold(0.0, f64::max);
        distances.iter_mut().flatten().for_each(|own| *own = own.min(farthest));

        // A cluster is known by its first item.
        let mut clusters: Vec<Vec<usize>> = (0..count).map(|item| vec![item]).collect();
        let (mut open, mut merges) = (Vec::from_iter(0..count), Vec::new());
        while let Some((height, low, high)) = (open.iter().enumerate())
            .flat_map(|(index, &high)| open[..index].iter().map(move |&low| (low, high)))
            .map(|(low, high)| (distances[high][low], low, high))
            .min_by(|a, b| a.0.total_cmp(&b.0))
        {
            open.retain(|&cluster| cluster != high);
            let share = clusters[high].len() as f64 / (clusters[low].len() + clusters[high].len()) as f64;
            for &other in open.iter().filter(|&&other| other != low) {
                let from_high = distances[high.max(other)][high.min(other)];
                let from_low = &mut distances[low.max(other)][low.min(other)];
                *from_low += share * (from_high - *from_low);
            }
            let joined = std::mem::take(&mut clusters[high]);
            clusters[low].extend(joined);
            merges.push((height, low, high));
        }

        let (order, mut tops) = (clusters.concat(), vec![(0.0, 0.0); count]);
        order.iter().enumerate().for_each(|(place, &item)| tops[item].0 = place as f64);
        let join = |(height, low, high): (f64, usize, usize)| {
            let (left, right) = (tops[low], tops[high]);
            tops[low] = ((left.0 + right.0) / 2.0, height);
            [left, (left.0, height), (right.0, height), right]
        };
        Self { joins: merges.into_iter().map(join).collect(), order }
    }

    /// The distance of the last join.
    pub fn height(&self) -> f64 {
        self.joins.last().map_or(0.0, |join| join[1].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_are_at_the_mean_distance_between_clusters() {
        let tree = Tree::new(&[[0.0, f32::NAN], [10.0, 10.0], [1.0, 1.0], [12.0, 12.0], [4.0, 4.0]]);
        assert_eq!(tree.order, [0, 2, 4, 1, 3]);
        let heights: Vec<f64> = tree.joins.iter().map(|join| join[1].1).collect();
        assert!(heights[..3] == [1.0, 2.0, 3.5] && (heights[3] - (11.0 - 5.0 / 3.0)).abs() < 1e-9);
        assert_eq!(tree.joins[2], [(0.5, 1.0), (0.5, 3.5), (2.0, 3.5), (2.0, 0.0)]);
    }
}
