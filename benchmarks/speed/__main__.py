import click
from benchmarks.speed import learning, scaling, sharing, stepping

MEASURES = {
    measure.__name__: measure
    for measure in (
        *(stepping.step, stepping.peers, stepping.views, stepping.vector),
        *(scaling.start, scaling.scale, learning.scatter, learning.train, learning.learn),
        *(learning.cluster, learning.costs, learning.gpu, sharing.shared),
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
def main(names: tuple[str, ...]) -> None:
    """Print the named measures, or all, as a Markdown table."""
    print("| Measure | Result | Target |\n|---|---|---|")
    for name in names or MEASURES:
        for row in MEASURES[name]():
            print("|", " | ".join(row), "|", flush=True)


main()
