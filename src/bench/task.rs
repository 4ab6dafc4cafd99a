//! One problem at one seed, as every method gets it.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, from_value, json};

use crate::engine::{Metrics, Strategy, pareto, propose};
use crate::space::{Parameter, Region, Written};
use crate::study::{Domain, Spec, Study};

/// The metrics without noise, or `None` for a failed experiment.
pub type Experiment = Arc<dyn Fn(&Written) -> Result<Option<Metrics>> + Send + Sync>;

#[derive(Clone)]
pub struct Task {
    pub name: String,
    /// What else decides its results, such as a user's oracle.
    pub origin: Value,
    pub spec: Spec,
    pub initial: Vec<Written>,
    /// New experiments, after the initial ones.
    pub budget: u64,
    pub experiment: Experiment,
    /// The deviation of the first objective's measurements.
    pub noise: f64,
    /// The least loss, where it is known.
    pub optimum: Option<f64>,
    /// A published GP's final loss, to score against in place of our own.
    pub anchor: Option<f64>,
    /// With several objectives, the loss is minus the hypervolume within this corner.
    pub corner: Option<Vec<f64>>,
}

impl Task {
    /// With `initial` Sobol points.
    pub fn new(
        name: &str,
        spec: Spec,
        (initial, budget): (usize, u64),
        experiment: Experiment,
    ) -> Result<Self> {
        let mut design = Study::new(String::new(), spec.clone()).task();
        (design.settings.strategy, design.shared) = (Strategy::Sobol, Vec::new());
        let points = propose(
            design,
            &Domain::new(&spec)?.allowed,
            initial,
            &crate::engine::Fits::new,
        )?
        .points;
        let initial = points
            .into_iter()
            .map(|point| point.config.written())
            .collect();
        Ok(Self {
            name: name.into(),
            origin: Value::Null,
            spec,
            initial,
            budget,
            experiment,
            noise: 0.0,
            optimum: None,
            anchor: None,
            corner: None,
        })
    }

    /// A function of x1, x2 and so on, each between `limits`, with one value for each of `metrics`.
    pub fn of_function(
        name: &str,
        seed: u64,
        (dimensions, limits): (usize, [f64; 2]),
        metrics: &'static [&'static str],
        sizes: (usize, u64),
        function: impl Fn(&[f64]) -> Vec<f64> + Send + Sync + 'static,
    ) -> Result<Self> {
        let space: Value = (1..=dimensions)
            .map(|axis| {
                (
                    format!("x{axis}"),
                    json!({"kind": "range", "lower": limits[0], "upper": limits[1]}),
                )
            })
            .collect();
        let objectives: Value = metrics
            .iter()
            .filter(|metric| metric.starts_with('y'))
            .map(|metric| (*metric, "minimize"))
            .collect();
        let experiment = move |config: &Written| {
            let values = function(
                &config
                    .values()
                    .filter_map(Value::as_f64)
                    .collect::<Vec<_>>(),
            );
            Ok(Some(
                metrics
                    .iter()
                    .map(|metric| metric.to_string())
                    .zip(values)
                    .collect(),
            ))
        };
        Self::new(
            name,
            Spec::new(from_value(space)?, from_value(objectives)?, seed),
            sizes,
            Arc::new(experiment),
        )
    }

    /// How good these results are together, unless none is feasible.
    pub fn loss<'a>(
        &self,
        results: impl IntoIterator<Item = &'a Metrics>,
        corner: &[f64],
    ) -> Option<f64> {
        let feasible = results
            .into_iter()
            .filter(|metrics| self.spec.constraints.hold(metrics));
        let losses: Vec<Vec<f64>> = feasible
            .filter_map(|metrics| self.spec.objectives.losses(metrics))
            .collect();
        if corner.len() > 1 {
            Some(-pareto::hypervolume(&losses, corner))
        } else {
            losses.iter().map(|losses| losses[0]).reduce(f64::min)
        }
    }

    /// The same task with neutral names, ranges from 0 to 1, numbered levels and no context.
    pub fn anonymous(&self) -> Result<Self> {
        let (spec, region) = (self.spec.clone(), Region::whole(&self.spec.space));
        let hide = |(axis, (_, parameter)): (usize, (_, &Parameter))| {
            let hidden = match parameter {
                Parameter::Range(_) => json!({"kind": "range", "lower": 0, "upper": 1}),
                Parameter::Choice(choice) => {
                    json!({"kind": "choice", "values": (0..choice.levels().len()).collect::<Value>(), "ordered": choice.ordered})
                }
            };
            (format!("x{}", axis + 1), hidden)
        };
        let names: Vec<String> = spec.metrics().into_iter().cloned().collect();
        let alias = move |metric: &String| {
            names
                .iter()
                .position(|name| name == metric)
                .map(|index| format!("y{}", index + 1))
        };
        let objectives: Value = spec
            .objectives
            .iter()
            .filter_map(|(metric, direction)| Some((alias(metric)?, json!(direction))))
            .collect();
        let limits: Value = spec
            .constraints
            .iter()
            .map(|limit| json!({"metric": alias(&limit.metric), "lower": limit.lower, "upper": limit.upper}))
            .collect();
        let mut hidden = Spec::new(
            from_value(spec.space.iter().enumerate().map(hide).collect())?,
            from_value(objectives)?,
            spec.seed,
        );
        hidden.constraints = from_value(limits)?;
        let initial = self
            .initial
            .iter()
            .map(|config| {
                let point = spec.space.encode(&spec.space.restored(config));
                Region::whole(&hidden.space).decode(&point).written()
            })
            .collect();
        let (space, inner) = (hidden.space.clone(), self.experiment.clone());
        let experiment = move |config: &Written| {
            let point = space.encode(&space.restored(config));
            let metrics = inner(&region.decode(&point).written())?;
            Ok(metrics.map(|metrics| {
                metrics
                    .iter()
                    .filter_map(|(metric, &value)| Some((alias(metric)?, value)))
                    .collect()
            }))
        };
        Ok(Self {
            spec: hidden,
            initial,
            experiment: Arc::new(experiment),
            ..self.clone()
        })
    }
}
