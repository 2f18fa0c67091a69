"""Calibrates on a Dask cluster, with one task for each .npz file in a folder, and quantizes with the result.

    python calibrate_on_dask.py model.onnx shards int8.onnx

The cluster here is local. For another, give `Client` the address of its scheduler.
"""

import sys
from pathlib import Path

import graft
from distributed import Client


def main(model_path: str, folder: str, output_path: str) -> None:
    model = graft.load(model_path)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        shared = cluster.scatter(model, broadcast=True)
        shards = sorted(Path(folder).glob("*.npz"))
        parts = cluster.gather(
            [cluster.submit(graft.calibrate, shared, shard, threads=1) for shard in shards]
        )
    print(graft.quantize(model, stats=parts))
    model.save(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
