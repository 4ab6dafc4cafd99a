//! Every verb, with its flags and its help.

use super::Action::{Ask, Create, Events, Probe, Read, Write};
use super::Kind::{File, Integer, List, Number, Object, OneOf, Switch, SwitchOrObject, Text};
use super::{
    Action, Flag, Kind, Verb, control, corrections, export, import, landscape, probes, propose,
    reconfigure, results, steering,
};
use crate::engine::{Acqf, Profile, Strategy};
use crate::study::Status;

const fn optional(name: &'static str, kind: Kind, help: &'static str) -> Flag {
    Flag {
        name,
        kind,
        required: false,
        help,
    }
}

const fn required(name: &'static str, kind: Kind, help: &'static str) -> Flag {
    Flag {
        name,
        kind,
        required: true,
        help,
    }
}

const TRIAL: Flag = optional("trial", Integer, "The trial's id");
const BY_CONFIG: Flag = optional(
    "config",
    Object,
    "Its settings, in place of the id. Of several open matches, the oldest is meant",
);
const METRICS: Flag = required("metrics", Object, "Measured values, by metric name");
const OBJECTIVES: Flag = required(
    "objectives",
    Object,
    "One to four metrics, each `minimize` or `maximize`",
);
const CONSTRAINTS: Flag = required(
    "constraints",
    List("object"),
    "Limits on results, each a `metric` with `lower`, `upper` or both",
);
const ACHIEVED: Flag = optional(
    "achieved",
    Object,
    "The settings that were really reached, where they differ",
);
const RULES: Flag = optional(
    "rules",
    List("string"),
    "Such as `a + 2*b <= 1` or `not (base == 'KOH' and solvent == 'EtOAc')`",
);
const BELIEF: Flag = required(
    "belief",
    Object,
    "Where you would bet two to one that the best lies: `[lower, upper]` for a range or the likely choices, or an object with any of `within`, `better` (`lower`, `higher`) and `scale` (`log`, `linear`)",
);
const WHY: Flag = required("reason", Text, "Why");
const CONFIGS: Flag = required("configs", List("object"), "The settings to ask about");
const ACQF: Flag = required("acqf", OneOf(Acqf::NAMES), "The acquisition function");
const BETA: Flag = optional(
    "beta",
    Number,
    "For `ucb`: how far to explore. The bound lies √beta deviations out (default 2)",
);
const DISPATCH: Flag = optional(
    "dispatch",
    Switch,
    "Have `run` start it on the next free slot",
);
const NEW_METRIC: Flag = optional(
    "new_metric",
    Switch,
    "Accept a metric that no result has yet",
);
const BOUNDS: Flag = optional(
    "bounds",
    Object,
    "For this call: `[lower, upper]` for a range, or the allowed choices",
);
const AROUND: Flag = optional(
    "around",
    SwitchOrObject,
    "Search near the best trial. An object gives parameters a radius, `{\"fix\": value}` or a list of choices, and pins the rest",
);
const RADIUS: Flag = optional(
    "radius",
    Number,
    "With `around`: a share of each range, in (0, 1] (default 0.1). Choices are pinned",
);

pub static CATALOGUE: &[Verb] = &[
    Verb {
        name: "create",
        group: "Set up",
        summary: "Create a study. Never overwrites a file",
        flags: &[
            required(
                "space",
                Object,
                "Parameters by name, each of kind `range` (`lower`, `upper`, `step`, `type`, `log_scale`) or `choice` (`values`, `ordered`). With `when`, such as `{\"model\":[\"svc\"]}`, one exists only at those levels",
            ),
            OBJECTIVES,
            Flag {
                required: false,
                ..CONSTRAINTS
            },
            Flag {
                required: false,
                ..ACQF
            },
            BETA,
            RULES,
            Flag {
                required: false,
                ..BELIEF
            },
            optional(
                "start",
                List("object"),
                "Settings to run first. The engine fills in what they leave out",
            ),
            optional("pool", File, "A CSV of the allowed candidates"),
            optional(
                "seed",
                Integer,
                "Makes the proposals repeatable (default: random)",
            ),
            optional(
                "budget",
                Integer,
                "How many experiments to run (default: no limit)",
            ),
            optional(
                "context",
                Text,
                "What you know of the problem, in plain words",
            ),
        ],
        example: r#"--space '{"x":{"kind":"range","lower":0,"upper":5}}' --objectives '{"loss":"minimize"}'"#,
        action: Create,
    },
    Verb {
        name: "suggest",
        group: "Propose and evaluate",
        summary: "Propose settings, and record nothing",
        flags: &[
            optional(
                "q",
                Integer,
                "How many, to run in parallel (default 1, at most 256)",
            ),
            BOUNDS,
            AROUND,
            RADIUS,
        ],
        example: "--q 4",
        action: Probe(propose::suggest),
    },
    Verb {
        name: "submit",
        group: "Propose and evaluate",
        summary: "Open a trial that you are running, or with its metrics record a finished one",
        flags: &[
            required(
                "config",
                Object,
                "A value for every parameter whose `when` holds. With `dispatch`, the engine fills in any that are left out",
            ),
            Flag {
                required: false,
                ..METRICS
            },
            ACHIEVED,
            optional("reason", Text, "Why these settings"),
            optional(
                "replicate",
                Switch,
                "Repeat an earlier trial on purpose. Only a model has to say so",
            ),
            DISPATCH,
        ],
        example: r#"--config '{"x":1.5}'"#,
        action: Action::Submit,
    },
    Verb {
        name: "observe",
        group: "Propose and evaluate",
        summary: "Record the result of an open trial, or add metrics that came later",
        flags: &[TRIAL, BY_CONFIG, METRICS, ACHIEVED],
        example: r#"--config '{"x":1.5}' --metrics '{"loss":0.42}'"#,
        action: Write(results::observe),
    },
    Verb {
        name: "ask",
        group: "Propose and evaluate",
        summary: "Suggest and submit one trial in a single step, which is safe from many processes",
        flags: &[BOUNDS, AROUND, RADIUS, DISPATCH],
        example: "",
        action: Ask,
    },
    Verb {
        name: "fail",
        group: "Propose and evaluate",
        summary: "Record that an experiment failed, so that the search learns to avoid such settings",
        flags: &[
            TRIAL,
            BY_CONFIG,
            required("reason", Text, "What went wrong"),
        ],
        example: "--trial 3 --reason 'the tube clogged'",
        action: Write(results::fail),
    },
    Verb {
        name: "cancel",
        group: "Propose and evaluate",
        summary: "Drop an open trial and end its job. It costs no budget unless an oracle had started it",
        flags: &[TRIAL, BY_CONFIG, optional("reason", Text, "Why")],
        example: "--trial 3",
        action: Write(results::cancel),
    },
    Verb {
        name: "settle",
        group: "Propose and evaluate",
        summary: "Close a trial in doubt as lost, or run it again as a new trial. If you have its result, `observe` it",
        flags: &[
            TRIAL,
            BY_CONFIG,
            required(
                "as",
                OneOf(results::Settlement::NAMES),
                "What to do with it",
            ),
        ],
        example: "--trial 3 --as rerun",
        action: Write(results::settle),
    },
    Verb {
        name: "amend",
        group: "Correct, import and export",
        summary: "Correct a result. The history keeps both",
        flags: &[
            TRIAL,
            BY_CONFIG,
            Flag {
                required: false,
                ..METRICS
            },
            ACHIEVED,
            WHY,
        ],
        example: r#"--trial 3 --metrics '{"yield":91.0}' --reason 'typed as 910'"#,
        action: Write(corrections::amend),
    },
    Verb {
        name: "retract",
        group: "Correct, import and export",
        summary: "Withdraw a result, so that it teaches nothing",
        flags: &[TRIAL, BY_CONFIG, WHY],
        example: "--trial 3 --reason 'the wrong vial'",
        action: Write(corrections::retract),
    },
    Verb {
        name: "import",
        group: "Correct, import and export",
        summary: "Add earlier results from a spreadsheet, or close the trials of an export that was filled in: all or nothing, and once",
        flags: &[
            required("csv", File, "The table"),
            optional(
                "related",
                Text,
                "Take it as a campaign on a similar problem, under this name. Its rows guide the search, and are no trials. On the command line, `--study FILE` may then replace the table",
            ),
            optional(
                "map",
                Object,
                "The parameter or metric in each column whose name differs",
            ),
            optional("skip", List("integer"), "The numbers of rows to leave out"),
            optional(
                "decimal",
                OneOf(&["point", "comma"]),
                "The decimal mark, if the file does not show it",
            ),
            optional("dry_run", Switch, "Only say what would happen"),
        ],
        example: r#"--csv march.csv --map '{"Yield (%)":"yield_pct"}' --dry-run"#,
        action: Write(import::import),
    },
    Verb {
        name: "drop-related",
        group: "Correct, import and export",
        summary: "Stop learning from a related campaign",
        flags: &[required("related", Text, "Its name")],
        example: "--related bromide",
        action: Write(import::drop_related),
    },
    Verb {
        name: "export",
        group: "Correct, import and export",
        summary: "The trials as CSV. On the command line, `--csv FILE` says where it goes",
        flags: &[],
        example: "--csv trials.csv",
        action: Read(export::export),
    },
    Verb {
        name: "set-space",
        group: "Reconfigure",
        summary: "Change or add parameters, or replace the rules. All results stay",
        flags: &[
            optional(
                "space",
                Object,
                "The new definitions. A level that is left out is retired, and a new parameter needs `so_far`, its value until now",
            ),
            RULES,
        ],
        example: r#"--space '{"ligand":{"kind":"choice","values":["XPhos","SPhos"]}}'"#,
        action: Write(reconfigure::set_space),
    },
    Verb {
        name: "set-bounds",
        group: "Reconfigure",
        summary: "Narrow where experiments may run, or widen that again up to the space",
        flags: &[required(
            "bounds",
            Object,
            "`[lower, upper]` for a range, or the allowed choices. Other parameters keep theirs; `null` lifts one's, and `{}` all",
        )],
        example: r#"--bounds '{"x":[1,3]}'"#,
        action: Write(reconfigure::set_bounds),
    },
    Verb {
        name: "set-belief",
        group: "Reconfigure",
        summary: "Say where you expect the best. It limits nothing, and results overrule it. Other parameters keep theirs; `null` lifts one's, and `{}` all",
        flags: &[BELIEF],
        example: r#"--belief '{"x":[1,3]}'"#,
        action: Write(reconfigure::set_belief),
    },
    Verb {
        name: "set-acqf",
        group: "Reconfigure",
        summary: "Choose the acquisition function",
        flags: &[
            ACQF,
            BETA,
            optional(
                "reference",
                Object,
                "For `ehvi` and `nehvi`: the worst value of each objective that is still of use",
            ),
        ],
        example: "--acqf ucb --beta 4",
        action: Write(reconfigure::set),
    },
    Verb {
        name: "set-objectives",
        group: "Reconfigure",
        summary: "Replace the objectives. Two or more make a Pareto search",
        flags: &[OBJECTIVES, NEW_METRIC],
        example: r#"--objectives '{"loss":"minimize","throughput":"maximize"}'"#,
        action: Write(reconfigure::set_objectives),
    },
    Verb {
        name: "set-constraints",
        group: "Reconfigure",
        summary: "Replace the constraints on results",
        flags: &[CONSTRAINTS, NEW_METRIC],
        example: r#"--constraints '[{"metric":"latency","upper":100}]'"#,
        action: Write(reconfigure::set_constraints),
    },
    Verb {
        name: "set-kernel",
        group: "Reconfigure",
        summary: "Choose how smooth the model is",
        flags: &[required(
            "kernel",
            OneOf(Profile::NAMES),
            "From rough to smooth; `rbf` is the squared exponential",
        )],
        example: "--kernel matern32",
        action: Write(reconfigure::set),
    },
    Verb {
        name: "set-strategy",
        group: "Reconfigure",
        summary: "Choose how the engine searches",
        flags: &[required("strategy", OneOf(Strategy::NAMES), "The strategy")],
        example: "--strategy turbo",
        action: Write(reconfigure::set_strategy),
    },
    Verb {
        name: "set-budget",
        group: "Reconfigure",
        summary: "Change the number of experiments",
        flags: &[required("budget", Integer, "The new total")],
        example: "--budget 60",
        action: Write(reconfigure::set_budget),
    },
    Verb {
        name: "predict",
        group: "Probe",
        summary: "The model's mean and variance of each metric, and the chance of meeting the constraints",
        flags: &[CONFIGS],
        example: r#"--configs '[{"x":1},{"x":2}]'"#,
        action: Probe(probes::predict),
    },
    Verb {
        name: "score",
        group: "Probe",
        summary: "Rate settings as `suggest` would. Higher is better",
        flags: &[
            CONFIGS,
            optional(
                "acqf",
                Text,
                "Acquisition functions, separated by commas (default: the active one)",
            ),
            BETA,
        ],
        example: r#"--configs '[{"x":1},{"x":2}]' --acqf logei,ucb"#,
        action: Probe(probes::score),
    },
    Verb {
        name: "diagnostics",
        group: "Probe",
        summary: "How far to trust the model, the belief and each related campaign, and which parameters matter",
        flags: &[],
        example: "",
        action: Probe(probes::diagnostics),
    },
    Verb {
        name: "landscape",
        group: "Probe",
        summary: "The model's picture, for plotting: held-out predictions, and slices and a surface through the best trial",
        flags: &[
            optional("metric", Text, "Default: the first objective"),
            optional(
                "x",
                Text,
                "A parameter of the surface (default: the most important)",
            ),
            optional("y", Text, "The other"),
        ],
        example: "--x temperature_C --json",
        action: Probe(landscape::landscape),
    },
    Verb {
        name: "incumbent",
        group: "Probe",
        summary: "The best feasible trial, and the settings that the model recommends",
        flags: &[optional(
            "in_bounds",
            Switch,
            "Only trials that may be run again: within the bounds and the pool",
        )],
        example: "--in-bounds",
        action: Probe(probes::incumbent),
    },
    Verb {
        name: "pareto",
        group: "Probe",
        summary: "The feasible trials that no other beats on every objective",
        flags: &[],
        example: "",
        action: Read(probes::pareto),
    },
    Verb {
        name: "trials",
        group: "Probe",
        summary: "The trials, oldest first",
        flags: &[
            optional(
                "status",
                OneOf(Status::NAMES),
                "Only those with this status",
            ),
            optional("last", Integer, "Only so many of the newest"),
        ],
        example: "--status pending",
        action: Read(probes::trials),
    },
    Verb {
        name: "status",
        group: "Probe",
        summary: "Counts, budget, settings, instruments, and the `run` in charge",
        flags: &[],
        example: "",
        action: Action::Status,
    },
    Verb {
        name: "events",
        group: "Probe",
        summary: "The study's log, oldest first",
        flags: &[
            optional("after", Integer, "Only events with a higher `seq`"),
            optional("limit", Integer, "At most so many"),
        ],
        example: "--after 100",
        action: Events,
    },
    Verb {
        name: "pause",
        group: "Control a campaign",
        summary: "Start nothing new. Running experiments finish, and `run` waits",
        flags: &[],
        example: "",
        action: Write(control::pause),
    },
    Verb {
        name: "resume",
        group: "Control a campaign",
        summary: "Undo `pause` or `stop`",
        flags: &[],
        example: "",
        action: Write(control::resume),
    },
    Verb {
        name: "stop",
        group: "Control a campaign",
        summary: "Start nothing new. Running experiments finish, and `run` exits",
        flags: &[],
        example: "",
        action: Write(control::stop),
    },
    Verb {
        name: "release",
        group: "Control a campaign",
        summary: "Put a held instrument back in service, once you have checked it",
        flags: &[optional(
            "slot",
            Text,
            "Its name in `status` (default: the only one that is held)",
        )],
        example: "--slot 2",
        action: Write(control::release),
    },
    Verb {
        name: "instruct",
        group: "Control a campaign",
        summary: "Tell the agent something in plain words. Nothing new starts until it has answered",
        flags: &[
            optional("text", Text, "The instruction"),
            optional(
                "withdraw",
                Kind::SwitchOrInteger,
                "Take back the instruction with this id, which may be left out while only one is unanswered",
            ),
        ],
        example: "--text 'Stay below 80 °C'",
        action: Write(steering::instruct),
    },
    Verb {
        name: "approve",
        group: "Control a campaign",
        summary: "Let a trial that awaits approval start",
        flags: &[TRIAL, BY_CONFIG],
        example: "--trial 3",
        action: Write(steering::approve),
    },
    Verb {
        name: "reject",
        group: "Control a campaign",
        summary: "Drop a trial that awaits approval. It costs no budget, and is not proposed again",
        flags: &[
            TRIAL,
            BY_CONFIG,
            optional("reason", Text, "Why, which the agent is told"),
        ],
        example: "--trial 3 --reason 'too viscous'",
        action: Write(steering::reject),
    },
];
