//! `landscape`: the model's picture of one metric, for plotting.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Reply, Request, merged};
use crate::engine::{Fitter, Surrogate};
use crate::space::{Parameter, Point, Region, Space, listed};
use crate::study::Study;

const SLICES: usize = 12;
const GRID: usize = 30;

/// Evenly spaced coordinates along an axis, with their values.
fn ticks(space: &Space, axis: usize) -> Vec<(f64, Value)> {
    match space.parameter(axis) {
        Parameter::Range(range) => (0..GRID)
            .map(|step| step as f64 / (GRID - 1) as f64)
            .map(|unit| (unit, range.value(unit).into()))
            .collect(),
        Parameter::Choice(choice) => (0..choice.levels().len().min(GRID))
            .map(|level| (choice.unit(level), choice.levels()[level].clone().into()))
            .collect(),
    }
}

pub fn landscape(study: &Study, request: &Request, fitter: Fitter) -> Result<Reply> {
    let (task, space) = (study.confined_task(), &study.spec.space);
    let surrogate = Surrogate::new(&task, fitter)?;
    let model = match request.get::<String>("metric")? {
        None => &surrogate.models[0],
        Some(metric) => surrogate.model(&metric).with_context(|| {
            format!(
                "unknown metric `{metric}`; there are models of {}",
                listed(surrogate.models.iter().map(|model| &model.metric))
            )
        })?,
    };
    let diagnostics = model.diagnostics(&task, &surrogate);
    let centre = &task
        .best()
        .context("need observed trials: no result has the first objective")?
        .point;
    let moved = |moves: &[(usize, f64)]| -> Point {
        let mut point = centre.clone();
        moves.iter().for_each(|&(axis, unit)| point[axis] = unit);
        point
    };
    // Along a parameter that does not exist at the best trial, nothing changes.
    let mut ranked: Vec<usize> = space.active_axes(centre).collect();
    ranked.sort_by(|&a, &b| diagnostics.importance[b].total_cmp(&diagnostics.importance[a]));
    let slice = |&axis: &usize| {
        let ticks = ticks(space, axis);
        let bands = model.bands(
            &ticks
                .iter()
                .map(|tick| moved(&[(axis, tick.0)]))
                .collect::<Vec<_>>(),
        );
        let points = ticks
            .iter()
            .zip(bands)
            .map(|(tick, [low, mean, high])| json!({"at": tick.1, "low": low, "mean": mean, "high": high}));
        json!({"name": space.name(axis), "points": points.collect::<Value>()})
    };
    let mut shown = ranked[..ranked.len().min(SLICES)].to_vec();
    shown.sort_unstable();

    let named = |flag: &str| {
        request
            .get::<String>(flag)?
            .map(|name| space.axis(&name))
            .transpose()
    };
    let (x, y) = (named("x")?, named("y")?);
    ensure!(x.is_none() || x != y, "--x and --y must differ");
    let x = x.or_else(|| ranked.iter().copied().find(|&axis| Some(axis) != y));
    let y = y.or_else(|| ranked.iter().copied().find(|&axis| Some(axis) != x));
    let surface = x.zip(y).map(|(x, y)| {
        let (across, up) = (ticks(space, x), ticks(space, y));
        let grid: Vec<Point> = up.iter().flat_map(|row| across.iter().map(|column| moved(&[(x, column.0), (y, row.0)]))).collect();
        let (means, deviations): (Vec<f64>, Vec<f64>) = model.predict(&grid).into_iter().map(|(mean, variance)| (mean, variance.sqrt())).unzip();
        let values = |ticks: Vec<(f64, Value)>| ticks.into_iter().map(|tick| tick.1).collect::<Value>();
        json!({"x": space.name(x), "y": space.name(y), "xs": values(across), "ys": values(up), "mean": means, "sd": deviations})
    });
    let picture = json!({
        "metric": model.metric,
        "through": Region::whole(space).decode(centre),
        "held_out": model.held_out(),
        "slices": shown.iter().map(slice).collect::<Value>(),
        "surface": surface,
    });
    Ok(Reply::new(merged(picture, diagnostics)))
}
