"""A web page that shows what is on the bus."""
