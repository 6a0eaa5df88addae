"""`stego compare`."""

from dataclasses import asdict
from typing import Any

from pipelines import comparison
from pipelines.commands.printing import say, say_json


def compare(as_json: bool, **arguments: Any) -> None:
    results = comparison.compare(**arguments)
    if as_json:
        for result in results:
            say_json({"cover": result.cover, "stego": result.stego, **asdict(result.difference)})
        return
    rows = [(result.stego, result.difference) for result in results]
    if len(rows) > 1:
        rows.append(("mean", comparison.mean_difference(results)))
    say(f"{'MSE':>10} {'PSNR dB':>8} {'worst tile':>10} {'SSIM':>8} {'correlation':>11} {'changed':>8}  image")
    for name, found in rows:
        figures = f"{found.mse:10.4g} {found.psnr:8.2f} {found.worst_tile_psnr:10.2f} {found.ssim:8.5f}"
        say(f"{figures} {found.correlation:11.6f} {found.changed:8.3%}  {name}")
