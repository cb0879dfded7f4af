"""The HDF5 store of results. `segment` gives the format.

A writer builds a segment in memory, writes it under a hidden name, syncs it and renames it. A kill or a full disk
leaves at most a hidden `.partial` file, which may be deleted. The writer then adds an `.index` file, gzipped JSON that
names each segment and what it holds, and deletes the indexes that it has copied into that one.

A reader takes the union of all segments by id, and of all indexes. A segment is missing if an index names it, it does
not open, and no other segment replaces it. One that turns up later may be copied back, and counts again. Frames are
checked only where they are read, and by `run`, `doctor` and `repair`.
"""

from catsieve.store.folder import Store

__all__ = ["Store"]
