/// How a voxel reads a parallel beam whose slices share their weights. Any other geometry is read bilinearly.
#[derive(Debug, Clone, PartialEq)]
pub enum Sampling {
    /// Bilinear.
    Linear,
    /// Bilinear, with the column first rounded to the nearest of this many steps in a pixel: 1 or another power of two.
    Snapped(u32),
    /// Under a hat of height 1 that reaches this many `[rows, columns]` each way, for each view. Linear is `[1, 1]`.
    Hats(Vec<[f64; 2]>),
}

impl Sampling {
    /// Added to a column before it is rounded, so that one exactly halfway goes up on every device.
    pub(crate) const TIE_BREAK: f64 = 1.0 / 1021.0;

    pub(crate) fn hat(&self, view: usize) -> [f64; 2] {
        if let Self::Hats(hats) = self { hats[view] } else { [1.0; 2] }
    }

    /// Adding this to a small `f32` and taking it away again does the rounding; 0 for none.
    pub(crate) fn snapping_term(&self) -> f32 {
        if let Self::Snapped(steps) = self { 12_582_912.0 / *steps as f32 } else { 0.0 }
    }

    pub(crate) fn select(&self, views: &[usize]) -> Self {
        if let Self::Hats(hats) = self {
            Self::Hats(views.iter().map(|&view| hats[view]).collect())
        } else {
            self.clone()
        }
    }
}

/// The rows within `reach` of a position that are on the detector, with their weights.
/// A position that sits on a row reads that row alone.
pub fn row_taps(at: f64, reach: f64, rows: usize) -> impl Iterator<Item = (usize, f32)> {
    let near = (at - reach).ceil() as usize..rows.min((at + reach + 1.0) as usize);
    near.map(move |row| (row, (1.0 - (row as f64 - at).abs() / reach) as f32)).filter(|&(_, weight)| weight > 1e-6)
}
