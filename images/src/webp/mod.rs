//! WebP: keeps the chunks that describe pixels, colour and animation.

mod chunk;
mod picture;

use std::io::Cursor;

use image_webp::{DecodingError, UpsamplingMethod, WebPDecodeOptions, WebPDecoder};

use crate::exif::Hints;
use crate::limits::Size;
use crate::reader::Reader;
use crate::{Format, Image, ImageError, MAX_BUFFERED_PIXELS, Result, private, room};
use chunk::Chunk;
use picture::Picture;

/// The features that the extended header announces.
mod flag {
    pub const ANIMATION: u8 = 0x02;
    pub const EXIF: u8 = 0x08;
    pub const ALPHA: u8 = 0x10;
    pub const PROFILE: u8 = 0x20;
}

pub fn strip(input: &[u8]) -> Result<Image> {
    let riff = Chunk::read(&mut Reader::new(input))?.ok_or(ImageError::CutShort)?;
    let mut list = Reader::new(riff.body);
    let _webp = list.take(4)?;
    let whole_list = list;
    match Chunk::read(&mut list)? {
        Some(header) if &header.name == b"VP8X" => strip_extended(header, list),
        _ => strip_simple(whole_list),
    }
}

pub fn refuse_private(input: &[u8]) -> Result<()> {
    let mut file = Reader::new(input);
    let mut list = Reader::new(Chunk::read(&mut file)?.ok_or(ImageError::CutShort)?.body);
    let _webp = list.take(4)?;
    while let Some(chunk) = Chunk::read(&mut list)? {
        if &chunk.name != b"ANMF" {
            refuse_private_chunk(chunk)?;
            continue;
        }
        let mut frame = Reader::new(chunk.body);
        let _position_size_and_timing = frame.take(16)?;
        while let Some(chunk) = Chunk::read(&mut frame)? {
            refuse_private_chunk(chunk)?;
        }
    }
    private::check_trailer(file.rest())
}

fn refuse_private_chunk(chunk: Chunk) -> Result<()> {
    match &chunk.name {
        b"VP8X" | b"ICCP" | b"ANIM" | b"ALPH" | b"VP8 " | b"VP8L" => Ok(()),
        b"EXIF" => private::check_exif(chunk.body),
        b"XMP " => Err(private::XMP),
        _ => Err(private::OTHER),
    }
}

/// Without the extended header, viewers read the bitstream and nothing else.
fn strip_simple(list: Reader) -> Result<Image> {
    let picture = Picture::find(list)?;
    let size = picture.size()?.check(MAX_BUFFERED_PIXELS)?;
    let mut out = Vec::new();
    picture.write(&mut out);
    Ok(Image::new(riff(&[], &out), Format::WebP, size, 1, Hints::default()))
}

fn strip_extended(header: Chunk, list: Reader) -> Result<Image> {
    let mut header = Reader::new(header.body);
    let [announced, _, _, _] = header.array()?;
    let size_fields = header.take(6)?;
    let size = read_size(size_fields)?.check(MAX_BUFFERED_PIXELS)?;
    let hints = find(list, b"EXIF")?.map(|exif| Hints::read(exif.body)).unwrap_or_default();

    let mut flags = announced & (flag::ANIMATION | flag::ALPHA);
    let mut frames = 1;
    let mut out = Vec::new();
    if let Some(profile) = find(list, b"ICCP")? {
        flags |= flag::PROFILE;
        profile.write(&mut out);
    }
    if flags & flag::ANIMATION != 0 {
        frames = copy_animation(list, size, &mut out)?;
    } else {
        let picture = Picture::find(list)?.with_size(size)?;
        if picture.has_alpha_chunk() {
            flags |= flag::ALPHA;
        } else if picture.is_lossy() {
            flags &= !flag::ALPHA;
        }
        picture.write(&mut out);
    }
    if let Some(block) = hints.to_exif() {
        flags |= flag::EXIF;
        Chunk::new(b"EXIF", &block).write(&mut out);
    }

    let mut header = Vec::new();
    Chunk::new(b"VP8X", &[&[flags, 0, 0, 0], size_fields].concat()).write(&mut header);
    Ok(Image::new(riff(&header, &out), Format::WebP, size, frames, hints))
}

/// Returns the number of frames.
fn copy_animation(mut list: Reader, canvas: Size, out: &mut Vec<u8>) -> Result<u32> {
    let settings = find(list, b"ANIM")?.and_then(|settings| settings.body.get(..6));
    let settings = settings.ok_or_else(|| ImageError::damaged("its animation has no header"))?;
    Chunk::new(b"ANIM", settings).write(out);

    let mut frames = 0_u32;
    while let Some(chunk) = Chunk::read(&mut list)? {
        if &chunk.name == b"ANMF" {
            frames = frames.saturating_add(1);
            canvas.check_frames(frames)?;
            Chunk::new(b"ANMF", &strip_frame(chunk.body)?).write(out);
        }
    }
    Ok(frames)
}

/// A frame holds a list of chunks of its own, and so can hold metadata too.
fn strip_frame(body: &[u8]) -> Result<Vec<u8>> {
    let mut frame = Reader::new(body);
    let (position, size, timing) = (frame.take(6)?, frame.take(6)?, frame.take(4)?);
    let mut out = [position, size, timing].concat();
    Picture::find(frame)?.with_size(read_size(size)?)?.write(&mut out);
    Ok(out)
}

fn read_size(fields: &[u8]) -> Result<Size> {
    let mut fields = Reader::new(fields);
    let mut side = || fields.u24_le().map(|stored| stored.saturating_add(1));
    Ok(Size::new(side()?, side()?))
}

fn find<'a>(mut list: Reader<'a>, name: &[u8; 4]) -> Result<Option<Chunk<'a>>> {
    while let Some(chunk) = Chunk::read(&mut list)? {
        if &chunk.name == name {
            return Ok(Some(chunk));
        }
    }
    Ok(None)
}

fn riff(header: &[u8], chunks: &[u8]) -> Vec<u8> {
    let length = [b"WEBP", header, chunks].iter().map(|part| part.len()).sum::<usize>() as u32;
    [b"RIFF", &length.to_le_bytes()[..], b"WEBP", header, chunks].concat()
}

/// Decodes every frame.
pub fn check(file: &[u8]) -> Result<()> {
    decode(file).map_err(ImageError::damaged)
}

fn decode(file: &[u8]) -> Result<(), DecodingError> {
    let mut options = WebPDecodeOptions::default();
    options.lossy_upsampling = UpsamplingMethod::Simple;
    let decoder = WebPDecoder::new_with_options(Cursor::new(file), options)?;
    let (width, height) = decoder.dimensions();
    let _room = room::wait_for(Size::new(width, height));
    decode_frames(decoder)
}

fn decode_frames(mut decoder: WebPDecoder<Cursor<&[u8]>>) -> Result<(), DecodingError> {
    let mut pixels = vec![0; decoder.output_buffer_size().ok_or(DecodingError::ImageTooLarge)?];
    if decoder.is_animated() {
        (0..decoder.num_frames()).try_for_each(|_| decoder.read_frame(&mut pixels).map(drop))
    } else {
        decoder.read_image(&mut pixels)
    }
}
