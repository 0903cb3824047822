//! Flaws that real files have, and that viewers forgive.

use blobtend_images::prepare;

use crate::edit::*;
use crate::fixtures::fixture;

#[track_caller]
fn assert_mended(odd: &[u8], clean: &[u8]) {
    assert!(prepare(odd).unwrap().bytes == clean);
}

#[test]
fn padding_between_jpeg_segments_is_dropped() {
    let clean = fixture("baseline.jpg");
    for padding in [&b"\0\0\0"[..], b"\xFF\xFF", b"junk", b"\xFF\0", b"\xFF\x01"] {
        assert_mended(&insert(&clean, position(&clean, b"\xFF\xC0"), padding), &clean);
    }
    assert_mended(&insert(&clean, clean.len() - 2, b"\xFF\xFF"), &clean);
}

#[test]
fn spare_bytes_or_a_spare_restart_after_the_last_scan_are_accepted() {
    for name in ["baseline.jpg", "progressive.jpg", "restarts.jpg", "progressive-restarts.jpg"] {
        let file = fixture(name);
        for spare in [&[0; 1][..], &[0; 100], b"\xFF\xD5"] {
            let outcome = prepare(&insert(&file, file.len() - 2, spare));
            assert!(outcome.is_ok(), "{name} with {spare:?}: {outcome:?}");
        }
    }
}

#[test]
fn a_baseline_scan_with_zeros_for_its_spectral_range_is_accepted() {
    let file = fixture("baseline.jpg");
    prepare(&overwrite(&file, position(&file, JPEG_SCAN) + 11, &[0, 0, 0])).unwrap();
}

#[test]
fn a_webcam_frame_that_relies_on_the_standard_tables_is_accepted() {
    let file = fixture("baseline.jpg");
    prepare(&[&file[..position(&file, b"\xFF\xC4")], &file[position(&file, JPEG_SCAN)..]].concat()).unwrap();
}

#[test]
fn broken_exif_is_dropped() {
    let clean = fixture("baseline.jpg");
    for exif in [&b""[..], b"MM\0*\xFF\xFF\xFF\xFF", b"II*\0\x08\0\0\0\xFF\xFFshort", b"not TIFF"] {
        assert_mended(&insert(&clean, 2, &jpeg_segment(0xE1, &[b"Exif\0\0", exif].concat())), &clean);
    }
}

#[test]
fn a_broken_jpeg_profile_is_accepted() {
    for body in [&b"ICC_PROFILE\0"[..], b"ICC_PROFILE\0\x03\x02junk"] {
        prepare(&insert(&fixture("baseline.jpg"), 2, &jpeg_segment(0xE2, body))).unwrap();
    }
}

#[test]
fn an_optional_png_chunk_with_a_bad_checksum_is_dropped() {
    let clean = fixture("rgba.png");
    for name in [b"tEXt", b"gAMA"] {
        let chunk = overwrite(&png_chunk(name, &[1; 4]), 12, &[0; 4]);
        assert_mended(&png_with(&clean, &chunk, b"IDAT"), &clean);
    }
}

#[test]
fn a_png_with_a_needless_transparency_chunk_is_accepted() {
    prepare(&png_with(&fixture("rgba.png"), &png_chunk(b"tRNS", &[0; 6]), b"IDAT")).unwrap();
}

#[test]
fn a_webp_that_announces_metadata_it_lacks_is_mended() {
    let clean = fixture("alpha.webp");
    assert_mended(&overwrite(&clean, 20, &[0x3C]), &clean);
}

#[test]
fn a_gif_without_a_trailer_gets_one() {
    let clean = fixture("animated.gif");
    assert_mended(&clean[..clean.len() - 1], &clean);
}

#[test]
fn a_gif_canvas_grows_to_fit_the_first_frame() {
    let image = prepare(&overwrite(&fixture("still.gif"), 6, &[0; 4])).unwrap();
    assert_eq!((image.width, image.height), (48, 32));
}
