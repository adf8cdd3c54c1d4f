"""Checks that outside clients get in with tokens and with Kerberos, and stay out without."""

from bench.testbed import host
from bench.testbed.suite import run_cases

from . import blocks, kerberos, nodes, rpc, web, yarn


def main() -> int:
    cases = {
        f"{module.__name__.rpartition('.')[2]}.{case.__name__}": case
        for module in (rpc, web, blocks, yarn, nodes, kerberos)
        for case in module.CASES
    }
    return run_cases("e2e/security/run", __doc__, cases)


if __name__ == "__main__":
    host.main(main)
