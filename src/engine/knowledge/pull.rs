//! The log factor by which knowledge draws a search.

use super::{Claim, credences};
use crate::engine::search::Score;
use crate::engine::simd::update;
use crate::engine::{Surrogate, Task};
use crate::space::Point;

/// Each guide, with the nats that one unit of it costs.
pub struct Pull(Vec<(Box<dyn Score + Send>, f64)>);

impl Pull {
    /// Every claim, at one strength.
    pub fn of_claims(task: &Task, strength: f64) -> Self {
        let claims = Claim::all(task).into_iter();
        Self(
            claims
                .map(|claim| (Box::new(claim) as _, strength))
                .collect(),
        )
    }

    /// It fades as results come, and at once for a guide that they speak against.
    pub fn new(task: &Task, surrogate: &Surrogate, best: &Point) -> Self {
        let tuning = &task.settings.tuning;
        let objectives = &surrogate.models[..task.objectives.len()];
        let kept = |fade: f64| 1.0 / (1.0 + task.results() as f64 / fade.exp());
        let mut pull = Self(Vec::new());

        let claims = Claim::all(task);
        let credences = credences(task, &claims);
        for (claim, credence) in claims.into_iter().zip(credences) {
            let supports = objectives
                .iter()
                .map(|model| model.support(task, &claim, best));
            let agreement = (2.0 * supports.fold(0.0, f64::max)).min(1.0);
            let trust = credence * agreement.powf(tuning.belief_doubt);
            pull.add(claim, tuning.belief_pull * kept(tuning.belief_fade) * trust);
        }

        let strength = tuning.related_pull * kept(tuning.related_fade) / objectives.len() as f64;
        for model in objectives {
            for related in &model.guidance.related {
                let trust = model.gp.weight(&related.weight) * related.spread;
                if let Some(guide) = related.precedent.guide(&model.metric) {
                    pull.add(guide, strength * trust);
                }
            }
        }
        pull
    }

    fn add(&mut self, guide: impl Score + Send + 'static, strength: f64) {
        if strength > 0.0 {
            self.0.push((Box::new(guide), strength));
        }
    }
}

impl Score for Pull {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let mut totals = vec![0.0; points.len()];
        for (guide, strength) in &self.0 {
            update(&mut totals, &guide.values(points), |total, cost| {
                total - strength * cost
            });
        }
        totals
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let mut total = 0.0;
        let mut gradient = vec![0.0; point.len()];
        for (guide, strength) in &self.0 {
            let (cost, slopes) = guide.gradient(point);
            total -= strength * cost;
            update(&mut gradient, &slopes, |sum, slope| sum - strength * slope);
        }
        (total, gradient)
    }
}
