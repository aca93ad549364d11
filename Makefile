PYTHON ?= python3
VENV ?= .venv

.PHONY: demo demo-real test lint clean

# The three nodes track a generated scene, and leave out/demo/result.csv and out/demo/overlay.mp4.
demo: $(VENV)/.ros
	$(VENV)/bin/python -m kde_tracker.ros.demo --out out/demo

# The same on real footage from four cameras, without ROS.
demo-real: $(VENV)/.ros
	$(VENV)/bin/python examples/real_footage.py --out out/demo/real

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest

lint: $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy kde_tracker

clean:
	rm -rf $(VENV) build dist install log out *.egg-info

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.ros: setup.py | $(VENV)/bin/python
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --editable '.[ros]'
	touch $@

$(VENV)/.test: setup.py | $(VENV)/bin/python
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --editable '.[ros,test]'
	touch $@ $(VENV)/.ros

$(VENV)/.lint: $(VENV)/.test
	$(VENV)/bin/pip install --quiet --disable-pip-version-check ruff mypy types-PyYAML
	touch $@
