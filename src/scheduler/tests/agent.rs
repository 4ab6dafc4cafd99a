//! A scripted agent, which commits one experiment at a time while results go on arriving.

use std::time::Duration;

use rand::{RngExt, rngs::ChaCha8Rng};
use serde_json::json;

use super::{Input, Turn, TurnEnd};
use crate::engine::random::generator;
use crate::scheduler::Wait;
use crate::study::{Draft, Source};

pub struct Agent {
    rng: ChaCha8Rng,
    /// With how many experiments it has committed in it.
    turn: Option<(Turn, usize)>,
}

impl Agent {
    pub fn new(seed: u64, life: u64) -> Self {
        Self {
            rng: generator(!seed, life),
            turn: None,
        }
    }

    pub fn wake(&mut self, turn: Turn) {
        self.turn = Some((turn, 0));
    }

    /// One second of its turn.
    pub fn tick(&mut self, draft: &mut Draft) -> Option<Input> {
        let (turn, commits) = self.turn.take()?;
        let has_room = commits < turn.slots && draft.budget_left() > 0;
        let end = match self.rng.random_range(0..12) {
            // It hangs, and is never heard of again.
            0 => return None,
            1 => TurnEnd::Down("503".into()),
            2 => TurnEnd::Failed("it wrote no call".into()),
            3 => TurnEnd::Passed,
            4 if turn.may_wait => TurnEnd::Waiting(Wait {
                trials: draft.live().map(|(trial, _)| trial.id).collect(),
                longest: Duration::from_secs(self.rng.random_range(1..20)),
            }),
            _ if has_room => {
                let written = json!({"x": self.rng.random::<f64>()});
                let config = draft.spec.space.canonical(written.as_object()?).unwrap();
                draft.open(&config, Source::Agent, None, true);
                self.turn = Some((turn, commits + 1));
                return None;
            }
            _ => TurnEnd::Done,
        };
        Some(Input::TurnEnded(turn, end))
    }
}
