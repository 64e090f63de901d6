use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use crate::{Result, lock};

/// Working memory that a plan reuses from call to call.
///
/// A call that finds it taken makes its own. Waiting for it instead would deadlock a plan that is called from rayon,
/// whose threads take up other tasks while they wait. Clones share the spare ones.
pub struct Scratch<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Scratch<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Scratch<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Scratch<T> {
    /// Frees the spare ones.
    pub fn release(&self) {
        lock(&self.0).clear();
    }

    /// Lends a spare one, or one from `make`, until the loan is dropped.
    pub fn take<Make: FnOnce() -> Result<T>>(
        &self,
        make: Make,
    ) -> Result<impl DerefMut<Target = T> + use<'_, T, Make>> {
        let spare = lock(&self.0).pop();
        Ok(Loan { item: vec![spare.map_or_else(make, Ok)?], home: self })
    }
}

struct Loan<'a, T> {
    /// Holds exactly one item until the drop moves it home.
    item: Vec<T>,
    home: &'a Scratch<T>,
}

impl<T> Deref for Loan<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item[0]
    }
}

impl<T> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.item[0]
    }
}

impl<T> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        lock(&self.home.0).append(&mut self.item);
    }
}
