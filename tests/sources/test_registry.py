"""A source that the rest of the package has never heard of works through the protocol alone."""

from rag.core.threads import Post, Thread
from rag.sources import links, reader
from rag.sources.base import Reader, SourceType, ThreadAddress
from rag.sources.registry import SOURCE_TYPES
from rag.sources.skipped import cut_off
from support.discourse import HOST, topic, write_dump
from support.reading import outline


def ticket(name):
    return Thread(f"desk/{name}", None, "A ticket", (Post(1, None, "Why?", "text"),))


class TicketReader(Reader):
    def recognises_file(self, path):
        return path.suffix == ".csv"

    def read_file(self, path, on_offset):
        yield from map(ticket, path.read_text().split())
        raise cut_off()

    def recognises_record(self, record):
        return "ticket" in record

    def read_record(self, record, path):
        return ticket(record["ticket"])


class Tickets(SourceType):
    def reader(self, files):
        return TicketReader(files)

    def parse_link(self, url):
        return ThreadAddress(f"desk{url.path}") if url.hostname == "desk.example.org" else None


def test_a_registered_source_gets_its_files_records_and_links(tmp_path, monkeypatch):
    for module in (reader, links):
        monkeypatch.setattr(module, "SOURCE_TYPES", (Tickets(), *SOURCE_TYPES))
    (tmp_path / "a.csv").write_text("1\n")
    write_dump(tmp_path / "b.jsonl", [{"ticket": 2}, topic(3)])
    assert outline(tmp_path) == ["desk/1", ("cut off", None, True), "desk/2", f"{HOST}/3"]
    assert links.link_key("https://desk.example.org/2?from=mail") == "desk/2"
