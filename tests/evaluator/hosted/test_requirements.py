from importlib.metadata import Distribution

import pytest

from blindtrial_envs.errors import InputError
from blindtrial_eval.hosted.submission.requirements import parse_requirements, unmet
from tests.support.hosting import write_files

FROZEN = """\
# café
Stable_Baselines3[extra] >= 2.6\t# why

blindtrial==0.1.0
blindtrial[sb3] @ file:///C:/Users/me/blindtrial
-e git+https://example.org/blindtrial.git@1a2b#egg=blindtrial
# Editable install with no version control (blindtrial==0.1.0)
-e c:\\users\\me\\clone
blindtrial-tools
torch==2.13.0+cpu
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_list_is_read_as_people_save_it(encoding, ending):
    found = parse_requirements(FROZEN.replace("\n", ending).encode(encoding))
    assert found == ["stable-baselines3[extra]>=2.6", "blindtrial-tools", "torch==2.13.0+cpu"]


@pytest.mark.parametrize(
    "line",
    [
        *("-e .", "./mine", "mine.whl", "-r other.txt", "--index-url http://127.0.0.1/simple"),
        *("mine @ file:///mine.zip", "mine --hash=sha256:00", "mine; os_name == 'nt'", "a b"),
    ],
)
def test_more_than_a_name_is_refused_by_its_line(line):
    with pytest.raises(InputError, match=r"requirements\.txt, line 3: expected a package's name"):
        parse_requirements(f"numpy\n\n{line}".encode())


def test_an_extra_needs_what_it_adds(tmp_path):
    needs = "Requires-Dist: fast>=2; extra == 'quick'\nRequires-Dist: nice; extra == 'pretty'"
    files = {"a/METADATA": f"Version: 1.0+cpu\n{needs}", "fast/METADATA": "Version: 2.1"}
    installed = {own.name: Distribution.at(own) for own in write_files(tmp_path, files).iterdir()}
    assert unmet(["a[quick]==1.0", "a[pretty]", "fast<2", "b"], installed) == [
        "a[pretty] (there is no nice)",
        "fast<2 (fast is 2.1)",
        "b (there is no b)",
    ]
