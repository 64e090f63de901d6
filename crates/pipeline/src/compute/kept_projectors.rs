//! The projectors of a split projector's pieces, kept from one pass to the next.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use radonite_device::Result;
use radonite_projector::Projector;

/// Slices and views.
type Piece = [Range<usize>; 2];

/// One device's, without their working memory.
pub(super) struct KeptProjectors {
    /// Each with the bytes of its tables.
    kept: Mutex<HashMap<Piece, (Projector, usize)>>,
    /// The bytes that are left for tables. A projector shares them with its subsets.
    room: Arc<AtomicUsize>,
}

impl KeptProjectors {
    pub(super) fn new(room: usize) -> Self {
        Self { kept: Mutex::default(), room: Arc::new(room.into()) }
    }

    pub(super) fn sharing_room(&self) -> Self {
        Self { kept: Mutex::default(), room: self.room.clone() }
    }

    fn kept(&self) -> MutexGuard<'_, HashMap<Piece, (Projector, usize)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The piece's projector, which is built again each time only if there is no room to keep it.
    pub(super) fn get(
        &self,
        piece: Piece,
        bytes: usize,
        build: impl FnOnce() -> Result<Projector>,
    ) -> Result<Projector> {
        if let Some((projector, _)) = self.kept().get(&piece) {
            return Ok(projector.clone());
        }
        let projector = build()?;
        if self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).is_ok() {
            self.kept().insert(piece, (projector.clone(), bytes));
        }
        Ok(projector)
    }
}

impl Drop for KeptProjectors {
    fn drop(&mut self) {
        self.room.fetch_add(self.kept().values().map(|(_, bytes)| bytes).sum(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use radonite_device::Device;
    use radonite_geometry::{Angle, Detector, Scan};

    use super::*;

    #[test]
    fn a_piece_is_built_once_while_there_is_room() {
        let scan = Scan::parallel(Detector::new(2, 8), [Angle::degrees(0.0)]).build().unwrap();
        let builder = Projector::builder(&Device::cpu().unwrap(), &scan, &scan.default_grid());
        let builds_in_three_passes = |kept: &KeptProjectors| {
            let mut builds = 0;
            for slice in (0..3).flat_map(|_| 0..2) {
                kept.get([slice..slice + 1, 0..1], 100, || builder.build().inspect(|_| builds += 1)).unwrap();
            }
            builds
        };
        let whole = KeptProjectors::new(300);
        let [first, second] = [whole.sharing_room(), whole.sharing_room()];
        assert_eq!([builds_in_three_passes(&first), builds_in_three_passes(&second)], [2, 4]);
        drop(first);
        assert_eq!(builds_in_three_passes(&whole), 2);
    }
}
