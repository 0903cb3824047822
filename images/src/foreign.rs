//! Names the formats that people upload by mistake, so that a refusal can say what the file is.

use memchr::memmem;

use crate::ImageError;
use crate::format::has_magic;

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"II*\0", "TIFF or camera raw"),
    (b"MM\0*", "TIFF or camera raw"),
    (b"II+\0", "TIFF"),
    (b"MM\0+", "TIFF"),
    (b"%PDF-", "PDF"),
    (b"%!PS", "PostScript"),
    (b"8BPS", "Photoshop PSD"),
    (b"\xFF\x0A", "JPEG XL"),
    (b"\0\0\0\x0CJXL ", "JPEG XL"),
    (b"\0\0\0\x0CjP  ", "JPEG 2000"),
    (b"\0\0\x01\0", "ICO"),
    (b"PK\x03\x04", "a ZIP archive"),
    (b"\x1F\x8B", "a gzip archive"),
    (b"\x1A\x45\xDF\xA3", "WebM or Matroska video"),
];

/// Brands in an `ftyp` box. Files list several, so the specific come before the general.
const BRANDS: &[(&[&[u8]], &str)] = &[
    (&[b"avif", b"avis"], "AVIF"),
    (&[b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"], "HEIC"),
    (&[b"mif1", b"msf1"], "HEIF"),
    (&[b"crx "], "camera raw"),
    (&[b"qt  "], "QuickTime video"),
    (&[b"isom", b"mp41", b"mp42"], "MP4 video"),
];

/// HTML comes first, because a page may hold an inline SVG.
const TAGS: &[(&[&[u8]], &str)] = &[
    (&[b"<!doctype html", b"<html"], "HTML"),
    (&[b"<svg"], "SVG"),
    (&[b"<head", b"<body", b"<script", b"<div", b"<img"], "HTML"),
    (&[b"<?xml"], "XML"),
];

/// The refusal for a file in none of the accepted formats.
pub fn refusal(file: &[u8]) -> ImageError {
    let start = file.get(..4096).unwrap_or(file);
    media_container(start)
        .or_else(|| signature(start))
        .or_else(|| bitmap(start))
        .or_else(|| markup(start))
        .map_or(ImageError::NotAnImage, |name| ImageError::Unsupported { name })
}

fn media_container(start: &[u8]) -> Option<&'static str> {
    let brands = start.get(4..)?.strip_prefix(b"ftyp")?;
    first_mentioned(brands.get(..40).unwrap_or(brands), BRANDS)
}

fn signature(start: &[u8]) -> Option<&'static str> {
    SIGNATURES.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, name)| *name)
}

/// Text can start with "BM" too, but is not followed by the zeros of a reserved field.
fn bitmap(start: &[u8]) -> Option<&'static str> {
    (has_magic(start, 0, b"BM") && has_magic(start, 6, &[0; 4])).then_some("BMP")
}

fn markup(start: &[u8]) -> Option<&'static str> {
    let text = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(start);
    if !text.trim_ascii_start().starts_with(b"<") {
        return None;
    }
    first_mentioned(&text.to_ascii_lowercase(), TAGS)
}

fn first_mentioned(text: &[u8], table: &[(&[&[u8]], &'static str)]) -> Option<&'static str> {
    table
        .iter()
        .find(|(words, _)| words.iter().any(|word| memmem::find(text, word).is_some()))
        .map(|(_, name)| *name)
}
