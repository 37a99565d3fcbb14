"""Finding, amending and revealing competitions, and taking their results away."""
# mypy: warn-return-any=False

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from blindtrial._client import saved_files
from blindtrial._client.api import Api, route
from blindtrial._client.bodies import FilePath
from blindtrial._client.competition_files import fetch_files, send_competition
from blindtrial._client.methods import replies
from blindtrial_envs.errors import InputError, RefusedError

_TRIES_AT_PAIRS = 3


class CompetitionMethods:
    _api: Api

    def competitions(self) -> list[replies.CompetitionSummary]:
        """The server's competitions, newest first."""
        return self._api.get("/competitions")

    def series(self, name: str) -> replies.Series:
        """Each competition of a series with its deadline and state, and your team's standing."""
        return self._api.get(route("series", name))

    def fetch(
        self,
        slug: str,
        out: FilePath | None = None,
        *,
        force: bool = False,
        kit: FilePath | None = None,
    ) -> replies.Fetched:
        """Write what a competitor may know of a competition, as a file for `evaluate` and `tune`.

        `out` is a file or a folder; by default SLUG.toml. Only `force` replaces an edited file.
        An environment's files are written beside it, if they are shared.

        `kit` is a folder for all that, with a working agent, a training script and a README.
        Those are never replaced.
        """
        if kit is not None and out is not None:
            raise InputError(
                "A kit holds the competition's file, so give --kit or --out, not both."
            )
        competition = self._api.get(route("competitions", slug))
        if kit is None:
            return self._fetch_file(slug, competition["file"], out, force)
        from blindtrial._client.kit.writing import write_kit
        from blindtrial_eval.spec.kit_layout import competition_place

        saved_files.check_folder(folder := Path(kit))
        (path := folder / competition_place(competition["file"])).parent.mkdir(
            parents=True, exist_ok=True
        )
        fetched = self._fetch_file(slug, competition["file"], path, force)
        fetched["kit"], fetched["kept"] = write_kit(folder, competition, self._api.url)
        return fetched

    def _fetch_file(
        self, slug: str, file: dict[str, Any], out: FilePath | None, force: bool
    ) -> replies.Fetched:
        name = saved_files.default_file(f"{slug}.toml")
        path = Path(out or name)
        path = path / name if path.is_dir() else path
        if not force:
            saved_files.require_unedited(path)
        files = fetch_files(self._api, slug, file, path, force=force)
        saved_files.write_fetched(path, file)
        return {"path": str(path), "file": file, "files": files, "kit": [], "kept": []}

    def amend(self, slug: str, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Change some keys of a competition, as in `{"test": {"closes": time}}`. For organizers.

        Sections are merged, and None removes a key. Returns the competition, with what `changed`.
        """
        return send_competition(self._api, "PATCH", route("competitions", slug), changes)

    def amend_from_file(self, slug: str, file: FilePath | Mapping[str, Any]) -> dict[str, Any]:
        """Like `amend`, but from the whole edited file, or the same structure. For organizers."""
        return send_competition(self._api, "PUT", route("competitions", slug), file)

    def reveal(self, slug: str) -> replies.Revelation:
        """Publish the secret and the hidden distribution. It cannot be undone. For organizers."""
        return self._api.post(route("competitions", slug, "reveal"), repeatable=True)

    def revelation(self, slug: str) -> replies.Revelation:
        """The secret and the whole competition file, once they have been revealed."""
        return self._api.get(route("competitions", slug, "reveal"))

    def pairs(
        self, slug: str, stage: str | None = None, *, entry: str | None = None
    ) -> list[dict[str, Any]]:
        """All the pairs of a board of any size, or those of one entry with each rival.

        `stage` is as for `leaderboard`. If the board changes between pages, they are read again.
        """
        for _ in range(_TRIES_AT_PAIRS):
            pairs, boards = [], set()
            for page in self._api.pages(
                route("competitions", slug, "pairs"), stage=stage, entry=entry
            ):
                pairs += page["items"]
                boards.add(page["board"])
                if len(boards) > 1:
                    break
            else:
                return pairs
        message = "The board keeps changing. Ask for one entry's pairs, or again when it is quiet."
        raise RefusedError(message, "board_changed", 409, {})

    def scores(self, slug: str, stage: str) -> list[replies.EntryScores]:
        """Each lane's score, for each entry of a board that is not sealed."""
        return self._api.get_items(route("competitions", slug, "scores"), stage=stage)

    def curves(self, slug: str, stage: str) -> list[replies.EntryCurves]:
        """The mean learning curves of each entry of a board that is not sealed."""
        return self._api.get_items(route("competitions", slug, "curves"), stage=stage)

    def grades(self, slug: str, stage: str | None = None) -> list[replies.Grade]:
        """Your own grade with its reason, or for an organizer everyone's.

        `stage` is by default the test once it is unsealed. Validation gives a forecast.
        """
        if stage is None:
            stage = "validation" if self._api.get(route("competitions", slug))["sealed"] else "test"
        return self._api.get_items(route("competitions", slug, "grades"), stage=stage)

    def export(
        self,
        slug: str,
        out: FilePath,
        *,
        stage: str | None = None,
        bundle: bool = False,
        form: str | None = None,
        series: bool = False,
    ) -> replies.Export:
        """Write a board's standings, scores, baselines and gradebook into the folder `out`.

        `stage` is by default the test once it is unsealed, until then validation. `bundle` adds
        what `blindtrial verify` checks, after the reveal. An `out` that ends in .zip gets the
        bundle alone, which anyone may export; the tables are for organizers.

        A `form` (`plain`, `canvas` or `moodle`) writes the test's gradebook alone, and with
        `series` it covers every graded competition of the series.
        """
        if form or series:
            if bundle:
                raise InputError("A gradebook in a chosen form is exported without the bundle.")
            return self._export_gradebook(slug, Path(out), stage or "test", form or "plain", series)
        files = saved_files.export_places(Path(out), bundle)
        competition = self._api.get(route("competitions", slug))
        if competition["team"] and len(files) > 1:
            raise InputError(
                "Only an organizer can export tables. "
                f"A team can export the bundle: --bundle --out {slug}.zip"
            )
        stage = stage or ("validation" if competition["sealed"] and not bundle else "test")
        if bundle and stage != "test":
            raise InputError("A bundle holds the test stage; leave out --stage.")
        places = {route("competitions", slug, "exports", name): files[name] for name in files}
        saved_files.download_all(self._api, places, stage=stage)
        written = {Path(name).stem: str(place) for name, place in files.items()}
        return {"competition": slug, "stage": stage, "files": written}

    def _export_gradebook(
        self, slug: str, out: Path, stage: str, form: str, series: bool
    ) -> replies.Export:
        place = saved_files.gradebook_place(out, form, series)
        places = {route("competitions", slug, "exports", "gradebook.csv"): place}
        saved_files.download_all(self._api, places, stage=stage, form=form, series=series)
        return {"competition": slug, "stage": stage, "files": {"gradebook": str(place)}}

    def export_site(self, slug: str, out: FilePath) -> replies.Export:
        """Write the final board into a folder as static pages, fit to publish. For organizers."""
        saved_files.check_folder(Path(out))
        with TemporaryDirectory() as scratch:
            archive = Path(scratch, "site.zip")
            self._api.download(route("competitions", slug, "exports", archive.name), archive)
            with ZipFile(archive) as pages:
                pages.extractall(out)
        files = {"site": str(Path(out, "index.html"))}
        return {"competition": slug, "stage": "test", "files": files}
