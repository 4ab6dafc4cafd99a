//! What Slurm's words mean: a job's state, the last lines of its log, and a refusal to take it.

use crate::study::Ending;

/// The refusals that waiting cannot mend, in lower case. Any other may pass: a drained partition, a
/// standby controller, a rate limit, a quota, or a reply that was lost.
const THE_USERS: [&str; 19] = [
    "cannot start `sbatch`",
    "unrecognized option",
    "invalid option",
    "is ambiguous",
    "requires an argument",
    "invalid --",
    "invalid numeric value",
    "invalid partition",
    "invalid account",
    "invalid qos",
    "invalid feature",
    "invalid generic resource",
    "invalid node name",
    "time limit is invalid",
    "specification can not be satisfied",
    "node configuration is not available",
    "node count specification invalid",
    "more processors requested than permitted",
    "script arguments not permitted",
];

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Queued,
    Running,
    /// With the ending that Slurm's own verdict implies, if it implies one.
    Over(Option<Ending>),
}

fn exceeded(limit: &str) -> Ending {
    Ending::Exceeded {
        reason: format!("Slurm ended the job for running out of {limit}"),
    }
}

impl State {
    pub fn parse(text: &str) -> Self {
        // A state can read "CANCELLED by 1000".
        match text.split_whitespace().next().unwrap_or_default() {
            "PENDING" | "CONFIGURING" => Self::Queued,
            "TIMEOUT" | "DEADLINE" => Self::Over(Some(exceeded("time"))),
            "OUT_OF_MEMORY" => Self::Over(Some(exceeded("memory"))),
            state @ ("PREEMPTED" | "NODE_FAIL" | "BOOT_FAIL" | "CANCELLED") => {
                let reason = format!("Slurm ended the job as {state}");
                Self::Over(Some(Ending::Interrupted { reason }))
            }
            "COMPLETED" | "FAILED" => Self::Over(None),
            _ => Self::Running,
        }
    }
}

/// The limit that a job's log says it ran into. The queue forgets a job within minutes, and without
/// cgroups it calls one that ran out of memory cancelled.
pub fn limit_in(log: &str) -> Option<Ending> {
    let log = log.to_lowercase();
    let memory = [
        "exceeded memory limit",
        "exceeded job memory limit",
        "oom-kill event",
        "oom_kill event",
    ];
    if memory.iter().any(|sign| log.contains(sign)) {
        return Some(exceeded("memory"));
    }
    log.contains("due to time limit ***")
        .then(|| exceeded("time"))
}

pub fn is_the_users(refusal: &str) -> bool {
    let refusal = refusal.to_lowercase();
    THE_USERS.iter().any(|sign| refusal.contains(sign))
}
