"""`caplib translate` against a loopback server that keeps Google's limits and speaks its formats."""

import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import tenacity
from pycocotools.coco import COCO

from caplib.data.flickr8k import read_tokens
from caplib.translation import google, job, local
from caplib.translation.files import CaptionFile
from caplib.util import extras

KEY = "made-up-key_123"


def refusal(status, message):
    return status, {"error": {"code": status, "message": message, "errors": [{"message": message}]}}


@pytest.fixture
def service(monkeypatch, home):
    """`script` maps a request's number to the answer that it gets instead, or to something that happens meanwhile."""
    state = SimpleNamespace(billed=[], paths=[], script={})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.paths.append(self.path)
            status, answer = self.answer(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

        def answer(self, raw):
            body, special = json.loads(raw), state.script.get(len(state.paths))
            if special := special() if callable(special) else special:
                return special
            if self.headers["X-goog-api-key"] != KEY:
                return refusal(400, "API key not valid. Please pass a valid API key.")
            if len(body["q"]) > 128 or len(raw) > 100_000:
                return refusal(400, "Too many text segments")
            state.billed += body["q"]
            texts = body["q"] if body.get("format") == "text" else [q.replace("'", "&#39;") for q in body["q"]]
            return 200, {"data": {"translations": [{"translatedText": f"{body['target']} نص {q}"} for q in texts]}}

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/language/translate/v2"
        monkeypatch.setattr(google, "URL", state.url)
        monkeypatch.setattr(job, "BACKOFF", tenacity.wait_none())
        monkeypatch.setenv(google.KEY, KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        server.shutdown()


@pytest.fixture
def command(tmp_path):
    """Translates these captions, one a photo, into out.txt with Google."""

    def arguments(captions=tuple(f"dog {n:03}" for n in range(300))):
        lines = "".join(f"{n}.jpg#0\t{caption}\n" for n, caption in enumerate(captions))
        (tmp_path / "en.txt").write_text(lines, encoding="utf-8")
        return "translate", tmp_path / "en.txt", "--out", tmp_path / "out.txt", "--translator", "google"

    return arguments


def test_each_sentence_is_paid_for_once_and_stays_text(service, command, caplib, tmp_path, monkeypatch):
    captions = ["a dog's <b> & bone", "two  cats", "two cats", ""]
    code, out, _ = caplib(*command(captions), "--yes")
    assert code == 0
    assert "26 of them in 2 sentences" in out
    assert sorted(service.billed) == ["a dog's <b> & bone", "two cats"]
    wanted = ["ar نص a dog's <b> & bone", "ar نص two cats", "ar نص two cats", ""]
    assert read_tokens(tmp_path / "out.txt") == {f"{n}.jpg": {"0": text} for n, text in enumerate(wanted)}
    monkeypatch.delenv(google.KEY)
    assert caplib(*command(captions[:2]))[0] == 0
    assert len(service.paths) == 1


def test_another_language_has_its_own_cache(service, command, caplib, tmp_path):
    for language in ("ar", "de"):
        assert caplib(*command(["a dog"]), "--yes", "--to", language)[0] == 0
        assert read_tokens(tmp_path / "out.txt")["0.jpg"]["0"] == f"{language} نص a dog"


@pytest.mark.parametrize(("typed", "sent"), [(None, False), ("\n", False), ("", False), ("n\n", False), ("Y\n", True)])
def test_nothing_is_paid_for_unasked(service, command, caplib, monkeypatch, typed, sent):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: typed is not None, readline=lambda: typed))
    code, out, error = caplib(*command())
    assert "2,100 of them in 300 sentences" in out
    assert (code, bool(service.paths), "--yes" in error) == (0 if sent else 2, sent, not sent)


def test_long_captions_keep_within_the_request_size(service, command, caplib):
    assert caplib(*command([f"dog {n} " + "🐕" * 4990 for n in range(5)]), "--yes")[0] == 0
    assert len(service.billed) == 5


@pytest.mark.parametrize("answer", [refusal(403, "User Rate Limit Exceeded"), refusal(429, "Quota"), (503, "<html>")])
def test_a_passing_refusal_is_waited_out_and_a_lasting_one_ends(service, command, caplib, answer):
    service.script = dict.fromkeys(range(2, 2 + job._ATTEMPTS + 3), answer)
    code, _, error = caplib(*command(), "--yes")
    assert (code, len(service.paths)) == (2, 1 + job._ATTEMPTS)
    assert "128 of 300 sentences are kept" in error
    assert caplib(*command(), "--yes")[0] == 0
    assert len(service.billed) == len(set(service.billed)) == 300


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (refusal(403, "Daily Limit Exceeded"), "midnight Pacific Time"),
        (refusal(403, f"Consumer 'api_key:{KEY}' has been suspended."), "suspended"),
        ((200, "<html>Log in</html>"), "not 128 translations"),
        ((200, {"data": {"translations": [{"translatedText": "one"}]}}), "not 128 translations"),
        ((307, ""), "307"),
    ],
)
def test_a_refusal_names_its_cause_keeps_the_work_and_hides_the_key(service, command, caplib, home, answer, cause):
    service.script = {2: answer}
    code, out, error = caplib(*command(), "--yes")
    assert (code, len(service.paths)) == (2, 2)
    assert cause in error
    assert "1,204 of them in 172 sentences" in caplib(*command(), "--yes")[1]
    assert len(service.billed) == len(set(service.billed)) == 300
    assert KEY not in out + error + "".join(service.paths)
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.parametrize(("key", "cause"), [("", "is not set"), (f"“{KEY}”", "a quote"), (f"{KEY}\nx", "a space")])
def test_a_missing_or_mangled_key(service, command, refused, monkeypatch, key, cause):
    monkeypatch.setenv(google.KEY, key)
    message = refused(*command(), "--yes")
    assert cause in message and google.KEY in message and KEY not in message
    assert not service.paths


@pytest.mark.parametrize(("name", "twice"), [("SIGINT", 0), ("SIGTERM", 0), ("SIGKILL", 128)])
def test_a_kill_during_a_request_loses_nothing_unless_it_cannot_be_caught(service, command, caplib, name, twice):
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from caplib import cli; from caplib.translation import google; "
        "google.URL = sys.argv[1]; sys.exit(cli.main(sys.argv[2:]))"
    )
    service.script = {2: lambda: os.kill(process.pid, getattr(signal, name))}
    process = subprocess.Popen([sys.executable, "-c", program, service.url, *command(), "--yes"])
    assert process.wait() != 0
    assert len(service.paths) == 2
    assert caplib(*command(), "--yes")[0] == 0
    assert (len(set(service.billed)), len(service.billed)) == (300, 300 + twice)


@pytest.fixture
def shouting(monkeypatch):
    """Every local model puts its sentences in capitals, on two lines."""
    monkeypatch.setattr(local.LocalModel, "check", lambda _: None)
    monkeypatch.setattr(local.LocalModel, "translate", lambda _, some: [s.upper().replace(" ", "\n") for s in some])


def test_translators_merge_into_a_coco_file(service, shouting, caplib, json_file, tmp_path):
    images = [{"id": 7, "file_name": "7.jpg"}]
    notes = [{"id": 5, "image_id": 7, "caption": "a dog\n"}, {"id": 6, "image_id": 7, "caption": "a cat"}]
    source = json_file("en.json", {"images": images, "annotations": notes})
    names = ("helsinki", "google", "helsinki")
    assert caplib("translate", source, "--out", tmp_path / "ar.json", "--translator", *names, "--yes")[0] == 0
    coco = COCO(tmp_path / "ar.json")
    assert coco.loadImgs(7) == images
    assert [(note["caption"], note["translator"]) for note in coco.loadAnns(coco.getAnnIds(7))] == [
        ("A DOG", "Helsinki-NLP/opus-mt-en-ar"),
        ("A CAT", "Helsinki-NLP/opus-mt-en-ar"),
        ("ar نص a dog", "google"),
        ("ar نص a cat", "google"),
    ]


def test_translators_merge_into_a_token_file(service, shouting, command, caplib, tmp_path):
    assert caplib(*command(["a dog", "a cat"]), "facebook", "--yes")[0] == 0
    lines = (tmp_path / "out.txt").read_text(encoding="utf-8").splitlines()
    assert lines == ["0.jpg#0\tar نص a dog", "0.jpg#1\tA DOG", "1.jpg#0\tar نص a cat", "1.jpg#1\tA CAT"]


def test_bad_input_is_refused_before_anything_is_sent(service, command, refused, tmp_path, monkeypatch):
    good = command(["a dog"])
    assert "would be lost" in refused(*good, "--yes", "--out", tmp_path / "." / "en.txt")
    assert "does not end in .json" in refused(*good, "--yes", "--out", tmp_path / "out.json")
    assert 'Did you mean "helsinki"' in refused(*good, "helsinky", "--yes")
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert "[arabic]" in refused(*good, "helsinki", "--yes")
    assert "English captions" in refused(*command(["كلب يجري"]), "--yes")
    assert "no captions" in refused(*command([""]), "--yes")
    assert "limit is 5,000" in refused(*command(["dog " * 2000]), "--yes")
    (tmp_path / "en.json").write_text('[{"image_id": 1, "caption": "a \\ud83d"}]', encoding="utf-8")
    assert "half an emoji" in refused("translate", tmp_path / "en.json", "--out", tmp_path / "ar.json")
    (tmp_path / "en.json").write_text('[{"image_id": "\\ud83d.jpg", "caption": "a dog"}]', encoding="utf-8")
    assert "half an emoji" in refused("translate", tmp_path / "en.json", "--out", tmp_path / "ar.json")
    assert not service.paths


def test_a_file_that_caplib_did_not_write_is_kept_and_nothing_is_sent(service, command, caplib, refused, tmp_path):
    out = tmp_path / "out.txt"
    out.write_text("0.jpg#0\tmy own translation\n")
    assert "lost: out.txt" in refused(*command(["a dog"]), "--yes")
    assert not service.paths and "my own" in out.read_text()
    out.unlink()
    assert caplib(*command(["a dog"]), "--yes")[0] == 0
    out.write_text("0.jpg#0\tcorrected by hand\n")
    assert "lost: out.txt" in refused(*command(["a dog"]), "--yes")
    assert "corrected" in out.read_text()


@pytest.mark.parametrize("name", ["manifest.json", "sentences.sqlite"])
def test_a_damaged_cache_is_made_again(service, command, caplib, tmp_path, name):
    assert caplib(*command(), "--yes")[0] == 0
    whole, (file,) = (tmp_path / "out.txt").read_bytes(), (tmp_path / "home").rglob(name)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert caplib(*command(), "--yes")[0] == 0
    assert (tmp_path / "out.txt").read_bytes() == whole
    assert len(service.billed) == (300 if name == "manifest.json" else 600)


def test_only_english_rows_are_translated_and_without_their_wrapping(json_file):
    rows = [("en", "<think>A bird?</think> an owl"), ("de", "eine Eule")]
    path = json_file("en.json", [{"image_id": 1, "language": lang, "caption": caption} for lang, caption in rows])
    with pytest.warns(UserWarning, match="reasoning"):
        file = CaptionFile(path)
    file.write(out := path.with_name("de.json"), [("mine", {"an owl": "ein Kauz"})])
    assert json.loads(out.read_text()) == [
        {"image_id": 1, "caption": "ein Kauz", "english": rows[0][1], "translator": "mine"}
    ]
