"""Time `ske run` from scratch, with its peak memory. Arguments go to `ske run`.

python benchmarks/whole_run.py --data DIR --recipe quick --run NEW_DIRECTORY
"""

import argparse

from harness import SKE_COMMAND, describe_machine, measure_command


def main():
    _, run_arguments = argparse.ArgumentParser(description=__doc__).parse_known_args()
    measurement = measure_command([*SKE_COMMAND, "run", *run_arguments], quiet=False)
    print(
        f"{describe_machine()}: {measurement.seconds / 60:.1f} minutes, "
        f"peak {measurement.gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    main()
