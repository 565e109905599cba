from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)

from ._condensed import squareform
from ._information import bhattacharyya_gaussian, entropy, gain_ratio, information_gain

__all__ = ["bhattacharyya_gaussian", "entropy", "gain_ratio", "information_gain", "squareform"]
