"""The `birds` command with a stopwatch on its Python call: probe.py CALL NOTE ARGUMENT..."""

import sys
import time
from pathlib import Path

import birds
from birds.cli.app import main

name, note = sys.argv.pop(1), Path(sys.argv.pop(1))
call = getattr(birds, name)


def timed(*arguments, **options):
    start = time.perf_counter()
    result = call(*arguments, **options)
    note.write_text(str(time.perf_counter() - start))
    return result


def load_and_leave(url):
    """In place of a person at the review page."""
    import urllib.request

    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}collection").read()
    raise KeyboardInterrupt


if name == "review":
    import webbrowser

    webbrowser.open = load_and_leave
setattr(sys.modules[call.__module__], name, timed)
main()
