//! `labloop bench`: its flags, its warning about cost, and its progress.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::ProgressBar;

use super::init::ModelArguments;
use super::progress::say;
use crate::bench::{Ablation, Bench, Method, Suite, Telling};
use crate::campaign::Campaign;
use crate::llm::Toolset;
use crate::verbs::Reply;

#[derive(Args)]
pub struct Arguments {
    /// synthetic, gp-paths, reactions, scaling-law, bbob, priors, or a folder of campaign files
    #[arg(long, value_name = "NAME")]
    suite: String,
    /// Strategies, roles of the agent, cma-es, tpe or centaur; give several to compare them
    #[arg(long, value_name = "NAME", required = true, num_args = 1.., value_delimiter = ',', value_parser = Method::parse)]
    method: Vec<Method>,
    #[arg(
        long,
        value_name = "N",
        default_value = "10",
        help = "How often to run each task"
    )]
    seeds: u64,
    /// How many experiments run at once, on a virtual clock
    #[arg(long, value_name = "N", default_value = "1")]
    workers: usize,
    /// Only these tasks
    #[arg(long, value_name = "TASK", num_args = 1.., value_delimiter = ',')]
    only: Vec<String>,
    /// New experiments in each run, in place of the task's own number
    #[arg(long, value_name = "N")]
    budget: Option<u64>,
    /// Where results go. Runs that it already holds are not repeated
    #[arg(long, value_name = "DIR", default_value = "bench-results")]
    out: PathBuf,
    /// A campaign file whose `[agent]` table gives the model, its caps and its Python
    #[arg(long, value_name = "FILE")]
    agent: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
    /// What the agent is told: anonymous, names or context
    #[arg(long, value_name = "NAME", default_value = "context", value_parser = |name: &str| Telling::try_from(name.to_string()))]
    tell: Telling,
    /// Which of the engine's tools it has: none, suggest or all
    #[arg(long, value_name = "NAME", default_value = "all", value_parser = |name: &str| Toolset::try_from(name.to_string()))]
    tools: Toolset,
    /// Leave out `analyze`, although the agent's file names a Python
    #[arg(long)]
    no_analyze: bool,
    /// For bbob: a CSV with function, seed, instance and gp_loss
    #[arg(long, value_name = "FILE", requires = "initial_points")]
    anchors: Option<PathBuf>,
    /// For bbob: a CSV with seed and x1 to x10
    #[arg(long, value_name = "FILE", requires = "anchors")]
    initial_points: Option<PathBuf>,
}

pub fn bench(arguments: Arguments) -> Result<Reply> {
    let Arguments {
        suite,
        method: methods,
        seeds,
        workers,
        only,
        budget,
        out,
        agent,
        model,
        tell,
        tools,
        no_analyze,
        anchors,
        initial_points,
    } = arguments;
    let methods: Vec<Method> = (0..methods.len())
        .filter(|&at| !methods[..at].contains(&methods[at]))
        .map(|at| methods[at])
        .collect();

    let from_file = |file: &PathBuf| {
        Campaign::read(file)?
            .agent
            .with_context(|| format!("{} has no [agent] table", file.display()))
    };
    let agent = match &agent {
        _ if methods.iter().all(|method| method.role().is_none()) => None,
        Some(file) => Some(from_file(file)?),
        None => Some(
            model
                .settings()
                .context("an agent method takes --agent FILE, or the flags of a model")?,
        ),
    };
    let (suite, cap) = (
        Suite {
            name: suite,
            published: anchors.zip(initial_points),
        },
        agent
            .as_ref()
            .map(|agent| (agent.max_calls() as u64, agent.charter())),
    );
    let ablation = Ablation {
        tell,
        tools,
        analyze: !no_analyze && agent.as_ref().is_some_and(|agent| agent.python.is_some()),
    };
    let prepared = Bench {
        suite,
        only,
        methods,
        seeds,
        workers,
        budget,
        agent,
        ablation,
        out,
    }
    .prepare()?;

    let (runs, decisions) = prepared.outlook();
    say(&format!("{runs} runs to do"));
    if let Some((max_calls, charter)) = cap.filter(|_| decisions > 0) {
        let money = charter
            .spend_cap
            .map(|cap| format!(" or a cost of {cap}"))
            .unwrap_or_default();
        say(&format!(
            "expect {decisions} calls of the model if each decision takes one, and up to about {}; the bench stops at {} tokens{money}",
            decisions * max_calls,
            charter.token_cap
        ));
    }
    let bar = ProgressBar::new(runs as u64);
    let results = prepared.run(&|| bar.inc(1));
    bar.finish_and_clear();
    let results = results?;
    let stood_in = results["methods"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|row| row["stand_ins"].as_u64() > Some(0));
    let warnings: Vec<String> = stood_in
        .map(|row| {
            format!(
                "in {}, the engine stood in for a failing model on {} points",
                row["method"], row["stand_ins"]
            )
        })
        .collect();
    Ok(Reply::new(results).warn(warnings))
}
