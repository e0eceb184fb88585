"""From a SUMO network to LaneGroups, Movements, legal phases and incidence matrices."""

from hetero_phasegen.errors import HeteroError, InputError
from hetero_phasegen.graph import Connector, Graph, Junction, LaneGroup, Movement, build_graph
from hetero_phasegen.net import CROSSING, Light, Link, Net
from hetero_phasegen.phases import MAX_PHASES, PhaseSet, build_phases
from hetero_phasegen.reader import read_net

__all__ = [
    "CROSSING",
    "MAX_PHASES",
    "Connector",
    "Graph",
    "HeteroError",
    "InputError",
    "Junction",
    "LaneGroup",
    "Light",
    "Link",
    "Movement",
    "Net",
    "PhaseSet",
    "build_graph",
    "build_phases",
    "read_net",
]
