use serde_json::{Value, from_value, json};

use super::*;
use crate::engine::{Fate, Metrics, Surrogate};

/// A study of `x`, with the objectives `y` and `z` unless `settings` say otherwise.
fn study(settings: Value) -> Study {
    let usual = json!({"space": {"x": {"kind": "range", "lower": 0, "upper": 1}}, "objectives": {"y": "min", "z": "min"}});
    let patch = from_value::<Patch>(settings)
        .unwrap()
        .or(from_value(usual).unwrap());
    Study::new("study".into(), Spec::create(patch, 1).unwrap())
}

/// Opens a trial that reports `metrics` early, and then gets `status`.
fn add(study: &mut Study, x: f64, metrics: &Value, status: Status) -> TrialId {
    let config = study
        .spec
        .space
        .canonical(json!({"x": x}).as_object().unwrap())
        .unwrap();
    let mut draft = Draft::new(study, 0);
    let trial = draft.open(&config, Source::Person, None, false);
    let metrics = from_value(metrics.clone()).unwrap();
    draft.record(Event::Progressed {
        trial,
        metrics,
        achieved: Default::default(),
    });
    draft.mark(trial, status, "a test");
    trial
}

#[test]
fn what_a_trial_teaches_follows_from_its_status_whatever_metrics_it_has() {
    for &status in Status::ALL {
        let (fate, is_measured) = match status {
            Status::Pending | Status::InDoubt => (Some(Fate::Pending), true),
            Status::Observed => (Some(Fate::Finished), true),
            Status::Stopped => (Some(Fate::Stopped), true),
            Status::Failed => (Some(Fate::Failed), false),
            Status::Lost | Status::Retracted => (Some(Fate::Lost), false),
            Status::Cancelled => (None, false),
        };
        for (metrics, is_full) in [
            (json!({}), false),
            (json!({"y": 1.0}), false),
            (json!({"y": 1.0, "z": 2.0}), true),
        ] {
            let mut study = study(json!({}));
            add(&mut study, 0.5, &metrics, status);
            let task = study.confined_task();
            let case = format!("{status} with {metrics}");
            let row = task.evidence.first();
            assert_eq!(row.map(|row| row.fate), fate, "{case}");
            let expected = if is_measured { metrics } else { json!({}) };
            assert_eq!(
                row.map_or(json!({}), |row| json!(row.measured)),
                expected,
                "{case}"
            );
            assert_eq!(
                task.rivals().count(),
                usize::from(is_measured && is_full),
                "{case}"
            );
            assert_eq!(
                task.pending().count(),
                usize::from(fate == Some(Fate::Pending) && !is_full),
                "{case}"
            );
            assert_eq!(
                task.failed().count(),
                usize::from(status == Status::Failed),
                "{case}"
            );
        }
    }
}

#[test]
fn what_a_failed_or_lost_trial_reported_early_is_no_part_of_a_later_result() {
    let mut study = study(json!({}));
    let trial = add(&mut study, 0.5, &json!({"y": 1000.0}), Status::Lost);
    Draft::new(&mut study, 0).receive(trial, Metrics::from([("z".into(), 2.0)]));
    assert_eq!(json!(study.task().evidence[0].measured), json!({"z": 2.0}));
    assert_eq!(json!(study[trial].kept_aside), json!([{"y": 1000.0}]));
}

#[test]
fn a_stopped_trial_is_worth_the_final_value_of_its_rank_and_is_never_a_measurement() {
    for (direction, sign) in [("min", 1.0), ("max", -1.0)] {
        let mut study = study(json!({"objectives": {"y": direction}}));
        let mut run = |x: f64, then: f64, last: Option<f64>| {
            let (metrics, status) = match last {
                Some(last) => (json!({"y": sign * last}), Status::Observed),
                None => (json!({}), Status::Stopped),
            };
            let trial = add(&mut study, x, &metrics, status);
            study
                .apply(
                    0,
                    Event::Reached {
                        trial,
                        step: 2.0,
                        value: sign * then,
                    },
                )
                .unwrap();
            study.task().evidence[trial - 1]
                .imputed
                .get("y")
                .map(|value| sign * value)
        };
        assert_eq!(run(0.0, 25.0, None), None);
        for (x, then, last) in [(0.1, 10.0, 2.0), (0.2, 20.0, 1.0), (0.3, 30.0, 6.0)] {
            assert_eq!(run(x, then, Some(last)), None);
        }
        assert_eq!(
            [
                run(0.4, 5.0, None),
                run(0.5, 25.0, None),
                run(0.6, 33.0, None)
            ],
            [1.0, 4.0, 9.0].map(Some)
        );

        let task = study.confined_task();
        assert_eq!((task.results(), task.rivals().count()), (3, 3));
        assert_eq!(task.best().unwrap().point, [0.2]);
        let surrogate = Surrogate::new(&task, &Fits::new).unwrap();
        let model = &surrogate.models[0];
        assert_eq!(model.diagnostics(&task, &surrogate).n_observed, 3);
        let drawn: Vec<f64> = model
            .held_out()
            .iter()
            .map(|[value, _]| (sign * value).round())
            .collect();
        assert_eq!(drawn, [2.0, 1.0, 6.0]);
    }
}

#[test]
fn a_stall_is_judged_among_the_results_that_could_be_proposed_now() {
    for limit in [
        json!({"bounds": {"x": [0, 0.5]}}),
        json!({"focus": {"x": [0, 0.5]}}),
        json!({"rules": ["x <= 0.5"]}),
    ] {
        let mut study = study(json!({"objectives": {"y": "min", "never_measured": "min"}}));
        for (x, y) in [(0.9, 0.0), (0.1, 9.0), (0.2, 8.0), (0.3, 7.0), (0.4, 7.5)] {
            add(&mut study, x, &json!({"y": y}), Status::Observed);
        }
        assert_eq!(study.stalled_for(0.0), 4);
        Draft::new(&mut study, 0)
            .edit(from_value(limit).unwrap(), Source::Person)
            .unwrap();
        assert_eq!(study.stalled_for(0.0), 1);
    }
}
