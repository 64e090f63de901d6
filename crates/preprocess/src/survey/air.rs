//! Finds the columns that the sample never covers, which show the beam in each view.

use ndarray::s;

use super::{Profiles, mean, median, quantile};

impl Profiles {
    /// The line integral of air in each view; `None` if no row has air at either end.
    pub fn air_levels(&self) -> Option<Vec<f32>> {
        let (edges, lows) = (self.edges(), self.quantiles(0.1));
        // How far above its view's brightest part a cell rises, but for noise and the rarest views.
        let excess = |row: usize, cell: usize| {
            quantile(self.values.slice(s![.., row, cell]).iter().zip(&lows).map(|(value, low)| value - low), 0.98)
        };
        let leeway = (3.0 * self.noise()).max(0.01 * (self.peak() - mean(lows.iter().copied())));
        let mut runs = Vec::new();
        for ((row, side), _) in edges.cut.indexed_iter().filter(|(_, cut)| **cut == 0.0) {
            let mut cells = self
                .inwards(side)
                .take(self.cells.len() / 4 + 1)
                .map(|cell| (cell, excess(row, cell)))
                .filter(|(_, excess)| excess.is_finite());
            let Some((outermost, own)) = cells.next() else { continue };
            let mut run: Vec<usize> =
                cells.take_while(|(_, excess)| *excess <= own + leeway).map(|(cell, _)| cell).collect();
            // The sample's rim may have begun in the last.
            run.pop();
            run.push(outermost);
            runs.push((median(run.iter().map(|&cell| excess(row, cell))), row, run));
        }
        let clearest = runs.iter().map(|run| run.0).reduce(f32::min)?;
        runs.retain(|run| run.0 <= clearest + 2.0 * leeway);
        let level = |view: usize| {
            let cells = runs.iter().flat_map(|(_, row, run)| run.iter().map(move |&cell| (*row, cell)));
            mean(cells.flat_map(|(row, cell)| self.cells[cell].clone().map(move |_| self.values[[view, row, cell]])))
        };
        Some((0..lows.len()).map(level).collect())
    }
}
