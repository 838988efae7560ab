//! Any number of points as the cells that they occupy, so that a genome's loci make a small figure.

use super::figure::Point;

/// Cells on each side of zero.
const HALF: usize = 256;
const SIDE: usize = 2 * HALF;
/// A cell shows a class other than the first only if it has one in this many of its points. Otherwise
/// a few percent of a genome's loci would colour every cell.
const RAREST: u32 = 4;

/// The points of each of three classes.
type Counts = [u16; 3];

/// A square of cells about zero, whose axes double their reach until every point fits.
#[derive(Debug)]
pub struct Grid {
    /// By column.
    cells: Vec<Counts>,
    /// Cells for each unit of the two axes.
    scales: [f64; 2],
}

/// The class that a cell shows, if it has any point.
fn shown(cell: &Counts) -> Option<u8> {
    let [plain, first, second] = cell.map(u32::from);
    match first.max(second) {
        most if RAREST * most < plain + first + second => Some(0),
        0 => None,
        _ => Some(if first > second { 1 } else { 2 }),
    }
}

impl Grid {
    /// A grid that at first reaches this far from zero along each axis.
    pub fn new(reach: [f64; 2]) -> Self {
        Self { cells: vec![[0; 3]; SIDE * SIDE], scales: reach.map(|reach| HALF as f64 / reach) }
    }

    /// Adds a point of class 0, 1 or 2, unless it is not finite.
    #[inline]
    pub fn add(&mut self, (x, y): Point, class: u8) {
        while (x + y).is_finite() {
            let places = [x * self.scales[0], y * self.scales[1]].map(|place| place + HALF as f64);
            let Some(axis) = places.iter().position(|place| !(0.0..SIDE as f64).contains(place)) else {
                let count =
                    &mut self.cells[places[0] as usize * SIDE + places[1] as usize][usize::from(class)];
                return *count = count.saturating_add(1);
            };
            self.widen(axis);
        }
    }

    #[cold]
    fn widen(&mut self, axis: usize) {
        let occupied = self.cells.iter_mut().enumerate().filter(|(_, cell)| **cell != [0; 3]);
        for (index, cell) in occupied.map(|(index, cell)| (index, std::mem::take(cell))).collect::<Vec<_>>() {
            let mut place = [index / SIDE, index % SIDE];
            place[axis] = (place[axis] + HALF) / 2;
            let sums = self.cells[place[0] * SIDE + place[1]].iter_mut();
            sums.zip(cell).for_each(|(sum, count)| *sum = sum.saturating_add(count));
        }
        self.scales[axis] /= 2.0;
    }

    /// For each class, the middles of the first and last cell of each upright run of cells that show it.
    pub fn runs(&self) -> [Vec<[Point; 2]>; 3] {
        let middle = |index: usize, axis: usize| (index as f64 + 0.5 - HALF as f64) / self.scales[axis];
        let (mut runs, mut classes) = ([vec![], vec![], vec![]], Vec::new());
        for (column, cells) in self.cells.chunks(SIDE).enumerate() {
            classes.clear();
            classes.extend(cells.iter().map(shown));
            let mut row = 0;
            for run in classes.chunk_by(|a, b| a == b) {
                if let Some(class) = run[0] {
                    runs[usize::from(class)]
                        .push([row, row + run.len() - 1].map(|row| (middle(column, 0), middle(row, 1))));
                }
                row += run.len();
            }
        }
        runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_keep_their_places_as_the_grid_widens_and_a_rare_class_does_not_show() {
        let mut grid = Grid::new([1.0, 1.0]);
        let points = [
            ((0.5, -0.75), 0, 4),
            ((0.5, -0.75), 1, 1),
            ((f64::NAN, 1.0), 1, 1),
            ((-3.0, 7.0), 0, 3),
            ((-3.0, 7.0), 2, 1),
        ];
        for (point, class, count) in points {
            (0..count).for_each(|_| grid.add(point, class));
        }
        let runs = grid.runs();
        for (class, (x, y)) in [(0, (0.5, -0.75)), (2, (-3.0, 7.0))] {
            let [[first, last]] = runs[class][..] else { panic!("one cell is occupied") };
            assert!(first == last && (first.0 - x).abs() < 4.0 / 256.0 && (first.1 - y).abs() < 8.0 / 256.0);
        }
        assert!(runs[1].is_empty());
    }
}
