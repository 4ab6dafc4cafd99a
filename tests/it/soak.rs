//! A campaign under random kills, compared with the instruments' own records. `scripts/soak` runs it at full size.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rand::RngExt;
use serde_json::{Value, json};

use crate::amqp::{amqp_lab, waiting, worker_with};
use crate::lab::{BINARY, Background, eventually};
use crate::model::{Model, Say};
use crate::servers::{Broker, free_port};

#[derive(Clone, Copy, Debug, Default)]
struct Footprint {
    megabytes: usize,
    open_files: usize,
}

/// About twice the peaks of the full soak: a leak with each trial or each outage goes past them.
const RUN_LIMIT: Footprint = Footprint {
    megabytes: 350,
    open_files: 64,
};
const WORKER_LIMIT: Footprint = Footprint {
    megabytes: 64,
    open_files: 32,
};

impl Footprint {
    /// Rises to what a process has now.
    fn include(&mut self, process: &Background) {
        const PAGES_PER_MEGABYTE: usize = 256;
        let place = format!("/proc/{}", process.child.id());
        let pages = std::fs::read_to_string(format!("{place}/statm")).unwrap();
        let resident: usize = pages.split(' ').nth(1).unwrap().parse().unwrap();
        let open_files = std::fs::read_dir(format!("{place}/fd")).unwrap().count();
        self.megabytes = self.megabytes.max(resident / PAGES_PER_MEGABYTE);
        self.open_files = self.open_files.max(open_files);
    }

    #[track_caller]
    fn assert_within(self, limit: Self) {
        assert!((1..=limit.megabytes).contains(&self.megabytes), "{self:?}");
        assert!(
            (1..=limit.open_files).contains(&self.open_files),
            "{self:?}"
        );
    }
}

#[test]
fn random_kills_and_outages_lose_no_result_and_repeat_no_experiment() {
    let is_long = std::env::var_os("SOAK").is_some();
    let (trials, count, kills) = if is_long {
        (5000, 32, 220)
    } else {
        (100, 4, 12)
    };
    let (mut broker, is_down, began) = (
        Broker::new("soak"),
        Arc::new(AtomicBool::new(false)),
        Instant::now(),
    );
    let outage = is_down.clone();
    let model = Model::new("anthropic", move |heard| {
        if outage.load(SeqCst) {
            Say::Status(503)
        } else {
            heard.comply()
        }
    });
    let mut lab = model.join(
        amqp_lab(&broker, trials, "", "sleep 0.$((T % 5 + 1)); result"),
        "role = \"full\"\ntoken_cap = 1_000_000_000",
    );
    lab.edit(
        "[objectives]",
        "z = { kind = \"range\", lower = 0, upper = 1 }\n[objectives]",
    );
    lab.environment
        .push(("LABLOOP_TOKEN".into(), "soak".into()));
    let address = format!("127.0.0.1:{}", free_port());
    let start_run = || {
        lab.spawn(
            "run",
            lab.program(BINARY)
                .args(["run", "campaign.toml", "--listen", &address]),
        )
    };
    let start_worker = |index: usize| {
        worker_with(
            &lab,
            &format!("w{index}"),
            &format!("w{index}"),
            &["--", "sh", "job.sh"],
        )
    };

    let (mut run, mut workers): (_, Vec<_>) = (
        start_run(),
        (0..count).map(|index| Some(start_worker(index))).collect(),
    );
    run.await_log("waiting for the broker");
    broker.start();
    let quiet = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let page = format!("http://{address}/#token=soak");
    let _dashboard = is_long.then(|| {
        lab.spawn(
            "browser",
            lab.program("chromium").args(quiet.split(' ')).args([
                "--remote-debugging-port=0",
                "--user-data-dir=browser",
                &page,
            ]),
        )
    });

    let mut rng = labloop::engine::random::generator(1, 0);
    let mut tally = [0; 4];
    let (mut run_peak, mut worker_peak) = (Footprint::default(), Footprint::default());
    let (mut most_held, mut most_waiting) = (0, 0);
    for kill in 0..kills {
        eventually("the campaign moves on", || {
            lab.runs().len() > (kill + 1) * trials * 9 / 10 / kills
        });
        std::thread::sleep(Duration::from_millis(rng.random_range(0..200)));
        let held = (0..count)
            .map(|index| {
                std::fs::read_dir(lab.path(&format!("w{index}/held"))).map_or(0, Iterator::count)
            })
            .max()
            .unwrap();
        most_held = most_held.max(held);
        if kill % 10 == 0 {
            let queued = ["status", "results"].map(|queue| waiting(&lab, queue));
            most_waiting = queued.into_iter().fold(most_waiting, Ord::max);
        }
        run_peak.include(&run);
        for worker in workers.iter().flatten() {
            worker_peak.include(worker);
        }
        if rng.random_bool(if is_down.load(SeqCst) { 0.5 } else { 0.15 }) {
            tally[3] += usize::from(!is_down.fetch_xor(true, SeqCst));
        }
        let victim = if kill % 20 == 5 {
            2
        } else {
            usize::from(rng.random_bool(0.65))
        };
        tally[victim] += 1;
        match (victim, rng.random_range(0..count)) {
            (0, _) => {
                drop(run);
                run = start_run();
            }
            (1, index) => {
                workers[index] = None;
                workers[index] = Some(start_worker(index));
            }
            _ => {
                broker.kill();
                broker.start();
            }
        }
    }
    is_down.store(false, SeqCst);
    eventually("all have started", || lab.runs().len() >= trials);
    let result = run.succeed();
    println!(
        "{trials} trials on {count} workers in {:.0?}, {} by the agent",
        began.elapsed(),
        result["agent"]["trials"]
    );
    println!("kills of run, workers and broker, and provider outages: {tally:?}");
    println!("peaks of run: {run_peak:?}, and of any worker: {worker_peak:?}");
    println!("most messages waiting: {most_waiting}, and results held by a worker: {most_held}");
    run_peak.assert_within(RUN_LIMIT);
    worker_peak.assert_within(WORKER_LIMIT);

    let observed: Vec<Value> = lab
        .trials()
        .into_iter()
        .filter(|trial| trial["status"] == "observed")
        .collect();
    assert_eq!(
        (
            observed
                .iter()
                .map(|trial| trial["trial_id"].as_u64().unwrap())
                .collect(),
            &result["spent"]
        ),
        (lab.runs(), &json!(trials))
    );
    assert!(
        observed.len() == trials
            && observed.iter().all(|trial| trial["metrics"]["y"].as_f64()
                == trial["trial_id"].as_f64()
                && trial["flags"] == json!([]))
    );
    assert!(result["agent"]["trials"].as_u64() > Some(0) && most_held <= 2);
}
