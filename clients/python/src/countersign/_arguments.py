"""From a function's arguments to a command."""

import inspect
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any


class Derived:
    """An option of the decorator's: a function that is given those arguments which its own parameters name."""

    def __init__(self, option: str, derive: Callable[..., object], arguments: Collection[str]) -> None:
        if not callable(derive):
            raise TypeError(f"{option} must be a function of the arguments, such as lambda order_id: order_id.")
        self._derive = derive
        self.takes: set[str] = set()
        for name, parameter in inspect.signature(derive).parameters.items():
            if parameter.kind is Parameter.VAR_KEYWORD:
                self.takes.update(arguments)
            elif parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.POSITIONAL_ONLY):
                raise TypeError(f"{option} is given arguments by name, so its parameter {name} cannot be filled.")
            elif name in arguments:
                self.takes.add(name)
            elif parameter.default is Parameter.empty:
                raise TypeError(f"{option} takes {name}, which is not among the arguments: {', '.join(arguments)}.")

    def __call__(self, arguments: Mapping[str, object]) -> object:
        return self._derive(**{name: value for name, value in arguments.items() if name in self.takes})


class Arguments:
    """It checks the options against the signature at once, so that a mistake shows when the module is imported."""

    def __init__(
        self,
        function: Callable[..., object],
        input: Callable[..., object] | None,
        exclude: str | Collection[str],
        options: Mapping[str, Callable[..., object] | None],
    ) -> None:
        self._signature = inspect.signature(function)
        names = list(self._signature.parameters)
        excluded = {exclude} if isinstance(exclude, str) else set(exclude)
        if unknown := sorted(excluded.difference(names)):
            raise TypeError(f"exclude names {unknown[0]}, which is not among the arguments: {', '.join(names)}.")
        included = [name for name in names if name not in excluded]
        self.input = Derived("input", _by_name, included) if input is None else Derived("input", input, names)
        # The approver would not see it, and its value could change under an approval.
        if unseen := [name for name in included if name not in self.input.takes]:
            raise TypeError(f"input does not take {unseen[0]}. If it is no part of the command, name it in exclude.")
        self._options = {name: Derived(name, derive, names) for name, derive in options.items() if derive is not None}

    def bind(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Mapping[str, object]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments

    def options(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        return {name: derive(arguments) for name, derive in self._options.items()}


def _by_name(**arguments: object) -> object:
    return arguments
