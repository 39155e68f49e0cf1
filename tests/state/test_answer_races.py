"""Answers and resumes that race in several processes, on every shared store."""

import multiprocessing
import os
import signal
from contextlib import suppress

from guardrails import AnswerError, Guard

POLICY = """
    name: p
    state:
      spent: {type: sum, from: {tool: pay, value: args.amount}}
    rules:
      - {id: budget, when: state.spent > 1000, effect: deny}
      - {id: check, effect: ask, approvers: {count: 2}}
"""
FORK = multiprocessing.get_context("fork")


def answer_and_resume(path, location, number, questions):
    guard, answered, released = Guard.load(path, state=location, audit=None), [], []
    for position, question in enumerate(questions):
        approved = number > 0 or position % 2 == 0
        with suppress(AnswerError):
            guard.answer(question, approved=approved, by=f"person {number}")
            answered.append((question, approved))
        released += [question] * (guard.resume(question).response is None)
    return answered, released


def test_each_question_is_either_rejected_or_released_once(write, load, shared_location):
    guard = load(POLICY, state=shared_location, audit=None)
    questions = [guard.before_tool("pay", {"amount": 1}, session="s").id for _ in range(30)]
    with FORK.Pool(4) as pool:
        results = pool.starmap(answer_and_resume, [(write(POLICY), shared_location, n, questions) for n in range(4)])
    answers = [answer for answered, _ in results for answer in answered]
    released = [question for _, each in results for question in each]
    rejected = [question for question, approved in answers if not approved]
    assert sorted(released + rejected) == sorted(questions)
    assert {answers.count((question, True)) for question in released} == {2}
    assert guard.state.value("spent", "s") == len(released)


def answer_and_die(path, location, question):
    guard = Guard.load(path, state=location)
    for name in ("ann", "bob"):
        guard.answer(question, approved=True, by=name)
    os.kill(os.getpid(), signal.SIGKILL)


def test_an_approval_survives_a_kill_between_the_two_steps(write, load, shared_location):
    guard = load(POLICY, state=shared_location)
    question = guard.before_tool("pay", {"amount": 5}, session="s").id
    process = FORK.Process(target=answer_and_die, args=(write(POLICY), shared_location, question))
    process.start()
    process.join()
    assert (process.exitcode, guard.state.value("spent", "s")) == (-signal.SIGKILL, 0)
    assert [guard.resume(question).effect for _ in range(2)] == ["allow", "deny"]
    assert guard.state.value("spent", "s") == 5
