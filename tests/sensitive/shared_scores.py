"""Scores on other people's data, for the tests and the benchmark."""

import gzip
import json
import zlib

from guardrails.sensitive import KINDS, spans

LABELS = {"card": "CREDIT_CARD", "phone": "PHONE_NUMBER", "email": "EMAIL_ADDRESS", "iban": "IBAN_CODE"}
LABELS |= {"ssn": "US_SSN", "ip": "IP_ADDRESS"}


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_held_out(name):
    """Whether a token format is in the half that the detectors were not tuned on."""
    return zlib.crc32(name.encode()) % 2 == 1


def is_covered(text, start, end, findings):
    """Whether every letter and digit of a labelled span is inside a finding."""
    return all(any(a <= n < b for a, b, _ in findings) for n in range(start, end) if text[n].isalnum())


def token_scores(lines):
    """For bare and for named tokens: how many are masked in full, and how many there are."""
    scores = {}
    for name, is_bare in (("bare", True), ("named", False)):
        chosen = [line for line in lines if (line["form"] == "bare") == is_bare]
        scores[name] = sum(is_covered(x["text"], *x["span"], spans(x["text"])) for x in chosen), len(chosen)
    return scores


def personal_scores(lines, labels=LABELS, kinds=(*KINDS, "ip")):
    """For each kind: labelled spans masked in full, labelled spans, findings on no such span, and findings."""
    scores = {kind: [0, 0, 0, 0] for kind in labels}
    for line in lines:
        findings = spans(line["text"], kinds)
        for kind, label in labels.items():
            wanted = [(start, end) for start, end, name in line["spans"] if name == label]
            found = [(start, end) for start, end, name in findings if name == kind]
            scores[kind][0] += sum(is_covered(line["text"], *span, findings) for span in wanted)
            scores[kind][1] += len(wanted)
            scores[kind][2] += sum(not any(a < end and start < b for a, b in wanted) for start, end in found)
            scores[kind][3] += len(found)
    return scores
