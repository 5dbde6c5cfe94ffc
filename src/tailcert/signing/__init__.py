"""PAdES signatures and RFC 3161 timestamps, through the optional pyHanko."""

import warnings
from importlib.util import find_spec

from tailcert.errors import Problem, Refusal

if find_spec("pyhanko") is None:
    raise Refusal(
        Problem("invalid", "Signatures and timestamps need pyHanko.", 'Run: pip install "pyhanko>=0.38,<0.39"')
    )

# pyHanko emits this warning on import, for every key type.
warnings.filterwarnings("ignore", "DSA is deprecated", module="pyhanko")
