"""The science of each family of structures. Nothing here knows FireWorks or HDF5."""
