//! Keeps the cubic cost of a GP bounded, by choosing which results it sees.

use crate::space::Point;

/// At most `limit` indices, ascending: half are the points nearest to `focus`, where the next
/// proposals are likely to fall, and the rest are spread evenly over the study's history.
pub fn select(points: &[&Point], focus: &[f64], limit: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..points.len()).collect();
    if points.len() <= limit {
        return order;
    }
    let distance = |point: &&Point| point.iter().zip(focus).map(|(a, b)| (a - b).powi(2)).sum();
    let distances: Vec<f64> = points.iter().map(distance).collect();
    order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
    let mut far = order.split_off(limit / 2);
    far.sort_unstable();
    let spread = limit - order.len();
    // Counting from the end keeps the newest result, so that it is not proposed next to again.
    order.extend((0..spread).map(|rank| far[far.len() - 1 - rank * far.len() / spread]));
    order.sort_unstable();
    order
}
