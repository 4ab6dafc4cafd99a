//! The 24 BBOB functions in ten dimensions, evaluated by COCO.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use coco_rs::{LogLevel, Problem, Suite, suite::Name};

use crate::bench::Task;
use crate::tables::{self, Table};

const DIMENSIONS: usize = 10;

fn with_problem<T>(
    function: usize,
    instance: usize,
    action: impl FnOnce(&mut Problem) -> T,
) -> Option<T> {
    // COCO keeps some state in globals.
    static LIBRARY: Mutex<()> = Mutex::new(());
    let _alone = LIBRARY.lock().ok()?;
    LogLevel::Error.set();
    let mut suite = Suite::new(
        Name::Bbob,
        &format!("instances: {instance}"),
        &format!("dimensions: {DIMENSIONS} function_indices: {function}"),
    )?;
    suite
        .problem_by_function_dimension_instance(function, DIMENSIONS, instance)
        .as_mut()
        .map(action)
}

/// The named columns of each row.
fn read(path: &Path, columns: &[&str]) -> Result<Vec<Vec<f64>>> {
    let table = Table::parse(&tables::read_text(path, tables::MAX_BYTES)?, columns)?;
    let mut rows = vec![Vec::new(); table.rows.len()];
    for (name, column) in columns.iter().zip(table.columns(columns)?) {
        let numbers = table.numbers(column);
        for (values, row) in rows.iter_mut().zip(&table.rows) {
            let empty = || format!("{} has an empty `{name}`", path.display());
            values.push(numbers.value(row)?.with_context(empty)?);
        }
    }
    Ok(rows)
}

pub fn tasks(seed: u64, published: Option<&(PathBuf, PathBuf)>) -> Result<Vec<Task>> {
    let names: Vec<String> = ["seed".into()]
        .into_iter()
        .chain((1..=DIMENSIONS).map(|axis| format!("x{axis}")))
        .collect();
    let tables = |(anchors, points): &(PathBuf, PathBuf)| {
        anyhow::Ok((
            read(anchors, &["function", "seed", "instance", "gp_loss"])?,
            read(
                points,
                &names.iter().map(String::as_str).collect::<Vec<_>>(),
            )?,
        ))
    };
    let published = published.map(tables).transpose()?;
    let task = |function: usize| {
        let row = |anchors: &[Vec<f64>]| {
            anchors
                .iter()
                .filter(|row| row[0] == function as f64)
                .nth(seed as usize)
                .cloned()
        };
        let row = published
            .as_ref()
            .map(|(anchors, _)| {
                row(anchors).with_context(|| {
                    format!("the anchors have only {seed} seeds of f{function}; lower --seeds")
                })
            })
            .transpose()?;
        let instance = row
            .as_ref()
            .map_or(seed as usize + 1, |row| (row[2] as usize).max(1));
        let values = move |x: &[f64]| {
            let mut y = vec![0.0];
            with_problem(function, instance, |problem| {
                problem.evaluate_function(x, &mut y)
            })
            .expect("it gave its optimum");
            y
        };
        let mut task = Task::of_function(
            &format!("f{function:02}"),
            seed,
            (DIMENSIONS, [-5.0, 5.0]),
            &["y"],
            (20, 100),
            values,
        )?;
        task.optimum = Some(
            with_problem(function, instance, |problem| problem.best_value())
                .context("COCO has no such instance")?,
        );
        if let Some((row, (_, points))) = row.zip(published.as_ref()) {
            let config = |point: &Vec<f64>| {
                names
                    .iter()
                    .cloned()
                    .zip(point.iter().map(|&x| x.into()))
                    .skip(1)
                    .collect()
            };
            task.initial = points
                .iter()
                .filter(|point| point[0] == row[1])
                .map(config)
                .collect();
            (task.anchor, task.origin) = (Some(row[3]), instance.into());
        }
        Ok(task)
    };
    (1..=24).map(task).collect()
}
