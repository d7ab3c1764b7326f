"""Label tables, the corpora that they point into, and speech synthesis. `registry` lists the corpora."""
