//! Pulls in the few values that lie absurdly far from the rest, such as a 1e50 from a diverged run.

/// Sums and differences of a few values up to here are finite.
const LARGEST: f64 = 1e307;
/// Fewer values have no rest to be far from.
const FEWEST: usize = 4;
/// At most one value in so many is an outlier on either side.
const RARITY: usize = 5;
/// How many widths of the rest make an outlier: on the bad side, and on the good one, where a
/// leap may be a real discovery.
const GAPS: [(f64, f64); 2] = [(1.0, 1e4), (-1.0, 1e9)];

/// Outliers end just beyond the rest, and beyond each of the `limits` that they were beyond. They
/// stay the worst or the best, and as feasible as they were, but no longer flatten everything else.
pub fn tame(losses: &mut [f64], limits: &[f64]) {
    losses
        .iter_mut()
        .for_each(|loss| *loss = loss.clamp(-LARGEST, LARGEST));
    if losses.len() < FEWEST {
        return;
    }
    for (side, gap) in GAPS {
        // With this sign, the outliers are the highest values.
        let mut descending: Vec<f64> = losses.iter().map(|loss| side * loss).collect();
        descending.sort_by(|a, b| b.total_cmp(a));
        let inner = descending[losses.len() - 1 - losses.len() / RARITY];
        let is_gap = |pair: &&[f64]| pair[1] > inner && pair[0] - pair[1] > gap * (pair[1] - inner);
        let Some(pair) = descending[..=losses.len().div_ceil(RARITY)]
            .windows(2)
            .rfind(is_gap)
        else {
            continue;
        };
        for loss in losses.iter_mut() {
            let value = side * *loss;
            let passed = limits
                .iter()
                .map(|limit| side * limit)
                .filter(|&limit| limit <= value);
            let edge = passed.fold(pair[1], f64::max);
            *loss = side * value.min(edge + (edge - inner));
        }
    }
}

#[test]
fn taming_keeps_the_order_and_every_value_on_its_side_of_each_limit() {
    use rand::RngExt;
    for seed in 0..500 {
        let mut rng = super::random::generator(seed, 0);
        let mut wild =
            || 10_f64.powf(rng.random_range(0.0..30.0)) * if rng.random() { 1.0 } else { -1.0 };
        let limits = [wild(), wild()];
        let losses: Vec<f64> = (0..20)
            .map(f64::from)
            .chain([wild(), wild(), wild(), 1e40])
            .collect();
        let mut tamed = losses.clone();
        tame(&mut tamed, &limits);
        for (before, after) in losses.iter().zip(&tamed) {
            assert!(
                limits
                    .iter()
                    .all(|limit| before.total_cmp(limit) == after.total_cmp(limit))
            );
            assert!(
                losses
                    .iter()
                    .zip(&tamed)
                    .all(|(other, its)| other <= before || its >= after)
            );
        }
        assert!(tamed[23] < 1e31 && tamed[..20] == losses[..20]);
    }
}
