//! The score of arXiv:2610.12183 (equations 1 to 5), and the statistics over seeds.

use super::Run;

/// Quality is 0 at the best initial point, 0.6 where the reference GP ends, and 1 at the optimum.
pub struct Anchors {
    pub reference: f64,
    pub optimum: Option<f64>,
}

impl Anchors {
    fn quality(&self, run: &Run, loss: f64) -> f64 {
        let (gain, reference) = (run.start - loss, run.start - self.reference);
        match self.optimum.map(|optimum| run.start - optimum) {
            Some(whole) if gain >= whole => 1.0,
            Some(whole) if reference <= 0.0 || reference >= whole - 1e-9 => gain / whole,
            _ if gain <= reference && reference > 0.0 => 0.6 * gain / reference,
            Some(whole) => 0.6 + 0.4 * (gain - reference) / (whole - reference),
            None if reference > 0.0 => 1.0 - 0.4 * (-1.5 * (gain - reference) / reference).exp(),
            None => {
                let spreads = [0.25, 0.0]
                    .map(|tail| quantile(&run.initial, 1.0 - tail) - quantile(&run.initial, tail));
                1.0 - (-gain
                    / spreads
                        .into_iter()
                        .find(|&spread| spread > 0.0)
                        .unwrap_or(1.0))
                .exp()
            }
        }
    }

    pub fn score(&self, run: &Run) -> f64 {
        let qualities: Vec<f64> = run
            .best
            .iter()
            .map(|&loss| self.quality(run, loss))
            .collect();
        0.7 * mean(&qualities) + 0.3 * qualities[qualities.len() - 1]
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = share * (sorted.len() - 1) as f64;
    sorted[place as usize]
        + place.fract() * (sorted[place.ceil() as usize] - sorted[place as usize])
}

/// Half the width of the 95% confidence interval of the mean.
pub fn margin(values: &[f64]) -> Option<f64> {
    let freedom = values.len().checked_sub(1).filter(|&freedom| freedom > 0)?;
    // Student's t. From four degrees of freedom on, this fit is within 0.2%.
    let t = [12.706, 4.303, 3.182]
        .get(freedom - 1)
        .copied()
        .unwrap_or(1.96 + 2.38 / (freedom as f64 - 1.08));
    let variance = values
        .iter()
        .map(|value| (value - mean(values)).powi(2))
        .sum::<f64>()
        / freedom as f64;
    Some(t * (variance / values.len() as f64).sqrt())
}

#[test]
fn scores_and_intervals_match_values_worked_by_hand() {
    let run = Run {
        initial: vec![10.0, 14.0, 18.0],
        start: 10.0,
        best: vec![10.0, 7.0, 2.0],
        usage: Default::default(),
        calls: 0,
        stand_ins: 0,
        seconds: 0.0,
    };
    let expected = |middle: f64, last: f64| 0.7 * (middle + last) / 3.0 + 0.3 * last;
    for (reference, optimum, score) in [
        (4.0, Some(0.0), expected(0.3, 0.8)),
        (0.0, Some(0.0), expected(0.3, 0.8)),
        (4.0, None, expected(0.3, 1.0 - 0.4 * (-0.5_f64).exp())),
        (
            10.0,
            None,
            expected(1.0 - (-0.75_f64).exp(), 1.0 - (-2.0_f64).exp()),
        ),
    ] {
        assert!((Anchors { reference, optimum }.score(&run) - score).abs() < 1e-12);
    }
    assert!(
        (margin(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap() - 1.963).abs() < 0.005
            && margin(&[1.0]).is_none()
    );
}
