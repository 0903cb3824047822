//! Each limit refuses what is over it, from headers alone.

use blobtend_images::{
    ImageError, MAX_ANIMATION_PIXELS, MAX_BUFFERED_PIXELS, MAX_BYTES, MAX_FRAMES, MAX_PIXELS, MAX_SIDE,
    prepare,
};

use crate::edit::*;
use crate::fixtures::fixture;

#[test]
fn a_tiny_file_that_claims_too_many_pixels_is_refused() {
    let refusal = ImageError::TooManyPixels { width: 30_000, height: 30_000, limit: MAX_PIXELS };
    let gif = fixture("still.gif");
    for file in [
        png_claiming(&fixture("rgba.png"), 30_000, 30_000),
        jpeg_claiming(&fixture("baseline.jpg"), 30_000, 30_000),
        gif_of(30_000, 30_000, 1),
        overwrite(&gif, position(&gif, b",\0\0\0\0") + 5, &30_000_u16.to_le_bytes().repeat(2)),
    ] {
        assert_eq!(prepare(&file), Err(refusal.clone()));
    }
    assert_eq!(
        refusal.to_string(),
        "the image is 30000 x 30000 pixels, over the limit of 250 megapixels; scale it down"
    );
}

#[test]
fn images_that_are_decoded_whole_have_a_lower_limit() {
    let refusal = ImageError::TooManyPixels { width: 9_000, height: 9_000, limit: MAX_BUFFERED_PIXELS };
    let jpeg = jpeg_claiming(&fixture("baseline.jpg"), 9_000, 9_000);
    for file in [
        [&jpeg[..jpeg.len() - 2], &jpeg[position(&jpeg, JPEG_SCAN)..]].concat(),
        overwrite(&fixture("lossy.webp"), 26, &9_000_u16.to_le_bytes().repeat(2)),
        overwrite(&fixture("alpha.webp"), 24, &8_999_u32.to_le_bytes()[..3].repeat(2)),
    ] {
        assert_eq!(prepare(&file), Err(refusal.clone()));
    }
}

#[test]
fn a_webp_frame_cannot_hide_a_large_bitstream_behind_a_small_header() {
    let file = fixture("animated.webp");
    let hidden = overwrite(&file, position(&file, b"\x9D\x01\x2A") + 3, &[0xFF, 0x3F, 0xFF, 0x3F]);
    assert!(prepare(&hidden).unwrap_err().to_string().contains("disagree about its size"));
}

#[test]
fn a_200_megapixel_photo_passes() {
    let (width, height) = (16_320_u16, 12_240_u16);
    // With one code in each table, a flat grey block takes two zero bits.
    let one_code = |table: u8| jpeg_segment(0xC4, &[&[table, 1][..], &[0; 16]].concat());
    let file = [
        b"\xFF\xD8".to_vec(),
        jpeg_segment(0xDB, &[&[0][..], &[1; 64]].concat()),
        jpeg_segment(
            0xC0,
            &[&[8][..], &height.to_be_bytes(), &width.to_be_bytes(), &[1, 1, 0x11, 0]].concat(),
        ),
        one_code(0x00),
        one_code(0x10),
        jpeg_segment(0xDA, &[1, 1, 0, 0, 63, 0]),
        vec![0; usize::from(width) * usize::from(height) / 64 / 4],
        JPEG_END.to_vec(),
    ];
    let image = prepare(&file.concat()).unwrap();
    assert_eq!((image.width, image.height), (16_320, 12_240));
}

#[test]
fn one_endless_row_is_refused() {
    assert_eq!(
        prepare(&png_claiming(&fixture("rgba.png"), 200_000_000, 1)),
        Err(ImageError::SideTooLong { width: 200_000_000, height: 1, limit: MAX_SIDE })
    );
}

#[test]
fn an_image_without_area_is_refused() {
    assert!(prepare(&png_claiming(&fixture("rgba.png"), 0, 32)).is_err());
    assert!(prepare(&jpeg_claiming(&fixture("baseline.jpg"), 48, 0)).is_err());
}

#[test]
fn a_file_may_reach_the_byte_limit_but_not_pass_it() {
    let photo = fixture("baseline.jpg");
    let mut file = vec![0; MAX_BYTES + 1];
    file[..photo.len()].copy_from_slice(&photo);
    assert!(prepare(&file[..MAX_BYTES]).unwrap().bytes == photo);
    assert_eq!(prepare(&file), Err(ImageError::TooManyBytes { limit: MAX_BYTES }));
}

#[test]
fn an_animation_may_reach_the_frame_limit_but_not_pass_it() {
    assert_eq!(prepare(&gif_of(1, 1, MAX_FRAMES)).unwrap().frames, MAX_FRAMES);

    let too_many = MAX_FRAMES + 1;
    let webp = fixture("animated.webp");
    let last_frame = &webp[positions(&webp, b"ANMF").pop().unwrap()..];
    for file in [
        gif_of(1, 1, too_many),
        png_altered(&fixture("animated.png"), b"acTL", |body| overwrite(body, 0, &too_many.to_be_bytes())),
        webp_chunk(b"RIFF", &[&webp[8..], &last_frame.repeat(too_many as usize - 3)].concat()),
    ] {
        assert_eq!(prepare(&file), Err(ImageError::TooManyFrames { limit: MAX_FRAMES }));
    }
}

#[test]
fn the_frames_of_an_animation_share_one_pixel_limit() {
    let refusal = Err(ImageError::AnimationTooLarge { limit: MAX_ANIMATION_PIXELS });
    assert!(prepare(&gif_of(1_000, 1_000, 500)).is_ok());
    assert_eq!(prepare(&gif_of(1_000, 1_000, 501)), refusal);
    assert_eq!(prepare(&png_claiming(&fixture("animated.png"), 15_000, 15_000)), refusal);
}

#[test]
fn a_jpeg_with_endless_scans_is_refused() {
    let file = fixture("progressive.jpg");
    let last_scan = &file[positions(&file, JPEG_SCAN).pop().unwrap()..file.len() - 2];
    let refusal = prepare(&insert(&file, file.len() - 2, &last_scan.repeat(100))).unwrap_err();
    assert!(refusal.to_string().contains("more than 64 scans"));
}

#[test]
fn a_zlib_bomb_in_a_png_profile_or_text_is_dropped() {
    let clean = fixture("rgba.png");
    let bomb = [b"name\0\0".to_vec(), fdeflate::compress_to_vec(&vec![0; 9 << 20])].concat();
    for name in [b"iCCP", b"zTXt"] {
        assert!(prepare(&png_with(&clean, &png_chunk(name, &bomb), b"IDAT")).unwrap().bytes == clean);
    }
}
