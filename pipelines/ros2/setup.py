from setuptools import setup

NAME = "objectness_ros"

setup(
    name=NAME,
    version="0.1.0",
    packages=[NAME],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", ["launch/objectness.launch.py"]),
        (f"share/{NAME}/config", ["config/parameters.yaml"]),
    ],
    entry_points={"console_scripts": [f"node = {NAME}.node:main"]},
)
