//! Reads the compressed pixels of a scan, a few bits at a time.

use crate::jpeg::segment::marker::{FIRST_RESTART, LAST_RESTART};
use crate::{ImageError, Result};

pub struct Bits<'a> {
    rest: &'a [u8],
    /// The next bits, from the highest down, and then zeros.
    buffer: u64,
    buffered: u32,
}

impl<'a> Bits<'a> {
    pub fn new(coded: &'a [u8]) -> Self {
        Self { rest: coded, buffer: 0, buffered: 0 }
    }

    /// The next `count` bits, at most 32. Past the end they are zeros, which `skip` refuses.
    #[inline]
    pub fn peek(&mut self, count: u32) -> u32 {
        if self.buffered < count {
            self.refill();
        }
        self.buffer.unbounded_shr(u64::BITS.saturating_sub(count)) as u32
    }

    #[inline]
    pub fn skip(&mut self, mut count: u32) -> Result<()> {
        while count > self.buffered {
            count = count.saturating_sub(self.buffered);
            *self = Self::new(self.rest);
            self.refill();
            if self.buffered == 0 {
                return Err(ImageError::CutShort);
            }
        }
        self.buffer = self.buffer.unbounded_shl(count);
        self.buffered = self.buffered.saturating_sub(count);
        Ok(())
    }

    pub fn take(&mut self, count: u32) -> Result<u32> {
        let value = self.peek(count);
        self.skip(count).map(|()| value)
    }

    /// Moves past the next restart marker. They count from 0 to 7 and round again.
    pub fn restart(&mut self, restarts_so_far: usize) -> Result<()> {
        loop {
            match self.rest {
                [] => return Err(ImageError::CutShort),
                [0xFF, marker @ FIRST_RESTART..=LAST_RESTART, rest @ ..] => {
                    if usize::from(marker % 8) != restarts_so_far % 8 {
                        return Err(ImageError::damaged("part of a scan is missing"));
                    }
                    *self = Self::new(rest);
                    return Ok(());
                }
                [_, rest @ ..] => self.rest = rest,
            }
        }
    }

    fn refill(&mut self) {
        while let Some(shift) = 56_u32.checked_sub(self.buffered) {
            let (byte, rest) = match self.rest {
                [0xFF, 0x00, rest @ ..] => (0xFF, rest),
                [] | [0xFF, ..] => return,
                [byte, rest @ ..] => (*byte, rest),
            };
            self.rest = rest;
            self.buffer |= u64::from(byte) << shift;
            self.buffered = self.buffered.saturating_add(8);
        }
    }
}
