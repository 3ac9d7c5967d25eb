"""The stages of a run, the units that workers do, and the cluster they run on."""
