"""Writing one system of a work folder as a model folder that stands alone."""
