//! Squared distances between the levels of a choice, from their descriptors.

use super::linalg::{Matrix, product, view};

/// Descriptors never tell the whole story, so this share of a distance is just for being another level.
const INDIVIDUALITY: f64 = 0.25;

/// Each descriptor is standardized, and the mean distance is 1, as it is without descriptors.
/// One more row and column stand for the centre of all the levels.
pub fn distances(rows: &[&[f64]]) -> Matrix {
    let levels = rows.len();
    let mut features = Matrix::from_fn(levels, rows[0].len(), |level, descriptor| {
        rows[level][descriptor]
    });
    for mut descriptor in features.column_iter_mut() {
        let is_constant = descriptor.min() == descriptor.max();
        // Squares of very large or very small numbers would overflow or vanish.
        descriptor /= descriptor.amax().max(f64::MIN_POSITIVE);
        descriptor.add_scalar_mut(-descriptor.mean());
        descriptor *= if is_constant {
            0.0
        } else {
            1.0 / descriptor.norm()
        };
    }
    let gram = product(view(&features), view(&features).transpose());
    let squares = Matrix::from_fn(levels, levels, |a, b| {
        (gram[(a, a)] + gram[(b, b)] - 2.0 * gram[(a, b)]).max(0.0)
    });
    let mean = squares.sum() / (levels * (levels - 1)).max(1) as f64;
    let distance = |a, b| {
        if mean > 0.0 {
            INDIVIDUALITY + (1.0 - INDIVIDUALITY) * squares[(a, b)] / mean
        } else {
            1.0
        }
    };
    let between = Matrix::from_fn(
        levels,
        levels,
        |a, b| if a == b { 0.0 } else { distance(a, b) },
    );
    let to_centre = between.row_mean().add_scalar(-0.5 * between.mean());
    Matrix::from_fn(levels + 1, levels + 1, |a, b| {
        match (a < levels, b < levels) {
            (true, true) => between[(a, b)],
            (false, false) => 0.0,
            _ => to_centre[a.min(b)],
        }
    })
}
