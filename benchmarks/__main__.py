"""Print the tables of docs/speed.md: all of them, or those of the stages named on the command line."""

import platform
import tempfile
from importlib import import_module, metadata
from pathlib import Path

import click

from tetra_study.parallel import cores

STAGES = (
    "processes",
    "study",
    "networks",
    "photos",
    "morphing",
    "precision",
    "training",
    "scores",
    "scale",
    "commands",
)


@click.command()
@click.argument("stages", nargs=-1, type=click.Choice(STAGES))
def main(stages: tuple[str, ...]) -> None:
    """Time the STAGES, or all of them."""
    import torch  # not at the top, since each contender's process imports this file

    processor = torch.cpu.get_capabilities()
    features = [name for name in ("avx2", "avx512_f", "avx512_vnni", "avx512_bf16") if processor.get(name)]
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "onnxruntime", "openvino"))
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    click.echo(
        f"{processor.get('cpu_name', platform.machine())}, {cores()} cores, {features}, {gpu}; {packages}"
    )
    for stage in stages or STAGES:
        with tempfile.TemporaryDirectory() as folder:
            table = import_module(f"benchmarks.{stage}").table(Path(folder))
        click.echo(f"\n## {stage}\n\n{table.fillna('').to_markdown(index=False, disable_numparse=True)}")


if __name__ == "__main__":
    main()
