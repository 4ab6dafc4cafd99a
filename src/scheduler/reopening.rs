//! A wrong prior must not sink a campaign, so the agent's bounds give way.

use crate::study::{Draft, Event, Patch, Source, Study};

/// How many results without clear progress make a stall within the bounds.
const STALL: usize = 5;
/// Progress is clear if it is more than this share of the results' range.
const CLEAR_PROGRESS: f64 = 0.05;
/// The bounds stay while any of so many last results was a new best, however narrowly.
const STILL_IMPROVING: usize = 3;
/// Otherwise they last for at most one part in so many of the budget.
const BUDGET_PARTS: usize = 5;

pub(super) fn reopen_if_stalled(draft: &mut Draft) {
    if !draft.spec.focus.is_empty() && has_had_its_chance(draft) {
        reopen(draft);
    }
}

fn has_had_its_chance(study: &Study) -> bool {
    let narrowed = study.steering.narrowed_results;
    if narrowed < STALL || study.stalled_for(0.0) < STILL_IMPROVING {
        return false;
    }
    let allowance = study.spec.budget.map_or(usize::MAX, |budget| {
        (budget as usize / BUDGET_PARTS).max(study.patience())
    });
    narrowed >= allowance || study.stalled_for(CLEAR_PROGRESS) >= STALL
}

pub(super) fn reopen(draft: &mut Draft) {
    draft.record(Event::Reopened {
        bounds: draft.spec.focus.clone(),
    });
    let lifted = Patch {
        focus: Some(Default::default()),
        ..Patch::default()
    };
    draft.record(Event::Edited {
        edit: Box::new(lifted),
        by: Source::Engine,
    });
}
