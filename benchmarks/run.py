"""Time every feature beside its peers: python benchmarks/run.py [part of a case's name ...]

Each case runs in a fresh process. Peers that are not installed are left out.
"""

import os
import subprocess
import sys

# These pin OpenBLAS to old kernels on some machines, which would slow the peers.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)


def main(arguments: list[str]) -> None:
    import cases_bayes  # noqa: F401
    import cases_em  # noqa: F401
    import cases_pymc  # noqa: F401
    import cases_whole  # noqa: F401
    from harness import CASES

    if arguments[:1] == ["--case"]:
        print(f"| {arguments[1]} | {' | '.join(CASES[arguments[1]]().cells())} |", flush=True)
        return
    print("| case | first call | warm | peak memory | peers: time (our lead) | notes |")
    print("|---" * 6 + "|", flush=True)
    for name in CASES:
        if not arguments or any(part in name for part in arguments):
            subprocess.run([sys.executable, "-W", "ignore", __file__, "--case", name], check=False)


if __name__ == "__main__":
    main(sys.argv[1:])
