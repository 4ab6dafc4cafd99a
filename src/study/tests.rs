use serde_json::{Value, from_value, json};

use super::*;
use crate::engine::{Fate, Metrics};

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

/// Reports a curve until the trial is stopped or ends at step 40. Gives the last step.
fn train(study: &mut Study, x: f64, curve: impl Fn(f64) -> f64) -> f64 {
    let trial = add(study, x, &json!({}), Status::Pending);
    let mut draft = Draft::new(study, 0);
    for step in (1..40).map(f64::from) {
        draft.reach(trial, step, curve(step), true);
        if draft[trial].status == Status::Stopped {
            return step;
        }
    }
    draft.receive(trial, Metrics::from([("y".into(), curve(40.0))]));
    40.0
}

#[test]
fn a_hopeless_curve_is_stopped_and_teaches_its_end_while_a_slow_starter_is_spared() {
    for (direction, scale, shift) in [("min", 1.0, 0.0), ("max", -1e6, 3e7), ("min", 1e-7, -1.0)] {
        let mut study =
            study(json!({"objectives": {"y": direction}, "early_stopping": {"max_step": 40}}));
        let decay = |end: f64, pace: f64| {
            move |step: f64| shift + scale * (end + (1.0 - end) * (-step / pace).exp())
        };
        assert_eq!(train(&mut study, 0.1, decay(0.3, 2.0)), 40.0);
        assert!(train(&mut study, 0.2, decay(0.7, 2.0)) <= 10.0);
        assert!(train(&mut study, 0.3, decay(1.0, 2.0)) <= 12.0);
        assert_eq!(train(&mut study, 0.4, decay(0.1, 9.0)), 40.0);

        let task = study.task();
        let imputed = task.evidence[1].imputed.as_ref().unwrap();
        assert!(
            ((imputed.mean - shift) / scale - 0.7).abs() < 0.15,
            "{imputed:?}"
        );
        assert_eq!(
            (
                task.measurements("y").count(),
                task.results(),
                task.rivals().count()
            ),
            (2, 4, 2)
        );
    }
}

#[test]
fn any_curves_give_finite_imputations_that_never_beat_the_best_result() {
    use rand::RngExt;
    for seed in 0..200 {
        let rng = std::cell::RefCell::new(crate::engine::random::generator(seed, 0));
        let mut study =
            study(json!({"objectives": {"y": "min"}, "early_stopping": {"max_step": 40}}));
        for index in 0..6 {
            let size = 10_f64.powi(rng.borrow_mut().random_range(-300..300) * (seed % 2) as i32);
            let noise = |step: f64| {
                size * (rng.borrow_mut().random::<f64>() + f64::from(index % 3) / step).round()
            };
            train(&mut study, f64::from(index) / 10.0, noise);
        }
        let best = study.best(None).unwrap().metrics["y"];
        for imputed in study
            .task()
            .evidence
            .into_iter()
            .filter_map(|row| row.imputed)
        {
            assert!(imputed.mean >= best && imputed.mean.is_finite() && imputed.sd.is_finite());
        }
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
