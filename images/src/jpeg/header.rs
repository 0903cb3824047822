//! The headers of a frame and of a scan.

use super::segment::{Segment, marker};
use crate::limits::Size;
use crate::reader::Reader;
use crate::{ImageError, MAX_PIXELS, Result};

pub struct Frame {
    pub size: Size,
    pub progressive: bool,
    pub components: Vec<Component>,
}

#[derive(Clone, Copy)]
pub struct Component {
    pub index: usize,
    pub quantization: u8,
    id: u8,
    /// How many of its blocks go across and down one unit of an interleaved scan.
    sampling: Size,
}

pub struct Scan {
    /// Each with the byte that selects its Huffman tables.
    pub components: Vec<(Component, u8)>,
    /// A bit for each of the 64 coefficients that the scan carries.
    pub band: u64,
    /// Whether it adds precision to an earlier scan.
    pub refines: bool,
    /// Whether it leaves no precision for a later scan to add.
    pub finishes: bool,
}

impl Frame {
    pub fn read(header: &Segment) -> Result<Self> {
        let mut body = Reader::new(header.body);
        if body.byte()? != 8 {
            return Err(ImageError::Unsupported { name: "12-bit JPEG" });
        }
        let (height, width) = (body.u16_be()?, body.u16_be()?);
        let count @ (1 | 3 | 4) = usize::from(body.byte()?) else {
            return Err(ImageError::damaged("it has no known colour model"));
        };
        Ok(Self {
            size: Size::new(width, height).check(MAX_PIXELS)?,
            progressive: header.marker == marker::PROGRESSIVE_FRAME,
            components: (0..count).map(|index| Component::read(index, &mut body)).collect::<Result<_>>()?,
        })
    }

    /// The number of 8 × 8 blocks in one component.
    pub fn blocks(&self, component: &Component) -> usize {
        self.count(component.sampling)
    }

    /// The number of units in a scan of several components.
    pub fn interleaved_units(&self) -> usize {
        self.count(Size::new(1_u8, 1_u8))
    }

    fn count(&self, sampling: Size) -> usize {
        let finest = self.components.iter().map(|component| component.sampling).fold(sampling, Size::union);
        let along = |pixels: u32, own, finest| pixels.saturating_mul(own).div_ceil(finest).div_ceil(8);
        let across = along(self.size.width, sampling.width, finest.width);
        let down = along(self.size.height, sampling.height, finest.height);
        across.saturating_mul(down) as usize
    }
}

impl Component {
    fn read(index: usize, body: &mut Reader) -> Result<Self> {
        let [id, sampling, quantization] = body.array()?;
        let (across @ 1..=4, down @ 1..=4) = (sampling >> 4, sampling & 0x0F) else {
            return Err(ImageError::damaged("its subsampling is out of range"));
        };
        Ok(Self { index, quantization, id, sampling: Size::new(across, down) })
    }

    pub fn blocks_in_unit(&self) -> usize {
        self.sampling.pixels() as usize
    }
}

impl Scan {
    pub fn read(header: &Segment, frame: &Frame) -> Result<Self> {
        let malformed = || ImageError::damaged("the header of a scan is malformed");
        let &[count @ 1..=4, ref selectors @ .., first, last, precision] = header.body else {
            return Err(malformed());
        };
        let (selectors, []) = selectors.as_chunks() else {
            return Err(malformed());
        };
        // A scan lists its components in the order of the frame.
        let mut unlisted = frame.components.iter();
        let components = selectors
            .iter()
            .map(|&[id, tables]| Some((*unlisted.find(|component| component.id == id)?, tables)))
            .collect::<Option<Vec<_>>>()
            .filter(|components| components.len() == count.into())
            .ok_or_else(malformed)?;
        if !frame.progressive {
            // The other fields mean nothing here, and some phones leave them zero.
            return Ok(Self { components, band: u64::MAX, refines: false, finishes: true });
        }
        let (withheld_before, withheld) = (precision >> 4, precision & 0x0F);
        let refines = withheld_before != 0;
        if first > last
            || last > 63
            || withheld > 13
            || (refines && withheld_before.saturating_sub(withheld) != 1)
        {
            return Err(malformed());
        }
        let band = (first..=last).fold(0, |band, index| band | 1 << index);
        Ok(Self { components, band, refines, finishes: withheld == 0 })
    }
}
