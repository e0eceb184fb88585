import pytest

from hetero_phasegen import InputError, build_graph, read_net
from hetero_phasegen.files import seconds


@pytest.fixture
def junction(crossroads, tmp_path):
    """The crossroads under a program from an additional file."""

    def build(body, kind="static", phases="native"):
        extra = tmp_path / "tls.add.xml"
        logic = f'<tlLogic id="A0" type="{kind}" programID="x">{body}</tlLogic>'
        extra.write_text(f"<additional>{logic}</additional>")
        return build_graph(read_net(crossroads, [extra]), phases).junctions[0]

    return build


def stages(*pairs):
    return "".join(f'<phase duration="{time}" state="{state}"/>' for time, state in pairs)


TWO_PHASES = (
    *((30, "GGgrrrGGgrrr"), (4, "yyyrrryyyrrr"), (2, "r" * 12)),
    *((30, "rrrGGgrrrGGg"), (3, "rrrYYYrrrYYY"), (2, "r" * 12)),
)


def test_the_last_program_loaded_gives_the_phases_and_the_clearance(junction):
    built = junction(stages(*TWO_PHASES))
    assert built.phases == ("GGgrrrGGgrrr", "rrrGGgrrrGGg")
    assert (built.yellow, built.all_red) == (4, 2)


def test_clearance_is_kept_within_bounds(junction):
    slow = junction(stages(*((time * 4, state) for time, state in TWO_PHASES)))
    assert (slow.yellow, slow.all_red) == (6, 5)
    assert junction(stages(TWO_PHASES[0], TWO_PHASES[3])).yellow == 3


def test_foes_that_the_own_program_shows_both_G_are_told_apart(junction):
    built = junction(stages((30, "GGGrrrGGGrrr"), (30, "rrrGGGrrrGGG")))
    assert built.phases == ("GGgrrrGGgrrr", "rrrGGgrrrGGg")


def test_no_yielding_is_allowed_that_the_own_program_does_not_have(junction):
    split = ["GGGrrrrrrrrr", "rrrGGGrrrrrr", "rrrrrrGGGrrr", "rrrrrrrrrGGG"]
    built = junction(stages(*((20, state) for state in split)), phases="permissive")
    assert list(built.phases) == split


def test_right_on_red_counts_as_red_but_is_served(junction):
    built = junction(stages((30, "sGrsrrGGrrrr"), (30, "srrGGgrrrGGg")))
    assert built.phases == ("GGrrrrGGrrrr", "rrrGGgrrrGGg")


def test_nema_phases_are_pairs_from_the_two_rings(junction):
    rings = {"ring1": "2,4", "ring2": "6,8", "barrierPhases": "4,8", "barrier2Phases": "2,6"}
    body = "".join(f'<param key="{key}" value="{value}"/>' for key, value in rings.items())
    states = {2: "GGgrrrrrrrrr", 4: "rrrGGgrrrrrr", 6: "rrrrrrGGgrrr", 8: "rrrrrrrrrGGg"}
    for name, state in states.items():
        body += f'<phase duration="99" yellow="3.6" red="1.5" name="{name}" state="{state}"/>'
    built = junction(body, "NEMA")
    assert built.phases == ("GGgrrrGGgrrr", "rrrGGgrrrGGg")
    assert (built.yellow, built.all_red) == (3.6, 1.5)


def test_a_program_that_is_too_short_is_named(junction):
    with pytest.raises(InputError, match="light 'A0'"):
        junction(stages((30, "GGr")))


def test_clock_times():
    assert [seconds(text) for text in ("12.5", "7:30:0", "1:00:00:01")] == [12.5, 27000, 86401]
