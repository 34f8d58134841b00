"""What the product gives: boxes, masks and frames."""
