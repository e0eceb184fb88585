"""The audit must find what it is there to find, or the signal tests prove nothing."""

import pytest

import hetero_tsc
from hetero_bench import audit_signals

NORTH, YELLOW, RED, EAST = "GGgrrrGGgrrr", "yyyrrryyyrrr", "r" * 12, "rrrGGgrrrGGg"


@pytest.mark.parametrize(
    ("history", "rule"),
    [
        ({0: NORTH, 5: YELLOW, 8: RED, 10: EAST}, None),
        ({0: "GGGrrrGGGrrr"}, "two foes are both G"),
        ({0: NORTH, 5: RED, 10: EAST}, "a green ends without yellow"),
        ({0: "GGGrrrrrrrrr", 5: NORTH}, "a green ends without yellow"),
        ({0: NORTH, 4: YELLOW, 8: RED, 10: EAST}, "a green is too short"),
        ({0: NORTH, 5: YELLOW, 7: RED, 10: EAST}, "a yellow is too short"),
        ({0: NORTH, 5: YELLOW, 8: RED, 9: EAST}, "a green begins before"),
        ({}, "the light has no record"),
    ],
)
def test_each_kind_of_fault_is_found(crossroads, tmp_path, history, rule):
    config = hetero_tsc.EnvConfig(yellow=3, all_red=2)
    graph = hetero_tsc.control_graph(hetero_tsc.load_scenario(crossroads), config)
    rows = (f'<tlsState time="{time}" id="A0" state="{state}"/>' for time, state in history.items())
    (tmp_path / "states.xml").write_text(f"<tlsStates>{''.join(rows)}</tlsStates>")
    found = {violation.rule for violation in audit_signals(tmp_path / "states.xml", graph)}
    assert [text.startswith(rule) for text in found] == ([True] if rule else [])
