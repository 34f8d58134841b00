"""ros2 launch objectness_ros objectness.launch.py image:=/camera/image_raw"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

TOPICS = {
    "image": ("/camera/image_raw", "The images, raw or compressed."),
    "depth": ("", "Depth that is aligned to them, for positions."),
    "camera_info": ("", "The camera information that goes with the depth."),
}


def generate_launch_description() -> LaunchDescription:
    shipped = PathJoinSubstitution([FindPackageShare("objectness_ros"), "config", "parameters.yaml"])
    topics = {name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in TOPICS}
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=text)
                for name, (default, text) in TOPICS.items()
            ),
            DeclareLaunchArgument(
                "parameters", default_value=shipped, description="A file of the other parameters."
            ),
            Node(
                package="objectness_ros",
                executable="node",
                parameters=[LaunchConfiguration("parameters"), topics],
                output="screen",
            ),
        ]
    )
