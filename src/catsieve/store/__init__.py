"""The HDF5 store of results. docs/store.md gives the format."""

from catsieve.store.folder import Store

__all__ = ["Store"]
