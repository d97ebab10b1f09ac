import subprocess
import sys
import threading
from types import SimpleNamespace

import psutil
import pytest

from caplib.course import execute
from caplib.course.lessons import find_lessons

LESSONS = find_lessons()


def test_every_lesson_runs_once_after_those_whose_work_it_shows():
    done, running, before, beside = [], [], {}, []
    both_began = threading.Barrier(2, timeout=60)

    def run(lesson):
        before[lesson.number] = set(done)
        beside.append([lesson.study, *running])
        running.append(lesson.study)
        if lesson in LESSONS[:2]:
            both_began.wait()
        running.remove(lesson.study)
        done.append(lesson.number)

    execute.two_at_a_time(LESSONS, run)
    assert sorted(done) == [lesson.number for lesson in LESSONS]
    assert all(len(set(studies)) == len(studies) <= 2 for studies in beside)
    assert "72" in before["84"] and {"75", "84"} <= before["86"]
    assert "55" in before["89"] and "89" in before["95"]
    assert before["90"] >= {number for number in done if number < "90"}


def first_two_to_start(*numbers):
    began, both_began = [], threading.Barrier(2, timeout=60)

    def run(lesson):
        began.append(lesson.number)
        if lesson.number in began[:2]:
            both_began.wait()

    execute.two_at_a_time([lesson for lesson in LESSONS if lesson.number in numbers], run)
    return set(began[:2])


def test_a_large_lesson_starts_first_but_never_beside_another():
    assert {"75", "84"} <= {lesson.number for lesson in LESSONS if lesson.large}
    assert "84" in first_two_to_start("65", "71", "84")
    assert "65" in first_two_to_start("65", "75", "84")


def test_a_fault_ends_the_other_kernel_and_starts_no_more():
    began, codes, other_is_running = [], [], threading.Event()

    def run(lesson):
        began.append(lesson)
        if lesson == LESSONS[0]:
            other_is_running.wait(60)
            raise ZeroDivisionError
        with subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(60); print('slept')"], stdout=-1
        ) as kernel:
            other_is_running.set()
            codes.append(kernel.stdout.read())

    with pytest.raises(ZeroDivisionError):
        execute.two_at_a_time(LESSONS, run)
    assert len(began) == 2 and codes == [b""]


def test_one_study_one_core_or_a_gpu_is_not_shared(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=16e9))
    monkeypatch.setattr(execute.hardware, "cores", lambda: 2)
    monkeypatch.setattr(execute.hardware, "nvidia_card", lambda: "Tesla T4")
    assert not execute.can_share(LESSONS)
    monkeypatch.setattr(execute.hardware, "nvidia_card", lambda: None)
    assert execute.can_share(LESSONS)
    with monkeypatch.context() as patched:
        patched.setattr(execute.backends, "choose", lambda: "torch")
        assert not execute.can_share(LESSONS)
    assert not execute.can_share([lesson for lesson in LESSONS if lesson.study in ("people", None)])
    monkeypatch.setattr(execute.hardware, "cores", lambda: 1)
    assert not execute.can_share(LESSONS)
