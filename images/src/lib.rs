//! Checks uploaded images and strips their private metadata, without recompressing.
//!
//! [`prepare`] takes the same two steps for every format:
//!
//! 1. `strip` walks the container, enforces the limits, and copies the parts on an allow-list.
//! 2. `check` decodes that copy to its end and discards the pixels.
//!
//! In this order, what is checked is exactly what is stored, no decoder allocates for an image
//! over the limits, and damage to metadata that is dropped anyway refuses nothing.
//!
//! ```
//! use blobtend_images::{ImageError, prepare};
//!
//! let refusal = prepare(b"<svg xmlns='http://www.w3.org/2000/svg'/>");
//! assert_eq!(refusal, Err(ImageError::Unsupported { name: "SVG" }));
//! ```

#![warn(missing_docs, clippy::arithmetic_side_effects, clippy::indexing_slicing)]

mod error;
mod exif;
mod foreign;
mod format;
mod gif;
mod jpeg;
mod limits;
mod png;
mod private;
mod reader;
mod room;
mod webp;

use std::{fmt, panic};

pub use error::ImageError;
pub use format::{Format, sniff};
pub use limits::{MAX_ANIMATION_PIXELS, MAX_BUFFERED_PIXELS, MAX_BYTES, MAX_FRAMES, MAX_PIXELS, MAX_SIDE};

use exif::Hints;
use limits::Size;

type Result<T, E = ImageError> = std::result::Result<T, E>;

/// An image that is whole, within the limits, and free of private metadata.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    /// The file to store.
    pub bytes: Vec<u8>,
    /// The format, known by content.
    pub format: Format,
    /// The width as shown, after orientation.
    pub width: u32,
    /// The height as shown, after orientation.
    pub height: u32,
    /// The number of frames: 1 for a still image.
    pub frames: u32,
}

/// Turns an upload into the image to store, or says why it cannot be stored.
///
/// Preparing the result again changes nothing. The work is CPU-bound, so async callers should
/// run it on a blocking thread, and bound how many run at once. Large images that are decoded whole
/// wait for each other, so that a process holds at most [`MAX_BUFFERED_PIXELS`] of them.
pub fn prepare(input: &[u8]) -> Result<Image, ImageError> {
    if input.is_empty() {
        return Err(ImageError::Empty);
    }
    let format = sniff(input).ok_or_else(|| foreign::refusal(input))?;
    limits::check_bytes(input)?;
    match format {
        Format::Jpeg => checked(jpeg::strip(input)?, jpeg::check),
        Format::Png => checked(png::strip(input)?, png::check),
        Format::WebP => checked(webp::strip(input)?, webp::check),
        Format::Gif => checked(gif::strip(input)?, gif::check),
    }
}

/// Checks a file that will be served as it is. Private metadata cannot be stripped then, so it is
/// refused; harmless extras such as a date or a comment pass. Gives what [`prepare`] gives.
pub fn check_as_it_lies(input: &[u8]) -> Result<Image, ImageError> {
    let image = prepare(input)?;
    match image.format {
        Format::Jpeg => jpeg::refuse_private(input),
        Format::Png => png::refuse_private(input),
        Format::WebP => webp::refuse_private(input),
        Format::Gif => gif::refuse_private(input),
    }?;
    Ok(image)
}

fn checked(image: Image, check: fn(&[u8]) -> Result<()>) -> Result<Image> {
    // Mending a file can add a few bytes, and the result must be acceptable as input.
    limits::check_bytes(&image.bytes)?;
    // The decoders make no promise never to panic.
    panic::catch_unwind(|| check(&image.bytes))
        .unwrap_or_else(|_| Err(ImageError::damaged("its pixels cannot be decoded")))?;
    Ok(image)
}

impl Image {
    fn new(bytes: Vec<u8>, format: Format, stored: Size, frames: u32, hints: Hints) -> Self {
        let Size { width, height } = hints.shown_size(stored);
        Self { bytes, format, width, height, frames }
    }
}

/// Shows the length of the file in place of its megabytes.
impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image")
            .field("bytes", &self.bytes.len())
            .field("format", &self.format)
            .field("width", &self.width)
            .field("height", &self.height)
            .field("frames", &self.frames)
            .finish()
    }
}
