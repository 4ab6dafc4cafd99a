//! One run: the scheduler's effects carried out at once, with only experiments taking (virtual) time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::json;

use super::baselines::Baseline;
use super::{Bench, Method, Run, Task, Telling};
use crate::campaign::AgentSettings;
use crate::engine::random::generator;
use crate::engine::{Fits, Metrics};
use crate::llm::Agent;
use crate::problems::uneven;
use crate::scheduler::{
    Effect, End, Input, Order, Policy, Report, Scheduler, Slots, Turn, TurnEnd,
};
use crate::service::Service;
use crate::store::Store;
use crate::study::{Charter, Ending, Event, Import, Job, Spec, Usage, Wake};

const EXPERIMENT: Duration = Duration::from_secs(600);
/// Centaur's model first acts after so many trials, and then on this share of them.
const CENTAUR: (u64, f64) = (10, 0.3);

struct Simulation<'a> {
    task: &'a Task,
    service: Service,
    agent: Option<(Agent, Charter)>,
    baseline: Option<Baseline>,
    usage: &'a Mutex<Usage>,
    /// The results without noise, in the order of their arrival.
    truths: Vec<Option<Metrics>>,
    stand_ins: usize,
}

pub fn simulate(bench: &Bench, task: &Task, method: Method, usage: &Mutex<Usage>) -> Result<Run> {
    let (began, scratch) = (Instant::now(), tempfile::tempdir()?);
    let settings = method
        .role()
        .zip(bench.agent.clone())
        .map(|(role, settings)| AgentSettings {
            role,
            may_stop: false,
            ..settings
        });
    let task = &if settings.is_some() && bench.ablation.tell == Telling::Anonymous {
        task.anonymous()?
    } else {
        task.clone()
    };
    let mut spec = Spec {
        name: String::new(),
        budget: Some(task.budget),
        approval: false,
        ..task.spec.clone()
    };
    spec.agent = settings.as_ref().map(AgentSettings::charter);
    if let Method::Strategy(strategy) = method {
        spec.strategy = strategy;
    }
    if bench.ablation.tell != Telling::Context {
        spec.context.clear();
    }
    let equipped = |settings: &AgentSettings| {
        let mut agent = Agent::new(settings)?;
        agent.toolset = bench.ablation.tools;
        if bench.ablation.analyze {
            agent.equip(".".as_ref(), &scratch.path().join("scratch"))?;
        }
        anyhow::Ok((agent, settings.charter()))
    };
    let (agent, baseline) = (
        settings.as_ref().map(equipped).transpose()?,
        Baseline::new(method, &spec),
    );
    let mut simulation = Simulation {
        task,
        service: Store::in_memory(spec)?.into(),
        agent,
        baseline,
        usage,
        truths: Vec::new(),
        stand_ins: 0,
    };
    simulation.seed()?;
    let deadline = settings
        .as_ref()
        .map(AgentSettings::deadline)
        .unwrap_or_default();
    simulation.drive(Policy {
        slots: Slots::Fixed(bench.workers),
        repeatable: true,
        deadline,
        checks_setup: false,
    })?;
    simulation.tally(began)
}

impl Simulation<'_> {
    fn measure(&mut self, trial: usize, config: &crate::space::Written) -> Result<Option<Metrics>> {
        let truth = (self.task.experiment)(config)?;
        let noise = self.task.noise
            * generator(!self.task.spec.seed, trial as u64).sample::<f64, _>(StandardNormal);
        let mut measured = truth.clone();
        measured
            .iter_mut()
            .filter_map(|metrics| metrics.first_mut())
            .for_each(|(_, value)| *value += noise);
        self.truths.push(truth);
        Ok(measured)
    }

    fn seed(&mut self) -> Result<()> {
        for (trial, config) in (1..).zip(&self.task.initial) {
            let measured = self.measure(trial, config)?;
            let (config, has_failed, metrics) = (
                config.clone(),
                measured.is_none(),
                measured.unwrap_or_default(),
            );
            self.service.store.write(|draft| {
                draft.record(Event::Imported(Import {
                    trial,
                    row: trial as u64,
                    config,
                    metrics,
                    has_failed,
                    ..Import::default()
                }));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn drive(&mut self, policy: Policy) -> Result<()> {
        let (mut scheduler, mut now, mut inbox) =
            (Scheduler::new(policy, 0), Duration::ZERO, VecDeque::new());
        let mut running: BTreeMap<(Duration, usize), Job> = BTreeMap::new();
        loop {
            let effects = self
                .service
                .store
                .write(|draft| Ok(scheduler.step(draft, inbox.drain(..).collect(), now)))?;
            for effect in effects {
                match effect {
                    Effect::Order(Order::Offer(job)) => {
                        inbox.push_back(Input::Report(Report::ready(&job)))
                    }
                    Effect::Order(Order::Start(job)) => {
                        let time = EXPERIMENT.mul_f64(uneven(&mut generator(
                            self.task.spec.seed + 1,
                            !(job.trial as u64),
                        )));
                        running.insert((now + time, job.trial), job);
                    }
                    Effect::Order(Order::Abort(job)) => {
                        inbox.push_back(Input::Report(Report::ended(&job, Ending::Withdrawn)))
                    }
                    Effect::Order(Order::Stored(_) | Order::Recall(_)) => {}
                    Effect::Ask(question) => {
                        let study = self.service.store.study()?;
                        self.stand_ins += question.count * usize::from(scheduler.is_standing_in());
                        let proposals = match &mut self.baseline {
                            Some(baseline) => baseline.propose(study, question.count)?,
                            None => question.clone().snapshot(study).answer(&Fits::new)?,
                        };
                        inbox.push_back(Input::Answer(question, Ok(proposals)));
                    }
                    Effect::Wake(turn) => {
                        inbox.push_back(Input::TurnEnded(turn.clone(), self.deliberate(turn)?))
                    }
                    Effect::Finish(End::Broken(cause)) => bail!(cause),
                    Effect::Finish(_) => return Ok(()),
                }
            }
            if inbox.is_empty() {
                let Some(((end, _), job)) = running.pop_first() else {
                    bail!("`{}` cannot go on: its slots are held", self.task.name)
                };
                let ending = self.measure(job.trial, &job.config)?.map_or_else(
                    || Ending::failed("the experiment failed"),
                    |metrics| Ending::Measured { metrics },
                );
                now = end;
                inbox.push_back(Input::Report(Report::ended(&job, ending)));
            }
        }
    }

    fn deliberate(&mut self, turn: Turn) -> Result<TurnEnd> {
        let (Some((agent, charter)), false) = (&mut self.agent, turn.wake == Wake::Report) else {
            return Ok(TurnEnd::Passed);
        };
        let study = self.service.store.study()?;
        if let Some(baseline) = self.baseline.as_mut().filter(|_| turn.wake != Wake::Check) {
            if study.spent() < CENTAUR.0
                || !generator(study.spec.seed + 2, study.spent()).random_bool(CENTAUR.1)
            {
                return Ok(TurnEnd::Passed);
            }
            agent.extra_facts = Some(baseline.state(study)?);
        }
        let (before, is_funded) = (
            study.steering.usage,
            charter.covers(&self.usage.lock().expect("no panic under this lock")),
        );
        ensure!(
            is_funded,
            "the bench has reached its spending cap; raise `token_cap` or `spend_cap`, and run it again to resume"
        );
        let end = agent.take(&mut self.service, turn);
        let after = self.service.store.study()?.steering.usage;
        let (input_tokens, output_tokens) = (
            after.input_tokens - before.input_tokens,
            after.output_tokens - before.output_tokens,
        );
        *self.usage.lock().expect("no panic under this lock") += Usage {
            input_tokens,
            output_tokens,
            cost: after.cost - before.cost,
            ..Usage::default()
        };
        ensure!(
            self.service.store.study()?.funded_agent().is_some(),
            "one run alone has reached the spending cap; raise `token_cap` or `spend_cap`"
        );
        Ok(end)
    }

    fn tally(self, began: Instant) -> Result<Run> {
        let (task, given) = (self.task, self.task.initial.len());
        let measured: Vec<Vec<f64>> = self.truths[..given]
            .iter()
            .flatten()
            .filter_map(|metrics| task.spec.objectives.losses(metrics))
            .collect();
        ensure!(
            !measured.is_empty(),
            "every initial experiment of `{}` failed, or lacks an objective: {}",
            task.name,
            json!(task.initial)
        );
        // The worst initial values stand in for a corner, and for the loss while nothing is feasible.
        let worst: Vec<f64> = (0..measured[0].len())
            .map(|objective| {
                measured
                    .iter()
                    .map(|losses| losses[objective])
                    .fold(f64::MIN, f64::max)
            })
            .collect();
        let corner = task.corner.clone().unwrap_or(worst.clone());
        let loss = |results: &[Option<Metrics>]| {
            task.loss(results.iter().flatten(), &corner)
                .unwrap_or(worst[0])
        };
        let start = loss(&self.truths[..given]);
        let steering = &self.service.store.study()?.steering;
        Ok(Run {
            initial: self.truths[..given].chunks(1).map(loss).collect(),
            start,
            // A run that ends early, as on a small grid, keeps its last value.
            best: (1..=task.budget as usize)
                .map(|count| {
                    loss(&self.truths[..(given + count).min(self.truths.len())]).min(start)
                })
                .collect(),
            usage: steering.usage,
            calls: steering.calls,
            stand_ins: self.stand_ins,
            seconds: began.elapsed().as_secs_f64(),
        })
    }
}
