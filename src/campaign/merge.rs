//! Carries an edit of a list in the campaign file over to the study's list, which verbs may have
//! changed meanwhile. Limits that a verb added are never dropped by an edit that does not name them.

use anyhow::Result;

use crate::engine::{Constraint, Constraints};

pub struct Merged<T> {
    pub list: T,
    /// The entries that the file lacks, and that stay.
    pub kept: Vec<String>,
}

/// The rules after the file's went from `before` to `after`.
pub fn rules(study: &[String], before: &[String], after: &[String]) -> Merged<Vec<String>> {
    let has = |rules: &[String], rule: &String| {
        let letters = |rule: &String| rule.split_whitespace().collect::<String>();
        let wanted = letters(rule);
        rules
            .iter()
            .any(|other| other == rule || letters(other) == wanted)
    };
    // A rule that a verb removed stays removed while the file's line is untouched.
    let of_the_file = after
        .iter()
        .filter(|rule| has(study, rule) || !has(before, rule));
    let kept: Vec<String> = study
        .iter()
        .filter(|rule| !has(before, rule) && !has(after, rule))
        .cloned()
        .collect();
    Merged {
        list: of_the_file.chain(&kept).cloned().collect(),
        kept,
    }
}

/// The same for constraints, metric by metric.
pub fn constraints(
    study: &[Constraint],
    before: &[Constraint],
    after: &[Constraint],
) -> Result<Merged<Constraints>> {
    let on = |list: &[Constraint], metric: &str| {
        let found = list.iter().find(|constraint| constraint.metric == metric);
        found.map(Constraint::interval)
    };
    let is_edited =
        |constraint: &&Constraint| on(before, &constraint.metric) != on(after, &constraint.metric);
    let untouched = study.iter().filter(|constraint| !is_edited(constraint));
    let kept = untouched
        .clone()
        .filter(|constraint| !after.contains(constraint))
        .map(|constraint| serde_json::json!(constraint).to_string())
        .collect();
    let list: Vec<Constraint> = untouched
        .chain(after.iter().filter(is_edited))
        .cloned()
        .collect();
    Ok(Merged {
        list: list.try_into()?,
        kept,
    })
}
