//! JPEG: keeps the segments that describe pixels and colour, up to the end of the first image.

mod baseline;
mod coverage;
mod header;
mod progressive;
mod segment;

use crate::exif::{self, Hints};
use crate::reader::Reader;
use crate::{Format, Image, ImageError, Result, private, room};
use coverage::Coverage;
use header::{Frame, Scan};
use segment::{Segment, marker};

/// The length of the JFIF and Adobe segments without a thumbnail or any other tail.
const FIXED_FIELDS: usize = 12;

pub fn strip(input: &[u8]) -> Result<Image> {
    let mut file = open(input)?;
    let mut kept = Kept::default();
    while let Some(segment) = Segment::read(&mut file)? {
        kept.add(segment)?;
    }
    kept.into_image()
}

/// Reads every scan to its end.
pub fn check(stripped: &[u8]) -> Result<()> {
    let (mut file, mut frame) = (open(stripped)?, None);
    while let Some(segment) = Segment::read(&mut file)? {
        match (segment.marker, &frame) {
            (marker::PROGRESSIVE_FRAME, _) => {
                return progressive::check(&Frame::read(&segment)?, open(stripped)?);
            }
            (marker::BASELINE_FRAME..marker::PROGRESSIVE_FRAME, _) => frame = Some(Frame::read(&segment)?),
            (marker::SCAN, Some(frame)) => {
                let is_decoded_whole = Scan::read(&segment, frame)?.components.len() < frame.components.len();
                let _room = is_decoded_whole.then(|| room::wait_for(frame.size));
                return baseline::check(stripped);
            }
            _ => {}
        }
    }
    Err(ImageError::CutShort)
}

pub fn refuse_private(input: &[u8]) -> Result<()> {
    let mut file = open(input)?;
    while let Some(Segment { marker, body, .. }) = Segment::read(&mut file)? {
        match marker {
            marker::JFIF if body.starts_with(b"JFIF\0") && body.len() <= FIXED_FIELDS + 4 => {}
            marker::EXIF if body.starts_with(exif::PREFIX) => private::check_exif(body)?,
            marker::EXIF => return Err(private::XMP),
            marker::ICC if body.starts_with(b"ICC_PROFILE\0") => {}
            marker::IPTC => return Err(private::IPTC),
            marker::ADOBE if body.starts_with(b"Adobe") => {}
            marker::JFIF..marker::COMMENT => return Err(private::OTHER),
            _ => {}
        }
    }
    private::check_trailer(file.rest())
}

fn open(input: &[u8]) -> Result<Reader<'_>> {
    let mut file = Reader::new(input);
    let _start_of_image = file.take(2)?;
    Ok(file)
}

#[derive(Default)]
struct Kept<'a> {
    jfif: Option<&'a [u8]>,
    hints: Option<Hints>,
    coverage: Option<Coverage>,
    /// The segments that are stored as they came, in their order.
    verbatim: Vec<Segment<'a>>,
}

impl<'a> Kept<'a> {
    fn add(&mut self, segment: Segment<'a>) -> Result<()> {
        match (segment.marker, &mut self.coverage) {
            (marker::BASELINE_FRAME..=marker::PROGRESSIVE_FRAME, None) => {
                self.coverage = Some(Coverage::new(Frame::read(&segment)?));
            }
            (marker::SCAN, Some(coverage)) => coverage.add_scan(&segment)?,
            (marker::BASELINE_FRAME..=marker::PROGRESSIVE_FRAME | marker::SCAN, _) => {
                return Err(ImageError::damaged("its segments are out of order"));
            }
            (marker::HUFFMAN_TABLES | marker::QUANTIZATION_TABLES | marker::RESTART_INTERVAL, _) => {}
            // The other kinds of frame, which browsers do not show.
            (0xC3 | 0xC5..=0xC7 | 0xF7, None) => return Err(unsupported("lossless JPEG")),
            (0xC9..=0xCF, None) => return Err(unsupported("arithmetic-coded JPEG")),
            // Viewers take no notice of colour or orientation once the pixels have begun.
            (_, Some(coverage)) if coverage.has_scans() => return Ok(()),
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
        let size = self.coverage.ok_or(ImageError::CutShort)?.finish()?;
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
