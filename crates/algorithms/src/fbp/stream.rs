use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use ndarray::{Array2, Array3, ArrayView2, Axis};
use radonite_device::{Array, Error, Result, Store};

use super::{Circle, Fbp, Route};

/// Filtered backprojection of views as they arrive, in any order and from any thread. Made by [`Fbp::stream`].
///
/// A thread of its own works through a bounded queue, and takes together whatever has gathered there.
pub struct FbpStream {
    queue: SyncSender<Message>,
    detector: [usize; 2],
    pushed: Mutex<Vec<bool>>,
    /// Each push holds it for reading until its view is in the queue, so that `finish` can wait for them all.
    pushing: RwLock<()>,
    failure: Arc<Mutex<Option<Error>>>,
}

enum Message {
    View(usize, Array2<f32>),
    Show(SyncSender<Array3<f32>>),
}

impl Fbp {
    /// Turns the plan into a stream whose queue holds up to `capacity` views.
    pub fn stream(self, capacity: usize) -> Result<FbpStream> {
        let [views, rows, columns] = self.projection_shape;
        if capacity == 0 {
            return Err(Error::Invalid("a stream's queue must hold at least one view".into()));
        }
        let Route::Circle(plan) = self.route else {
            return Err(Error::unsupported(
                "a helix cannot be streamed, since each view is filtered with its neighbours",
            ));
        };
        let (queue, messages) = sync_channel(capacity.min(views));
        let mut worker = Worker {
            image: Array::zeros_for(&self.device, "a view", [1, rows, columns])?,
            volume: Array::zeros_for(&self.device, "the volume", self.volume_shape)?,
            waiting: Vec::new(),
            plan,
        };
        let failure = Arc::new(Mutex::new(None));
        let reported = failure.clone();
        // The failure is recorded before the queue closes, so whoever finds it closed can read why.
        let work = move || *reported.lock().unwrap_or_else(PoisonError::into_inner) = worker.run(&messages).err();
        let spawned = std::thread::Builder::new().name("radonite-stream".into()).spawn(work);
        spawned.map_err(|error| Error::Device(format!("cannot start a thread: {error}")))?;
        let pushed = Mutex::new(vec![false; views]);
        Ok(FbpStream { queue, detector: [rows, columns], pushed, pushing: RwLock::default(), failure })
    }
}

impl FbpStream {
    /// Queues a copy of one view's line integrals, and waits while the queue is full. Each view comes once.
    pub fn push(&self, view: usize, image: ArrayView2<'_, f32>) -> Result<()> {
        if image.shape() != self.detector {
            return Err(Error::Invalid(format!(
                "view {view} is {:?}, but the detector is {:?}",
                image.shape(),
                self.detector
            )));
        }
        let _pushing = self.pushing.read().unwrap_or_else(PoisonError::into_inner);
        match self.pushed.lock().unwrap_or_else(PoisonError::into_inner).get_mut(view) {
            None => return Err(Error::Invalid(format!("the scan has no view {view}"))),
            Some(true) => return Err(Error::Invalid(format!("view {view} has been pushed before"))),
            Some(is_pushed) => *is_pushed = true,
        }
        self.queue.send(Message::View(view, image.as_standard_layout().into_owned())).map_err(|_| self.failure())
    }

    /// The sum of the views pushed so far. It reaches its physical values with the last of them.
    pub fn snapshot(&self) -> Result<Array3<f32>> {
        let (reply, volume) = sync_channel(1);
        self.queue.send(Message::Show(reply)).map_err(|_| self.failure())?;
        volume.recv().map_err(|_| self.failure())
    }

    /// The volume that [`Fbp::run`] gives. A view that was never pushed is an error, after which the stream goes on.
    pub fn finish(&self) -> Result<Array3<f32>> {
        let none_on_its_way = self.pushing.write().unwrap_or_else(PoisonError::into_inner);
        let pushed = self.pushed.lock().unwrap_or_else(PoisonError::into_inner).clone();
        drop(none_on_its_way);
        match pushed.iter().position(|is_pushed| !is_pushed) {
            None => self.snapshot(),
            Some(first) => {
                let (missing, all) = (pushed.iter().filter(|is_pushed| !**is_pushed).count(), pushed.len());
                Err(Error::Invalid(format!(
                    "{missing} of {all} views have not been pushed, the first of them view {first}"
                )))
            }
        }
    }

    fn failure(&self) -> Error {
        let failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone();
        failure.unwrap_or_else(|| Error::Device("the stream's thread has ended".into()))
    }
}

struct Worker {
    plan: Box<Circle>,
    image: Array,
    volume: Array,
    /// The views that are filtered but not yet backprojected.
    waiting: Vec<usize>,
}

impl Worker {
    fn run(&mut self, messages: &Receiver<Message>) -> Result<()> {
        let mut filtered = self.plan.filtered.take(|| self.plan.allocate())?;
        let (plan, device) = (&self.plan, &self.plan.device);
        let backproject = |waiting: &mut Vec<usize>, filtered: &Array, volume: &mut Array| {
            let (views, all) = (std::mem::take(waiting), filtered.view());
            if views.is_empty() {
                return Ok(());
            }
            plan.backprojection.select(&views)?.apply_views(
                0..views.len(),
                all.part(0..views.len()),
                volume.view_mut(),
                Store::Add,
            )
        };
        while let Ok(first) = messages.recv() {
            for message in std::iter::once(first).chain(messages.try_iter()) {
                match message {
                    Message::View(view, image) => {
                        let slot = self.waiting.len();
                        device.copy(image.view().insert_axis(Axis(0)).try_into()?, self.image.view_mut())?;
                        plan.filter.apply(
                            view..view + 1,
                            self.image.view(),
                            filtered.view_mut().part(slot..slot + 1),
                        )?;
                        self.waiting.push(view);
                        if self.waiting.len() == plan.backprojection.batch() {
                            backproject(&mut self.waiting, &filtered, &mut self.volume)?;
                        }
                    }
                    Message::Show(reply) => {
                        backproject(&mut self.waiting, &filtered, &mut self.volume)?;
                        plan.backprojection.clear_outside(self.volume.view_mut())?;
                        // Whoever asked may have gone.
                        let _ = reply.send(self.volume.to_host()?);
                    }
                }
            }
            backproject(&mut self.waiting, &filtered, &mut self.volume)?;
        }
        Ok(())
    }
}
