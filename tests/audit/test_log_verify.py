import random
from hashlib import blake2b

import pytest

from guardrails.audit import AuditError
from guardrails.audit.chain import KEY_VARIABLE
from guardrails.audit.layout import rotated_files
from guardrails.audit.read.verify import verify
from support.decision_log import fill, numbered


@pytest.fixture
def path(tmp_path):
    return fill(tmp_path / "log.jsonl", numbered(10))


def change(path, edit):
    path.write_bytes(b"".join(edit(path.read_bytes().splitlines(keepends=True))))


def found(*paths, **options):
    return [(each.kind, each.line, each.first, each.last) for each in verify(*paths, **options).problems]


def edited(line):
    return line.replace(b'"allow"', b'"deny"')


def test_the_hash_is_as_documented(path):
    previous = b"0" * 64
    for line in path.read_bytes().splitlines():
        unhashed, _, rest = line.rpartition(b',"hash":"')
        previous = blake2b(previous + unhashed, digest_size=32).hexdigest().encode()
        assert rest == previous + b'"}'
    assert str(verify(path).head) == f"10:{previous.decode()}"


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda ls: [edited(ls[0]), *ls[1:]], [("edited", 1, 1, 1)]),
        (lambda ls: [*ls[:4], edited(ls[4]), *ls[5:]], [("edited", 5, 5, 5)]),
        (lambda ls: [*ls[:9], edited(ls[9])], [("edited", 10, 10, 10)]),
        (lambda ls: [*ls[:4], ls[4][:-11] + b'00000000"}\n', *ls[5:]], [("edited", 5, 5, 5)]),
        (lambda ls: ls[2:], [("removed", 1, 1, 2)]),
        (lambda ls: ls[:3] + ls[6:], [("removed", 4, 4, 6)]),
        (lambda ls: [*ls[:4], edited(ls[4]), *ls[4:]], [("inserted", 5, 5, 5)]),
        (lambda ls: [*ls[:4], ls[1], *ls[4:]], [("inserted", 5, 2, 2)]),
        (lambda ls: [ls[7], *ls], [("inserted", 1, 8, 8)]),
        (lambda ls: [*ls[:4], b"{}\n", *ls[4:]], [("damaged", 5, 0, 0)]),
        (lambda ls: [ls[1], ls[0], *ls[2:]], [("reordered", 1, 2, 2)]),
        (lambda ls: [*ls[:2], *ls[3:7], ls[2], *ls[7:]], [("reordered", 7, 3, 3)]),
        (lambda ls: ls[:2] + ls[5:8] + ls[2:5] + ls[8:], [("reordered", 6, 3, 5)]),
        (lambda ls: [], [("empty", 0, 0, 0)]),
    ],
)
def test_tampering_is_named_and_located(path, edit, expected):
    change(path, edit)
    assert found(path) == expected


def test_no_change_to_a_byte_or_to_the_order_goes_unseen(path):
    head, original, chance = verify(path).head, path.read_bytes(), random.Random(1)
    lines = original.splitlines(keepends=True)
    for _ in range(300):
        data = bytearray(original)
        data[chance.randrange(len(data) - 1)] ^= 1 << chance.randrange(8)
        path.write_bytes(data)
        assert found(path, head=head)
        other = list(lines)
        start, to = chance.randrange(10), chance.randrange(10)
        other[to : to + chance.randrange(3)] = lines[start : start + chance.randrange(4)]
        path.write_bytes(b"".join(other))
        assert bool(found(path, head=head)) == (other != lines)


def test_a_kept_head_shows_a_cut_tail_and_a_rewritten_log(path):
    head = verify(path).head
    assert found(fill(path, numbered(2)), head=head) == []
    change(path, lambda lines: lines[:7])
    assert found(path) == []
    assert found(path, head=head) == [("cut", 0, 8, 10)]
    assert found(fill(path, numbered(5)), head=head) == [("rewritten", 10, 10, 10)]


def test_a_missing_first_or_middle_file_is_found(tmp_path):
    path = fill(tmp_path / "log.jsonl", numbered(60), rotate_bytes=4_096)
    first, _, third, *_ = rotated_files(path)
    head = verify(first).head
    first.unlink()
    assert found(path) == [("removed", 1, 1, head.seq)]
    assert found(path, after=head) == []
    third.unlink()
    assert [kind for kind, *_ in found(path, after=head)] == ["removed"]


def test_a_trusted_head_does_not_excuse_what_is_not_there(path):
    head = verify(path).head
    assert found(path, after=head) == []
    change(path, lambda lines: lines[:7])
    assert found(path, after=head) == [("cut", 0, 8, 10)]


def test_with_a_key_a_chain_made_without_it_fails(path, tmp_path, monkeypatch):
    head = verify(path).head
    monkeypatch.setenv(KEY_VARIABLE, "first key")
    assert found(fill(path, numbered(3))) == [("unkeyed", 1, 1, 10)]
    assert found(path, after=head) == []
    keyed = fill(tmp_path / "keyed.jsonl", numbered(3))
    assert found(keyed) == []
    monkeypatch.setenv(KEY_VARIABLE, "second key")
    assert found(keyed) == [("other_key", 1, 1, 3)]
    monkeypatch.delenv(KEY_VARIABLE)
    with pytest.raises(AuditError, match=f"set {KEY_VARIABLE}"):
        verify(keyed)
