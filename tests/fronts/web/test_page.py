import json
import logging
import shlex
import threading
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from rag import Assistant
from rag.core.settings import Settings
from rag.fronts.live import LiveAssistant
from rag.results import Answer, Cause, Citation, Environment, Location, Reply, Summary, SummaryPart
from support import answers, forum
from support.commands import rag
from support.discourse import HOST
from support.indexes import build, index_of

CAUSE = Cause(
    title="`head` takes 64 features and gets 128",
    advice="Widen `head`, or run `pip install wider`.\n\n```\nhead = nn.Linear(128, 10)\n```",
    confidence="high",
    evidence=["head is Linear(64, 10)"],
    location=Location("/home/ada/train.py", 9, "head = nn.Linear(64, 10)"),
    note="builtin/mat1-mat2-shapes",
    threads=[f"{HOST}/1"],
)
NOTE = """# The scratch disk is full

**Checkpoints** fill it. See [the quotas](quotas.md), and purge *old* runs.

| Cluster | Quota |
|---|--:|
| north | 2 TB |
"""
DISK_FULL = "OSError: [Errno 28] No space left on device"


@pytest.fixture
def page(browser):
    """Fails on a script error, a breach of the content policy or a request to another host."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, faults, requested = context.new_page(), [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda request: requested.append(request.url))
    yield page
    context.close()
    assert faults == []
    assert [url for url in requested if not url.startswith("http://127.0.0.1:")] == []


@pytest.fixture
def home(page, client):
    page.goto(str(client.base_url))
    return page


@pytest.fixture(scope="module")
def answer(live):
    return replace(live.current().ask(forum.SHAPES), causes=[CAUSE])


@pytest.fixture
def show(home, monkeypatch):
    def show(answer):
        monkeypatch.setattr(Assistant, "ask", lambda *_, **__: answer)
        ask(home, "anything")
        expect(home.locator(".error")).to_be_visible()

    return show


def ask(page, text):
    page.locator("#text").fill(text)
    page.keyboard.press("Control+Enter")


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("ControlOrMeta+V")


def expect_answered(page, error):
    expect(page.locator(".error")).to_contain_text(error)


def open_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


def fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 340


def test_from_a_paste_to_the_cause_and_its_thread(home):
    paste(home, forum.traceback(forum.SHAPES))
    expect_answered(home, forum.SHAPES)
    cause = home.get_by_role("article").first
    expect(cause.get_by_role("heading").first).to_contain_text("128")
    thread = cause.locator(".thread")
    for fact in ("My classifier head", "accepted answer", "2021-03-04", "grace"):
        expect(thread).to_contain_text(fact)
    assert thread.get_by_role("link").first.get_attribute("href").endswith("/1/2")
    thread.get_by_text("The whole fix").press("Enter")
    thread.get_by_text("The whole thread").press("Enter")
    expect(thread).to_contain_text("I changed the image size")
    expect(thread.locator(".post.fix")).to_have_count(1)
    home.keyboard.press("/")
    expect(home.get_by_role("textbox")).to_be_focused()

    assert fits_a_phone(home)
    light = home.evaluate("getComputedStyle(document.body).color")
    home.emulate_media(color_scheme="dark")
    assert home.evaluate("getComputedStyle(document.body).color") != light


def test_a_cause_has_its_evidence_its_place_and_code_to_copy(home, show, answer):
    rival = Cause(title="Not flattened", advice="Flatten it.", confidence="low", check="Print it.")
    show(replace(answer, causes=[CAUSE, rival], environment=Environment("3.12", {"torch": "2.9"})))
    first, second = home.get_by_role("article").all()
    for fact in ("head takes 64 features", "head is Linear(64, 10)", "/home/ada/train.py:9"):
        expect(first).to_contain_text(fact)
    expect(second).to_contain_text("Print it.")
    expect(home.locator(".environment")).to_contain_text("torch 2.9")
    copied = []
    for button in first.locator("dl .copy").all():
        button.click()
        expect(button).to_have_text("Copied")
        copied.append(home.evaluate("navigator.clipboard.readText()"))
    assert copied == ["pip install wider", "head = nn.Linear(128, 10)"]


def test_each_thread_has_its_own_confidence_and_status(home, show, answer):
    best = answer.results[0]
    weak = replace(best, id="b", confidence="low", status="likely", outdated="Uses `Variable`")
    # Beside a diagnosis, a weak match is left out.
    show(replace(answer, results=[best, weak]))
    expect(home.locator(".thread .badge")).to_have_text(["Strong match"])
    expect(home.locator(".cause .thread")).to_have_count(1)
    show(replace(answer, causes=[], results=[best, weak]))
    expect(home.locator(".thread .badge")).to_have_text(["Strong match", "Weak match"])
    expect(home.locator(".thread .status")).to_have_text(["accepted answer", "likely solved"])
    expect(home.locator(".outdated")).to_have_text("Outdated: Uses Variable")


@pytest.mark.parametrize(
    ("posts", "threads"), [("CC BY-SA 4.0", "CC BY-SA 3.0"), (None, "CC BY-SA 4.0")]
)
def test_a_licensed_post_is_credited(home, show, answer, posts, threads):
    best = answer.results[0]
    fix = replace(best.fix, license=posts, author_url="javascript:alert(1)")
    show(replace(answer, results=[replace(best, fix=fix, license=threads)]))
    credit = home.locator("blockquote .credit")
    expect(credit).to_have_text(f"Excerpt from {HOST}, by grace · CC BY-SA 4.0")
    expect(credit.get_by_role("link")).to_have_text([HOST, "CC BY-SA 4.0"])


def test_a_paste_replaces_what_was_answered_but_not_a_draft(home):
    box = home.get_by_role("textbox")
    box.fill("Why? ")
    paste(home, forum.MEMORY)
    expect(box).to_have_value(f"Why? {forum.MEMORY}")
    box.clear()
    home.get_by_role("button", name="Two devices").click()
    expect_answered(home, "two devices")
    for error in (forum.SHAPES, forum.NO_GRAD):
        paste(home, error)
        expect_answered(home, error)
        expect(box).to_have_value(error)
    home.get_by_role("button", name="Keep both").click()
    expect(box).to_have_value(f"{forum.SHAPES}\n{forum.NO_GRAD}")


def test_a_paste_with_no_error_joins_the_text_and_each_change_can_be_undone(home):
    box, packages = home.get_by_role("textbox"), "Package Version\n------- -------\ntorch   2.4.1"
    paste(home, forum.SHAPES)
    expect_answered(home, forum.SHAPES)
    paste(home, packages)
    expect(home.locator(".environment")).to_contain_text("torch 2.4.1")
    paste(home, forum.NO_GRAD)
    expect_answered(home, forum.NO_GRAD)
    box.press("x")
    expect(home.get_by_role("button", name="Keep both")).to_be_visible()
    for before in (forum.NO_GRAD, f"{forum.SHAPES}\n{packages}", forum.SHAPES):
        box.press("ControlOrMeta+Z")
        expect(box).to_have_value(before)
    expect_answered(home, forum.SHAPES)
    box.press("ControlOrMeta+Shift+Z")
    expect(box).to_have_value(f"{forum.SHAPES}\n{packages}")


def test_back_closes_a_thread_and_a_reload_keeps_the_place(home):
    home.set_viewport_size({"width": 400, "height": 400})
    ask(home, forum.traceback(forum.SHAPES))
    for label in ("The whole fix", "The whole thread"):
        home.get_by_text(label).first.click()
    post = home.get_by_text("I changed the image size")
    post.scroll_into_view_if_needed()
    place = home.evaluate("scrollY")
    assert place > 0
    home.reload()
    expect(post).to_be_in_viewport()
    assert home.evaluate("scrollY") == place
    for still_open in (1, 0):
        home.go_back()
        expect(home.locator("details[open]")).to_have_count(still_open)
    expect_answered(home, forum.SHAPES)


def test_an_open_answer_leads_on_to_more_causes_and_to_its_own_script(home):
    frame = '  File "/home/ada/my job.py", line 3, in <module>\n    head(x)'
    error = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (896x28 and 784x10)"
    ask(home, f"Traceback (most recent call last):\n{frame}\n{error}")
    expect(home.locator(".after code")).to_contain_text("rag run -- python ")
    command = home.locator(".after code").inner_text()
    assert shlex.split(command)[-1] == "/home/ada/my job.py"
    home.get_by_text("more possible causes").click()
    expect(home.locator(".left-out")).to_contain_text("The new data has other features")
    # One is shown, and the sizes rule out the other.
    for heading in ("never flattened", "merges the batch"):
        expect(home.locator(".left-out")).not_to_contain_text(heading)


def test_a_report_is_shown_as_proved_and_outlives_a_reload(home):
    cause = answers.FULL.causes[0]
    cause = replace(cause, change=replace(cause.change, proved=True), threads=["not/there"])
    report = json.dumps(replace(answers.FULL, causes=[cause]).to_dict())
    paste(home, forum.SHAPES)
    expect_answered(home, forum.SHAPES)
    open_file(home, "why.json", report.encode("utf-16"))
    expect(home.locator(".verdict")).to_have_text("Proved by a trial run")
    expect(home.locator("#answer :is(img, script, .summarize)")).to_have_count(0)
    assert "\x1b" not in home.locator("#answer").text_content()
    home.get_by_role("button", name="Undo").click()
    expect_answered(home, forum.SHAPES)
    paste(home, f"```json\n{report}\n```\n")
    expect(home.get_by_role("heading", name="What was checked")).to_be_visible()
    home.reload()
    expect_answered(home, "KeyError")
    assert fits_a_phone(home)
    for content, said in (
        ("", "The file is empty"),
        ('{"lr": 0.1}', "is not a report"),
        (report[:300], "cut short"),
        ('{"error": null, "causes": [{"title": 1}]}', "damaged at causes.0.title"),
        (json.dumps(Answer().to_dict()), "holds no failure"),
    ):
        open_file(home, "other.json", content.encode())
        expect(home.get_by_role("alert")).to_contain_text(said)


def test_an_edited_question_is_replaced_until_it_is_typed_over(home):
    box = home.get_by_role("textbox")
    paste(home, forum.SHAPES)
    expect_answered(home, forum.SHAPES)
    box.press("Backspace")
    paste(home, forum.NO_GRAD)
    expect(box).to_have_value(forum.NO_GRAD)
    expect_answered(home, forum.NO_GRAD)
    box.press("ControlOrMeta+A")
    box.press_sequentially("Why? ")
    paste(home, forum.MEMORY)
    expect(box).to_have_value(f"Why? {forum.MEMORY}")


def test_an_unrelated_error_gets_what_was_understood_and_next_steps(home):
    ask(home, forum.UNRELATED)
    expect(home.get_by_role("heading", name="No known cause fits")).to_be_visible()
    expect_answered(home, "Understood assmtplib.SMTPAuthenticationError")
    assert "/search?q=" in home.get_by_role("link", name="Search the forum").get_attribute("href")
    expect(home.locator(".next")).to_contain_text("rag remember")
    expect(home.get_by_role("button", name="Summarize")).to_have_count(0)
    expect(home.locator(".thread")).to_have_count(0)
    expect(home.locator(".next")).to_contain_text("Unresolved too")
    home.get_by_label("Unresolved too").check()
    expect(home.locator(".next")).not_to_contain_text("Unresolved too")
    expect(home.locator(".thread")).to_have_count(0)


def test_the_command_to_remember_a_fix_names_the_error_on_the_page(home, tmp_path):
    error = """zoo.FeedError: the "llama" won't eat `hay` or $(oats); sorry"""
    ask(home, forum.traceback(error))
    command = home.locator(".next code", has_text="rag remember").inner_text()
    _, *arguments = shlex.split(command)
    assert arguments[-1] == error
    assert "llama" in rag(*arguments, env={"RAG_HOME": str(tmp_path)}).stdout


def test_a_failed_search_can_be_tried_again(home):
    home.context.set_offline(True)
    ask(home, forum.SHAPES)
    expect(home.get_by_role("alert")).to_contain_text("cannot be reached")
    home.context.set_offline(False)
    home.get_by_role("button", name="Try again").click()
    expect_answered(home, forum.SHAPES)


def test_the_paste_is_kept_in_its_tab_and_never_in_the_address(home, client):
    ask(home, forum.SHAPES)
    expect_answered(home, forum.SHAPES)
    home.reload()
    expect_answered(home, forum.SHAPES)
    home.get_by_role("link", name="API", exact=True).click()
    home.wait_for_url("**/docs")
    home.go_back()
    expect_answered(home, forum.SHAPES)
    expect(home.get_by_role("textbox")).to_have_value(forum.SHAPES)
    assert home.url.rstrip("/") == str(client.base_url).rstrip("/")
    other = home.context.new_page()
    other.goto(home.url)
    expect(other.locator("#corpus")).to_contain_text("4 threads")
    expect(other.get_by_role("textbox")).to_be_empty()


def test_a_log_of_megabytes_is_answered_pasted_dropped_or_opened(home):
    steps = "step 1200 of 90000, loss 0.6931\n" * 80_000
    paste(home, f"{steps}{forum.traceback(forum.SHAPES)}\n{steps}")
    expect_answered(home, forum.SHAPES)
    expect(home.locator("#remark")).to_contain_text("A long log")
    dropped = home.evaluate_handle(
        "text => { const all = new DataTransfer(); all.items.add(new File([text], 'a.log')); "
        "return all }",
        forum.traceback(forum.NO_GRAD),
    )
    home.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect_answered(home, forum.NO_GRAD)
    file = {"name": "job.log", "mimeType": "text/plain"}
    home.set_input_files("#file", file | {"buffer": forum.MEMORY.encode("utf-16")})
    expect_answered(home, forum.MEMORY)
    home.set_input_files("#file", file | {"buffer": b"\x1f\x8b\x08\x00"})
    expect(home.get_by_role("alert")).to_contain_text("binary, not text")


def test_with_no_index_it_gives_the_command_and_then_follows_builds(page, tmp_path, serve):
    page.clock.install()
    page.goto(
        str(serve(LiveAssistant(Settings(tmp_path / "index", index_is_default=True))).base_url)
    )
    expect(page.get_by_text("rag sync", exact=True)).to_be_visible()
    for count, said in ((1, "1 thread,"), (2, "2 threads,")):
        index_of(tmp_path, forum.topics()[:count])
        page.clock.fast_forward(6000)
        expect(page.locator("#corpus")).to_contain_text(said)
    expect(page.get_by_text("rag sync", exact=True)).to_be_hidden()


@pytest.mark.parametrize("indexed", [False, True])
def test_a_team_note_is_rendered_with_its_path(page, tmp_path, serve, indexed):
    path = tmp_path / "team notes" / "scratch.md"
    path.parent.mkdir()
    settings = Settings(tmp_path / "index", index_is_default=True)
    if indexed:
        path.write_text(f"{NOTE}\n```\n{DISK_FULL}\n```\n")
        build(settings.index, path.parent)
    else:
        path.write_text(f"---\nerrors: ['{DISK_FULL}']\n---\n{NOTE}")
        settings = replace(settings, notes=(str(path.parent),))
    page.goto(str(serve(LiveAssistant(settings)).base_url))
    ask(page, DISK_FULL)
    note = page.get_by_role("article").first
    expect(note.locator(".path code")).to_have_text(str(path))
    note.get_by_text("The whole note").click()
    expect(note.locator("strong")).to_have_text(["Checkpoints"] * 2)
    expect(note.get_by_role("cell", name="2 TB")).to_have_count(2)
    expect(note.get_by_role("heading")).to_have_count(1)
    assert not set("*|#[") & set(note.inner_text().replace(DISK_FULL, ""))


def test_the_summary_is_of_what_is_shown_and_its_citations_lead_there(
    home, show, answer, monkeypatch
):
    url, given = answer.results[0].fix.url, []
    citations = [Citation(1, url, f"{HOST}/1"), Citation(2, None, CAUSE.note)]
    citations.append(Citation(3, None, "evidence"))

    def summarize(self, text, shown, on_part):
        given.append(shown)
        for citation in citations:
            on_part(SummaryPart("llm", "A sentence.", citation.label))
        return Summary("", [], citations, "llm")

    monkeypatch.setattr(Assistant, "summarize", summarize)
    shown = replace(answer, observed=["Only this answer has this line."])
    show(shown)
    monkeypatch.setattr(Assistant, "ask", lambda *_, **__: replace(answer, causes=[]))
    home.get_by_role("button", name="Summarize").click()
    expect(home.get_by_role("link", name="[1]")).to_have_attribute("href", url)
    assert given == [shown]
    expect(home.locator(".summary footer")).to_contain_text("[1] My classifier head")
    for mark in ("[2]", "[3]"):
        home.get_by_role("button", name=mark).click()
        expect(home.locator(".cause")).to_be_focused()


def test_the_summary_shows_progress_and_then_each_part(home, show, answer, monkeypatch, caplog):
    loaded, finished = threading.Event(), threading.Event()

    def summarize(self, text, shown, on_part):
        logging.getLogger("rag.summary").info("Downloading a model (720 MB).")
        loaded.wait(60)
        on_part(SummaryPart("llm", "Widen the head.", 1))
        finished.wait(60)

    caplog.set_level(logging.INFO, "rag")
    monkeypatch.setattr(Assistant, "summarize", summarize)
    show(answer)
    home.get_by_role("button", name="Summarize").click()
    expect(home.locator(".waiting")).to_contain_text("Downloading a model (720 MB).")
    expect(home.locator(".waiting time")).to_contain_text(" s")
    loaded.set()
    expect(home.locator(".part")).to_contain_text("Widen the head.")
    expect(home.get_by_role("progressbar")).to_be_visible()
    finished.set()
    expect(home.get_by_role("progressbar")).to_be_hidden()


def test_a_wrong_token_is_refused_and_the_right_one_is_kept(page, live, serve):
    page.goto(str(serve(live, token="secret").base_url))
    field = page.get_by_label("needs its token")
    expect(field).to_be_focused()
    paste(page, forum.SHAPES)
    expect(page.locator("#text")).to_have_value(forum.SHAPES)
    expect(page.get_by_role("alert")).to_be_hidden()
    for wrong in ("wrong", "sécret ✓"):
        field.fill(wrong)
        field.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("was refused")
        expect(field).to_be_focused()
    assert page.evaluate("localStorage.length") == 0
    page.locator("#text").click()
    paste(page, "secret ")
    page.keyboard.press("Enter")
    expect_answered(page, forum.SHAPES)
    expect(field).to_be_hidden()
    paste(page, "secret")
    paste(page, "torch 2.9")
    expect(page.locator("#text")).to_have_value(f"{forum.SHAPES}\ntorch 2.9")
    page.reload()
    expect_answered(page, forum.SHAPES)


def test_every_field_is_shown_and_stays_text(home, show, answer):
    markup, url = "<img src=x onerror=alert(1)><script>alert(1)</script>", "javascript:alert(1)"
    reply = Reply(url, markup, f"{markup} [a]({url}) ![b](/b.png)")
    result = replace(answer.results[0], title=markup, url=url, license="CC BY 4.0", outdated=markup)
    result = replace(result, fix=reply, correction=reply, via=reply)
    own = replace(CAUSE, title=markup, advice=reply.text, evidence=[markup], check=markup)
    own = replace(own, location=Location(markup, 1, markup), references=[url])
    causes = [own, replace(own, origin="team"), replace(own, origin="thread")]
    show(
        replace(
            answer, error=replace(answer.error, message=markup), results=[result], causes=causes
        )
    )
    for shown in (markup, "CC BY 4.0", "The asker corrected this", "points to this post"):
        expect(home.get_by_role("article")).to_contain_text([shown] * 3)
    expect(home.locator("#answer :is(img, script, a[href])")).to_have_count(0)


def test_a_diff_and_what_was_observed_stay_text(home, show):
    show(answers.FULL)
    expect(home.locator("table.observed")).to_contain_text(answers.MARKUP)
    expect(home.locator("table.ranks td")).to_contain_text([answers.MARKUP, "job.py:30"])
    expect(home.locator(".diff .removed")).to_have_text("old = 1")
    home.locator(".diff .copy").click()
    assert home.evaluate("navigator.clipboard.readText()").startswith(f"new = {answers.MARKUP}")
    expect(home.locator("#answer :is(img, script, a[href*='elsewhere'])")).to_have_count(0)


def test_the_api_docs_describe_the_fields_and_fit_a_phone(page, client):
    page.goto(str(client.base_url.join("docs")))
    expect(page.get_by_role("heading", name="POST /api/ask")).to_be_visible()
    expect(page.locator("#Cause")).to_contain_text("The line to change")
    assert fits_a_phone(page)
    lines = "all => all.map(name => name.getClientRects().length)"
    assert set(page.locator("td:first-child code").evaluate_all(lines)) == {1}
