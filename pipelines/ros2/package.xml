<?xml version="1.0"?>
<package format="3">
  <name>objectness_ros</name>
  <version>0.1.0</version>
  <description>Objects of any kind in an image topic, with ids, events and positions, on a CPU</description>
  <maintainer email="objectness@example.com">objectness</maintainer>
  <license>MIT</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
