//! All of the engine's randomness, as a function of the seed and the number of trials.

use std::f64::consts::TAU;

use rand::{SeedableRng, rngs::ChaCha8Rng};

pub type Generator = ChaCha8Rng;

/// The generator for the `ordinal`th trial of a study.
pub fn generator(seed: u64, ordinal: u64) -> Generator {
    let mut generator = Generator::seed_from_u64(seed);
    generator.set_stream(ordinal);
    generator
}

/// One coordinate of a scrambled Sobol sequence, in (0, 1).
pub fn sobol(seed: u64, index: u64, dimension: usize) -> f64 {
    // The tables hold 2¹⁶ points of 256 dimensions. Beyond either, another scramble takes over.
    let block = (index >> 16) << 32 | (dimension >> 8) as u64;
    let scramble = (seed ^ block.wrapping_mul(0x9E37_79B9_7F4A_7C15))
        .wrapping_mul(0xBF58_476D_1CE4_E5B9)
        >> 32;
    let sample = sobol_burley::sample(
        index as u32 & 0xFFFF,
        dimension as u32 & 0xFF,
        scramble as u32,
    );
    f64::from(sample).max(1e-8)
}

/// One coordinate of an evenly spread normal sample. Draws come in mirrored pairs, so their mean is zero.
pub fn normal(seed: u64, draw: usize, dimension: usize) -> f64 {
    let uniform = |dimension| sobol(seed, draw as u64 / 2, dimension);
    let (radius, angle) = (
        (-2.0 * uniform(dimension & !1).ln()).sqrt(),
        TAU * uniform(dimension | 1),
    );
    let value = radius
        * if dimension.is_multiple_of(2) {
            angle.cos()
        } else {
            angle.sin()
        };
    if draw.is_multiple_of(2) {
        value
    } else {
        -value
    }
}
