//! Whether the scans deliver all that the frame promises.
//!
//! A JPEG that is cut between two scans and given an end marker decodes without error, only
//! blurred or grey. The scan headers are the one place where the loss shows.

use super::header::{Frame, Scan};
use super::segment::Segment;
use crate::limits::Size;
use crate::{ImageError, MAX_BUFFERED_PIXELS, Result};

/// Encoders write about ten scans. Each is a pass over the image that can cost the file only a
/// few bytes.
const MAX_SCANS: u8 = 64;

/// A block of 64 pixels takes at least a bit, and subsampling can at most halve the blocks.
const MAX_PIXELS_PER_BYTE: u64 = 64 * 8 * 2;

pub struct Coverage {
    frame: Frame,
    /// For each component, a bit for each coefficient that has its full precision.
    finished: Vec<u64>,
    scans: u8,
    coded_bytes: u64,
}

impl Coverage {
    pub fn new(frame: Frame) -> Self {
        Self { finished: vec![0; frame.components.len()], frame, scans: 0, coded_bytes: 0 }
    }

    pub fn has_scans(&self) -> bool {
        self.scans > 0
    }

    pub fn add_scan(&mut self, segment: &Segment) -> Result<()> {
        self.scans = self.scans.saturating_add(1);
        self.coded_bytes = self.coded_bytes.saturating_add(segment.coded.len() as u64);
        if self.scans > MAX_SCANS {
            return Err(ImageError::damaged(format!("it has more than {MAX_SCANS} scans")));
        }
        let scan = Scan::read(segment, &self.frame)?;
        for (component, _) in scan.components.iter().filter(|_| scan.finishes) {
            if let Some(finished) = self.finished.get_mut(component.index) {
                *finished |= scan.band;
            }
        }
        Ok(())
    }

    /// The size of the image, if the scans cover all of it and it is safe to decode.
    pub fn finish(self) -> Result<Size> {
        let Frame { size, progressive, .. } = self.frame;
        if !progressive && self.scans > 1 {
            size.check(MAX_BUFFERED_PIXELS)?;
        }
        let covered = self.finished.iter().all(|finished| *finished == u64::MAX);
        let plausible = size.pixels() <= self.coded_bytes.saturating_mul(MAX_PIXELS_PER_BYTE);
        if covered && plausible { Ok(size) } else { Err(ImageError::CutShort) }
    }
}
