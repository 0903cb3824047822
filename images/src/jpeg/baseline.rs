//! Checks a baseline JPEG by decoding it.

use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use crate::{ImageError, MAX_SIDE, Result};

/// Reads every coefficient, but builds only one pixel from each block of 64.
pub fn check(file: &[u8]) -> Result<()> {
    let options = DecoderOptions::default()
        // A lenient decoder paints the missing part of an image grey and reports success.
        .set_strict_mode(true)
        .set_max_width(MAX_SIDE as usize)
        .set_max_height(MAX_SIDE as usize);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(refusal)?;
    // No conversion is the cheapest. Asking for grey makes the decoder misread 4:4:0 images.
    if let Some(stored) = decoder.input_colorspace() {
        decoder.set_options(options.jpeg_set_out_colorspace(stored));
    }
    let length = decoder.scaled_output_buffer_size(JpegScale::Eighth).unwrap_or(0);
    decoder.decode_scaled_into(JpegScale::Eighth, &mut vec![0; length]).map_err(refusal)
}

fn refusal(error: DecodeErrors) -> ImageError {
    if error.is_recoverable_eof() { ImageError::CutShort } else { ImageError::damaged(error) }
}
