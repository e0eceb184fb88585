"""Traffic-signal control on any SUMO network, as PettingZoo and Gymnasium environments."""

import gymnasium

from hetero_phasegen import CROSSING, HeteroError, InputError, Junction
from hetero_tsc.cluster import executor
from hetero_tsc.config import EnvConfig, check_ranges, configure, setting, unknown
from hetero_tsc.controller import attach
from hetero_tsc.features import default_features
from hetero_tsc.graph import ControlGraph, control_graph
from hetero_tsc.maps.cityflow import import_cityflow
from hetero_tsc.maps.importer import import_map
from hetero_tsc.maps.overpass import OVERPASS_URL
from hetero_tsc.metrics import Metrics
from hetero_tsc.paper import paper_features, paper_reward
from hetero_tsc.parallel import Observation, ParallelSignalEnv, parallel_env
from hetero_tsc.pool import Executor, Pool, cores
from hetero_tsc.references import REFERENCES, run_reference
from hetero_tsc.reward import default_reward
from hetero_tsc.scenarios.load import load_scenario, load_scenarios
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.scratch import write_whole
from hetero_tsc.shipping import Attachment
from hetero_tsc.simulation import OUTPUT_FILES, Records
from hetero_tsc.single import SignalEnv
from hetero_tsc.tools import SimulationError
from hetero_tsc.traffic import Count, Traffic
from hetero_tsc.workers import WorkerLost
from hetero_tsc.wrappers import FlatPadded, SingleJunction

gymnasium.register(
    "HeteroTSC-v0",
    entry_point="hetero_tsc.single:SignalEnv",
    vector_entry_point="hetero_tsc.vector:VectorSignalEnv",
)

__all__ = [
    "CROSSING",
    "OUTPUT_FILES",
    "OVERPASS_URL",
    "REFERENCES",
    "Attachment",
    "ControlGraph",
    "Count",
    "EnvConfig",
    "Executor",
    "FlatPadded",
    "HeteroError",
    "InputError",
    "Junction",
    "Metrics",
    "Observation",
    "ParallelSignalEnv",
    "Pool",
    "Records",
    "Scenario",
    "SignalEnv",
    "SimulationError",
    "SingleJunction",
    "Traffic",
    "WorkerLost",
    "attach",
    "check_ranges",
    "configure",
    "control_graph",
    "cores",
    "default_features",
    "default_reward",
    "executor",
    "import_cityflow",
    "import_map",
    "load_scenario",
    "load_scenarios",
    "paper_features",
    "paper_reward",
    "parallel_env",
    "run_reference",
    "setting",
    "unknown",
    "write_whole",
]
