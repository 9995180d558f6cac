"""Hudi's releases and hudi-rs on tables that were rescaled."""

import pytest

import test_hudi_rs
from support.rows import canonical
from support.story import Story
from test_spark import MIDDLE, NEWEST, OLDEST, assert_both_read, on

KEYS = range(24)


def begin(table, kind):
    story = Story(table, kind)
    story.put(KEYS, 5, "first")
    story.delete([0, 1], 9)
    return story


def assert_hudi_finds_each_key(hudi, story, options=None):
    """A condition on the key lets Hudi skip buckets. It also fills a cache for which a write's tasks would race."""
    found = hudi.read(story.table, "id in (2, 3, 4, 5)", options)
    assert canonical(found) == canonical([row for row in story.rows if row["id"] in (2, 3, 4, 5)])


@on(OLDEST, MIDDLE, NEWEST)
def test_hudi_reads_and_writes_with_the_new_count(hudi, table):
    story = begin(table, "cow6")
    table.run("rescale", "--buckets", "7")
    then = table.writes()[-1]
    table.run("rescale", "--buckets", "3")
    assert_hudi_finds_each_key(hudi, story, {"as.of.instant": then})
    assert_hudi_finds_each_key(hudi, story)
    hudi.write(table, story.batch(range(2, 30), 6, "Hudi's"))
    table.run("verify")
    table.run("rescale", "--buckets", "11", "--partitions", "=a$")
    assert_hudi_finds_each_key(hudi, story)


@on(NEWEST)
@pytest.mark.parametrize("kind", ["cow6", "mor9"])
def test_hudi_follows_the_count_of_each_partition(hudi, table, kind):
    story = begin(table, kind)
    table.run("rescale", "--buckets", "5", "--partitions", "=a$")
    assert_hudi_finds_each_key(hudi, story)
    hudi.write(table, story.batch(range(2, 30), 6, "Hudi's"))
    table.run("verify")
    story.put(range(2, 12), 7, "ours")
    assert_both_read(hudi, table, story.rows)


@pytest.mark.parametrize("kind", ["cow6", "mor9"])
def test_hudi_rs_reads_rescales_and_their_restore(table, kind):
    story = begin(table, kind)
    before = table.writes()[-1]
    for command in ["rescale --buckets 2 --partitions none", "rescale --buckets 3", f"restore --to {before}"]:
        table.run(*command.split())
        assert canonical(test_hudi_rs.read(table)) == canonical(story.rows), command
