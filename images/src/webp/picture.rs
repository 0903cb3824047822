//! The pixels of a still WebP, or of one frame of an animation.

use super::chunk::Chunk;
use crate::limits::Size;
use crate::reader::Reader;
use crate::{ImageError, Result};

pub struct Picture<'a> {
    alpha: Option<Chunk<'a>>,
    bitstream: Chunk<'a>,
}

impl<'a> Picture<'a> {
    /// Picks the pixels out of a list of chunks.
    pub fn find(mut list: Reader<'a>) -> Result<Self> {
        let mut alpha = None;
        while let Some(chunk) = Chunk::read(&mut list)? {
            match &chunk.name {
                b"ALPH" => alpha = alpha.or(Some(chunk)),
                b"VP8 " => return Ok(Self { alpha, bitstream: chunk }),
                // A lossless bitstream holds its own transparency.
                b"VP8L" => return Ok(Self { alpha: None, bitstream: chunk }),
                _ => {}
            }
        }
        Err(ImageError::damaged("it has no pixels"))
    }

    pub fn is_lossy(&self) -> bool {
        &self.bitstream.name == b"VP8 "
    }

    pub fn has_alpha_chunk(&self) -> bool {
        self.alpha.is_some()
    }

    /// The size that the bitstream declares, in two fields of 14 bits.
    pub fn size(&self) -> Result<Size> {
        let mut header = Reader::new(self.bitstream.body);
        if self.is_lossy() {
            let _tag_and_signature = header.take(6)?;
            Ok(Size::new(header.u16_le()? & 0x3FFF, header.u16_le()? & 0x3FFF))
        } else {
            let _signature = header.byte()?;
            let bits = header.u32_le()?;
            let side = |field: u32| (field & 0x3FFF).saturating_add(1);
            Ok(Size::new(side(bits), side(bits >> 14)))
        }
    }

    /// The decoder allocates for the size in the bitstream, so that must be the size whose limits
    /// were checked.
    pub fn with_size(self, expected: Size) -> Result<Self> {
        if self.size()? != expected {
            return Err(ImageError::damaged("its headers disagree about its size"));
        }
        Ok(self)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        if let Some(alpha) = self.alpha {
            alpha.write(out);
        }
        self.bitstream.write(out);
    }
}
