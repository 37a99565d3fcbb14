"""Tables of scores, training logs and rosters."""

import io
import json
import zipfile
from pathlib import Path

from fuzz.mutating import Target


def score_table(folder: Path) -> Target:
    """The first byte's bits are the options."""
    from blindtrial._local.compare import compare, compare_curves
    from blindtrial_eval.reports import documents

    path = folder / "input.csv"

    def read(data: bytes) -> None:
        bits = [bool(sum(data[:1]) >> bit & 1) for bit in range(5)]
        path.write_bytes(data[1:])
        options = {"unmatched": bits[0], "blanks_fail": bits[1]}
        options["group"] = "lane" if bits[2] else None
        if bits[3]:
            result = compare_curves(path, checkpoint="step", threshold=2, **options)
            report = documents.curves_report(result)
        else:
            result = compare(path, by="mean" if bits[4] else "copeland", **options)
            report = documents.ranking_report(result)
        json.dumps(result, allow_nan=False)
        documents.markdown(report), documents.latex(report)

    nested = "".join(f"t,{i // 4},{i // 2 % 2},{'ab'[i % 2]},{i % 5}\n" for i in range(12))
    runs = "".join(f"run-{i},finished,2027-01-01,{'ab'[i % 2]},{i}\n" for i in range(4))
    curves = "".join(f"{'ab'[i % 2]},{i // 2 % 2},{i // 4},{i % 5}\n" for i in range(12))
    return [
        b"\x00trial,a,b,Notes\n1,1.5,2,x\n2,failed,3,\n3,4,4,\n",
        "\x10Results\n\nGame;a;a std;b\npong;1,5;0,1;2 ± 1\nqbert;1.200,5;3;7\n".encode(),
        b"\x02| env | a | b |\n|--|--|--|\n| x | **3** | 2 |\n| y | - | 1 |\n",
        b"\x00   a  b\n0  1  2\n1  3  4\n",
        b"\x01agent\tscore\na\t1\na\t2\nb\t3\nb\t5\n",
        b"\x01Name,State,Created,Group,score\n" + runs.encode(),
        f"\x04task,lane,trial,agent,score\n{nested}".encode(),
        f"\x08agent,seed,step,score\n{curves}".encode(),
        f"\x09agent,seed,step,score\n{curves}".encode(),
    ], read


def training_log(folder: Path) -> Target:
    """The first byte picks the kind of file, which two agents have for each of two runs."""
    import numpy as np

    from blindtrial._local.compare import compare, compare_curves
    from blindtrial_eval.tables.logs.events import checksum

    names = "monitor.csv", "progress.csv", "evaluations.npz", "events.out.tfevents.1", "run.xlsx"

    def record(event: bytes) -> bytes:
        parts = len(event).to_bytes(8, "little"), event
        return b"".join(part + checksum(part) for part in parts)

    def read(data: bytes) -> None:
        kind, content = sum(data[:1]) % len(names), data[1:]
        if "tfevents" in names[kind]:  # A changed byte would get no further than its checksum.
            content = record(content)
        for run in "a/1", "a/2", "b/1", "b/2":
            (folder / str(kind) / run).mkdir(parents=True, exist_ok=True)
            (folder / str(kind) / run / names[kind]).write_bytes(content)
        agents = [folder / str(kind) / agent for agent in "ab"]
        json.dumps([compare(agents), compare_curves(agents)], allow_nan=False)

    np.savez(arrays := io.BytesIO(), timesteps=[10, 20], results=[[1, 2], [3, 4.5]])
    chart = "Step,s1 - r,s1 - r__MIN,s1 - r__MAX,s2 - r,s2 - r__MIN,s2 - r__MAX\n1,2,2,2,3,3,3\n"
    return [
        b'\x00#{"t_start": 1.5, "env_id": "Pong-v4"}\nr,l,t\n1.5,10,0.1\n2,30,0.4\n',
        b"\x01time/total_timesteps,rollout/ep_rew_mean,train/loss\n8,nan,\n16,2.5,1\n24,,3\n",
        b"\x01Wall time,Step,Value\n1.5,8,1\n2.5,16,2\n",
        b"\x01" + chart.encode(),
        b"\x02" + arrays.getvalue(),
        b"\x03\x10\x07\x2a\x0a\x0a\x08\x0a\x01r\x15\x00\x00\x20\x40",
        b"\x04" + _workbook(),
    ], read


def _workbook() -> bytes:
    from openpyxl import Workbook

    book, saved = Workbook(), io.BytesIO()
    for row in ["step", "reward"], [1, 2.5], [2, 3]:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def score_arrays(folder: Path) -> Target:
    """An input is one agent's .npy, in an archive as rliable's users save them."""
    import numpy as np

    from blindtrial._local.compare import compare

    path = folder / "input.npz"
    np.save(sound := io.BytesIO(), np.arange(6.0).reshape(2, 3))

    def read(data: bytes) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.npy", data)
            archive.writestr("b.npy", sound.getvalue())
        json.dumps(compare(path), allow_nan=False)

    return [sound.getvalue()], read


def roster(folder: Path) -> Target:
    from blindtrial_eval.files.sheets import parse_sheet
    from blindtrial_eval.tables.roster import ROSTER_COLUMNS, roster_of

    def read(data: bytes) -> None:
        roster_of(parse_sheet(data.decode(errors="replace"), expect=ROSTER_COLUMNS))

    return [
        b'student_id,team\n007,Owls\n008,"Owls, too"\n',
        "\ufeffClass list;2027\n# autumn\nName;Student ID;Group\nZoë;a1;'=1\n".encode(),
        b"team\tid\nOwls\t1\nteam\tid\nLarks\t2\n",
        b'id team\n1 "Night owls"\n2 Larks\n',
    ], read
