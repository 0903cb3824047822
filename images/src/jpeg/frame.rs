//! What the frame header promises, and whether the scans deliver it.
//!
//! A progressive JPEG that is cut between two scans and given an end marker decodes without
//! error, only blurred. The scan headers are the one place where the loss shows.

use super::segment::{Segment, marker};
use crate::limits::Size;
use crate::reader::Reader;
use crate::{ImageError, MAX_BUFFERED_PIXELS, MAX_PIXELS, Result};

/// Encoders write about ten scans. Each is a pass over the image that can cost the file only a
/// few bytes.
const MAX_SCANS: u8 = 64;

/// A block of 64 pixels takes at least a bit, and subsampling can at most halve the blocks.
const MAX_PIXELS_PER_BYTE: u64 = 64 * 8 * 2;

pub struct Frame {
    size: Size,
    progressive: bool,
    components: Vec<Component>,
    scans: u8,
    coded_bytes: u64,
}

struct Component {
    id: u8,
    /// A bit for each of the 64 coefficients, set once a scan has given it full precision.
    finished: u64,
}

impl Frame {
    pub fn read(header: &Segment) -> Result<Self> {
        let mut body = Reader::new(header.body);
        if body.byte()? != 8 {
            return Err(ImageError::Unsupported { name: "12-bit JPEG" });
        }
        let (height, width) = (body.u16_be()?, body.u16_be()?);
        let count = body.byte()?;
        if !matches!(count, 1 | 3 | 4) {
            return Err(ImageError::damaged("it has no known colour model"));
        }
        let components = (0..count)
            .map(|_| body.array().map(|[id, _, _]| Component { id, finished: 0 }))
            .collect::<Result<_>>()?;
        Ok(Self {
            size: Size::new(width, height).check(MAX_PIXELS)?,
            progressive: header.marker == marker::PROGRESSIVE_FRAME,
            components,
            scans: 0,
            coded_bytes: 0,
        })
    }

    pub fn has_scans(&self) -> bool {
        self.scans > 0
    }

    pub fn add_scan(&mut self, scan: &Segment) -> Result<()> {
        self.scans = self.scans.saturating_add(1);
        self.coded_bytes = self.coded_bytes.saturating_add(scan.coded.len() as u64);
        if self.scans > MAX_SCANS {
            return Err(ImageError::damaged(format!("it has more than {MAX_SCANS} scans")));
        }
        let [_, selectors @ .., first, last, precision] = scan.body else {
            return Err(ImageError::damaged("a scan has no header"));
        };
        let finished = match (self.progressive, precision & 0x0F) {
            (false, _) => u64::MAX,
            (true, 0) => (*first..=*last.min(&63)).fold(0, |bits, index| bits | 1 << index),
            (true, _bits_withheld) => 0,
        };
        for component in &mut self.components {
            if selectors.iter().step_by(2).any(|id| *id == component.id) {
                component.finished |= finished;
            }
        }
        Ok(())
    }

    /// The size of the image, if the scans cover all of it and it is safe to decode.
    pub fn finish(self) -> Result<Size> {
        if self.progressive || self.scans > 1 {
            self.size.check(MAX_BUFFERED_PIXELS)?;
        }
        let covered = self.components.iter().all(|component| component.finished == u64::MAX);
        let plausible = self.size.pixels() <= self.coded_bytes.saturating_mul(MAX_PIXELS_PER_BYTE);
        if covered && plausible { Ok(self.size) } else { Err(ImageError::CutShort) }
    }
}
