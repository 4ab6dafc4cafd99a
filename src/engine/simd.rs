//! Branch-free loops that the compiler vectorizes inside a `multiversion` function.

/// Sums the products in sixteen fixed lanes, so that every instruction set rounds alike.
#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += left[lane] * right[lane];
        }
    }
    let rest: f64 = left_rest
        .iter()
        .zip(right_rest)
        .map(|(left, right)| left * right)
        .sum();
    lanes.iter().sum::<f64>() + rest
}

/// Updates each target from the source beside it.
#[inline(always)]
pub fn update(targets: &mut [f64], sources: &[f64], change: impl Fn(f64, f64) -> f64) {
    for (target, &source) in targets.iter_mut().zip(sources) {
        *target = change(*target, source);
    }
}

/// exp(x) for x ≤ 0, to about 1e-14. It stops falling at -100, since products of smaller values
/// become subnormal and stall the factorizations.
#[inline(always)]
pub fn decay(x: f64) -> f64 {
    // Adding 1.5 · 2⁵² rounds to an integer, which then sits in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    const INVERSE_FACTORIALS: [f64; 12] = {
        let (mut terms, mut order) = ([1.0; 12], 1);
        while order < 12 {
            terms[order] = terms[order - 1] / order as f64;
            order += 1;
        }
        terms
    };
    let x = if x > -100.0 { x } else { -100.0 };
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * std::f64::consts::LN_2;
    let (c, square) = (INVERSE_FACTORIALS, rest * rest);
    let even = c[0]
        + square * (c[2] + square * (c[4] + square * (c[6] + square * (c[8] + square * c[10]))));
    let odd = c[1]
        + square * (c[3] + square * (c[5] + square * (c[7] + square * (c[9] + square * c[11]))));
    (even + rest * odd) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

#[test]
fn decay_matches_exp() {
    for x in (0..10_000).map(|step| -0.009_973 * f64::from(step)) {
        assert!((decay(x) / x.exp() - 1.0).abs() < 3e-14, "x = {x}");
    }
}
