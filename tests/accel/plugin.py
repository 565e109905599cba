"""Runs another package's tests with fastdist under them, at every size."""

import fastdist as fd
from fastdist._accel import stand_ins


def pytest_configure(config):
    stand_ins.LEAST_WORK = 0
    config.acceleration = fd.accelerate()


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(config.acceleration.report())
