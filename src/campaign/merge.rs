//! Carries an edit of a list in the campaign file over to the study's list, which verbs may have
//! changed meanwhile. Limits that a verb added are never dropped by an edit that does not name them.

use anyhow::Result;

use crate::engine::{Constraint, Constraints};
use crate::space::Beliefs;

pub struct Merged<T> {
    pub list: T,
    /// The entries that the file lacks, and that stay.
    pub kept: Vec<String>,
}

/// The rules after the file's went from `before` to `after`.
pub fn rules(study: &[String], before: &[String], after: &[String]) -> Merged<Vec<String>> {
    let has = |rules: &[String], rule: &String| {
        let wanted = unspaced(rule);
        rules
            .iter()
            .any(|other| other == rule || unspaced(other) == wanted)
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

/// A rule's pieces between its quotes, without the spaces that mean nothing.
fn unspaced(rule: &str) -> Vec<String> {
    let pieces = rule.split(['\'', '"', '`']).enumerate();
    let tidy = |(place, piece): (usize, &str)| match place % 2 {
        0 => piece.split_whitespace().collect(),
        _ => piece.into(),
    };
    pieces.map(tidy).collect()
}

/// Each limit as a constraint of its own.
fn limits(constraints: &[Constraint]) -> Vec<Constraint> {
    let halves = |whole: &Constraint| {
        let lower = Constraint {
            upper: None,
            ..whole.clone()
        };
        let upper = Constraint {
            lower: None,
            ..whole.clone()
        };
        [lower, upper]
    };
    let halves = constraints.iter().flat_map(halves);
    halves
        .filter(|half| half.lower.or(half.upper).is_some())
        .collect()
}

/// The same for constraints, limit by limit.
pub fn constraints(
    study: &[Constraint],
    before: &[Constraint],
    after: &[Constraint],
) -> Result<Merged<Constraints>> {
    let [study, before, after] = [study, before, after].map(limits);
    let its_like = |list: &[Constraint], limit: &Constraint| {
        let is_like = |other: &&Constraint| {
            other.metric == limit.metric && other.lower.is_some() == limit.lower.is_some()
        };
        list.iter().find(is_like).map(Constraint::interval)
    };
    let is_edited = |limit: &&Constraint| its_like(&before, limit) != its_like(&after, limit);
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

#[test]
fn an_edit_drops_no_limit_that_it_does_not_name() {
    let limit = |lower, upper| Constraint {
        metric: "y".into(),
        lower,
        upper,
    };
    let merged = constraints(
        &[limit(Some(1.0), Some(5.0))],
        &[limit(None, Some(5.0))],
        &[limit(None, Some(6.0))],
    );
    assert_eq!(*merged.unwrap().list, [limit(Some(1.0), Some(6.0))]);

    let study = ["not (c == 'a b')", "not (c == 'ab')"].map(String::from);
    let merged = rules(&study, &["not(c=='a b')".into()], &[]);
    assert_eq!(merged.list, study[1..]);
}

/// The same for beliefs, parameter by parameter.
pub fn beliefs(study: &Beliefs, before: &Beliefs, after: &Beliefs) -> Beliefs {
    let mut merged = study.clone();
    merged.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
    let edited = after
        .iter()
        .filter(|&(name, belief)| before.get(name) != Some(belief));
    merged.extend(edited.map(|(name, belief)| (name.clone(), belief.clone())));
    merged
}
