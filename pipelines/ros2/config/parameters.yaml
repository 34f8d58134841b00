# Any option of a source or of the proposer can be set here. docs/connecting/ros.md lists the rest.
/**:
  ros__parameters:
    output: "~"
    min_size: 0.0
    # max_fps: 15.0
    # ROS has no lists of lists, so points are x, y, x, y and so on.
    # zones:
    #   path: [200, 300, 440, 300, 640, 480, 0, 480]
    # ignore:
    #   gripper: [250, 400, 390, 480]
