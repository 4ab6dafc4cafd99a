//! `landscape`: the model's picture of one metric, for plotting.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Reply, Verb};
use crate::ErrorKind;
use crate::engine::{Diagnostics, Fitter, Surrogate};
use crate::space::{Config, Parameter, Point, Region, Space, listed};
use crate::study::Study;

const SLICES: usize = 12;
const GRID: usize = 30;

pub fn verbs() -> Vec<Verb> {
    let summary = "The model's picture, for plotting: held-out predictions, and slices and a surface through the best trial";
    vec![Verb::probe("landscape", landscape, summary).example("--x temperature_C --json")]
}

#[derive(Deserialize, JsonSchema)]
struct Viewpoint {
    /// Default: the first objective
    metric: Option<String>,
    /// A parameter of the surface (default: the most important)
    x: Option<String>,
    /// The other
    y: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Landscape {
    metric: String,
    through: Config,
    /// Each measurement, and its prediction from all the others.
    held_out: Vec<[f64; 2]>,
    slices: Vec<Slice>,
    surface: Option<Surface>,
    #[serde(flatten)]
    diagnostics: Diagnostics,
}

#[derive(Serialize, JsonSchema)]
struct Slice {
    name: String,
    points: Vec<Band>,
}

#[derive(Serialize, JsonSchema)]
struct Band {
    at: Value,
    low: f64,
    mean: f64,
    high: f64,
}

#[derive(Serialize, JsonSchema)]
struct Surface {
    x: String,
    y: String,
    xs: Vec<Value>,
    ys: Vec<Value>,
    /// These two go row by row.
    mean: Vec<f64>,
    sd: Vec<f64>,
}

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

fn landscape(study: &Study, flags: Viewpoint, fitter: Fitter) -> Result<Reply<Landscape>> {
    let (task, space) = (study.confined_task(), &study.spec.space);
    let surrogate = Surrogate::new(&task, fitter)?;
    let model = match flags.metric {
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
        .context(
            ErrorKind::NotReady.error("need observed trials: no result has the first objective"),
        )?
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
        let band = |((_, at), [low, mean, high]): (_, [f64; 3])| Band {
            at,
            low,
            mean,
            high,
        };
        Slice {
            name: space.name(axis).clone(),
            points: ticks.into_iter().zip(bands).map(band).collect(),
        }
    };
    let mut shown = ranked[..ranked.len().min(SLICES)].to_vec();
    shown.sort_unstable();

    let named = |flag: Option<String>| flag.map(|name| space.axis(&name)).transpose();
    let (x, y) = (named(flags.x)?, named(flags.y)?);
    ensure!(x.is_none() || x != y, "--x and --y must differ");
    let x = x.or_else(|| ranked.iter().copied().find(|&axis| Some(axis) != y));
    let y = y.or_else(|| ranked.iter().copied().find(|&axis| Some(axis) != x));
    let surface = |(x, y): (usize, usize)| {
        let (across, xs): (Vec<f64>, _) = ticks(space, x).into_iter().unzip();
        let (up, ys): (Vec<f64>, _) = ticks(space, y).into_iter().unzip();
        let row = |height: f64| {
            across
                .iter()
                .map(move |&place| moved(&[(x, place), (y, height)]))
        };
        let grid: Vec<Point> = up.into_iter().flat_map(row).collect();
        let moments = model.predict(&grid).into_iter();
        let (mean, sd) = moments
            .map(|(mean, variance)| (mean, variance.sqrt()))
            .unzip();
        Surface {
            x: space.name(x).clone(),
            y: space.name(y).clone(),
            xs,
            ys,
            mean,
            sd,
        }
    };
    Ok(Reply::of(Landscape {
        metric: model.metric.clone(),
        through: Region::whole(space).decode(centre),
        held_out: model.held_out(),
        slices: shown.iter().map(slice).collect(),
        surface: x.zip(y).map(surface),
        diagnostics,
    }))
}
