//! Any number of points as the cells that they occupy, so that a genome's loci make a small figure.

use super::figure::Point;

/// Cells on each side of zero.
const HALF: usize = 256;
const SIDE: usize = 2 * HALF;

/// A square of cells about zero, whose axes double their reach until every point fits.
#[derive(Debug)]
pub struct Grid {
    /// By column. Each holds a bit for each class of point in it.
    cells: Vec<u8>,
    /// Cells for each unit of the two axes.
    scales: [f64; 2],
}

impl Grid {
    /// A grid that at first reaches this far from zero along each axis.
    pub fn new(reach: [f64; 2]) -> Self {
        Self { cells: vec![0; SIDE * SIDE], scales: reach.map(|reach| HALF as f64 / reach) }
    }

    /// Adds a point of one of eight classes, unless it is not finite.
    #[inline]
    pub fn add(&mut self, (x, y): Point, class: u8) {
        while (x + y).is_finite() {
            let places = [x * self.scales[0], y * self.scales[1]].map(|place| place + HALF as f64);
            match places.iter().position(|place| !(0.0..SIDE as f64).contains(place)) {
                Some(axis) => self.widen(axis),
                None => return self.cells[places[0] as usize * SIDE + places[1] as usize] |= 1 << class,
            }
        }
    }

    #[cold]
    fn widen(&mut self, axis: usize) {
        let old = std::mem::replace(&mut self.cells, vec![0; SIDE * SIDE]);
        for (column, cells) in old.chunks(SIDE).enumerate().filter(|(_, cells)| *cells != [0; SIDE]) {
            for (row, &classes) in cells.iter().enumerate() {
                let mut place = [column, row];
                place[axis] = (place[axis] + HALF) / 2;
                self.cells[place[0] * SIDE + place[1]] |= classes;
            }
        }
        self.scales[axis] /= 2.0;
    }

    /// The middles of the first and last cell of each upright run of cells that hold a class.
    pub fn runs(&self, class: u8) -> Vec<[Point; 2]> {
        let middle = |index: usize, axis: usize| (index as f64 + 0.5 - HALF as f64) / self.scales[axis];
        let (mut runs, holds) = (Vec::new(), |classes: &u8| classes >> class & 1 == 1);
        for (column, cells) in self.cells.chunks(SIDE).enumerate() {
            let mut row = 0;
            while let Some(skipped) = cells[row..].iter().position(holds) {
                let first = row + skipped;
                row = first + cells[first..].iter().take_while(|classes| holds(classes)).count();
                runs.push([first, row - 1].map(|row| (middle(column, 0), middle(row, 1))));
            }
        }
        runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_keep_their_places_and_classes_as_the_grid_widens() {
        let mut grid = Grid::new([1.0, 1.0]);
        [((0.5, -0.75), 0), ((f64::NAN, 1.0), 0), ((-3.0, 7.0), 2)]
            .into_iter()
            .for_each(|(point, class)| grid.add(point, class));
        for (class, (x, y)) in [(0, (0.5, -0.75)), (2, (-3.0, 7.0))] {
            let [[first, last]] = grid.runs(class)[..] else { panic!("one cell is occupied") };
            assert!(first == last && (first.0 - x).abs() < 4.0 / 256.0 && (first.1 - y).abs() < 8.0 / 256.0);
        }
        assert!(grid.runs(1).is_empty());
    }
}
