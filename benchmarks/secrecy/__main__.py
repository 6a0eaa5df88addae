"""How well two detectors that were trained against a method find it: `srnet-lite`, and hand-made features.

METHOD is an embedder's name, `ganash-no-network`, `ganash-side-informed` (for JPEGs), `steghide`, or a folder of stegos
with their covers' stems. A PAYLOAD is a rate, such as 0.4, a length, such as 200B, or `advised`, which is what
`capacity` calls hard to detect in each cover. Give the largest first. The command can be stopped and repeated.
"""

from pathlib import Path

import click

from benchmarks.secrecy import covers, methods, trial
from benchmarks.tools import table

_DETECTORS = "network", "features", "together"


def _row(payload: str, result: trial.Result) -> list[str]:
    cells = (
        "{accuracy:.1%} ± {margin:.1%}, AUC {auc:.3f}".format(**result[name]) if name in result else ""
        for name in _DETECTORS
    )
    return [payload, " + ".join(map(str, result["pairs"])), *cells]


@click.command(help=__doc__)
@click.option("--covers", "folders", nargs=2, metavar="TRAIN HELD_OUT", help="Folders of grey 256×256 covers.")
@click.option("--test", metavar="DATA", help="The covers to judge. Without it, further held-out ones are judged.")
@click.option("--photos", metavar="DATA", help="Colour photos to cut all covers from, in place of --covers.")
@click.option("--jpeg", is_flag=True, help=f"Compress the covers at quality {covers.QUALITY}.")
@click.option("--model", metavar="RUN", help="The run that a GANash embedder uses.")
@click.option("--easy", default="1.0", help="The payload that the network learns first.")
@click.option("--steps", default=2000, help="For the first payload. Each later one gets half as many.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Without it, a quick trial on 1,200 pairs.")
@click.argument("method")
@click.argument("payloads", nargs=-1, required=True)
def main(
    folders: tuple[str, str] | None,
    test: str | None,
    photos: str | None,
    jpeg: bool,
    model: str | None,
    easy: str,
    steps: int,
    output: Path | None,
    method: str,
    payloads: tuple[str, ...],
) -> None:
    if not output and (test or photos):
        raise click.UsageError("A quick trial is for choosing between designs, so it may not see the test covers.")
    if photos:
        parts = covers.colour_tiles(photos)
    elif folders:
        parts = covers.whole_images(*folders, test, compressed=jpeg)
    else:
        raise click.UsageError("Give --covers or --photos.")
    chosen = methods.named(method, model)
    if output:
        stages = [(payload, steps // 2 if number else steps) for number, payload in enumerate(payloads)]
        results = trial.descend(parts, chosen, easy, stages, output)
    else:
        results = ((payload, trial.quick(parts, chosen, payload, steps=steps)) for payload in payloads)
    table(["Payload", "Pairs", "Network", "Features", "Together"], (_row(*found) for found in results))


if __name__ == "__main__":
    main()
