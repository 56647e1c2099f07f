"""Hordes whose GVFs are group over Dask workers. The server checks and journals, and each shard learns its part.

shard      some of a horde's GVFs in an ordinary engine, on a worker
actor      the actor that holds a worker's shards
worker     calls to one actor, and noticing that it has gone
pool     the Dask client, and the workers that are ready; the only module that needs Dask
placement  which GVFs stay together, and where they go
group     a horde's shards as placed once, called together
transfer   whole arrays out of shards and into them, a piece at a time
shards     a horde's shards through losses and moves
learning   what the server reads of what the shards have learned
engine     the state and the engine of a sharded horde
backend       all of this as a `gvf.service.backend.LocalBackend`
"""
