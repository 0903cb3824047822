//! The limits. All are enforced from headers, before any pixel is decoded.

use crate::{ImageError, Result};

/// The largest file. It fits a 200-megapixel photo, or a motion photo with its video.
pub const MAX_BYTES: usize = 100 << 20;

/// The most pixels in an image or in one frame.
pub const MAX_PIXELS: u64 = 250_000_000;

/// The most pixels in a WebP, or in a baseline JPEG of several scans. These are decoded whole, at
/// several bytes of memory a pixel. Cameras write neither.
pub const MAX_BUFFERED_PIXELS: u64 = 65_000_000;

/// The greatest width or height. It bounds the memory for one row.
pub const MAX_SIDE: u32 = 65_535;

/// The most frames in an animation.
pub const MAX_FRAMES: u32 = 1_000;

/// The most pixels in a whole animation, counted as width × height × frames.
pub const MAX_ANIMATION_PIXELS: u64 = 500_000_000;

pub fn check_bytes(file: &[u8]) -> Result<()> {
    if file.len() > MAX_BYTES {
        return Err(ImageError::TooManyBytes { limit: MAX_BYTES });
    }
    Ok(())
}

/// A width and a height in pixels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub fn new(width: impl Into<u32>, height: impl Into<u32>) -> Self {
        Self { width: width.into(), height: height.into() }
    }

    pub fn pixels(self) -> u64 {
        u64::from(self.width).saturating_mul(self.height.into())
    }

    /// The smallest size that holds both.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.width.max(other.width), self.height.max(other.height))
    }

    /// Refuses an image with no pixels, more than `limit` of them, or too long a side.
    pub fn check(self, limit: u64) -> Result<Self> {
        let Self { width, height } = self;
        if self.pixels() == 0 {
            Err(ImageError::damaged("its width or height is zero"))
        } else if self.pixels() > limit {
            Err(ImageError::TooManyPixels { width, height, limit })
        } else if width.max(height) > MAX_SIDE {
            Err(ImageError::SideTooLong { width, height, limit: MAX_SIDE })
        } else {
            Ok(self)
        }
    }

    /// Refuses an animation of this size that has too many frames.
    pub fn check_frames(self, frames: u32) -> Result<()> {
        if frames > MAX_FRAMES {
            Err(ImageError::TooManyFrames { limit: MAX_FRAMES })
        } else if self.pixels().saturating_mul(frames.into()) > MAX_ANIMATION_PIXELS {
            Err(ImageError::AnimationTooLarge { limit: MAX_ANIMATION_PIXELS })
        } else {
            Ok(())
        }
    }
}
