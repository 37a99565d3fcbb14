"""The fields of replies, for editors and type checkers. A later server may send more.

Times are ISO 8601 text. The server's /docs describes the parts that are `Any` here.
"""

from typing import Any, TypedDict


class State(TypedDict):
    words: str
    tone: str
    note: str


class CompetitionSummary(TypedDict):
    slug: str
    title: str
    methodology: str
    series: str | None
    closed: bool
    state: State


class Assignment(CompetitionSummary):
    closes: str | None
    extended: bool
    standing: State | None


class Series(TypedDict):
    name: str
    team: str | None
    competitions: list[Assignment]


class Mark(TypedDict):
    goal: str
    points: float
    earned: bool | None
    reason: str


class Grade(TypedDict):
    student_id: str | None
    team: str | None
    status: str
    points: float | None
    out_of: float
    late_days: int
    late_days_left: int
    marks: list[Mark]
    reason: str


class Revelation(TypedDict):
    secret: str
    commitment: str
    revealed_at: str
    file: dict[str, Any]


class EntryScores(TypedDict):
    name: str
    baseline: bool
    play: str
    own_lanes: bool
    scores: dict[str, list[float | None]]
    metrics: dict[str, dict[str, list[float | None]]]
    trials: dict[str, dict[str, list[list[float | None]]]]
    criteria: dict[str, dict[str, Any]]
    void_lanes: dict[str, list[int]]


class EntryCurves(TypedDict):
    name: str
    baseline: bool
    curves: dict[str, Any]


class Fetched(TypedDict):
    path: str
    file: dict[str, Any]
    files: list[str]
    kit: list[str]
    kept: list[str]


class Export(TypedDict):
    competition: str
    stage: str
    files: dict[str, str]


class NewToken(TypedDict):
    name: str
    token: str


class PersonToken(TypedDict):
    student_id: str
    token: str


class TeamTokens(NewToken):
    people: list[PersonToken]


class ChangedTeam(TypedDict):
    name: str
    kept_in: list[str]


class Person(TypedDict):
    student_id: str
    name: str | None
    email: str | None
    team: str | None
    teams: dict[str, str]


class PlacedPerson(Person):
    token: str | None
    shared_token: str | None


class Team(TypedDict):
    name: str
    pseudonym: str | None
    removed: bool
    students: list[str]
    disqualified: bool
    quotas: dict[str, Any]
    extensions: dict[str, str]
    late_days: int
    created_at: str


class RosterTeam(TypedDict):
    name: str
    students: list[str]
    token: str | None
    token_id: str


class RosterPerson(TypedDict):
    student_id: str
    name: str | None
    email: str | None
    team: str
    token: str | None
    token_id: str


class Enrolment(TypedDict):
    teams: list[RosterTeam]
    people: list[RosterPerson]
    without_team: list[str]
    students: int
    new_students: int
    new_teams: int
    moved: list[dict[str, str]]
    missing_tokens: list[str]
    missing_people: list[str]
    shared_tokens: list[str]


class Invite(TypedDict):
    id: int
    teams: int
    max_teams: int | None
    created_at: str
    revoked_at: str | None


class NewInvite(Invite):
    code: str


class RunSummary(TypedDict):
    id: str
    competition: str
    team: str
    started_by: str | None
    stage: str
    play: str
    status: str
    state: State
    reason: str | None
    charged: bool
    own_lanes: bool
    fault: str | None
    ruling: str | None
    progress: float
    created_at: str
    ended_at: str | None


class Run(RunSummary):
    tasks: list[dict[str, Any]]
    lanes_id: str
    scores: dict[str, list[float | None]]
    metrics: dict[str, dict[str, list[float | None]]]
    criteria: dict[str, dict[str, Any]]
    failures: dict[str, dict[str, str]]


class SavedReceipt(TypedDict):
    run: str
    file: str


class Fault(TypedDict):
    run: str
    team: str
    stage: str
    play: str
    fault: str
    lanes: dict[str, list[int]]
    summary: str
    detail: str | None


class Submission(TypedDict):
    id: str
    team: str
    name: str
    sha256: str
    size: int
    uploaded_at: str
    nomination: str | None
    nomination_state: State | None
    runs: list[RunSummary]


class NewSubmission(Submission):
    run: Run | None


class QueuePlace(TypedDict):
    status: str
    progress: float
    ahead: int
    runs: int
    slots: int


class Printed(TypedDict):
    task: str | None
    lane: int | None
    text: str


class Output(TypedDict):
    sealed: bool
    items: list[Printed]
    total: int


class Job(TypedDict):
    id: str
    run: str
    competition: str
    team: str
    stage: str
    play: str
    replay: bool
    submission: str | None
    status: str
    progress: float
    faults: int
    fault: str | None
    created_at: str
    ended_at: str | None


class Worker(TypedDict):
    name: str
    slots: int
    busy: int
    problem: str | None
    started_at: str
    seen_at: str


class Rerun(TypedDict):
    stage: str
    ended: bool
    runs: list[dict[str, Any]]


class Organizer(TypedDict):
    name: str
    role: str
    series: list[str] | None
    login: str | None
    created_at: str


class AuditEntry(TypedDict):
    id: int
    at: str
    organizer: str
    action: str
    competition: str | None
    details: dict[str, Any]
