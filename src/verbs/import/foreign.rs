//! The headers under which Optuna exports a study. Ax's are the names themselves.

use crate::study::Spec;
use crate::tables::names::plain;

/// Those of `trials_dataframe`, and then those of the dashboard's download.
const PARAMETER_PREFIXES: [&str; 2] = ["params_", "Param "];
const METRIC_PREFIXES: [&str; 5] = [
    "value_",
    "values_",
    "user_attrs_",
    "system_attrs_constraints:",
    "UserAttribute ",
];

pub fn is_optunas(header: &[String]) -> bool {
    let is_a_parameter = |column: &String| {
        PARAMETER_PREFIXES
            .iter()
            .any(|prefix| column.to_lowercase().starts_with(&prefix.to_lowercase()))
    };
    header.iter().any(is_a_parameter)
        && header
            .iter()
            .any(|column| ["number", "state", "value"].contains(&plain(column).as_str()))
}

/// Each of a study's names with a header that may hold it, the likeliest first.
pub fn aliases(spec: &Spec) -> Vec<(String, String)> {
    let mut aliases = Vec::new();
    for name in spec.space.names() {
        aliases.extend(PARAMETER_PREFIXES.map(|prefix| (name.clone(), format!("{prefix}{name}"))));
    }
    for name in spec.metrics() {
        aliases.extend(METRIC_PREFIXES.map(|prefix| (name.clone(), format!("{prefix}{name}"))));
    }
    // Unless they were named, objectives go by their order.
    for (place, name) in spec.objectives.keys().enumerate() {
        let headers = match spec.objectives.len() {
            1 => ["value".into(), "Value".into()],
            _ => [format!("values_{place}"), format!("Objective {place}")],
        };
        aliases.extend(headers.map(|header| (name.clone(), header)));
    }
    aliases
}
