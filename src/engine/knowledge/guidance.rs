//! What knowledge adds to the prior of one metric's model.

use std::sync::Arc;

use super::{Claim, Precedent, Pull, believed_scale};
use crate::engine::Task;
use crate::engine::gp::Geometry;
use crate::engine::gp::terms::{Guided, Term, Weight};
use crate::engine::search::Score;
use crate::engine::spread::Spread;
use crate::space::Point;

/// So many of the newest results tell how a guide varies among the results.
const SAMPLED: usize = 64;
/// The log of how much longer a lengthscale is expected to be on the scale that is not believed in.
const DISBELIEF: f64 = 1.5;

#[derive(Clone, Default)]
pub struct Guidance {
    /// For each axis with a believed scale, the column that has it on its declared one.
    pub declared: Vec<(usize, usize)>,
    pub related: Vec<RelatedGuide>,
    claims: Vec<Weight>,
    /// For each axis, the log lengthscales that related campaigns have found.
    lengthscales: Vec<Vec<f64>>,
}

#[derive(Clone)]
pub struct RelatedGuide {
    pub precedent: Precedent,
    pub weight: Weight,
}

impl Guidance {
    /// Adds the features that it needs to the `geometry`.
    pub fn new(
        task: &Task,
        metric: &str,
        precedents: &[Precedent],
        geometry: &mut Geometry,
    ) -> Self {
        let mut guidance = Self {
            lengthscales: vec![Vec::new(); task.space.dimensions()],
            ..Self::default()
        };
        for axis in task.space.axes() {
            if believed_scale(task, axis).is_some() {
                let column = geometry.add_column(Arc::new(Coordinate(axis)));
                guidance.declared.push((axis, column));
            }
        }
        let newest = task.evidence.iter().rev();
        let results = newest.filter(|row| row.reading(metric).is_some());
        let sample: Vec<Point> = results.take(SAMPLED).map(|row| row.point.clone()).collect();
        guidance.add_related(task, metric, precedents, &sample, geometry);
        // A belief is about where the best lies, and says nothing of other metrics.
        if task.objectives.contains_key(metric) {
            guidance.add_claims(task, &sample, geometry);
        }
        guidance
    }

    /// A guide is standardized as the results are, over the same points. Its weight is then about
    /// a correlation, whatever the campaign's offset and scale.
    fn add_related(
        &mut self,
        task: &Task,
        metric: &str,
        precedents: &[Precedent],
        sample: &[Point],
        geometry: &mut Geometry,
    ) {
        let tuning = &task.settings.tuning;
        let having = precedents.iter().filter_map(|precedent| {
            Some((
                precedent,
                precedent.model(metric)?,
                precedent.guide(metric)?,
            ))
        });
        let having: Vec<_> = having.collect();
        let share = 1.0 / having.len() as f64;
        for (precedent, model, guide) in having {
            let Spread { mean, variance } = Spread::of(&guide.values(sample));
            let spread = (variance + tuning.related_floor.exp()).sqrt();
            let weight = Weight {
                feature: geometry.add_guide(Arc::new(guide)),
                centre: mean,
                mean: share * tuning.related_weight / spread,
                variance: share * tuning.related_variance.exp() / spread.powi(2),
            };
            self.related.push(RelatedGuide {
                precedent: precedent.clone(),
                weight,
            });
            let lengths = model.gp.kernel.lengthscales();
            for ((axis, width), length) in precedent.related.overlap.axes().zip(lengths) {
                self.lengthscales[axis].push((length / width).ln());
            }
        }
    }

    fn add_claims(&mut self, task: &Task, sample: &[Point], geometry: &mut Geometry) {
        let tuning = &task.settings.tuning;
        let claims = Claim::all(task);
        if claims.is_empty() {
            return;
        }
        // However many parameters there are, together they explain the results once.
        let share = 1.0 / task.space.dimensions() as f64;
        let mut add = |guide: Arc<dyn Score + Send>, mean: f64, log_variance: f64| {
            self.claims.push(Weight {
                centre: Spread::of(&guide.values(sample)).mean,
                feature: geometry.add_guide(guide),
                mean: share.sqrt() * mean,
                variance: share * log_variance.exp(),
            });
        };
        // The sum of their costs, by which the model finds out a belief that is wrong throughout.
        add(Arc::new(Pull::even(task, -1.0)), 0.0, tuning.belief_shared);
        for claim in claims {
            add(
                Arc::new(claim),
                tuning.belief_weight,
                tuning.belief_variance,
            );
        }
    }

    pub fn term(&self) -> Option<Box<dyn Term>> {
        let related = self.related.iter().map(|guide| guide.weight);
        let weights: Vec<Weight> = related.chain(self.claims.iter().copied()).collect();
        (!weights.is_empty()).then(|| Box::new(Guided(weights)) as _)
    }

    /// The prior mean of a column's log lengthscale, given the `usual` one.
    pub fn lengthscale(&self, task: &Task, column: usize, usual: f64) -> f64 {
        let tuning = &task.settings.tuning;

        if self
            .declared
            .iter()
            .any(|&(_, declared)| declared == column)
        {
            return usual + DISBELIEF;
        }
        match self
            .lengthscales
            .get(column)
            .filter(|found| !found.is_empty())
        {
            Some(found) => usual + tuning.related_lengthscales * (Spread::of(found).mean - usual),
            None => usual,
        }
    }
}

/// One coordinate as it is.
struct Coordinate(usize);

impl Score for Coordinate {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        points.iter().map(|point| point[self.0]).collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let mut gradient = vec![0.0; point.len()];
        gradient[self.0] = 1.0;
        (point[self.0], gradient)
    }
}
