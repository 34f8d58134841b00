"""From sources, through the processor, to the bus and the outputs."""
