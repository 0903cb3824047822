//! Checking and stripping. An input is a file.

#![no_main]

use blobtend_images::{Format, MAX_FRAMES, MAX_PIXELS, check_as_it_lies, prepare, sniff};

libfuzzer_sys::fuzz_target!(
    // libFuzzer's hook would abort even on a decoder's panic, which `prepare` turns into a refusal.
    init: drop(std::panic::take_hook()),
    |input: &[u8]| {
        check(input);
        if sniff(input) == Some(Format::Png) {
            let mended = with_true_checksums(input);
            if mended != input {
                check(&mended);
            }
        }
    }
);

fn check(input: &[u8]) {
    let Ok(image) = prepare(input) else { return };
    assert_eq!(sniff(&image.bytes), Some(image.format));
    assert!((1..=MAX_PIXELS).contains(&(u64::from(image.width) * u64::from(image.height))));
    assert!((1..=MAX_FRAMES).contains(&image.frames));

    // Nothing private is left, and stripping again changes nothing.
    assert_eq!(check_as_it_lies(&image.bytes).as_ref(), Ok(&image));

    let with_a_secret = [&image.bytes[..], b"52.52N 13.40E"].concat();
    assert_eq!(prepare(&with_a_secret).as_ref(), Ok(&image));
}

/// Otherwise next to every change to a PNG would be refused for its checksum alone.
fn with_true_checksums(png: &[u8]) -> Vec<u8> {
    let mut mended = png.to_vec();
    let mut rest = mended.get_mut(8..).unwrap_or_default();
    while let Some((length, after)) = rest.split_first_chunk_mut()
        && let Some((chunk, after)) = after.split_at_mut_checked(4 + u32::from_be_bytes(*length) as usize)
        && let Some((checksum, after)) = after.split_first_chunk_mut()
    {
        *checksum = crc32fast::hash(chunk).to_be_bytes();
        rest = after;
    }
    mended
}
