//! Checks that every scan of a progressive JPEG covers every block (ITU T.81, annex G).
//!
//! zune-jpeg cannot: even in strict mode, it reads zeros when a progressive scan stops early.
//! Following the codes needs no coefficient's value, only whether it is zero. So a block takes
//! one `u64` here, against the 128 bytes that it takes in a decoder.

mod bits;
mod tables;

use super::header::{Component, Frame, Scan};
use super::segment::{Segment, marker};
use crate::reader::Reader;
use crate::{ImageError, Result};
use bits::Bits;
use tables::{Code, Tables};

pub fn check(frame: &Frame, mut file: Reader) -> Result<()> {
    let mut tables = Tables::default();
    // For each block of each component, a bit for each coefficient that is not zero.
    let mut planes: Vec<_> = frame.components.iter().map(|one| vec![0; frame.blocks(one)]).collect();
    while let Some(segment) = Segment::read(&mut file)? {
        if segment.marker != marker::SCAN {
            tables.update(&segment)?;
            continue;
        }
        let scan = Scan::read(&segment, frame)?;
        for (component, _) in &scan.components {
            tables.require_quantization(component.quantization)?;
        }
        let bits = Bits::new(segment.coded);
        match (scan.components.as_slice(), scan.band) {
            (_, DC) => walk_dc(frame, &scan, &tables, bits)?,
            ([(component, selector)], band) if band & DC == 0 => {
                let plane = planes.get_mut(component.index).map_or(&mut [][..], Vec::as_mut_slice);
                walk_ac(plane, &scan, &tables.ac_code(*selector)?, &tables, bits)?;
            }
            _ => return Err(ImageError::damaged("a scan mixes what must be apart")),
        }
    }
    Ok(())
}

/// The first coefficient of a block: its average.
const DC: u64 = 1;

fn walk_dc(frame: &Frame, scan: &Scan, tables: &Tables, mut bits: Bits) -> Result<()> {
    // A scan of several components takes a few blocks from each in turn.
    let (units, blocks_in_unit): (_, fn(&Component) -> usize) = match scan.components.as_slice() {
        [(only, _)] => (frame.blocks(only), |_| 1),
        _ => (frame.interleaved_units(), Component::blocks_in_unit),
    };
    let mut turns = Vec::new();
    for (component, selector) in &scan.components {
        let code = if scan.refines { None } else { Some(tables.dc_code(*selector)?) };
        turns.push((blocks_in_unit(component), code));
    }
    for unit in 0..units {
        restart_if_due(unit, tables, &mut bits)?;
        for (blocks, code) in &turns {
            for _ in 0..*blocks {
                let length = code.as_ref().map_or(Ok(1), |code| code.read(&mut bits))?;
                bits.skip(length)?;
            }
        }
    }
    Ok(())
}

fn walk_ac(plane: &mut [u64], scan: &Scan, code: &Code, tables: &Tables, mut bits: Bits) -> Result<()> {
    // How many more blocks have no new coefficient.
    let mut quiet = 0_u32;
    for (unit, nonzero) in plane.iter_mut().enumerate() {
        if restart_if_due(unit, tables, &mut bits)? {
            quiet = 0;
        }
        // Each of these takes one correcting bit when the scan passes over it.
        let known = if scan.refines { *nonzero } else { 0 };
        let mut ahead = scan.band;
        while quiet == 0 && ahead != 0 {
            let symbol = code.read(&mut bits)?;
            let (zeros, length) = (symbol >> 4, symbol & 0x0F);
            if length == 0 && zeros < 15 {
                quiet = 1 << zeros | bits.take(zeros)?;
                break;
            }
            let target = nth_lowest_bit(ahead & !known, zeros);
            if length > 0 {
                if target == 0 {
                    return Err(ImageError::damaged("a scan runs past the end of a block"));
                }
                *nonzero |= target;
            }
            let passed = ahead & (target | target.wrapping_sub(1));
            bits.skip(length.saturating_add((passed & known).count_ones()))?;
            ahead &= !passed;
        }
        bits.skip((ahead & known).count_ones())?;
        quiet = quiet.saturating_sub(1);
    }
    Ok(())
}

/// Counts from 0, and gives 0 if there are too few.
fn nth_lowest_bit(bits: u64, n: u32) -> u64 {
    let remaining = (0..n).fold(bits, |bits, _| bits & bits.wrapping_sub(1));
    remaining & remaining.wrapping_neg()
}

fn restart_if_due(unit: usize, tables: &Tables, bits: &mut Bits) -> Result<bool> {
    match tables.restart_interval {
        Some(interval) if unit > 0 && unit % interval == 0 => {
            bits.restart((unit / interval).saturating_sub(1)).map(|()| true)
        }
        _ => Ok(false),
    }
}
