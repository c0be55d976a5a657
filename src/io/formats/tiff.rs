//! TIFF stacks, a page to a frame.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;

use super::OnFrame;
use crate::io::Fallible;

/// Hands over each page's brightness, which for a colour is the sum of its parts.
pub(in crate::io) fn frames(path: &Path, visit: OnFrame) -> Fallible {
    let mut decoder = Decoder::new(BufReader::new(File::open(path)?))?;
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    // Past 4 GB, ImageJ lists only the first page.
    if description.starts_with("ImageJ")
        && description.contains("\nimages=")
        && !decoder.more_images()
    {
        return Err(
            "it is an ImageJ stack that lists only its first frame; save it as BigTIFF".into()
        );
    }
    if description.starts_with("ImageJ")
        && description.contains("\nchannels=")
        && description.contains("\nframes=")
    {
        return Err("it is an ImageJ stack of several channels, whose pages are not all frames; save one channel".into());
    }
    let (mut buffer, mut values) = (DecodingResult::U8(Vec::new()), Vec::new());
    loop {
        let (width, height) = decoder.dimensions()?;
        let (colours, samples) = match decoder.colortype()? {
            ColorType::Gray(8 | 16 | 32 | 64) => (1, 1),
            ColorType::GrayA(8 | 16) => (1, 2),
            ColorType::RGB(8 | 16 | 32) => (3, 3),
            ColorType::RGBA(8 | 16 | 32) => (3, 4),
            other => {
                return Err(
                    format!("its pixels are {other:?}; save them as 8 or 16 bits of grey").into()
                );
            }
        };
        let is_planar = decoder.read_image_to_buffer(&mut buffer)?.planes > 1;
        let pixels = width as usize * height as usize;
        let (stride, gap) = if is_planar { (1, pixels) } else { (samples, 1) };
        macro_rules! brightness {
            ($($kind:ident)+) => {
                match &buffer {
                    $(DecodingResult::$kind(all) if all.len() >= pixels * samples => {
                        let of = |pixel: usize| (0..colours).map(|colour| f64::from(all[pixel * stride + colour * gap])).sum::<f64>();
                        values.extend((0..pixels).map(of));
                    })+
                    _ => return Err("its pixels cannot be read; save them as 8 or 16 bits of grey".into()),
                }
            };
        }
        values.clear();
        brightness!(U8 U16 U32 I8 I16 I32 F32 F64);
        visit([height as usize, width as usize], &values)?;
        if !decoder.more_images() {
            return Ok(());
        }
        decoder.next_image()?;
    }
}
