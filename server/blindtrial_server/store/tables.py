"""The database's tables. A change here needs a revision in `blindtrial_migrations`."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from blindtrial_eval.bundle import signing
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import Stage
from blindtrial_server import clock
from blindtrial_server.errors import refusal
from blindtrial_server.store.rows import Role, Row, Status
from blindtrial_server.store.stored_competitions import spec_of


def _now() -> datetime:
    return clock.now()


class OrganizerRow(Row):
    __tablename__ = "organizers"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    token_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=_now)
    role: Mapped[Role] = mapped_column(default="organizer", server_default="organizer")
    # The names of the series that they are limited to, which need not exist yet.
    series: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    # What the sign-in provider knows them by: their address, or the claim that the server matches.
    login: Mapped[str | None]


class SeriesRow(Row):
    """Competitions that share teams and people. One that names no series has its own, unnamed."""

    __tablename__ = "series"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str | None] = mapped_column(unique=True)

    competitions: Mapped[list["CompetitionRow"]] = relationship(
        back_populates="series", order_by="CompetitionRow.id"
    )


class CompetitionRow(Row):
    __tablename__ = "competitions"

    id: Mapped[int] = mapped_column(primary_key=True)
    slug: Mapped[str] = mapped_column(unique=True)
    secret: Mapped[bytes]
    commitment: Mapped[str]
    # Rises whenever a board may have changed. Never shown: it counts sealed test runs too.
    revision: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=_now)
    closed_at: Mapped[datetime | None]
    revealed_at: Mapped[datetime | None]
    spec_json: Mapped[str]
    # Null in a competition that 0.1.0 created: its commitment binds no key.
    signing_key: Mapped[bytes | None]
    # Set before any change that could seal the test board again, once teams may have read it.
    unsealed_at: Mapped[datetime | None]
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), index=True)

    series: Mapped[SeriesRow] = relationship(back_populates="competitions")
    editions: Mapped[list["EditionRow"]] = relationship(order_by="EditionRow.id")

    @property
    def public_key(self) -> str | None:
        return signing.public_key(self.signing_key) if self.signing_key else None

    @property
    def spec(self) -> Competition:
        """The competition file, hidden part included. It is shared: do not change it."""
        if spec := spec_of(self, self.spec_json):
            return spec
        message = f"This server cannot load {self.slug}. Its log tells its operator why."
        raise refusal(409, "competition_unavailable", message)

    @property
    def is_readable(self) -> bool:
        return spec_of(self, self.spec_json) is not None


class EditionRow(Row):
    """A competition as it stood until an amendment changed what decides its scores."""

    __tablename__ = "editions"

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    commitment: Mapped[str]
    replaced_at: Mapped[datetime] = mapped_column(default=_now)
    spec_json: Mapped[str] = mapped_column(deferred=True)

    @property
    def spec(self) -> Competition:
        if spec := spec_of(self, self.spec_json):
            return spec
        message = "This server can no longer load the competition's earlier rules."
        raise refusal(409, "competition_unavailable", message)


class AuditRow(Row):
    """Names its organizer as text, so that it outlives them."""

    __tablename__ = "audit_log"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=_now)
    organizer: Mapped[str]
    action: Mapped[str]
    competition_id: Mapped[int | None] = mapped_column(ForeignKey("competitions.id"), index=True)
    details: Mapped[dict[str, Any]] = mapped_column(JSON)
    # The series whose teams and people it may name. The competition may since have left it.
    series_id: Mapped[int | None] = mapped_column(ForeignKey("series.id"), index=True)

    competition: Mapped[CompetitionRow | None] = relationship()


class InviteRow(Row):
    """A code with which teams add themselves."""

    __tablename__ = "invites"

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    code_hash: Mapped[str] = mapped_column(unique=True)
    max_teams: Mapped[int | None]
    teams: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=_now)
    revoked_at: Mapped[datetime | None]


class BrowserKeyRow(Row):
    """A browser's `session` or a sign-in `link`. It works only while its token does."""

    __tablename__ = "browser_keys"

    key_hash: Mapped[str] = mapped_column(primary_key=True)
    token_hash: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    expires_at: Mapped[datetime] = mapped_column(index=True)


class SentFormRow(Row):
    """A form that a browser has sent and, once it is carried out, its encrypted reply."""

    __tablename__ = "sent_forms"

    id: Mapped[str] = mapped_column(primary_key=True)
    sent_at: Mapped[datetime] = mapped_column(default=_now, index=True)
    reply: Mapped[bytes | None]


class SeriesTeamRow(Row):
    """A team as its whole series knows it. It has a `TeamRow` in each competition."""

    __tablename__ = "series_teams"
    __table_args__ = (UniqueConstraint("series_id", "folded_name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"))
    name: Mapped[str]
    folded_name: Mapped[str]
    # Folded. A roster may go on using one of these.
    former_names: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    # Null once the team is removed. It then stays only for the runs that it has played.
    token_hash: Mapped[str | None] = mapped_column(unique=True)

    series: Mapped[SeriesRow] = relationship()
    teams: Mapped[list["TeamRow"]] = relationship(back_populates="series_team")
    people: Mapped[list["PersonRow"]] = relationship(
        back_populates="series_team", order_by="PersonRow.id"
    )


class PersonRow(Row):
    """Someone on a series' roster. Their details are for organizers alone."""

    __tablename__ = "people"
    __table_args__ = (UniqueConstraint("series_id", "folded_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"))
    student_id: Mapped[str]
    folded_id: Mapped[str]
    name: Mapped[str | None]
    email: Mapped[str | None]
    login: Mapped[str | None]
    canvas_id: Mapped[str | None]
    # The team that they act for now. Without one they have no token.
    series_team_id: Mapped[int | None] = mapped_column(ForeignKey("series_teams.id"), index=True)
    token_hash: Mapped[str | None] = mapped_column(unique=True)
    # 0.1.0 gave them their team's token, which they still know once they have their own.
    knows_team_token: Mapped[bool] = mapped_column(default=False)

    series: Mapped[SeriesRow] = relationship()
    series_team: Mapped[SeriesTeamRow | None] = relationship(back_populates="people")
    # In each competition, the team whose result is theirs.
    teams: Mapped[list["TeamRow"]] = relationship(secondary="members", back_populates="people")

    @property
    def label(self) -> str:
        """What assistants and team-mates see: the id, unless that is an e-mail address."""
        return f"person {self.id}" if "@" in self.student_id else self.student_id


def _person_key() -> Mapped[int | None]:
    return mapped_column(ForeignKey("people.id", ondelete="SET NULL"), index=True)


class TeamRow(Row):
    """A team in one competition. A baseline is one that belongs to no series."""

    __tablename__ = "teams"
    __table_args__ = (UniqueConstraint("competition_id", "folded_name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    # Its series' name for it, unless it was renamed after a receipt or a bundle had named it.
    name: Mapped[str]
    folded_name: Mapped[str]
    baseline: Mapped[bool] = mapped_column(default=False)
    disqualified: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=_now)
    series_team_id: Mapped[int | None] = mapped_column(ForeignKey("series_teams.id"), index=True)
    # Set for as long as the competition shows pseudonyms.
    pseudonym: Mapped[str | None]

    competition: Mapped[CompetitionRow] = relationship()
    series_team: Mapped[SeriesTeamRow | None] = relationship(back_populates="teams")
    extensions: Mapped[list["ExtensionRow"]] = relationship(cascade="all, delete-orphan")
    people: Mapped[list[PersonRow]] = relationship(
        secondary="members", back_populates="teams", order_by="PersonRow.id"
    )

    @property
    def public_name(self) -> str:
        return self.pseudonym or self.name


class MemberRow(Row):
    __tablename__ = "members"

    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), primary_key=True)
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id"), primary_key=True, index=True)


class ExtensionRow(Row):
    """A later close of one stage for one team."""

    __tablename__ = "extensions"

    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), primary_key=True)
    stage: Mapped[Stage] = mapped_column(primary_key=True)
    closes: Mapped[datetime]


class RunRow(Row):
    """A run is `open` until its first observation is sent, and `running` until it ends."""

    __tablename__ = "runs"
    __table_args__ = (Index(None, "team_id", "stage"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"))
    stage: Mapped[Stage]
    play: Mapped[str] = mapped_column(default="remote")
    status: Mapped[Status] = mapped_column(default="open")
    reason: Mapped[str | None]  # why it was ended early
    lanes: Mapped[int]
    seed: Mapped[int] = mapped_column(BigInteger, default=0)  # picks practice lanes
    numerics: Mapped[str | None]  # a fingerprint of the mathematics library that played it
    created_at: Mapped[datetime] = mapped_column(default=_now)
    charged_at: Mapped[datetime | None]
    refunded_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    # Set once the rules that it was played under have been amended.
    edition_id: Mapped[int | None] = mapped_column(ForeignKey("editions.id"))
    own_lanes: Mapped[int] = mapped_column(default=0, server_default="0")  # as in `Draw`
    # `environment` or `platform`, if lanes of a scored run failed through no fault of the agent.
    fault: Mapped[str | None]
    ruling: Mapped[str | None]  # what an organizer decided about the fault
    # During its grace: when a server was last up, and for how long none was.
    served_at: Mapped[datetime | None]
    downtime_seconds: Mapped[float] = mapped_column(default=0.0, server_default="0")
    # A hosted run's: its submission's when it was queued.
    libraries: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    # When its team asked for it, if that was after the team's close.
    late_at: Mapped[datetime | None]
    # Its team's close, if the ruling `again` has since extended that. Late days count from here.
    due_at: Mapped[datetime | None]
    # Who started it, if they used a token of their own.
    person_id: Mapped[int | None] = _person_key()

    person: Mapped[PersonRow | None] = relationship()
    edition: Mapped[EditionRow | None] = relationship()
    team: Mapped[TeamRow] = relationship()
    tasks: Mapped[list["RunTaskRow"]] = relationship(
        back_populates="run", order_by="RunTaskRow.id", cascade="all, delete-orphan"
    )

    @property
    def spec(self) -> Competition:
        """The competition as this run played it, which is how its stored scores are read."""
        return (self.edition or self.team.competition).spec

    @property
    def draw(self) -> Draw:
        return Draw(self.spec, self.team.competition.secret, self.stage, self.seed, self.own_lanes)


class RunTaskRow(Row):
    """One task of a run: who holds its lanes, their last saved state, and their scores so far."""

    __tablename__ = "run_tasks"
    __table_args__ = (UniqueConstraint("run_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"))
    name: Mapped[str]
    # Rises when the lanes change hands. A write that names an older fence changes nothing.
    fence: Mapped[int] = mapped_column(default=0)
    holder: Mapped[str | None]
    lease_ends: Mapped[datetime | None]
    active_at: Mapped[datetime] = mapped_column(default=_now)
    finished: Mapped[bool] = mapped_column(default=False)
    progress: Mapped[float] = mapped_column(default=0.0)
    saved_seq: Mapped[int | None] = mapped_column(BigInteger)
    saved_digest: Mapped[bytes | None]
    # The saved bytes of the action log, by the fence of the holder that wrote them.
    log_parts: Mapped[list[list[int]]] = mapped_column(JSON, default=list)
    log_capped: Mapped[bool] = mapped_column(default=False)
    # Large columns come last, so that SQLite need not read past them.
    failures: Mapped[dict[str, str]] = mapped_column(JSON, default=dict, deferred=True)
    trial_scores: Mapped[bytes | None] = mapped_column(deferred=True)
    curves: Mapped[bytes | None] = mapped_column(deferred=True)
    saved_reply: Mapped[bytes | None] = mapped_column(deferred=True)
    snapshot: Mapped[bytes | None] = mapped_column(deferred=True)

    run: Mapped[RunRow] = relationship(back_populates="tasks")


class DigestRow(Row):
    """The actions of a scored step that was answered but is not yet in a snapshot."""

    __tablename__ = "step_digests"
    __table_args__ = ({"sqlite_with_rowid": False},)

    run_task_id: Mapped[int] = mapped_column(ForeignKey("run_tasks.id"), primary_key=True)
    seq: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    digest: Mapped[bytes]


class SubmissionRow(Row):
    """An uploaded agent. Its zip is in the home's `submissions` folder, named by its id."""

    __tablename__ = "submissions"
    __table_args__ = (UniqueConstraint("team_id", "sha256"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"))
    name: Mapped[str]
    sha256: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)
    seed: Mapped[int] = mapped_column(BigInteger)
    uploaded_at: Mapped[datetime] = mapped_column(default=_now)
    # `waiting` for the close; then `played`, or `unused` if the team had its test run already.
    nomination: Mapped[str | None] = mapped_column(index=True)
    # As `Libraries`, from its latest upload.
    libraries: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    # Who last uploaded or nominated it, and so starts its next run.
    person_id: Mapped[int | None] = _person_key()

    team: Mapped[TeamRow] = relationship()


class JobRow(Row):
    """The playing of a hosted or baseline run, in numbered parts that workers take one by one.

    Parts below `ready` may be played, those below `issued` have a row, and `done` have finished.
    """

    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id", ondelete="CASCADE"), index=True)
    submission_id: Mapped[str | None] = mapped_column(
        ForeignKey("submissions.id", ondelete="SET NULL"), index=True
    )
    baseline: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    # A rerun plays a run that has ended, and changes nothing until it is accepted.
    rerun: Mapped[bool] = mapped_column("replay", default=False)
    status: Mapped[str] = mapped_column(default="queued")
    # When its team was last served: the team that has waited longest is next.
    turn: Mapped[datetime]
    ready: Mapped[int]
    issued: Mapped[int]
    done: Mapped[int]
    output_bytes: Mapped[int] = mapped_column(default=0)
    numerics: Mapped[str | None]
    fault: Mapped[str | None]  # the latest; it may quote a theta, so only organizers see it
    faults: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=_now)
    ended_at: Mapped[datetime | None] = mapped_column(index=True)

    run: Mapped[RunRow] = relationship()
    submission: Mapped[SubmissionRow | None] = relationship()


class PartRow(Row):
    """One part of a job: who holds it and, once it is played, what came of it."""

    __tablename__ = "job_parts"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    # New for each try. A write that names another lease changes nothing.
    lease: Mapped[str | None]
    lease_ends: Mapped[datetime | None] = mapped_column(index=True)  # null once it is played
    worker: Mapped[str | None]
    faults: Mapped[int] = mapped_column(default=0)
    failures: Mapped[dict[str, str]] = mapped_column(JSON, default=dict)
    logs: Mapped[list[str | None]] = mapped_column(JSON, default=list)
    numbers: Mapped[bytes | None] = mapped_column(deferred=True)
    output: Mapped[bytes | None] = mapped_column(deferred=True)

    job: Mapped[JobRow] = relationship()


class WorkerRow(Row):
    """A process that plays jobs: a server, or `blindtrial-server worker`."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    slots: Mapped[int]
    problem: Mapped[str | None]  # why it cannot play hosted runs
    started_at: Mapped[datetime] = mapped_column(default=_now)
    seen_at: Mapped[datetime] = mapped_column(default=_now)
