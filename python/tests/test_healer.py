import pytest
from pydantic import BaseModel
from typing_extensions import assert_type

from jsonheal import Fix, Healer, Item, Rejection


class Row(BaseModel):
    n: int


class Table(BaseModel):
    rows: list[Row]


def test_previews_grow_and_the_end_gives_an_instance() -> None:
    healer, previews = Healer(Table), []
    for delta in ["Voilà:\n```json\n", None, '{"rows": [{"n": 1}, ', '{"n": 2},]', "}\n```"]:
        healer.push(delta)
        previews.append(healer.preview())
    assert previews[:4] == [None, None, {"rows": [{"n": 1}]}, {"rows": [{"n": 1}, {"n": 2}]}]
    assert assert_type(healer.finish("stop").value, Table) == Table(rows=[Row(n=1), Row(n=2)])


def test_each_item_comes_once_and_healed() -> None:
    healer = Healer(Table)
    healer.push("```python\n{'rows': [{'n': 1}, {'n': '2'}, {'n")
    assert healer.take_items() == [Item("/rows/0", {"n": 1}), Item("/rows/1", {"n": 2})]
    assert healer.take_items() == []
    healer.push("': 3}]}\n```")
    assert healer.take_items() == [Item("/rows/2", {"n": 3}), Item("/rows", [{"n": 1}, {"n": 2}, {"n": 3}])]


def test_an_item_that_does_not_fit_never_comes() -> None:
    healer = Healer(Table)
    healer.push('{"rows": [{"n": 1}, {"n": "two"}, {"n')
    assert healer.take_items() == [Item("/rows/0", {"n": 1})]


def test_offsets_count_the_characters_of_all_deltas() -> None:
    healer = Healer()
    for delta in '["é",]':
        healer.push(delta)
    assert healer.finish("STOP").report.fixes == (Fix("trailing-comma", 4),)


@pytest.mark.parametrize(("finish", "reason"), [("max_tokens", "cut-off"), (None, "cut-off"), ("SAFETY", "filtered")])
def test_the_finish_reason_decides(finish: str | None, reason: str) -> None:
    healer = Healer()
    healer.push('{"a": {"b": "c"}')
    with pytest.raises(Rejection) as raised:
        healer.finish(finish)
    assert raised.value.reason == reason


def test_a_model_that_loops_on_white_space_can_be_left() -> None:
    healer = Healer()
    healer.push('{"a": ')
    assert not healer.has_failed
    healer.push(" " * 20_000)
    assert healer.has_failed


def test_a_healer_finishes_once() -> None:
    healer = Healer()
    healer.push("[1]")
    healer.finish("stop")
    with pytest.raises(RuntimeError, match="has finished"):
        healer.push("[2]")
