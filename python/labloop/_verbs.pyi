# Written by scripts/python-stubs.
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict, overload

import pandas
from typing_extensions import NotRequired

from labloop.trial import Trial

class Suggestion(TypedDict):
    config: dict[str, Any]
    acquisition_values: dict[str, float]
    trial_id: int | None
    acqf: str
    mean: NotRequired[dict[str, float]]
    sd: NotRequired[dict[str, float]]
    aim: NotRequired[Literal["improve", "contend", "explore", "feasibility", "front"]]

class TrialView(TypedDict):
    trial_id: int
    status: Literal["pending", "observed", "failed", "in_doubt", "lost", "cancelled", "stopped", "retracted"]
    config: dict[str, Any]
    metrics: dict[str, float]
    achieved: NotRequired[dict[str, str | float | bool | None]]
    amendments: NotRequired[list[Amendment]]
    source: Literal["engine", "person", "agent", "import"]
    reason: NotRequired[str | None]
    cause: NotRequired[str | None]
    stderr: NotRequired[str | None]
    flags: list[str]
    kept_aside: NotRequired[list[dict[str, float]]]
    progress: NotRequired[Reached | None]
    slot: NotRequired[str | None]
    attempts: NotRequired[int | None]
    seconds: NotRequired[float | None]
    opened_at: str
    closed_at: NotRequired[str | None]

class Amendment(TypedDict):
    was: dict[str, float]
    was_achieved: NotRequired[dict[str, str | float | bool | None]]
    reason: str

class Reached(TypedDict):
    step: float
    value: float

class ImportedTrials(TypedDict):
    imported: int
    closed: int
    already_there: int
    completed: int
    dry_run: bool
    ignored_columns: list[str]
    renamed_columns: dict[str, str]
    first: FirstRow | None

class FirstRow(TypedDict):
    config: dict[str, Any]
    metrics: dict[str, float]

class ImportedCampaign(TypedDict):
    related: str
    imported: int
    already_there: int
    parameters: list[str]
    metrics: list[str]
    dry_run: bool
    ignored_columns: list[str]
    renamed_columns: dict[str, str]

class Remaining(TypedDict):
    related: dict[str, RelatedView]

class RelatedView(TypedDict):
    rows: int
    parameters: list[str]
    metrics: list[str]

class Exported(TypedDict):
    rows: int
    csv: str

class Reconfigured(TypedDict):
    space: dict[str, Any]
    objectives: list[Objective]
    constraints: list[Constraint]
    acqf: Literal["noisy_logei", "logei", "pi", "ucb", "sobol", "ehvi", "nehvi"]
    is_moo: bool
    bounds: dict[str, list[Any]]
    strategy: Literal["auto", "gp", "turbo", "local", "sobol", "random"]
    kernel: Literal["matern32", "matern52", "rbf", None]
    budget: int | None
    seed: int
    cost: NotRequired[str | None]
    cost_budget: NotRequired[float | None]
    beta: NotRequired[float | None]
    rules: NotRequired[list[str]]
    start: NotRequired[list[dict[str, Any]]]
    pool: NotRequired[Any]
    shared: NotRequired[Shared | None]
    early_stopping: NotRequired[EarlyStopping | None]
    bounds_of_a_person: NotRequired[dict[str, list[Any]] | None]
    belief: NotRequired[dict[str, list[Any] | dict[str, Any]]]
    reference: NotRequired[dict[str, float]]
    observed: int

class Objective(TypedDict):
    metric: str
    minimize: bool

class Constraint(TypedDict):
    metric: str
    lower: float | None
    upper: float | None

class Shared(TypedDict):
    parameters: list[str]
    groups: dict[str, list[str]]
    hold: int | None

class EarlyStopping(TypedDict):
    max_step: NotRequired[float | None]
    min_step: NotRequired[float | None]
    factor: NotRequired[float | None]

class Predicted(TypedDict):
    mean: dict[str, float]
    variance: dict[str, float]
    prob_feasible: NotRequired[float | None]
    prob_success: NotRequired[float | None]
    acquisition_values: dict[str, float]

class Diagnosis(TypedDict):
    objective: str
    n_observed: int
    cv_r2: float | None
    noise: float
    noise_sd: float
    lengthscales: dict[str, float]
    sensitivity: dict[str, float]
    importance: dict[str, float]
    warp: str
    kernel: Literal["matern32", "matern52", "rbf"]
    belief: NotRequired[dict[str, Support]]
    related: NotRequired[dict[str, Likeness]]
    other_metrics: dict[str, Diagnostics]

class Support(TypedDict):
    within: NotRequired[float | None]
    better: NotRequired[float | None]
    scale: NotRequired[float | None]

class Likeness(TypedDict):
    results: int
    correlation: float | None
    weight: float

class Diagnostics(TypedDict):
    n_observed: int
    cv_r2: float | None
    noise: float
    noise_sd: float
    lengthscales: dict[str, float]
    sensitivity: dict[str, float]
    importance: dict[str, float]
    warp: str
    kernel: Literal["matern32", "matern52", "rbf"]
    belief: NotRequired[dict[str, Support]]
    related: NotRequired[dict[str, Likeness]]

class Incumbent(TypedDict):
    trial_id: int
    status: Literal["pending", "observed", "failed", "in_doubt", "lost", "cancelled", "stopped", "retracted"]
    config: dict[str, Any]
    metrics: dict[str, float]
    achieved: NotRequired[dict[str, str | float | bool | None]]
    amendments: NotRequired[list[Amendment]]
    source: Literal["engine", "person", "agent", "import"]
    reason: NotRequired[str | None]
    cause: NotRequired[str | None]
    stderr: NotRequired[str | None]
    flags: list[str]
    kept_aside: NotRequired[list[dict[str, float]]]
    progress: NotRequired[Reached | None]
    slot: NotRequired[str | None]
    attempts: NotRequired[int | None]
    seconds: NotRequired[float | None]
    opened_at: str
    closed_at: NotRequired[str | None]
    recommendation: Recommendation | None

class Recommendation(TypedDict):
    trial_id: int
    config: dict[str, Any]
    sd: dict[str, float]
    mean: dict[str, float]
    variance: dict[str, float]
    prob_feasible: NotRequired[float | None]
    prob_success: NotRequired[float | None]

class Landscape(TypedDict):
    metric: str
    through: dict[str, Any]
    held_out: list[list[float]]
    slices: list[Slice]
    surface: Surface | None
    n_observed: int
    cv_r2: float | None
    noise: float
    noise_sd: float
    lengthscales: dict[str, float]
    sensitivity: dict[str, float]
    importance: dict[str, float]
    warp: str
    kernel: Literal["matern32", "matern52", "rbf"]
    belief: NotRequired[dict[str, Support]]
    related: NotRequired[dict[str, Likeness]]

class Slice(TypedDict):
    name: str
    points: list[Band]

class Band(TypedDict):
    at: Any
    low: float
    mean: float
    high: float

class Surface(TypedDict):
    x: str
    y: str
    xs: list[Any]
    ys: list[Any]
    mean: list[float]
    sd: list[float]

class Overview(TypedDict):
    name: str
    study_id: str
    mode: Mode
    pending: int
    observed: int
    failed: int
    in_doubt: int
    lost: int
    cancelled: int
    stopped: int
    retracted: int
    space: dict[str, Any]
    objectives: list[Objective]
    constraints: list[Constraint]
    acqf: Literal["noisy_logei", "logei", "pi", "ucb", "sobol", "ehvi", "nehvi"]
    is_moo: bool
    bounds: dict[str, list[Any]]
    strategy: Literal["auto", "gp", "turbo", "local", "sobol", "random"]
    kernel: Literal["matern32", "matern52", "rbf", None]
    budget: int | None
    seed: int
    cost: NotRequired[str | None]
    cost_budget: NotRequired[float | None]
    beta: NotRequired[float | None]
    rules: NotRequired[list[str]]
    start: NotRequired[list[dict[str, Any]]]
    pool: NotRequired[Any]
    shared: NotRequired[Shared | None]
    early_stopping: NotRequired[EarlyStopping | None]
    bounds_of_a_person: NotRequired[dict[str, list[Any]] | None]
    belief: NotRequired[dict[str, list[Any] | dict[str, Any]]]
    reference: NotRequired[dict[str, float]]
    spent: int
    remaining: int | None
    cost_spent: NotRequired[float | None]
    best: TrialView | None
    slots: list[SlotView]
    waiting_for: str | None
    undelivered_alerts: list[Undelivered]
    simulator: str | None
    lease: Lease | None
    related: NotRequired[dict[str, RelatedView]]
    agent: AgentView | None
    instructions: list[Instruction]
    awaiting_approval: list[int]

class SlotView(TypedDict):
    name: str
    state: Literal["idle", "queued", "busy", "silent", "held", "unused"]
    trial_id: int | None
    reason: str | None

class Undelivered(TypedDict):
    event: str
    text: str
    hook: str
    cause: str

class Lease(TypedDict):
    host: str
    pid: int
    heartbeat: str

class AgentView(TypedDict):
    role: Literal["full", "handoff", "adaptive", "policy", "direct"]
    trials: int
    calls: int
    capped: bool
    retired: bool
    trouble: str | None
    report: str | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float
    seconds: float

class Instruction(TypedDict):
    id: int
    text: str
    answer: str | None
    changes: list[str]
    withdrawn: bool

class ModeSet(TypedDict):
    mode: Mode
    running: list[int]
    note: NotRequired[str | None]

class Released(TypedDict):
    released: str
    held: list[str]

Imported = ImportedTrials | ImportedCampaign

Mode = Literal["active", "paused", "stopped"]

Instructed = Instruction | dict[str, Any]

class Verbs:
    @overload
    def call(
        self,
        verb: Literal["suggest"],
        /,
        *,
        q: int | None = ...,
        bounds: Mapping[str, Sequence[Any]] | None = ...,
        around: bool | Mapping[str, Any] | None = ...,
        radius: float | None = ...,
    ) -> list[Suggestion]: ...
    @overload
    def call(
        self,
        verb: Literal["ask"],
        /,
        *,
        bounds: Mapping[str, Sequence[Any]] | None = ...,
        around: bool | Mapping[str, Any] | None = ...,
        radius: float | None = ...,
        dispatch: bool | None = ...,
        remaining: int | None = ...,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["submit"],
        /,
        *,
        config: Mapping[str, Any],
        metrics: Mapping[str, float] | float | Sequence[float] | None = ...,
        achieved: Mapping[str, Any] | None = ...,
        reason: str | None = ...,
        replicate: bool | None = ...,
        dispatch: bool | None = ...,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["progress"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        step: float,
        metrics: Mapping[str, float] | float | Sequence[float],
        stop: bool | None = ...,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["observe"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        metrics: Mapping[str, float] | float | Sequence[float],
        achieved: Mapping[str, Any] | None = ...,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["fail"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        reason: str,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["cancel"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        reason: str | None = ...,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["settle"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        as_: Literal["lost", "rerun"],
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["amend"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        metrics: Mapping[str, float] | float | Sequence[float] | None = ...,
        achieved: Mapping[str, Any] | None = ...,
        reason: str,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["retract"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        reason: str,
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["import"],
        /,
        *,
        csv: str | PathLike[str] | pandas.DataFrame,
        related: str | None = ...,
        map: Mapping[str, str] | None = ...,
        skip: Sequence[int] | None = ...,
        decimal: Literal["point", "comma"] | None = ...,
        dry_run: bool | None = ...,
    ) -> Imported: ...
    @overload
    def call(self, verb: Literal["drop-related"], /, *, related: str) -> Remaining: ...
    @overload
    def call(self, verb: Literal["export"], /) -> Exported: ...
    @overload
    def call(
        self, verb: Literal["set-space"], /, *, space: Mapping[str, Any] | None = ..., rules: Sequence[str] | None = ...
    ) -> Reconfigured: ...
    @overload
    def call(self, verb: Literal["set-bounds"], /, *, bounds: Mapping[str, Sequence[Any] | None]) -> Reconfigured: ...
    @overload
    def call(
        self, verb: Literal["set-belief"], /, *, belief: Mapping[str, Sequence[Any] | Mapping[str, Any] | None]
    ) -> Reconfigured: ...
    @overload
    def call(
        self,
        verb: Literal["set-acqf"],
        /,
        *,
        acqf: Literal["noisy_logei", "logei", "pi", "ucb", "sobol", "ehvi", "nehvi"],
        beta: float | None = ...,
        reference: Mapping[str, float] | None = ...,
    ) -> Reconfigured: ...
    @overload
    def call(
        self,
        verb: Literal["set-objectives"],
        /,
        *,
        objectives: Mapping[str, Literal["minimize", "maximize"]],
        new_metric: bool | None = ...,
    ) -> Reconfigured: ...
    @overload
    def call(
        self,
        verb: Literal["set-constraints"],
        /,
        *,
        constraints: Sequence[Mapping[str, Any]],
        new_metric: bool | None = ...,
    ) -> Reconfigured: ...
    @overload
    def call(
        self, verb: Literal["set-kernel"], /, *, kernel: Literal["matern32", "matern52", "rbf"]
    ) -> Reconfigured: ...
    @overload
    def call(
        self, verb: Literal["set-strategy"], /, *, strategy: Literal["auto", "gp", "turbo", "local", "sobol", "random"]
    ) -> Reconfigured: ...
    @overload
    def call(
        self,
        verb: Literal["set-budget"],
        /,
        *,
        budget: int | None = ...,
        cost_budget: float | None = ...,
        cost: str | None = ...,
    ) -> Reconfigured: ...
    @overload
    def call(self, verb: Literal["predict"], /, *, configs: Sequence[Mapping[str, Any]]) -> list[Predicted]: ...
    @overload
    def call(
        self,
        verb: Literal["score"],
        /,
        *,
        configs: Sequence[Mapping[str, Any]],
        acqf: str | None = ...,
        beta: float | None = ...,
    ) -> list[dict[str, float]]: ...
    @overload
    def call(self, verb: Literal["diagnostics"], /) -> Diagnosis: ...
    @overload
    def call(self, verb: Literal["incumbent"], /, *, in_bounds: bool | None = ...) -> Incumbent: ...
    @overload
    def call(self, verb: Literal["pareto"], /) -> list[TrialView]: ...
    @overload
    def call(
        self,
        verb: Literal["trials"],
        /,
        *,
        status: Literal["pending", "observed", "failed", "in_doubt", "lost", "cancelled", "stopped", "retracted"]
        | None = ...,
        last: int | None = ...,
    ) -> list[TrialView]: ...
    @overload
    def call(
        self, verb: Literal["landscape"], /, *, metric: str | None = ..., x: str | None = ..., y: str | None = ...
    ) -> Landscape: ...
    @overload
    def call(self, verb: Literal["status"], /) -> Overview: ...
    @overload
    def call(
        self, verb: Literal["events"], /, *, after: int | None = ..., limit: int | None = ...
    ) -> list[dict[str, Any]]: ...
    @overload
    def call(self, verb: Literal["pause"], /) -> ModeSet: ...
    @overload
    def call(self, verb: Literal["resume"], /) -> ModeSet: ...
    @overload
    def call(self, verb: Literal["stop"], /) -> ModeSet: ...
    @overload
    def call(self, verb: Literal["release"], /, *, slot: str | None = ...) -> Released: ...
    @overload
    def call(
        self, verb: Literal["instruct"], /, *, text: str | None = ..., withdraw: bool | int | None = ...
    ) -> Instructed: ...
    @overload
    def call(
        self, verb: Literal["approve"], /, *, trial: int | Trial | None = ..., config: Mapping[str, Any] | None = ...
    ) -> TrialView: ...
    @overload
    def call(
        self,
        verb: Literal["reject"],
        /,
        *,
        trial: int | Trial | None = ...,
        config: Mapping[str, Any] | None = ...,
        reason: str | None = ...,
    ) -> TrialView: ...
    def _call(self, verb: str, flags: dict[str, Any]) -> Any: ...
