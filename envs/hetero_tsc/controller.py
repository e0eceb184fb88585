"""A controller for a simulation that someone else runs, over TraCI or libsumo."""

from pathlib import Path
from typing import Any

from hetero_phasegen import InputError, read_net
from hetero_tsc.config import EnvConfig
from hetero_tsc.core import Core, checked_actions
from hetero_tsc.graph import control_graph, millis
from hetero_tsc.parallel import observations_of
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.scratch import Scratch


class _Borrowed:
    """Stands in for a Simulation. Its owner does the stepping."""

    def __init__(self, sumo: Any) -> None:
        self.sumo = sumo
        self.now = millis(sumo.simulation.getTime())

    def advance(self, until: int) -> None:
        pass


class Controller:
    """``attach(traci, agent)``, and then ``update()`` after every simulation step.

    ``connection`` is the ``traci`` or ``libsumo`` module, or a TraCI connection, after its start.
    The settings are the env's. Each light is taken over from whatever it shows, by the same rules.
    """

    def __init__(self, connection: Any, agent: Any, **settings: Any) -> None:
        option = connection.simulation.getOption
        net_file = Path(option("net-file"))
        additionals = [Path(name) for name in option("additional-files").split(",") if name]
        net = read_net(net_file, additionals)
        if not net.lights:
            raise InputError(f"{net_file} has no traffic signals to control")
        step_length = connection.simulation.getDeltaT()
        scenario = Scenario(str(net_file), net, net_file, Scratch(), step_length=step_length)
        config = EnvConfig.of(**{"features": getattr(agent, "features", None), **settings})
        self.graph = control_graph(scenario, config)
        self._agent, self._clock = agent, _Borrowed(connection)
        self._core = Core(scenario, config, self.graph)
        agent.reset(self.graph)
        self._core.bind(self._clock, take_over=True)
        self._decided = self._clock.now
        self._decide(0)

    def update(self) -> None:
        """Move the transitions on, and ask the agent if a decision is due."""
        self._clock.now = now = millis(self._clock.sumo.simulation.getTime())
        self._core.signals.advance(now)
        if (elapsed := now - self._decided) >= millis(self.graph.interval):
            self._decided = now
            self._decide(elapsed / 1000)

    def _decide(self, elapsed: float) -> None:
        actions = self._agent.act(observations_of(self._core.observe(elapsed), self.graph))
        self._core.signals.act(checked_actions([actions[n] for n in self.graph.ids], self.graph))


attach = Controller
