"""Our reader of portable PDBs, against System.Reflection.Metadata."""

import contextlib
import random

import pytest

from mixedtrace.symbols.portable_pdb import PortablePdb, pdb_id
from mixedtrace.symbols.search import UnusableFile


def wandering_source(methods):
    """Lines that jump both ways by one, two and four bytes' worth, between files, and into hiding."""
    chance, lines = random.Random(1), ["static class Wandering {", "static void Main() {}"]
    files = ['"/src/a.cs"', '"C:\\src\\ü b.razor"', '"/plain"', "", "", ""]
    for method in range(methods):
        lines.append(f"static int M{method}(int x) {{")
        for _ in range(chance.randrange(12)):
            place = f"{chance.randrange(1, 10 ** chance.randrange(1, 8))} {chance.choice(files)}"
            lines += [f"#line {'hidden' if chance.random() < 0.2 else place}", "x += x *" + "\n3;"]
        lines.append("return x; }")
    return "\n".join([*lines, "}"])


@pytest.fixture(scope="module")
def pdb_of(program, tmp_path_factory):
    def pdb_of(methods):
        source = tmp_path_factory.mktemp("source") / "Wandering.cs"
        source.write_text(wandering_source(methods))
        return program(source, csflags=["-optimize-"]).path.with_suffix(".pdb")

    return pdb_of


@pytest.mark.parametrize("methods", [20, 2000], ids=["narrow indexes", "wide indexes"])
def test_every_sequence_point_agrees_with_dotnet(pdb_of, program, run, methods):
    path = pdb_of(methods)
    assert (path.stat().st_size > 100_000) == (methods > 20)
    pdb = PortablePdb(path.read_bytes())
    found = [
        f"{row} {point.offset} {point.line} {point.path.decode()}"
        for row in range(methods + 10)
        for point in pdb.sequence_points(0x06000000 + row)
    ]
    assert len(found) > 3 * methods
    assert found == run(program("SequencePoints.cs"), path).stdout.splitlines()


def test_damage_is_only_ever_an_unusable_file(pdb_of):
    whole, chance, refused = pdb_of(20).read_bytes(), random.Random(2), 0
    for _ in range(500):
        content = bytearray(whole[: chance.choice([None, chance.randrange(len(whole))])])
        for _ in range(min(len(content), 5)):
            content[chance.randrange(min(len(content), chance.choice([400, 1 << 20])))] = chance.randrange(
                256
            )
        pdb_id(bytes(content))
        refused += 1
        with contextlib.suppress(UnusableFile):
            pdb = PortablePdb(bytes(content))
            for row in range(25):
                pdb.sequence_points(row)
            refused -= 1
    assert 0 < refused < 500
