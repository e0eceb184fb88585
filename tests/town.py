"""A small town as an OpenStreetMap file."""

import math


def town(lat=49.0, lon=8.0, signals=True, roundabout=0):
    """Three streets by three, and a fragment far off, as XML elements with the nodes first."""
    nodes, ways = [], []

    def way(refs, **tags):
        rows = [f'<nd ref="{ref}"/>' for ref in refs]
        rows += [f'<tag k="{key}" v="{value}"/>' for key, value in tags.items()]
        ways.append(f'<way id="{len(ways) + 1}">{"".join(rows)}</way>')

    def node(number, north, east, tag=""):
        place = f'lat="{lat + north * 0.002:.6f}" lon="{lon + east * 0.003:.6f}"'
        nodes.append(f'<node id="{number}" {place}>{tag}</node>')

    for row in range(5):
        for column in range(5):
            is_signal = signals and row == 2 and 0 < column < 4
            node(
                1 + 5 * row + column,
                row,
                column,
                '<tag k="highway" v="traffic_signals"/>' * is_signal,
            )
    for street in (1, 2, 3):
        way(range(1 + 5 * street, 6 + 5 * street), highway="secondary", name="Straße &lt;b&gt;")
        way(range(1 + street, 26, 5), highway="tertiary")
    node(50, 9, 9)
    node(51, 9, 10)
    way([50, 51, 999], highway="residential")
    way([1, 7], highway="footway")
    for step in range(6 * abs(roundabout)):
        node(60 + step, 8 + 0.1 * math.cos(step), 0.1 * math.sin(step) * roundabout)
    if roundabout:
        way([*range(60, 66), 60], highway="tertiary", junction="roundabout")
    return nodes + ways


def document(elements):
    return f'<?xml version="1.0"?><osm version="0.6">{"".join(elements)}</osm>'.encode()


def saved(path, elements):
    path.write_bytes(document(elements))
    return path
