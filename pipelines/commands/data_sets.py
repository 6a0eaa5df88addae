"""`stego data list` and `stego data fetch`."""

from pipelines.commands.printing import say, say_json
from pipelines.data.datasets import DATA_SETS, fetched_folder


def list_data(as_json: bool) -> None:
    for name, data_set in DATA_SETS.items():
        folder = fetched_folder(name)
        if as_json:
            path = folder and str(folder)
            say_json({"name": name, "bytes": data_set.archive.size, "terms": data_set.terms, "path": path})
        else:
            say(f"{name:12} {data_set.size_text:>8}  {data_set.content:28} {folder or 'not fetched'}")


def fetch_data(name: str) -> None:
    from pipelines.fetching import fetch  # Listing does not need the downloader.

    say(fetch(name))
