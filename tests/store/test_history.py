import os

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import comps


@pytest.fixture
def two(known, rebuild, own_index):
    """Two builds, the second with prices 2% higher, and an answer and a run from the first."""
    index = comps.Index(own_index)
    answer = index.query(parcel="P000002")
    index.value(known.head(5))
    return answer, rebuild(known.with_columns(pl.col("price") * 1.02))["build"]


def test_an_old_answer_is_repeated_and_a_build_rolled_back(two, own_index, cli):
    answer, second = two
    assert comps.Index(own_index, build=answer.build).query(parcel="P000002") == answer
    assert comps.Index(own_index).query(parcel="P000002").build == second
    assert answer.build in cli("builds", "rollback", "--index", own_index).stdout
    assert comps.Index(own_index).query(parcel="P000002") == answer
    assert comps.History(own_index).builds()["is_current"].to_list() == [True, False]
    assert "no earlier build" in cli("builds", "rollback", "--index", own_index, code=1).stderr


def test_a_diff_shows_each_parcels_move(two, own_index, cli):
    moves = comps.History(own_index).diff(two[0].build)
    assert moves.height == 5000 and moves["change"].median() == pytest.approx(0.02, abs=0.001)
    assert "+2.00%" in cli("builds", "diff", two[0].build, "--index", own_index).stdout


def test_pruning_waits_for_readers_and_spares_results_and_other_files(two, own_index):
    (answer, _), history = two, comps.History(own_index)
    stored = comps.Index(own_index).sql("FROM comparables")
    (mine := own_index / "builds" / answer.build / "notes.txt").write_text("mine")
    assert history.prune(keep=1) == []
    assert history.prune(keep=1, grace_hours=0) == [answer.build]
    assert {path.name for path in mine.parent.iterdir()} == {"notes.txt", "build.parquet"}
    assert history.builds()["kept"].to_list() == [False, True]
    assert_frame_equal(comps.Index(own_index).sql("FROM comparables"), stored)
    assert comps.Index(own_index).query(parcel="P000002").status == "ok"
    assert set(history.verify().values()) == {None}
    with pytest.raises(comps.CompsError, match="has been pruned"):
        comps.Index(own_index, build=answer.build)


def test_verify_names_a_file_that_rotted_unseen(own_index, cli):
    (file,) = own_index.glob("builds/*/arrays.bin")
    status, content = file.stat(), bytearray(file.read_bytes())
    content[1000] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (
        f"{file} is missing or damaged"
        in cli("builds", "verify", "--index", own_index, code=1).stdout
    )


def test_pruning_waits_for_a_reader_of_an_old_build(two, own_index):
    os.utime(own_index / "builds" / two[0].build, (0, 0))
    reader = comps.Index(own_index, build=two[0].build)
    assert comps.History(own_index).prune(keep=1) == []
    assert reader.query(parcel="P000002") == two[0]
