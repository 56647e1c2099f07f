"""Hordes whose GVFs are spread over Dask workers. The server checks and journals, and each shard learns its part.

backend      the `Backend` that a server with `--cluster` uses
state        a sharded horde's `HordeState`
learning     its `LearningView`: the answers and statistics that the server keeps
outlook      a stream's outlook, held on the model's shard while plans are simulated
recovery     a horde's shards through losses and moves
shard_group  a horde's shards as placed once, called together
transfer     whole arrays out of shards and into them, a piece at a time
placement    which GVFs stay together, and where they go
worker_pool  the Dask client, and the workers that are ready; the only module that needs Dask
worker       calls to one actor, and noticing that it has gone
actor        holds a worker's shards
shard        some of a horde's GVFs in an ordinary `State`
"""
