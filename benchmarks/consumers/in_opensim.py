"""Run OpenSim's own tools on an export: python in_opensim.py FOLDER NAME. It needs only `opensim` and `ezc3d`.

It scales, runs inverse kinematics, and saves the outcome and what they read from our .mot and .c3d as NAME.npz.
"""

import os
import re
import sys

import ezc3d
import numpy as np
import opensim

folder, name = sys.argv[1:]
os.chdir(folder)
opensim.Logger.setLevelString("error")
if not opensim.ScaleTool(f"{name}_scale.xml").run():
    sys.exit("scaling failed")
opensim.InverseKinematicsTool(f"{name}_ik.xml").run()

found = {}
for key, file in (("ours", f"{name}.mot"), ("theirs", f"{name}_ik.mot")):
    table = opensim.TimeSeriesTable(file)
    found[f"{key}/time"] = np.array(table.getIndependentColumn())
    found |= {f"{key}/{label}": table.getDependentColumn(label).to_numpy() for label in table.getColumnLabels()}
errors = opensim.TimeSeriesTable(re.sub(r"\W", "_", name) + "_ik_marker_errors.sto")
found["marker_error"] = errors.getDependentColumn("marker_error_RMS").to_numpy()
c3d = ezc3d.c3d(f"{name}.c3d")
found["c3d_labels"], found["c3d"] = c3d["parameters"]["POINT"]["LABELS"]["value"], c3d["data"]["points"][:3].T
np.savez(f"{name}.npz", **found)
