//! Parameters that gate amounts, as `z` does in `x <= z`.
//!
//! With a switch off its amount has no volume at all, so an even draw over the whole would never
//! turn one off. The pattern of switches is drawn first, each valid one as likely as another.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, rngs::ChaCha8Rng};

use super::{Polytope, System};

/// A parameter with more values than this is an amount itself.
const MOST_POSITIONS: u64 = 8;
/// Trying a pattern costs far more than a step of the walk, and patterns mix sooner.
const SWEEPS_FOR_ONE: usize = 5;

impl System<'_> {
    pub fn has_switches(&self) -> bool {
        !self.switches().is_empty()
    }

    fn switches(&self) -> &[usize] {
        self.switches.get_or_init(|| {
            let Some(whole) = &self.whole else {
                return Vec::new();
            };
            let variables =
                (0..self.axes.len()).filter(|variable| !self.decided.contains(variable));
            variables
                .filter(|&variable| self.gates(whole, variable))
                .collect()
        })
    }

    fn count(&self, variable: usize) -> u64 {
        self.region.count(self.axes[variable]).unwrap_or(u64::MAX)
    }

    /// Whether a variable has a position that leaves some finer one a single value: zero, or
    /// either of its two.
    fn gates(&self, polytope: &Polytope, variable: usize) -> bool {
        let fixes_an_amount = |position: f64| {
            let mut pinned = polytope.clone();
            pinned.pin(variable, position);
            let is_finer = |&other: &usize| self.count(other) > self.count(variable);
            self.tighten(&mut pinned)
                && (0..self.axes.len())
                    .filter(is_finer)
                    .any(|other| pinned.is_fixed(other) && !polytope.is_fixed(other))
        };
        let (lowest, highest) = polytope.limits[variable];
        match self.count(variable) {
            2 => fixes_an_amount(lowest) || fixes_an_amount(highest),
            3..=MOST_POSITIONS => lowest == 0.0 && fixes_an_amount(lowest),
            _ => false,
        }
    }

    /// The polytope of an evenly drawn pattern.
    pub(super) fn set_switches(
        &self,
        open: Polytope,
        sweeps: usize,
        rng: &mut ChaCha8Rng,
    ) -> Option<Polytope> {
        let mut switches: Vec<usize> = self.switches().to_vec();
        switches.retain(|&switch| !open.is_fixed(switch));
        switches.shuffle(rng);

        // Setting them in turn finds a valid pattern, though not each as often.
        let mut current = open.clone();
        for &switch in &switches {
            let (lowest, highest) = current.limits[switch];
            let drawn = self.scales[switch].draw((lowest, highest), rng.random());
            current = [drawn, lowest, highest].into_iter().find_map(|position| {
                let mut pinned = current.clone();
                pinned.pin(switch, position);
                self.tighten(&mut pinned).then_some(pinned)
            })?;
        }

        // Redrawing one or two at a time, and keeping what is valid, evens that out.
        for _ in 0..switches.len() * sweeps.div_ceil(SWEEPS_FOR_ONE) {
            let mut proposed = open.clone();
            for &switch in &switches {
                proposed.limits[switch] = current.limits[switch];
            }
            let count = rng.random_range(1..=2);
            for &switch in switches.sample(rng, count) {
                proposed.pin(
                    switch,
                    self.scales[switch].draw(open.limits[switch], rng.random()),
                );
            }
            let differs = switches
                .iter()
                .any(|&switch| proposed.limits[switch] != current.limits[switch]);
            if differs && self.tighten(&mut proposed) {
                current = proposed;
            }
        }
        Some(current)
    }
}
