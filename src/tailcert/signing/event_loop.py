"""pyHanko starts an event loop, which fails in a thread that already runs one, as in a notebook."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def run_in_thread(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(function)
    def call_in_thread(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(function, *args, **kwargs).result()

    return call_in_thread
