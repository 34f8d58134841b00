"""Training the network behind the `ranked` method."""
