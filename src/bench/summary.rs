//! A bench's results: a row for each method, and each task's regret over time.

use serde_json::{Value, json};

use super::score::{Anchors, margin, mean, quantile};
use super::{Method, Prepared, REFERENCE, Run, Task};

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

impl Prepared {
    fn score(&self, task: &Task, run: &Run) -> Option<f64> {
        let reference = task
            .anchor
            .or_else(|| self.finished(task, REFERENCE)?.best.pop())?;
        Some(
            Anchors {
                reference,
                optimum: task.optimum,
            }
            .score(run),
        )
    }

    fn runs<'a>(
        &'a self,
        method: Method,
        keep: impl Fn(&Task) -> bool + 'a,
    ) -> impl Iterator<Item = (&'a Task, Run)> {
        self.tasks
            .iter()
            .filter(move |task| keep(task))
            .filter_map(move |task| Some((task, self.finished(task, method)?)))
    }

    fn mean_score(&self, method: Method, keep: impl Fn(&Task) -> bool) -> Option<f64> {
        let scores: Vec<f64> = self
            .runs(method, keep)
            .filter_map(|(task, run)| self.score(task, &run))
            .collect();
        (!scores.is_empty()).then(|| mean(&scores))
    }

    fn method_row(&self, method: Method, names: &[&String]) -> Value {
        let by_seed: Vec<f64> = (0..self.bench.seeds)
            .filter_map(|seed| self.mean_score(method, |task| task.spec.seed == seed))
            .collect();
        let total = |part: fn(&Run) -> f64| {
            self.runs(method, |_| true)
                .map(|(_, run)| part(&run))
                .sum::<f64>()
        };
        let skipped: Vec<_> = names
            .iter()
            .filter(|name| {
                self.runs(method, |task| task.name == ***name)
                    .next()
                    .is_none()
            })
            .collect();
        let of_a_model = |part| method.role().map(|_| total(part) as u64);
        json!({
            "method": method.name(),
            "score": (!by_seed.is_empty()).then(|| rounded(mean(&by_seed))),
            "ci95": margin(&by_seed).map(rounded),
            "tasks": names.len() - skipped.len(),
            "not_applicable": skipped,
            "calls": of_a_model(|run| run.calls as f64),
            "tokens": of_a_model(|run| (run.usage.input_tokens + run.usage.output_tokens) as f64),
            "stand_ins": of_a_model(|run| run.stand_ins as f64),
            "seconds": (total(|run| run.seconds) * 10.0).round() / 10.0 + 0.0,
        })
    }

    fn task_row(&self, name: &str) -> Value {
        let floor = |task: &Task| {
            let finals = self
                .bench
                .methods
                .iter()
                .chain([&REFERENCE])
                .filter_map(|&method| self.finished(task, method)?.best.pop());
            task.optimum
                .unwrap_or_else(|| finals.fold(f64::MAX, f64::min))
        };
        let first = self
            .tasks
            .iter()
            .find(|task| task.name == name)
            .expect("a task of that name");
        let of_method = |&method: &Method| {
            let regret = |(task, run): (&Task, Run)| {
                let floor = floor(task);
                run.best
                    .iter()
                    .map(|loss| (loss - floor).max(0.0))
                    .collect()
            };
            let regrets: Vec<Vec<f64>> = self
                .runs(method, |task| task.name == name)
                .map(regret)
                .collect();
            let quartiles = |step: usize| {
                [0.25, 0.5, 0.75].map(|share| {
                    quantile(
                        &regrets.iter().map(|run| run[step]).collect::<Vec<_>>(),
                        share,
                    )
                })
            };
            json!({
                "method": method.name(),
                "score": self.mean_score(method, |task| task.name == name).map(rounded),
                "not_applicable": method.obstacle(first, &self.bench.ablation),
                "regret_quartiles": (0..regrets.first().map_or(0, Vec::len)).map(quartiles).collect::<Vec<_>>(),
            })
        };
        json!({"task": name, "optimum_is_known": first.optimum.is_some(), "methods": self.bench.methods.iter().map(of_method).collect::<Value>()})
    }
}

pub fn summarize(prepared: &Prepared) -> Value {
    let bench = &prepared.bench;
    let names: Vec<&String> = prepared
        .tasks
        .iter()
        .map(|task| &task.name)
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect();
    let methods: Vec<Value> = bench
        .methods
        .iter()
        .map(|&method| prepared.method_row(method, &names))
        .collect();
    json!({
        "suite": bench.suite.name,
        "seeds": bench.seeds,
        "workers": bench.workers,
        "model": bench.agent.as_ref().map(|agent| json!({"name": agent.model, "ablation": bench.ablation})),
        "score": if let [only] = &methods[..] { &only["score"] } else { &Value::Null },
        "methods": methods,
        "tasks": names.iter().map(|name| prepared.task_row(name)).collect::<Value>(),
    })
}
