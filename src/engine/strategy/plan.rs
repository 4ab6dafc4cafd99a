//! One search of a model: its region, its rivals and what steers it.

use std::borrow::Cow;

use anyhow::Result;

use super::auto;
use crate::engine::acquisition::Acquisition;
use crate::engine::cost::thrift;
use crate::engine::knowledge::Pull;
use crate::engine::random::Generator;
use crate::engine::search::{Score, Search, Sum, Taken};
use crate::engine::{Strategy, Surrogate, Task};
use crate::space::{Point, Region};

/// Where to maximize the acquisition, and what it has to beat.
pub struct Plan<'a> {
    pub region: Cow<'a, Region>,
    /// The task with only the results to compete with.
    pub rivals: Cow<'a, Task>,
}

/// What steers a search, and is no part of the value that it reports.
pub struct Steering<'a> {
    pub boldness: f64,
    pub factors: Vec<Box<dyn Score + 'a>>,
}

impl<'a> Steering<'a> {
    fn new(task: &Task, surrogate: &'a Surrogate, best: Option<&Point>) -> Result<Self> {
        let mut steering = Self {
            boldness: 1.0,
            factors: Vec::new(),
        };
        // An acquisition that was asked for by name takes no hints, and still has to pay.
        if task.settings.acqf.is_none() {
            if task.settings.strategy == Strategy::Auto {
                steering = auto::steering(task, surrogate, best);
            }
            steering.heed_knowledge(task, surrogate, best)?;
        }
        if let Some(cost) = &surrogate.cost {
            let tuning = &task.settings.tuning;
            let progress = auto::progress(task);
            let power = (1.0 - progress) * tuning.early_thrift + progress * tuning.late_thrift;
            steering.factors.push(Box::new(thrift(cost, power)?));
        }
        Ok(steering)
    }

    fn heed_knowledge(
        &mut self,
        task: &Task,
        surrogate: &'a Surrogate,
        best: Option<&Point>,
    ) -> Result<()> {
        if let Some(best) = best {
            self.factors
                .push(Box::new(Pull::new(task, surrogate, best)));
        }
        for guide in &surrogate.models[0].guidance.related {
            if let Some(precaution) = guide.precedent.precaution(task)? {
                self.factors.push(Box::new(precaution));
            }
        }
        Ok(())
    }
}

impl<'a> Plan<'a> {
    pub fn global(task: &'a Task, region: &'a Region) -> Self {
        Self {
            region: Cow::Borrowed(region),
            rivals: Cow::Borrowed(task),
        }
    }

    pub fn search(
        &self,
        surrogate: &Surrogate,
        taken: &Taken,
        rng: &mut Generator,
    ) -> Result<Option<(Point, f64)>> {
        let task = &*self.rivals;
        let mut acquisition =
            Acquisition::new(task, surrogate, task.settings.acqf(&task.objectives))?;
        let steering = Steering::new(task, surrogate, acquisition.anchors.first())?;
        acquisition.set_boldness(steering.boldness);
        let score = Sum::new(&acquisition, &steering.factors);
        let found = Search::new(&self.region, taken).maximize(&score, &acquisition.anchors, rng);
        acquisition.set_boldness(1.0);
        Ok(found.map(|(point, _)| {
            let value = acquisition.reported(std::slice::from_ref(&point))[0];
            (point, value)
        }))
    }
}
