//! Slots that must share some settings, such as channels on one heater.
//!
//! A round begins when an empty group gets a trial. Its refills inherit that trial's settings
//! until the round has had `hold` trials; then the group drains, and the next round may differ.

use super::Scheduler;
use crate::space::Partial;
use crate::study::{AttemptId, Phase, Study, Trial};

/// What a free slot can take.
#[derive(Clone, Default)]
pub(super) struct Vacancy {
    /// The settings that its group is running at, and the round.
    pub pins: Partial,
    pub round: Option<AttemptId>,
    /// How many more trials the round can have.
    pub room: usize,
}

impl Vacancy {
    pub fn suits(&self, trial: &Trial) -> bool {
        self.room > 0 && trial.config.agrees_with(&self.pins)
    }
}

impl Scheduler {
    /// Slots that neither the campaign nor their worker puts in a group are one group together.
    pub(super) fn group<'a>(&'a self, study: &'a Study, slot: &str) -> Option<&'a str> {
        let listed = study
            .spec
            .shared
            .as_ref()?
            .groups
            .iter()
            .find(|(_, slots)| slots.iter().any(|member| member == slot));
        Some(
            listed
                .map(|(name, _)| name)
                .or(self.workers.get(slot).map(|known| &known.worker.group))
                .map_or("", String::as_str),
        )
    }

    pub(super) fn vacancy(&self, study: &Study, slot: &str) -> Vacancy {
        let (Some(shared), group) = (&study.spec.shared, self.group(study, slot)) else {
            return Vacancy {
                room: usize::MAX,
                ..Vacancy::default()
            };
        };
        let size = self
            .slots
            .keys()
            .filter(|other| self.group(study, other) == group)
            .count();
        let hold = shared.hold.unwrap_or(2 * size);
        // A silent member may still be running, and a worker not yet heard from may be a member.
        let is_member = |other: &String| {
            self.group(study, other) == group
                || (!self.slots.contains_key(other) && self.group(study, other) == Some(""))
        };
        let mut running = study.attempts().filter(|(trial, attempt)| {
            (attempt.is_live() || (attempt.phase == Phase::Silent && trial.is_open()))
                && !attempt.released
                && is_member(&attempt.slot)
        });
        let Some((trial, attempt)) = running.next() else {
            return Vacancy {
                room: hold,
                ..Vacancy::default()
            };
        };
        let used = study
            .attempts()
            .filter(|(_, other)| other.round == attempt.round)
            .count();
        let pins = trial.config.part(&shared.parameters);
        // A round cannot end while a member is silent, so its others keep working at that setting.
        let room = if attempt.phase == Phase::Silent {
            hold
        } else {
            hold.saturating_sub(used)
        };
        Vacancy {
            pins,
            round: Some(attempt.round.clone()),
            room,
        }
    }
}
