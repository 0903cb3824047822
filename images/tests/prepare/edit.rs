//! Small tools to build and alter files, which share no code with the crate.

pub const JPEG_SCAN: &[u8] = b"\xFF\xDA";
pub const JPEG_END: &[u8] = b"\xFF\xD9";

pub fn positions(file: &[u8], pattern: &[u8]) -> Vec<usize> {
    memchr::memmem::find_iter(file, pattern).collect()
}

pub fn position(file: &[u8], pattern: &[u8]) -> usize {
    positions(file, pattern)[0]
}

pub fn contains(file: &[u8], pattern: &[u8]) -> bool {
    !positions(file, pattern).is_empty()
}

pub fn insert(file: &[u8], at: usize, extra: &[u8]) -> Vec<u8> {
    [&file[..at], extra, &file[at..]].concat()
}

pub fn overwrite(file: &[u8], at: usize, new: &[u8]) -> Vec<u8> {
    [&file[..at], new, &file[at + new.len()..]].concat()
}

pub fn jpeg_segment(marker: u8, body: &[u8]) -> Vec<u8> {
    [&[0xFF, marker][..], &(body.len() as u16 + 2).to_be_bytes(), body].concat()
}

pub fn jpeg_claiming(file: &[u8], width: u16, height: u16) -> Vec<u8> {
    let header = [positions(file, b"\xFF\xC0"), positions(file, b"\xFF\xC2")].concat()[0];
    overwrite(file, header + 5, &[height.to_be_bytes(), width.to_be_bytes()].concat())
}

pub fn png_chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    let checked = [name, body].concat();
    [&(body.len() as u32).to_be_bytes()[..], &checked, &crc32fast::hash(&checked).to_be_bytes()].concat()
}

/// Puts `chunk` in front of the first chunk called `before`.
pub fn png_with(file: &[u8], chunk: &[u8], before: &[u8; 4]) -> Vec<u8> {
    insert(file, position(file, before) - 4, chunk)
}

/// Changes the body of the last chunk called `name`, and mends its length and checksum.
pub fn png_altered(file: &[u8], name: &[u8; 4], alter: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let at = positions(file, name).pop().unwrap();
    let length = u32::from_be_bytes(file[at - 4..at].try_into().unwrap()) as usize;
    let (body, rest) = file[at + 4..].split_at(length);
    [&file[..at - 4], &png_chunk(name, &alter(body)), &rest[4..]].concat()
}

pub fn png_claiming(file: &[u8], width: u32, height: u32) -> Vec<u8> {
    png_altered(file, b"IHDR", |body| {
        overwrite(body, 0, &[width.to_be_bytes(), height.to_be_bytes()].concat())
    })
}

pub fn webp_chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_le_bytes(), body, &vec![0; body.len() % 2]].concat()
}

/// Changes the body of the last chunk called `name`, and mends its length and the file's.
pub fn webp_altered(file: &[u8], name: &[u8; 4], alter: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let at = positions(file, name).pop().unwrap();
    let length = u32::from_le_bytes(file[at + 4..at + 8].try_into().unwrap()) as usize;
    let (body, rest) = file[at + 8..].split_at(length);
    webp_chunk(b"RIFF", &[&file[8..at], &webp_chunk(name, &alter(body)), &rest[length % 2..]].concat())
}

/// A GIF whose frames are each one pixel, whatever its canvas.
pub fn gif_of(width: u16, height: u16, frames: u32) -> Vec<u8> {
    let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[0; 6]).unwrap();
    for _ in 0..frames {
        encoder.write_frame(&gif::Frame::from_indexed_pixels(1, 1, [0], None)).unwrap();
    }
    encoder.into_inner().unwrap()
}
