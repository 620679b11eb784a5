"""Running a checkpoint's networks, on torch or OpenVINO."""
