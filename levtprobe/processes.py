"""Several processes under torchrun. Without torchrun there is one, and nothing here has any effect."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

from levtprobe.errors import InputError, counted


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """The one process that prints and writes the final files."""
        return self.rank == 0

    def wait(self) -> None:
        """Return when every process has come this far."""
        if self.size > 1:
            import torch.distributed

            torch.distributed.barrier()

    def on_main[T](self, job: Callable[[], T]) -> T:
        """Run `job` in the main process only. Every process then gets its result, or raises its error."""
        if self.size == 1:
            return job()
        import torch.distributed

        outcome: list[Any] = [None, None]
        if self.is_main:
            try:
                outcome[0] = job()
            except (InputError, OSError) as error:
                outcome[1] = error
        torch.distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        return cast(T, outcome[0])


ONE_PROCESS = Processes()


def under_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) != 1


@contextmanager
def join_processes(device: str = "auto", training: bool = False) -> Iterator[Processes]:
    """Join torchrun's process group, and take this process's GPU.

    Only training sends tensors between GPUs, with NCCL. Other commands use gloo, so their processes can share a GPU.
    """
    if not under_torchrun():
        yield ONE_PROCESS
        return
    import torch
    import torch.distributed

    backend = "gloo"
    if device != "cpu" and torch.cuda.is_available():
        gpus = torch.cuda.device_count()
        if training:
            _check_one_gpu_each(gpus)
            backend = "nccl" if torch.distributed.is_nccl_available() else "gloo"  # Windows has no NCCL.
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
    torch.distributed.init_process_group(backend, timeout=timedelta(hours=12))
    yield Processes(torch.distributed.get_rank(), torch.distributed.get_world_size())
    # This can wait for the other processes, so an error skips it. The process exits, and torchrun stops the others.
    torch.distributed.destroy_process_group()


def _check_one_gpu_each(gpus: int) -> None:
    """Only a machine's first process raises the error, so it is shown once. torchrun then stops the others."""
    local = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if local > gpus and os.environ["LOCAL_RANK"] == "0":
        raise InputError(
            f"Training needs a GPU for each process, and this machine has {counted(gpus, 'GPU')} for {local} "
            f"processes. Use --nproc-per-node {gpus}, or --device cpu."
        )
