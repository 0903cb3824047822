//! Bounds the memory of the images that are decoded whole, however many threads ask at once. A file
//! of a few hundred bytes can take most of a gigabyte.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::MAX_BUFFERED_PIXELS;
use crate::limits::Size;

/// An image of at most this many pixels takes little, and need not wait behind a large one.
const SMALL: u64 = 1 << 20;

static ROOM: Room = Room::new(MAX_BUFFERED_PIXELS);

/// Waits until the process can afford an image of this size, which must be within the limit.
pub fn wait_for(size: Size) -> Option<Taken<'static>> {
    (size.pixels() > SMALL).then(|| ROOM.take(size.pixels().min(MAX_BUFFERED_PIXELS)))
}

struct Room {
    /// Held by whoever is next, so that smaller images cannot keep it waiting for ever.
    door: Mutex<()>,
    free_pixels: Mutex<u64>,
    freed: Condvar,
}

/// Gives its pixels back when it is dropped.
pub struct Taken<'a> {
    room: &'a Room,
    pixels: u64,
}

impl Room {
    const fn new(pixels: u64) -> Self {
        Self { door: Mutex::new(()), free_pixels: Mutex::new(pixels), freed: Condvar::new() }
    }

    fn take(&self, pixels: u64) -> Taken<'_> {
        let _door = self.door.lock();
        let free = self.free_pixels.lock().unwrap_or_else(PoisonError::into_inner);
        let mut free =
            self.freed.wait_while(free, |free| *free < pixels).unwrap_or_else(PoisonError::into_inner);
        *free = free.saturating_sub(pixels);
        Taken { room: self, pixels }
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        let mut free = self.room.free_pixels.lock().unwrap_or_else(PoisonError::into_inner);
        *free = free.saturating_add(self.pixels);
        self.room.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread;

    use super::*;

    #[test]
    fn an_image_waits_until_enough_others_are_done() {
        let (room, is_done) = (Room::new(100), AtomicBool::new(false));
        let (first, _second) = (room.take(60), room.take(30));
        thread::scope(|scope| {
            let third = scope.spawn(|| (room.take(70), is_done.load(Ordering::SeqCst)));
            while room.door.try_lock().is_ok() && !third.is_finished() {
                thread::yield_now();
            }
            is_done.store(true, Ordering::SeqCst);
            drop(first);
            assert!(third.join().unwrap().1);
        });
        assert_eq!(*room.free_pixels.lock().unwrap(), 70);
    }
}
