"""The library, Python and a bundle's launcher give every value of every option the same answer."""

import os
import random
import re
import shlex
import shutil
import subprocess
import zlib

import pytest

from devtools.paths import CHECKOUT
from mixedtrace.devices.bundle import launcher_script, option_functions
from mixedtrace.errors import UsageError
from mixedtrace.launch.environment import LIBRARY_NAME, library_path
from mixedtrace.launch.option_table import TABLE
from mixedtrace.launch.options import OPTIONS, option_variables

KNOWN = {
    "max_file": {"2GiB": 2 << 30, "1.5g": 3 << 29, "64 kB": 65536, "0100M": 100 << 20, "1024T": 1 << 50},
    "sample_interval": {"1": 1, "1.9": 1, "0.1K": 102, "1G": 1 << 30},
    "snapshot_rss": {"0": 0},
    "snapshot_signal": {"USR2": 12, "sigusr1": 10, "012": 12, "36": 36, "RTMAX": 64, "0": 0},
    "sample_seed": {"08": 8, str(2**63 - 1): 2**63 - 1},
    "stacks": {"Unwind": "unwind"},
}
REFUSED = {
    "max_file": [
        "65535",
        "0",
        "1024.001T",
        "1.G",
        ".5G",
        "1iB",
        "1  G",
        "-1G",
        "1e9",
        "2Gı",
        f"{2**64 + 2**20}",
    ],
    "snapshot_rss": ["1K"],
    "snapshot_signal": ["SEGV", "SIGSEGV", "11", "9", "34", "35", "65", "SIG12", "SIG", "12x", "*"],
    "sample_seed": ["1.5", "1K", str(2**63), str(2**64 + 1)],
    "native": ["yes", "2", "01", "$(true)"],
}
PIECES = re.split(",", "0,1,7,09,64,1023,1024,99999999999,.,.5,.0001, ,k,M,G,t,i,B,iB,SIG,usr1,Hup,ALL,-")


def cases():
    chance = random.Random(1)
    yield from ({name: text} for table in (KNOWN, REFUSED) for name in table for text in table[name])
    yield from ({"snapshot_signal": str(number)} for number in range(70))
    yield from ({"sample": sample, "stacks": stacks} for sample in "01" for stacks in ("hooks", "unwind"))
    for name, option in TABLE.items():
        for text in (*option.words, *(bound + step for bound in option.bounds for step in (-1, 0, 1))):
            yield {name: str(text)}
        for _ in range(150 if option.kind == "SIZE" else 15):
            start = chance.choice(["", str(chance.randrange(2000))])
            yield {name: start + "".join(chance.choices(PIECES, k=chance.randint(1, 3)))}


CASES = [{TABLE[name].variable: text for name, text in case.items()} for case in cases()]


def answer_of_python(variables):
    try:
        return option_variables({}, variables)
    except UsageError as refusal:
        return str(refusal)


def test_known_values():
    for name, values in KNOWN.items():
        assert {text: TABLE[name].parse(text) for text in values} == {t: str(v) for t, v in values.items()}
    for name, texts in REFUSED.items():
        for text in texts:
            assert "must be" in answer_of_python({TABLE[name].variable: text})
    assert 150 < sum(isinstance(answer_of_python(case), dict) for case in CASES) < len(CASES) - 150


@pytest.fixture(scope="module")
def library_answers(program, run):
    sources = [CHECKOUT / "profiler_native/model/options.cpp", CHECKOUT / "shadowstack/base/strings.cpp"]
    table = sorted((CHECKOUT / "profiler_native/model").glob("*.def"))
    flags = [f"-I{CHECKOUT}", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    flags.append(
        f"-DTABLE_CHECKSUM={zlib.crc32(b''.join(path.read_bytes() for path in table))}"
    )  # For the cache.
    parser = program("read_options.cpp", *sources, cflags=flags)

    def answer(line):
        if not line.endswith(" "):
            return line
        return {TABLE[name].variable: value for name, value in re.findall(r"(\w+)=(\w+)", line)}

    def library_answers(cases):
        arguments = ["|".join(map("=".join, case.items())) for case in cases]
        return list(map(answer, run(parser, *arguments).stdout.splitlines()))

    return library_answers


def assert_agrees(answers):
    for case, answer in zip(CASES, answers, strict=True):
        chosen = {name: answer[name] for name in case} if isinstance(answer, dict) else answer
        assert chosen == answer_of_python(case), case


def test_the_library_agrees(library_answers):
    assert_agrees(library_answers(CASES))


def test_the_defaults_in_the_help_are_the_librarys(library_answers):
    (defaults,) = library_answers([{"OTHER": "1"}])
    for option in TABLE.values():
        if option.variable == "MIXEDTRACE_STACKS":
            continue  # Its default is neither of its two words; test_hooks.py covers it.
        if option.variable == "MIXEDTRACE_MAX_MEMORY":
            ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            assert option.description.endswith("(default: a quarter of RAM, up to 4G)")
            assert int(defaults[option.variable]) == min(ram // 4, 4 << 30)
            continue
        stated = re.search(r"\(default: (\w+)\)", option.description)
        assert defaults[option.variable] == (option.parse(stated[1]) if stated else "0")


@pytest.mark.parametrize("shell", ["sh", "bash", "busybox sh"])
def test_the_launcher_agrees(shell):
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"needs {shell}")
    script = ['fail() { printf "%s\\n" "$2"; exit; }', option_functions()]
    for case in CASES:
        settings = " ".join(f"{name}={shlex.quote(text)}" for name, text in case.items())
        script.append(f"({settings}; check_variables; echo {' '.join(f'{name}=${name}' for name in case)})")
    printed = subprocess.run(
        shell.split(), input="\n".join(script), capture_output=True, text=True, env={"PATH": os.defpath}
    )
    assert not printed.stderr
    assert_agrees(
        line if ", " in line else dict(word.split("=") for word in line.split())
        for line in printed.stdout.splitlines()
    )


def test_the_manual_lists_every_option():
    manual = (CHECKOUT / "docs/recording.md").read_text()
    assert all(f"`{option.flag}" in manual and f"`{option.variable}" in manual for option in OPTIONS)


def test_the_launchers_flags_win_over_variables(tmp_path, run):
    (tmp_path / "mixedtrace-run").write_text(launcher_script())
    (tmp_path / LIBRARY_NAME).symlink_to(library_path())
    command = [
        "sh",
        "mixedtrace-run",
        "--max-file=2GiB",
        "--snapshot-signal",
        "usr2",
        "--sample-interval=1.5k",
    ]
    shown = "echo $MIXEDTRACE_MAX_FILE $MIXEDTRACE_SNAPSHOT_SIGNAL $MIXEDTRACE_SAMPLE $MIXEDTRACE_MAX_MEMORY"
    options = {"cwd": tmp_path, "env": {"MIXEDTRACE_MAX_FILE": "wrong", "MIXEDTRACE_MAX_MEMORY": "5m"}}
    assert run(command, "sh", "-c", shown, **options).stdout == f"{2 << 30} 12 1 {5 << 20}\n"
    assert "MIXEDTRACE_MAX_FILE must be" in run(command[:2], "true", status=2, **options).stderr
    assert "--max-file must be" in run(command[:2], "--max-file=", "true", status=2, **options).stderr
