"""The program under mpirun."""

from program import Program

# More ranks than cores must give way to each other while they wait.
MPIRUN = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--bind-to",
    "none",
    "--mca",
    "mpi_yield_when_idle",
    "1",
]


class Ranks(Program):
    """Each of `apart` is the further options of one more rank."""

    def __init__(self, count: int, program: Program, *apart: list[object]) -> None:
        super().__init__(program.path, *program.options)
        self.parts = [(count, []), *((1, options) for options in apart)]

    def command(self, *args: object) -> list[str]:
        own = super().command(*args)
        words = [word for count, options in self.parts for word in (":", "-n", count, *own, *options)]
        return [*MPIRUN, *map(str, words[1:])]
