"""Let torch run a batch a core. Cores that share one batch spin whenever any of them is held up."""

import threading

import torch

_changing = threading.Lock()


def use_one_core() -> None:
    """Limit the calling thread alone."""
    with _changing:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)
        # That also set the default for threads that start later, which only another thread can put back.
        restore = threading.Thread(target=torch.set_num_threads, args=(usual,))
        restore.start()
        restore.join()
