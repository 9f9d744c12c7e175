"""The disk is full, or another writer comes between."""

import os
from contextlib import contextmanager

import duckdb
import polars as pl
import pytest

import comps
from comps.store import door
from comps.store.layout import BUILDS, DOOR, RESULTS, make_current
from comps.store.results import result_writer

resource = pytest.importorskip("resource")


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def publish(root, name):
    (root / BUILDS / name).mkdir(parents=True)
    pl.DataFrame({"build": [name]}).write_parquet(root / BUILDS / name / "parcels.parquet")
    make_current(root, BUILDS, name)
    door.refresh_door(root)


def shown(root):
    with duckdb.connect(root / DOOR, read_only=True) as database:
        return database.sql("FROM parcels").fetchall()[0][0]


def test_a_table_that_does_not_fit_is_a_plain_error(tmp_path):
    rows = pl.DataFrame({"value": range(50_000)})
    failure = pytest.raises((comps.CompsError, OSError), match=r"disk has room|too large")
    with failure, room_for(1000), result_writer(tmp_path, "run") as write:
        write("valuations", rows)
    assert not (tmp_path / RESULTS / "run").exists()


@pytest.mark.parametrize("size", [1000, 20_000])
def test_a_door_that_does_not_fit_leaves_the_last_one(size, tmp_path):
    publish(tmp_path, "a")
    with pytest.raises(comps.CompsError, match="disk has room"), room_for(size):
        door.refresh_door(tmp_path, force=True)
    assert shown(tmp_path) == "a"


def test_a_slow_reader_does_not_leave_its_old_door_behind_a_new_build(tmp_path, monkeypatch):
    publish(tmp_path, "a")
    current, calls = door.current, []

    def overtaken(root, kind):
        """The builder's stamp lands just after the reader's door and stamp."""
        calls.append(kind)
        if len(calls) == 2:
            old = (root / DOOR).read_bytes()
            publish(root, "b")
            (root / DOOR).write_bytes(old)
        return current(root, kind)

    monkeypatch.setattr(door, "current", overtaken)
    door.refresh_door(tmp_path, force=True)
    assert shown(tmp_path) == "b"


def test_an_edited_door_is_kept_where_there_are_no_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    publish(tmp_path, "a")
    with duckdb.connect(tmp_path / DOOR) as database:
        database.execute("CREATE TABLE mine AS SELECT 7")
    monkeypatch.setattr(os, "link", refuse)
    publish(tmp_path, "b")
    with duckdb.connect(next(tmp_path.glob("comps-edited-*")), read_only=True) as database:
        assert database.sql("FROM mine").fetchall() == [(7,)]
