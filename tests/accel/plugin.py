"""Runs another package's tests with fastdist under them, at every size."""

import fastdist as fd
from fastdist._accel import stand_ins

stand_ins.LEAST_WORK = 0
acceleration = fd.accelerate()


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(acceleration.report())
