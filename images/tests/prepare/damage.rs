//! A file that does not decode to its end is refused, and no file causes a panic.

use blobtend_images::{Format, ImageError, prepare};

use crate::edit::*;
use crate::fixtures::{all_fixtures, fixture};
use crate::viewer::view;

#[test]
fn a_file_cut_at_any_length_is_refused_as_cut_short() {
    for (name, file) in all_fixtures() {
        let whole = prepare(&file).unwrap();
        for length in 12..file.len() {
            match prepare(&file[..length]) {
                Err(error) => assert_eq!(error, ImageError::CutShort, "{name} at {length}"),
                // A GIF cut exactly between frames is a shorter GIF without a trailer.
                Ok(image) if image.format == Format::Gif => {
                    let frames = view(&name, &image.bytes).frames;
                    assert!(view(&name, &file).frames.starts_with(&frames), "{name} at {length}");
                }
                Ok(image) => assert_eq!(image, whole, "{name} at {length}: only a trailer may be lost"),
            }
        }
    }
}

#[test]
fn a_cut_jpeg_is_refused_even_with_an_end_marker_after_the_cut() {
    for (name, file) in all_fixtures().iter().filter(|(name, _)| name.ends_with(".jpg")) {
        for length in position(file, JPEG_SCAN)..position(file, JPEG_END) {
            assert!(prepare(&[&file[..length], JPEG_END].concat()).is_err(), "{name} at {length}");
        }
    }
}

#[test]
fn a_jpeg_that_lost_a_stretch_between_restarts_is_refused() {
    for name in ["restarts.jpg", "progressive-restarts.jpg"] {
        let file = fixture(name);
        let (from, to) = (position(&file, b"\xFF\xD0"), position(&file, b"\xFF\xD1"));
        assert!(prepare(&[&file[..from], &file[to..]].concat()).is_err(), "{name}");
    }
}

#[test]
fn a_progressive_jpeg_without_one_of_its_tables_is_refused() {
    let file = fixture("progressive.jpg");
    for table in [b"\xFF\xC4", b"\xFF\xDB"] {
        let turned_into_comment = overwrite(&file, position(&file, table), b"\xFF\xFE");
        assert!(prepare(&turned_into_comment).unwrap_err().to_string().contains("table that is missing"));
    }
}

#[test]
fn a_jpeg_with_fewer_rows_than_it_claims_is_refused() {
    for name in ["baseline.jpg", "progressive.jpg", "restarts.jpg", "cmyk.jpg"] {
        assert!(prepare(&jpeg_claiming(&fixture(name), 48, 64)).is_err(), "{name}");
    }
}

#[test]
fn a_png_whose_last_frame_lacks_pixels_is_refused() {
    for (name, chunk) in [
        ("rgba.png", b"IDAT"),
        ("interlaced.png", b"IDAT"),
        ("animated.png", b"fdAT"),
        ("animated-with-poster.png", b"fdAT"),
    ] {
        let halved = png_altered(&fixture(name), chunk, |body| body[..body.len() / 2].to_vec());
        assert!(prepare(&halved).is_err(), "{name}");
    }
}

#[test]
fn a_png_with_a_bad_checksum_on_its_pixels_is_refused() {
    for name in ["rgba.png", "animated.png"] {
        let file = fixture(name);
        let corrupt = overwrite(&file, position(&file, b"IEND") - 8, &[0; 4]);
        assert!(matches!(prepare(&corrupt), Err(ImageError::Damaged { .. })), "{name}");
    }
}

#[test]
fn an_animated_png_must_have_the_frames_it_promises() {
    for promised in [0, 2, 4] {
        let file = png_altered(&fixture("animated.png"), b"acTL", |body| overwrite(body, 3, &[promised]));
        assert!(prepare(&file).is_err(), "{promised}");
    }
}

#[test]
fn a_webp_whose_pixels_stop_early_is_refused() {
    for (name, chunk) in [("lossy.webp", b"VP8 "), ("lossless.webp", b"VP8L"), ("alpha.webp", b"ALPH")] {
        let cut = webp_altered(&fixture(name), chunk, |body| body[..body.len() * 3 / 4].to_vec());
        assert!(prepare(&cut).is_err(), "{name}");
    }
}

#[test]
fn a_webp_whose_last_frame_lacks_pixels_is_refused() {
    let cut = webp_altered(&fixture("animated-lossless.webp"), b"ANMF", |frame| {
        [&frame[..16], &webp_chunk(b"VP8L", &frame[24..frame.len() / 2])].concat()
    });
    assert!(matches!(prepare(&cut), Err(ImageError::Damaged { .. })));
}

#[test]
fn a_gif_whose_last_frame_lacks_pixels_is_refused() {
    let file = gif_of(2, 2, 3);
    let last_frame = positions(&file, b",\0\0\0\0").pop().unwrap();
    assert_eq!(prepare(&overwrite(&file, last_frame + 7, &[2])), Err(ImageError::CutShort));
}

#[test]
fn a_mutated_file_is_refused_or_prepared_for_good() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, file) in all_fixtures() {
        for round in 0..300 {
            let mutant = mutate(&file, &mut random);
            if let Ok(image) = prepare(&mutant) {
                assert_eq!(prepare(&image.bytes), Ok(image), "{name}, round {round}");
            }
        }
    }
}

fn mutate(file: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut mutant = file.to_vec();
    for _ in 0..random.u8(1..=3) {
        let at = random.usize(..mutant.len());
        match random.u8(..5) {
            0 => mutant[at] = 0,
            1 => mutant[at] = 0xFF,
            2 => mutant.insert(at, random.u8(..)),
            3 => drop(mutant.remove(at)),
            _ => mutant[at] ^= 1 << random.u8(..8),
        }
    }
    mutant
}
