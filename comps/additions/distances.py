"""Default distances in metres. The command line shows them without importing anything heavy."""

# How far from a footprint a detection may lie and be kept.
WITHIN_M = 20.0
# How far from an addition its footprint or parcel point may lie.
REACH_M = 30.0
# How far two surveys may be out of line.
TOLERANCE_M = 1.0
