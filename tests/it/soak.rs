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

/// Resident megabytes and open files.
fn footprint(process: &Background) -> [usize; 2] {
    let place = format!("/proc/{}", process.child.id());
    let pages = std::fs::read_to_string(format!("{place}/statm"))
        .ok()
        .and_then(|text| text.split(' ').nth(1)?.parse::<usize>().ok());
    [
        pages.unwrap_or(0) / 256,
        std::fs::read_dir(format!("{place}/fd")).map_or(0, Iterator::count),
    ]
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

    let (mut rng, mut tally, mut peaks) =
        (labloop::engine::random::generator(1, 0), [0; 4], [0; 7]);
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
        let queued = if kill % 10 == 0 {
            ["status", "results"].map(|queue| waiting(&lab, queue) as usize)
        } else {
            [0; 2]
        };
        let now = [
            footprint(&run),
            footprint(workers[0].as_ref().unwrap()),
            queued,
        ]
        .concat();
        peaks
            .iter_mut()
            .zip(now.into_iter().chain([held]))
            .for_each(|(peak, now)| *peak = now.max(*peak));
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
    println!(
        "peak MB and files of run, of a worker, status and result messages waiting, files held in a spool: {peaks:?}"
    );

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
    assert!(result["agent"]["trials"].as_u64() > Some(0) && peaks[6] <= 2);
}
