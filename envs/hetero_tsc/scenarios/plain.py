"""Builds a network from lists of nodes, edges and connections, with netconvert."""

from collections.abc import Sequence
from pathlib import Path

from hetero_tsc.tools import Row, run_tool, write_xml, xml_tree


def build_net(folder: Path, rows: Sequence[Row], *options: object) -> Path:
    """``rows`` are the ``node``, ``edge`` and ``connection`` elements of SUMO's plain XML."""
    inputs: list[object] = []
    for kind in ("node", "edge", "connection"):
        tree = xml_tree(f"{kind}s", (row for row in rows if row[0] == kind))
        inputs += [f"--{kind}-files", write_xml(folder / f"{kind}s.xml", tree)]
    net_file = folder / "network.net.xml"
    run_tool("netconvert", *inputs, *options, "-o", net_file, "--xml-validation", "never")
    return net_file
