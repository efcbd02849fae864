"""What the type stubs call a tensor."""

from typing import Any, Protocol, TypeVar


class Tensor(Protocol):
    """A NumPy array or a PyTorch tensor in the CPU's memory."""

    def __dlpack__(self) -> Any: ...


SameTensor = TypeVar("SameTensor", bound=Tensor)
