//! The step between a plane and the detector, along one direction. `planes_detector.cu` is its twin.
//!
//! A pixel is the mean of the plane between its two edges. To take that, the plane's running sum is interpolated at each
//! edge with a cubic of Mitchell and Netravali's. So coarse pixels miss nothing, an even plane gives even pixels, and
//! even pixels give an even plane.

/// An edge feels the plane's pixels that lie nearer than this.
pub(super) const REACH: f64 = 1.5;

/// Their B across the plane. Below zero it undoes the blur of interpolating in the slabs. The solvers' `excess_gain`
/// rests on both.
pub(super) const BLUR_ACROSS: f64 = -0.75;

/// Level rays are not blurred up the slabs. Sharpened, they would mix the slices, and make solvers unstable.
pub(super) const BLUR_UP: f64 = 0.0;

/// Where on a plane the detector's pixel or line `k` falls, in lane `j`: a ratio of two forms.
///
/// Across the plane, `k` is a pixel of line `j`. Up the plane, `k` is a line and `j` a column of the plane.
#[derive(Debug, Clone, Copy, cust_core::DeviceCopy)]
#[repr(C)]
pub(super) struct Warp {
    /// The terms in 1, k, j and k j.
    pub(super) above: [f64; 4],
    /// The terms in 1, k and j.
    pub(super) below: [f64; 3],
    pub(super) blur: f64,
}

impl Warp {
    /// The values of both forms in lane `j`.
    #[inline(always)]
    pub(super) fn forms(&self, k: f64, j: f64) -> [f64; 2] {
        let (above, below) = (&self.above, &self.below);
        [above[0] + above[1] * k + (above[2] + above[3] * k) * j, below[0] + below[1] * k + below[2] * j]
    }

    pub(super) fn at(&self, k: f64, j: f64) -> f64 {
        let [above, below] = self.forms(k, j);
        above / below
    }

    /// Of pixel or line `k`.
    pub(super) fn width(&self, k: f64, j: f64) -> f64 {
        (self.at(k + 0.5, j) - self.at(k - 0.5, j)).abs()
    }

    /// The same with places counted from `first_place`, and lanes from `first_lane`.
    pub(super) fn counted_from(&self, first_place: f64, first_lane: f64) -> Self {
        let ([above, below], [_, per_k, per_j, per_both]) = (self.forms(0.0, first_lane), self.above);
        let below = [below, self.below[1], self.below[2]];
        let above = [above, per_k + per_both * first_lane, per_j];
        let [first, per_k, per_j] = [0, 1, 2].map(|term| above[term] - first_place * below[term]);
        Self { above: [first, per_k, per_j, per_both], below, blur: self.blur }
    }
}
