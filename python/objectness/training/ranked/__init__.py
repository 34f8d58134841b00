"""Training the network of the method `ranked`."""
