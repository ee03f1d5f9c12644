"""The site that scripts/site has built holds the reference, and its search finds the names."""

import json
import os
import re
from html import unescape
from pathlib import Path

import pytest

SITE = Path(os.environ.get("SHARDWISE_TEST_SITE", Path(__file__).parents[2] / "build/site/html"))


@pytest.fixture(scope="module")
def index():
    return json.loads((SITE / "searchindex.js").read_text().removeprefix("Search.setIndex(")[:-1])


@pytest.fixture(scope="module")
def pages_of_names(index):
    return {
        f"{prefix}.{name}".lstrip("."): index["docnames"][page]
        for prefix, entries in index["objects"].items()
        for page, *_, name in entries
    }


def text_of(page):
    return unescape(re.sub(r"<[^>]*>", "", (SITE / f"{page}.html").read_text()))


@pytest.mark.parametrize(
    ("name", "page", "shown"),
    [
        ("shardwise::stddev", "cpp/reduction", "const VarOptions &options"),
        ("shardwise::File::commit", "cpp/file", "Collective"),
        ("shardwise::linalg::solve", "cpp/linalg", "LinAlgError"),
        ("shardwise::Element", "cpp/dtype", "concept"),
        ("shardwise_file_open", "c", "const char *path"),
        ("sw_open", "fortran", "type(sw_file), intent(out) :: file"),
        ("sw_init", "fortran", "subroutine sw_init(ranks, world"),
        ("shardwise.sinh", "python/elementwise", "hyperbolic sine"),
        ("shardwise.Array.shape", "python/array", "local_shape"),
        ("shardwise.File.commit", "python/files", "Collective"),
        ("shardwise.linalg.solve", "python/linalg", "LinAlgError"),
    ],
)
def test_search_finds_a_name_on_the_page_that_describes_it(pages_of_names, name, page, shown):
    assert pages_of_names[name] == f"docs/reference/{page}"
    assert shown in text_of(pages_of_names[name])


def test_every_call_of_c_is_there(pages_of_names):
    header = (Path(__file__).parents[2] / "include/shardwise/shardwise.h").read_text()
    calls = set(re.findall(r"SHARDWISE_API [^(]*?(\w+)\(", header))
    assert len(calls) > 50 and calls - set(pages_of_names) == set()


def test_private_names_are_left_out(pages_of_names):
    private = re.compile(r"\bdetail::|shardwise_fortran_|\._core\b|::value_$|SHARDWISE_UNARY")
    assert [name for name in pages_of_names if private.search(name)] == []


def test_the_man_page_has_the_generated_options_and_is_searched(index):
    assert "--join-axis" in text_of("docs/reference/command")
    assert any(title.startswith("shardwise eval") for title in index["alltitles"])


def test_no_page_loads_anything_from_the_network():
    remote = re.compile(r'<(?:script|link|img)\b[^>]*(?:src|href)="(?:https?:)?//')
    assert [page for page in SITE.rglob("*.html") if remote.search(page.read_text())] == []
