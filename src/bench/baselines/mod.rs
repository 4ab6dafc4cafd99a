//! Optimizers that are here only to be compared with. They follow a study's results in the unit cube.

mod cma;

use anyhow::Result;
use serde_json::{Value, json};
use tpe::{TpeOptimizer, categorical_range, histogram_estimator, parzen_estimator, range};

use super::Method;
use crate::engine::random::{Generator, generator};
use crate::engine::{Proposal, Proposals};
use crate::space::{Point, Region};
use crate::study::{Source, Spec, Study};
use cma::Cma;

pub struct Baseline {
    method: Method,
    region: Region,
    cma: Option<Cma>,
    /// How many results CMA-ES has been told.
    told: usize,
}

/// A failure ranks last.
fn results(study: &Study) -> impl Iterator<Item = (Source, Point, f64)> {
    study.results().map(|trial| {
        let losses = trial
            .measurements()
            .and_then(|metrics| study.spec.objectives.losses(metrics));
        let point = study.spec.space.encode(&trial.config);
        (
            trial.source,
            point,
            losses.map_or(f64::MAX, |losses| losses[0]),
        )
    })
}

impl Baseline {
    pub fn new(method: Method, spec: &Spec) -> Option<Self> {
        matches!(method, Method::CmaEs | Method::Tpe | Method::Centaur).then(|| Self {
            method,
            region: Region::whole(&spec.space),
            cma: None,
            told: 0,
        })
    }

    /// It starts at the best initial point, with the step size that each paper gives.
    fn cma(&mut self, study: &Study) -> &Cma {
        let start = || {
            results(study)
                .min_by(|a, b| a.2.total_cmp(&b.2))
                .map_or_else(|| vec![0.5; study.spec.space.dimensions()], |best| best.1)
        };
        let cma = self.cma.get_or_insert_with(|| {
            Cma::new(
                start(),
                if self.method == Method::Centaur {
                    1.0 / 6.0
                } else {
                    0.18
                },
            )
        });
        for (_, point, loss) in results(study)
            .skip(self.told)
            .filter(|result| result.0 != Source::Import)
        {
            cma.tell(&point, loss);
        }
        self.told = study.arrivals.len();
        cma
    }

    /// Each parameter on its own, as in Optuna's default sampler.
    fn tpe(&self, study: &Study, rng: &mut Generator) -> Result<Point> {
        let history: Vec<_> = results(study).collect();
        let coordinate = |axis: usize| {
            let levels = self
                .region
                .count(axis)
                .filter(|_| study.spec.space.parameter(axis).is_unordered());
            let mut optimizer = match levels {
                Some(count) => {
                    TpeOptimizer::new(histogram_estimator(), categorical_range(count as usize)?)
                }
                None => TpeOptimizer::new(parzen_estimator(), range(0.0, 1.0 + 1e-9)?),
            };
            for (_, point, loss) in &history {
                optimizer.tell(
                    levels.map_or(point[axis], |_| self.region.index(axis, point[axis]) as f64),
                    *loss,
                )?;
            }
            let asked = optimizer.ask(rng)?;
            Ok(levels.map_or(asked, |_| self.region.level(axis, asked as u64)))
        };
        (0..study.spec.space.dimensions()).map(coordinate).collect()
    }

    pub fn propose(&mut self, study: &Study, count: usize) -> Result<Proposals> {
        let (mut rng, mut points) = (
            generator(study.spec.seed, study.trials.len() as u64),
            Vec::<Proposal>::new(),
        );
        // On a grid a draw may have been tried already. If all of these have, the run ends there.
        for _ in 0..100 * count {
            let point = if self.method == Method::Tpe {
                self.tpe(study, &mut rng)?
            } else {
                self.cma(study).ask(&mut rng)
            };
            let config = self.region.decode(&point);
            if study
                .trials
                .iter()
                .map(|trial| &trial.config)
                .chain(points.iter().map(|point| &point.config))
                .all(|tried| *tried != config)
            {
                points.push(Proposal {
                    config,
                    method: self.method.name(),
                    value: None,
                    expected: None,
                    outlook: None,
                });
            }
            if points.len() == count {
                break;
            }
        }
        Ok(Proposals { points, fits: None })
    }

    /// What Centaur's model is shown.
    pub fn state(&mut self, study: &Study) -> Result<Value> {
        let (proposal, region) = (
            self.propose(study, 1)?
                .points
                .pop()
                .map(|point| point.config),
            self.region.clone(),
        );
        let cma = self.cma(study);
        let covariance: Vec<Vec<f64>> = cma
            .covariance
            .row_iter()
            .map(|row| {
                row.iter()
                    .map(|entry| (entry * 1e3).round() / 1e3)
                    .collect()
            })
            .collect();
        Ok(json!({"cma_es": {
            "note": "Give its proposal back, or a better point. Step size and covariance are in units of each range.",
            "proposal": proposal,
            "mean": region.decode(cma.mean.as_slice()),
            "step_size": cma.sigma,
            "covariance": covariance,
        }}))
    }
}
