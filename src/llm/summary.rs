//! The statement of the problem. It opens each conversation, and so survives every restart.

use serde_json::{Map, Value, json};

use super::clipped;
use super::table::{Table, rounded};
use crate::engine::{Evidence, Related};
use crate::study::{Instruction, Study};

/// The significant digits of a related campaign's numbers, which only show the way.
const RELATED_DIGITS: usize = 4;
const RELATED_ROWS: usize = 6;

pub fn summary(study: &Study, tokens: usize) -> String {
    let spec = &study.spec;
    let mut problem = json!({"space": spec.view()["space"], "objectives": spec.objectives, "budget": spec.budget});
    if !spec.rules.is_empty() {
        problem["rules"] = json!(spec.rules);
    }
    if spec.cost.is_some() {
        problem["cost"] = json!({"metric": spec.cost, "budget": spec.cost_budget});
    }
    if let Some(pool) = &spec.pool {
        problem["only_the_candidates_of_a_pool_may_run"] = pool.summary();
    }
    let context = match spec.context.as_str() {
        "" => "None was given.",
        context => context,
    };
    let mut text = format!(
        "# The campaign\n\nContext from the person who set it up: {context}\n\n{problem}\n"
    );

    if spec
        .space
        .axes()
        .any(|axis| spec.space.is_conditional(axis))
    {
        text += "\nA parameter with `when` exists only at those levels of the choices that it names; leave it out elsewhere.\n";
    }
    let related = study.modelled_related();
    if !related.is_empty() {
        let rows = Table::rows_within(study, tokens / related.len()).min(RELATED_ROWS);
        let findings = related
            .iter()
            .map(|related| (related.name.clone(), findings(related, rows)));
        text += &format!(
            "\n# Related campaigns\n\nThe engine learns from these earlier ones, as far as they prove alike.\n\n{}\n",
            Value::from(findings.collect::<Map<_, _>>())
        );
    }
    for instruction in &study.steering.instructions {
        if let Some(answer) = instruction
            .answer
            .as_ref()
            .filter(|_| !instruction.withdrawn)
        {
            text += &format!(
                "\n# Instruction {}, which still holds\n\n{}\n\nYou answered: {}\n",
                instruction.id,
                instruction.text,
                json!(clipped(answer, 300))
            );
        }
    }
    text
}

/// Its best results and its worst, by the first objective that it has.
fn findings(related: &Related, count: usize) -> Value {
    let task = &related.task;
    let (metric, direction) = task.objectives.leading();
    let mut measured: Vec<_> = task
        .evidence
        .iter()
        .filter(|row| row.measured.contains_key(metric))
        .collect();
    let loss = |row: &Evidence| direction.sign() * row.measured[metric];
    let breaks = |row: &Evidence| !task.constraints.hold(&row.measured);
    measured.sort_by(|a, b| breaks(a).cmp(&breaks(b)).then(loss(a).total_cmp(&loss(b))));

    let metrics: Vec<&str> = task
        .modelled()
        .into_iter()
        .map(|(metric, _)| metric)
        .collect();
    let cells = |row: &&Evidence| -> Value {
        let settings = task.space.names().map(|name| json!(row.config.get(name)));
        let values = metrics
            .iter()
            .map(|&metric| json!(row.measured.get(metric)));
        settings.chain(values).collect()
    };
    let (best, rest) = measured.split_at(count.min(measured.len()));
    let columns: Vec<&str> = task
        .space
        .names()
        .map(String::as_str)
        .chain(metrics.clone())
        .collect();
    let findings = json!({
        "results": measured.len(),
        "failures": task.failed().count(),
        "columns": columns,
        "best": best.iter().map(cells).collect::<Value>(),
        "worst": rest.iter().rev().take(count / 3).map(cells).collect::<Value>(),
    });
    rounded(findings, RELATED_DIGITS)
}

pub fn instruction(instruction: &Instruction) -> String {
    format!(
        "# Instruction {}\n\n{}\n\nNothing new starts until you `answer` it.",
        instruction.id, instruction.text
    )
}
