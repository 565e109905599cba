import pkgutil
import re
from importlib import import_module

from . import families
from .cases import CASES


def pytest_addoption(parser):
    parser.addoption("--cases", default="", help="a regular expression for 'family: name'")
    parser.addoption("--quick", action="store_true", help="only the cases marked quick")
    parser.addoption("--tiny", action="store_true", help="every case once at a tiny size, to check that it runs")
    parser.addoption("--seed", type=int, default=0, help="draws fresh data and shapes, unless 0")
    parser.addoption("--threads", type=int, default=0, help="for us and the peers alike; all cores by default")


def pytest_generate_tests(metafunc):
    for module in pkgutil.iter_modules(families.__path__):
        import_module(f"{families.__name__}.{module.name}")
    options = metafunc.config.option
    cases = {f"{case.family}: {case.name}": case for case in CASES if case.quick or not options.quick}
    names = [name for name in cases if re.search(options.cases, name)]
    metafunc.parametrize("case", [cases[name] for name in names], ids=names)
