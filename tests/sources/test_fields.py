import pytest

from rag.sources import fields


@pytest.mark.parametrize(
    "value",
    [
        "2021-08-04T11:30:04.123Z",
        "2021-08-04 11:30:04 UTC",
        "2021-08-04T13:30:04+02:00",
        "2021/08/04 11:30:04",
        "Wed, 04 Aug 2021 11:30:04 GMT",
        "/Date(1628076604000)/",
        1628076604,
        "1628076604000",
    ],
)
def test_forms_of_a_time(value):
    assert fields.timestamp(value) == "2021-08-04T11:30:04Z"


@pytest.mark.parametrize("value", [None, True, "soon", "01/02/2024", "0001-01-01T00:00+05:00", []])
def test_what_is_not_clearly_a_time_is_none(value):
    assert fields.timestamp(value) is None


@pytest.mark.parametrize("url", ["javascript:alert(1)", " java\nscript:x", "file:///x", "//[", 3])
def test_only_web_addresses_survive(url):
    assert fields.web_url(url, "https://a.org/t/1") is None


def test_one_line_cannot_drive_a_terminal():
    assert fields.one_line("\x1b[31ma\x1b]0;title\x07\n b\x00\u202e\ud800") == "a b\ufffd"
