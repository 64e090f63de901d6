//! Which images share a block, and the window in shared memory that then holds what they read of a source.
//! The constants mirror `planes_tensor.cu`.

use crate::planes::layout::Run;
use crate::planes::plane::Plane;

const WARPS: usize = 8;
const OWN_COLUMNS: usize = 72;
const TABLE_BYTES: usize = 41 << 10;

/// A tile that touches a plane reaches no further beyond it than this.
const TILE_REACH: f64 = 80.0;

/// In words, each two rows of one column.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub(super) pitch: usize,
    pub(super) pairs: usize,
}

impl Window {
    /// For images whose first samples lie up to this far apart, across and up.
    fn spanning(distances: [f64; 2]) -> Self {
        let [across, up] = distances.map(|distance| (distance + 0.01).min(1e4).ceil() as usize);
        // An odd multiple of 8 as the pitch puts the four rows that a warp reads at once in different banks.
        Self { pitch: (OWN_COLUMNS + across + 3 + 8).next_multiple_of(16) - 8, pairs: OWN_COLUMNS / 2 + up.div_ceil(2) }
    }

    /// The largest that is worth its copies, and of which two fit.
    pub(super) fn largest(shared_bytes: usize) -> Self {
        const PAIRS: usize = 48;
        Self {
            pitch: (shared_bytes.saturating_sub(TABLE_BYTES) / (2 * PAIRS * size_of::<u32>())).min(200),
            pairs: PAIRS,
        }
    }

    /// Whether the window of a single image fits in this one.
    pub(super) fn holds_one(self) -> bool {
        Self::spanning([0.0; 2]).fits(self)
    }

    fn fits(self, largest: Self) -> bool {
        self.pitch <= largest.pitch && self.pairs <= largest.pairs
    }

    pub(super) fn bytes(self) -> usize {
        size_of::<u32>() * self.pitch * self.pairs
    }

    /// How many are fetched at a time: a power of two.
    pub(super) fn per_group(self, shared_bytes: usize) -> usize {
        1 << (shared_bytes.saturating_sub(TABLE_BYTES) / (2 * self.bytes())).clamp(1, 4).ilog2()
    }
}

/// The places on a run's planes between which all tiles lie, across and up.
fn reach_of_tiles(planes: &[Plane]) -> [[f64; 2]; 2] {
    [0, 1].map(|direction| {
        let ends = planes.iter().map(|plane| plane.ends(direction));
        let [low, high] =
            ends.fold([f64::MAX, f64::MIN], |[low, high], [first, last]| [low.min(first), high.max(last)]);
        [low - TILE_REACH, high + TILE_REACH]
    })
}

/// Neighbouring planes that are projected onto together.
pub(super) struct Bundles {
    /// The first plane of each, and then the end.
    pub(super) starts: Vec<u32>,
    pub(super) window: Window,
    /// The most pixels that a bundle's planes span together, across and up.
    pub(super) span: [usize; 2],
}

impl Bundles {
    pub(super) fn new(run: &Run, largest: Window, batch: usize) -> Self {
        let (ends, furthest) =
            (reach_of_tiles(&run.planes), run.offset(0).abs().max(run.offset(run.slabs.len() - 1).abs()));
        let window_of =
            |planes: &[Plane]| {
                let fan = |direction: usize, end: f64| {
                    let slopes = planes.iter().map(|plane| plane.slope_at(direction, end));
                    slopes.clone().fold(f64::MIN, f64::max) - slopes.fold(f64::MAX, f64::min)
                };
                Window::spanning([0, 1].map(|direction| {
                    furthest * fan(direction, ends[direction][0]).max(fan(direction, ends[direction][1]))
                }))
            };
        let mut bundles = Self { starts: vec![0], window: Window::spanning([0.0; 2]), span: [0; 2] };
        let mut rest = &run.planes[..];
        while !rest.is_empty() {
            let counts = 2..=WARPS.min(batch).min(rest.len());
            let (planes, after) =
                rest.split_at(counts.rev().find(|&count| window_of(&rest[..count]).fits(largest)).unwrap_or(1));
            let window = window_of(planes);
            bundles.window =
                Window { pitch: bundles.window.pitch.max(window.pitch), pairs: bundles.window.pairs.max(window.pairs) };
            for (span, [low, high]) in bundles.span.iter_mut().zip(reach_of_tiles(planes)) {
                *span = (*span).max((high - low - 2.0 * TILE_REACH) as usize + 1);
            }
            bundles.starts.push((run.planes.len() - after.len()) as u32);
            rest = after;
        }
        bundles
    }
}

/// How many neighbouring slabs are backprojected onto together, and their window.
pub(super) fn slabs_per_block(run: &Run, largest: Window) -> (usize, Window) {
    /// A plane is at most this much larger than a slab.
    const MOST_SCALE: f64 = 1.09;
    /// The most by which a hat's reach changes from slab to slab.
    const WIDENING: f64 = 0.2;
    let steepest = [0, 1].map(|direction| {
        let of_plane = |plane: &Plane| {
            reach_of_tiles(std::slice::from_ref(plane))[direction].map(|end| plane.slope_at(direction, end).abs())
        };
        run.planes.iter().flat_map(of_plane).fold(0.0, f64::max)
    });
    let window_of =
        |count: usize| Window::spanning(steepest.map(|slope| (count - 1) as f64 * (MOST_SCALE * slope + WIDENING)));
    let count = (2..=WARPS.min(run.slabs.len())).rev().find(|&count| window_of(count).fits(largest)).unwrap_or(1);
    (count, window_of(count))
}
