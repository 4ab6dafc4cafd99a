//! Dominance between loss vectors, and the boxes that tile what they leave undominated.

/// The indices of the points that no other dominates. Of equal points, the first stands for all.
pub fn front(losses: &[Vec<f64>]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..losses.len()).collect();
    order.sort_by(|&a, &b| {
        losses[a]
            .partial_cmp(&losses[b])
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let mut front: Vec<usize> = Vec::new();
    for index in order {
        // In lexicographic order, only an earlier point can dominate.
        if !front.iter().rev().any(|&kept| {
            losses[kept]
                .iter()
                .zip(&losses[index])
                .all(|(kept, new)| kept <= new)
        }) {
            front.push(index);
        }
    }
    front
}

/// How much of one layer is taken, since the number of boxes grows quickly with a front's size.
const MAX_LAYER: usize = 200;

/// The indices of the `count` best of one loss, best first. Of several losses, whole layers of the
/// front until there are that many.
pub fn leading(losses: &[Vec<f64>], count: usize) -> Vec<usize> {
    let mut rest: Vec<usize> = (0..losses.len()).collect();
    if losses.first().is_some_and(|first| first.len() == 1) {
        rest.sort_by(|&a, &b| losses[a][0].total_cmp(&losses[b][0]));
        rest.truncate(count);
        return rest;
    }
    let mut chosen = Vec::new();
    while chosen.len() < count && !rest.is_empty() {
        let mut layer = front(
            &rest
                .iter()
                .map(|&index| losses[index].clone())
                .collect::<Vec<_>>(),
        );
        layer.sort_unstable();
        // From the newest back, so that a cut drops the oldest.
        chosen.extend(
            layer
                .into_iter()
                .rev()
                .map(|place| rest.remove(place))
                .take(MAX_LAYER),
        );
    }
    chosen
}

/// Disjoint boxes that cover everything below the reference which no point dominates.
pub struct Cells {
    /// For each objective, ascending from -∞ to the reference.
    pub edges: Vec<Vec<f64>>,
    /// For each box and then each objective, the indices of its lower and upper edge.
    pub sides: Vec<(usize, usize)>,
}

impl Cells {
    pub fn new(losses: &[Vec<f64>], reference: &[f64]) -> Self {
        let inside = |point: &&Vec<f64>| {
            point
                .iter()
                .zip(reference)
                .all(|(loss, limit)| loss < limit)
        };
        let points: Vec<&Vec<f64>> = front(losses)
            .into_iter()
            .map(|index| &losses[index])
            .filter(inside)
            .collect();
        let edges_of = |(axis, &limit): (usize, &f64)| {
            let mut edges: Vec<f64> = points
                .iter()
                .map(|point| point[axis])
                .chain([f64::NEG_INFINITY, limit])
                .collect();
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            edges
        };
        let edges: Vec<Vec<f64>> = reference.iter().enumerate().map(edges_of).collect();
        let mut sides: Vec<(usize, usize)> =
            edges.iter().map(|edges| (0, edges.len() - 1)).collect();
        for point in points {
            let corner: Vec<usize> = edges
                .iter()
                .zip(point)
                .map(|(edges, loss)| edges.partition_point(|edge| edge < loss))
                .collect();
            let mut rest = Vec::with_capacity(sides.len() + corner.len().pow(2));
            for cell in sides.chunks_mut(corner.len()) {
                if cell.iter().zip(&corner).any(|(side, &cut)| side.1 <= cut) {
                    rest.extend_from_slice(cell);
                    continue;
                }
                // Peel off the slab below the point along each axis; what remains is dominated.
                for (axis, &cut) in corner.iter().enumerate() {
                    let (lower, upper) = cell[axis];
                    if lower < cut {
                        cell[axis] = (lower, cut);
                        rest.extend_from_slice(cell);
                        cell[axis] = (cut, upper);
                    }
                }
            }
            sides = rest;
        }
        Self { edges, sides }
    }

    pub fn boxes(&self) -> impl Iterator<Item = &[(usize, usize)]> {
        self.sides.chunks(self.edges.len())
    }
}

/// The volume that the points dominate below the reference.
pub fn hypervolume(losses: &[Vec<f64>], reference: &[f64]) -> f64 {
    let cells = Cells::new(losses, reference);
    // Within the box from the best edges to the reference, it is whatever the cells leave.
    let length = |edges: &[f64], (lower, upper): (usize, usize)| edges[upper] - edges[lower.max(1)];
    let volume = |cell: &[(usize, usize)]| {
        cells
            .edges
            .iter()
            .zip(cell)
            .map(|(edges, &side)| length(edges, side))
            .product::<f64>()
    };
    let whole: Vec<_> = cells
        .edges
        .iter()
        .map(|edges| (0, edges.len() - 1))
        .collect();
    volume(&whole) - cells.boxes().map(volume).sum::<f64>()
}

#[test]
fn hypervolume_matches_inclusion_and_exclusion() {
    for (objectives, seed) in
        (2..=4).flat_map(|objectives| (0..20).map(move |seed| (objectives, seed)))
    {
        // Coarse values make ties, and some points lie beyond the reference.
        let mut losses = super::testing::points(9, objectives, seed);
        losses
            .iter_mut()
            .flatten()
            .for_each(|loss| *loss = (*loss * 8.0).round() / 8.0);
        let shared = |subset: u32| {
            let corner = |axis| {
                (0..9)
                    .filter(|i| subset >> i & 1 == 1)
                    .map(|i| losses[i][axis])
                    .fold(0.0, f64::max)
            };
            let sign = if subset.count_ones() % 2 == 1 {
                1.0
            } else {
                -1.0
            };
            sign * (0..objectives)
                .map(|axis| (0.9 - corner(axis)).max(0.0))
                .product::<f64>()
        };
        let expected: f64 = (1..512).map(shared).sum();
        assert!((hypervolume(&losses, &vec![0.9; objectives]) - expected).abs() < 1e-12);
    }
}
