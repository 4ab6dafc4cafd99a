//! A factor near the ends of each range. A GP is least sure in the corners, and goes there. That
//! finds the top of a broad trend quickly, and wastes experiments around a narrow peak. So the
//! results so far decide what an end costs, and it may as well earn a little.

use crate::engine::cues::wideness;
use crate::engine::knowledge::Claim;
use crate::engine::metric::MetricModel;
use crate::engine::search::Score;
use crate::engine::warp::span;
use crate::engine::{Evidence, Surrogate, Task};
use crate::space::{Point, Region};

/// With no more levels than this, the ends of a range are ordinary choices.
const COARSE: u64 = 8;
/// Among more parameters than this, their ends share the cost of so many.
const MOST_CHARGED: f64 = 10.0;
/// Evidence beyond so many standard errors against the edges, or for them, changes nothing more.
const SUREST_DECLINE: f64 = 6.0;
const SUREST_RISE: f64 = 2.0;
/// Results that differ by less than this in how far out they lie say nothing of the edges.
const LEAST_SPREAD: f64 = 0.03;

/// How far out the best result lies where it speaks neither for the edges nor against them. Random
/// points have a third, and corners have one.
const NEUTRAL_DISTANCE: f64 = 0.55;
/// The trust in its place grows with the results, in this unit and up to this many.
const FEW_RESULTS: f64 = 20.0;
const MANY_RESULTS: f64 = 100.0;

pub struct Edges {
    /// For each axis, at its lower and its upper end.
    costs: Vec<[f64; 2]>,
}

impl Edges {
    /// `progress` is the share of the budget that is spent.
    pub fn new(task: &Task, surrogate: &Surrogate, best: Option<&Point>, progress: f64) -> Self {
        let whole = Region::whole(&task.space);
        let is_smooth = |&axis: &usize| {
            !task.space.parameter(axis).is_unordered()
                && whole.count(axis).is_none_or(|count| count > COARSE)
        };
        let smooth: Vec<usize> = task.space.axes().filter(is_smooth).collect();
        let objectives = &surrogate.models[..task.objectives.len()];
        let share = (MOST_CHARGED / smooth.len() as f64).min(1.0);
        let kept = 1.0 - task.settings.tuning.edge_fade * progress;
        let mut cost = full_cost(task, objectives, best, &smooth) * share * kept;
        cost *= (wideness(&task.space) * task.settings.tuning.wide_edges).exp();
        // Knowledge says where the best lies, which this cost can only guess.
        if !task.related.is_empty() || !Claim::all(task).is_empty() {
            cost *= task.settings.tuning.informed_edges.exp();
        }

        let mut costs = vec![[0.0; 2]; task.space.dimensions()];
        for axis in smooth {
            // An end is spared as the best result nears it.
            let lean = best.map_or(0.0, |best| centred(best[axis]));
            costs[axis] = [-lean, lean].map(|towards| cost * (1.0 - towards.max(0.0).powi(2)));
        }
        Self { costs }
    }

    /// Each axis's log factor, and its slope.
    fn terms(&self, point: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let term = |(&unit, costs): (&f64, &[f64; 2])| {
            let offset = 2.0 * unit - 1.0;
            let cost = costs[usize::from(offset > 0.0)];
            (-cost * offset.powi(4), -8.0 * cost * offset.powi(3))
        };
        point.iter().zip(&self.costs).map(term)
    }
}

/// What the results say that an end of these axes should cost, in nats.
fn full_cost(task: &Task, objectives: &[MetricModel], best: Option<&Point>, axes: &[usize]) -> f64 {
    let tuning = &task.settings.tuning;
    let by_objective = |model: &MetricModel| {
        let losses = losses(task, model);
        tuning.edge_by_decline * decline(&losses, model, axes)
            + tuning.edge_by_crowding * crowding(&losses)
    };
    let by_shape = objectives.iter().map(by_objective).sum::<f64>() / objectives.len() as f64;
    let middle = best.map_or(0.0, |best| NEUTRAL_DISTANCE - how_far_out(best, axes));
    let trust = (task.results() as f64).min(MANY_RESULTS) / FEW_RESULTS;
    let by_thrift = task.spending.map_or(0.0, |_| tuning.thrifty_edges);
    let by_stopping = tuning.stopping_edges * task.usual_saving();
    tuning.edge_cost + by_thrift + by_stopping + by_shape + tuning.edge_by_middle * trust * middle
}

/// From -1 at the lower end of a range, or below it, to 1 at the upper end.
fn centred(unit: f64) -> f64 {
    (2.0 * unit - 1.0).clamp(-1.0, 1.0)
}

/// From 0 in the middle of these axes to 1 in a corner.
fn how_far_out(point: &Point, axes: &[usize]) -> f64 {
    let squares = axes.iter().map(|&axis| centred(point[axis]).powi(2));
    squares.sum::<f64>() / axes.len().max(1) as f64
}

/// Absurd ones are pulled in, as the model has them.
fn losses<'a>(task: &'a Task, model: &MetricModel) -> Vec<(&'a Evidence, f64)> {
    let (best, worst) = span(model.gp.targets());
    let (best, worst) = (model.warp.inverse(best), model.warp.inverse(worst));
    let loss = |row: &'a Evidence| {
        let loss = model.sign * row.reading(&model.metric)?;
        Some((row, loss.max(best).min(worst)))
    };
    task.evidence.iter().filter_map(loss).collect()
}

/// By how many standard errors results have been worse the further out they lay.
fn decline(losses: &[(&Evidence, f64)], model: &MetricModel, axes: &[usize]) -> f64 {
    let count = losses.len() as f64;
    let distances: Vec<f64> = losses
        .iter()
        .map(|(row, _)| how_far_out(&row.point, axes))
        .collect();
    let mean = distances.iter().sum::<f64>() / count;
    let mut variance = LEAST_SPREAD.powi(2);
    let mut covariance = 0.0;
    for (distance, (_, loss)) in distances.iter().zip(losses) {
        variance += (distance - mean).powi(2) / count;
        // Warped losses are standardized already.
        covariance += (distance - mean) * model.warp.forward(*loss) / count;
    }
    let correlation = covariance / variance.sqrt();
    (correlation * count.sqrt()).clamp(-SUREST_RISE, SUREST_DECLINE)
}

/// Where the mean result lies: -½ at the best one, and ½ at the worst.
fn crowding(losses: &[(&Evidence, f64)]) -> f64 {
    let losses: Vec<f64> = losses.iter().map(|(_, loss)| *loss).collect();
    let (best, worst) = span(&losses);
    if best == worst {
        return 0.0;
    }
    let places = losses.iter().map(|loss| (loss - best) / (worst - best));
    places.sum::<f64>() / losses.len() as f64 - 0.5
}

impl Score for Edges {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let value = |point: &Point| self.terms(point).map(|(value, _)| value).sum();
        points.iter().map(value).collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let (values, slopes): (Vec<f64>, Vec<f64>) = self.terms(point).unzip();
        (values.iter().sum(), slopes)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Fits;
    use crate::engine::testing::{assert_gradient, observe, points, task};

    /// After the middle, a few corners and some random points.
    fn edges(loss: impl Fn(&[f64]) -> f64) -> Edges {
        let mut task = task(3, json!({"y": "min"}), json!([]));
        let chosen = [
            [0.5, 0.5, 0.5],
            [0.0, 1.0, 0.0],
            [1.0, 0.0, 0.1],
            [1.0, 1.0, 0.95],
        ];
        for point in chosen.map(Point::from).into_iter().chain(points(12, 3, 1)) {
            let y = loss(&point);
            observe(&mut task, point, json!({"y": y}));
        }
        let surrogate = Surrogate::new(&task, &Fits::new).unwrap();
        Edges::new(&task, &surrogate, task.best().map(|row| &row.point), 0.5)
    }

    #[test]
    fn a_corner_costs_much_around_a_peak_and_nothing_under_a_trend() {
        let corner = [vec![0.0; 3]];
        let peak = edges(|x| -(-8.0 * x.iter().map(|x| (x - 0.45).powi(2)).sum::<f64>()).exp());
        let trend = edges(|x| -x.iter().sum::<f64>());
        assert!(peak.values(&corner)[0] < -2.0);
        assert!(trend.values(&corner)[0] >= 0.0);
        for point in points(5, 3, 2) {
            assert_gradient(|point| peak.gradient(point), &point, 3);
        }
    }

    #[test]
    fn results_of_any_size_give_a_finite_cost() {
        for size in [0.0, 1e-300, 1e308] {
            let edges = edges(|x| size * (2.0 * x[0] - 1.0));
            assert!(edges.values(&[vec![0.0; 3]])[0].is_finite(), "{size}");
        }
    }
}
