"""`birds crawl --urls` beside img2dataset, at equal work, each timed as a whole process.

    python -m benchmarks.download DATA PEER_PYTHON [--small N] [--large N] [--threads N...]

Both fetch each file, check X-Robots-Tag, prove that it decodes, hash it, and keep its bytes
unchanged with a record. Needs nginx with its echo module (Debian: libnginx-mod-http-echo).
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.download_server import DELAY_SECONDS, HOSTS, nginx, write_photos
from birds.core.parallel import cpu_count


def measure(command, output, expected):
    """Images a second, and the peak megabytes of the process and its children together."""
    os.sync()
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, stdout=log, stderr=log)
        while True:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.25)
                break
        seconds = time.perf_counter() - start
        stored = sum(1 for _ in output.rglob("*.jpg"))
        if stored != expected:
            log.seek(0)
            sys.exit(f"{command[0]} stored {stored} of {expected}:\n{log.read()[-600:].decode()}")
    shutil.rmtree(output, ignore_errors=True)
    return stored / seconds, peak / 1e6


def peer_command(arguments, urls, output, count, threads):
    """With a process for each core, and a shard for each process."""
    options = {
        "url_list": str(urls),
        "output_folder": str(output),
        "input_format": "csv",
        "save_additional_columns": ["label"],
        "resize_mode": "no",
        "skip_reencode": True,
        "extract_exif": False,
        "processes_count": cpu_count(),
        "thread_count": threads,
        "number_sample_per_shard": -(-count // cpu_count()),
    }
    return [arguments.peer, "-c", f"import img2dataset; img2dataset.download(**{options!r})"]


def compare(arguments, folder, port, path, count):
    urls, output = folder / "urls.csv", folder / "output"
    rows = (
        f"http://{HOSTS[n % len(HOSTS)]}:{port}/{path}/{n}.jpg,class{n % 10}" for n in range(count)
    )
    urls.write_text("\n".join(["url,label", *rows]))
    ours = measure(
        [sys.executable, "-m", "birds", "crawl", "--urls", urls, "-p", output], output, count
    )
    *theirs, threads = max(
        (*measure(peer_command(arguments, urls, output, count, threads), output, count), threads)
        for threads in ([max(arguments.threads)] if "delayed" in path else arguments.threads)
    )
    return (
        f"birds {ours[0]:,.0f}/s, {ours[1]:.0f} MB; img2dataset {theirs[0]:,.0f}/s, "
        f"{theirs[1]:.0f} MB ({threads} threads); ratio {ours[0] / theirs[0]:.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("peer", help="a Python that has img2dataset")
    parser.add_argument("--small", type=int, default=10_000, help="how many small files")
    parser.add_argument("--large", type=int, default=1_000, help="how many large files")
    parser.add_argument(
        "--threads",
        type=int,
        nargs="+",
        default=[32, 256],
        help="img2dataset gets the best, or with delay the most",
    )
    parser.add_argument("--echo-module", default="/usr/lib/nginx/modules/ngx_http_echo_module.so")
    arguments = parser.parse_args()
    os.environ |= {"NO_ALBUMENTATIONS_UPDATE": "1", "WANDB_MODE": "disabled"}
    subprocess.run(
        [arguments.peer, "-c", "import img2dataset"], check=True
    )  # Warms the disk cache.
    counts = {"small": arguments.small, "large": arguments.large}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = write_photos(arguments.data, folder, counts)
        with nginx(folder, arguments.echo_module) as port:
            for kind in filter(counts.get, counts):
                for delay, path in ((0, kind), (DELAY_SECONDS, f"delayed/{kind}")):
                    figures = compare(arguments, folder, port, path, counts[kind])
                    case = f"{counts[kind]:,} files of {sizes[kind] / 1e3:.0f} KB, delay {delay} s"
                    print(f"{case}: {figures}", flush=True)


if __name__ == "__main__":
    main()
