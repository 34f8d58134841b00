"""The node. Its parameters become a pipeline from an image topic to detections."""

from typing import Any

import typer

from objectness._support.ros_node import shared_node
from objectness.cli.process import run_as_process
from objectness.cli.stream import run_pipeline
from objectness.errors import ObjectnessError
from objectness.pipeline.settings import Settings, SourceSettings
from objectness.sinks.options import OutputOptions
from objectness.sources import SourceOptions

# ROS gives every node these.
OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def settings_from(parameters: dict[str, Any]) -> Settings:
    """A dotted name, such as `zones.path`, is an entry of a table."""
    given: dict[str, Any] = {}
    for name, value in parameters.items():
        table, _, key = name.partition(".")
        if table not in OF_ROS and value != "":
            given[table] = given.get(table, {}) | {key: value} if key else value
    shapes = {
        table: {
            name: _points(f"{table}.{name}", numbers)
            for name, numbers in _table(table, given.pop(table, {})).items()
        }
        for table in ("zones", "ignore")
    }
    source = SourceSettings(
        location=f"ros2://{given.pop('image', 'image')}",
        input_options={name: given.pop(name) for name in ("depth", "camera_info") if name in given},
        zones=shapes["zones"],
        **{name: given.pop(name) for name in SourceOptions.__struct_fields__ if name in given},
    )
    output = OutputOptions(path=f"ros2://{given.pop('output', '~')}")
    ignore = [
        [*points[0], *points[1]] if len(points) == 2 else points for points in shapes["ignore"].values()
    ]
    return Settings(sources=[source], proposer=given | {"ignore": ignore}, outputs=[output])


def _table(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ObjectnessError(f"give each of the parameter {name} a name, as in {name}.left:=[0,0,100,480]")
    return value


def _points(name: str, numbers: Any) -> list[tuple[float, float]]:
    try:
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except (TypeError, ValueError):
        raise ObjectnessError(f"the parameter {name} must be a list of x, y, x, y and so on") from None


def run() -> None:
    parameters = shared_node().node.get_parameters_by_prefix("")
    run_pipeline(settings_from({name: parameter.value for name, parameter in parameters.items()}))


def main() -> None:
    (app := typer.Typer(add_completion=False)).command()(run)
    run_as_process(app)


if __name__ == "__main__":
    main()
