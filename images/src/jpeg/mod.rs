//! JPEG: keeps the segments that describe pixels and colour, up to the end of the first image.

mod frame;
mod segment;

use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use crate::exif::{self, Hints};
use crate::reader::Reader;
use crate::{Format, Image, ImageError, MAX_SIDE, Result};
use frame::Frame;
use segment::{Segment, marker};

/// The length of the JFIF and Adobe segments without a thumbnail or any other tail.
const FIXED_FIELDS: usize = 12;

pub fn strip(input: &[u8]) -> Result<Image> {
    let mut file = Reader::new(input);
    let _start_of_image = file.take(2)?;
    let mut kept = Kept::default();
    while let Some(segment) = Segment::read(&mut file)? {
        kept.add(segment)?;
    }
    kept.into_image()
}

#[derive(Default)]
struct Kept<'a> {
    jfif: Option<&'a [u8]>,
    hints: Option<Hints>,
    frame: Option<Frame>,
    /// The segments that are stored as they came, in their order.
    verbatim: Vec<Segment<'a>>,
}

impl<'a> Kept<'a> {
    fn add(&mut self, segment: Segment<'a>) -> Result<()> {
        match (segment.marker, &mut self.frame) {
            (marker::BASELINE_FRAME..=marker::PROGRESSIVE_FRAME, None) => {
                self.frame = Some(Frame::read(&segment)?);
            }
            (marker::SCAN, Some(frame)) => frame.add_scan(&segment)?,
            (marker::BASELINE_FRAME..=marker::PROGRESSIVE_FRAME | marker::SCAN, _) => {
                return Err(ImageError::damaged("its segments are out of order"));
            }
            (marker::HUFFMAN_TABLES | marker::QUANTIZATION_TABLES | marker::RESTART_INTERVAL, _) => {}
            // The other kinds of frame, which browsers do not show.
            (0xC3 | 0xC5..=0xC7 | 0xF7, None) => return Err(unsupported("lossless JPEG")),
            (0xC9..=0xCF, None) => return Err(unsupported("arithmetic-coded JPEG")),
            // Viewers take no notice of colour or orientation once the pixels have begun.
            (_, Some(frame)) if frame.has_scans() => return Ok(()),
            _ => return self.add_metadata(segment),
        }
        self.keep(segment)
    }

    fn add_metadata(&mut self, segment: Segment<'a>) -> Result<()> {
        let body = segment.body;
        match (segment.marker, body.get(..FIXED_FIELDS)) {
            (marker::JFIF, Some(fields)) if body.starts_with(b"JFIF\0") => {
                self.jfif.get_or_insert(fields);
            }
            (marker::EXIF, _) if body.starts_with(exif::PREFIX) => {
                self.hints.get_or_insert_with(|| Hints::read(body));
            }
            (marker::ICC, _) if body.starts_with(b"ICC_PROFILE\0") => self.keep(segment)?,
            (marker::ADOBE, Some(fields)) if body.starts_with(b"Adobe") => {
                self.keep(Segment::new(marker::ADOBE, fields))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn keep(&mut self, segment: Segment<'a>) -> Result<()> {
        /// Room for the longest profile (255 segments), and for every scan to bring its tables.
        const MAX_SEGMENTS: usize = 1024;
        if self.verbatim.len() == MAX_SEGMENTS {
            return Err(ImageError::damaged(format!("it has more than {MAX_SEGMENTS} segments")));
        }
        self.verbatim.push(segment);
        Ok(())
    }

    fn into_image(self) -> Result<Image> {
        let size = self.frame.ok_or(ImageError::CutShort)?.finish()?;
        let hints = self.hints.unwrap_or_default();
        let mut out = vec![0xFF, marker::START_OF_IMAGE];
        if let Some(fields) = self.jfif {
            let no_thumbnail = &[0, 0];
            Segment::new(marker::JFIF, &[fields, no_thumbnail].concat()).write(&mut out);
        }
        if let Some(block) = hints.to_exif() {
            Segment::new(marker::EXIF, &[exif::PREFIX, &block].concat()).write(&mut out);
        }
        for segment in &self.verbatim {
            segment.write(&mut out);
        }
        out.extend([0xFF, marker::END_OF_IMAGE]);
        Ok(Image::new(out, Format::Jpeg, size, 1, hints))
    }
}

fn unsupported(name: &'static str) -> ImageError {
    ImageError::Unsupported { name }
}

/// Reads every coefficient, but builds only one grey pixel from each block of 64.
pub fn check(file: &[u8]) -> Result<()> {
    let options = DecoderOptions::default()
        // A lenient decoder paints the missing part of an image grey and reports success.
        .set_strict_mode(true)
        .set_max_width(MAX_SIDE as usize)
        .set_max_height(MAX_SIDE as usize)
        .jpeg_set_out_colorspace(ColorSpace::Luma);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(refusal)?;
    // Only YCbCr holds grey as a component. The rest are cheapest when left unconverted.
    if let Some(stored) = decoder.input_colorspace().filter(|space| *space != ColorSpace::YCbCr) {
        decoder.set_options(options.jpeg_set_out_colorspace(stored));
    }
    let length = decoder.scaled_output_buffer_size(JpegScale::Eighth).unwrap_or(0);
    decoder.decode_scaled_into(JpegScale::Eighth, &mut vec![0; length]).map_err(refusal)
}

fn refusal(error: DecodeErrors) -> ImageError {
    if error.is_recoverable_eof() { ImageError::CutShort } else { ImageError::damaged(error) }
}
