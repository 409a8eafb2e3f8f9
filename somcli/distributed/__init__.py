"""Training, classifying and evaluating on a Dask cluster, with the same code that runs on one machine."""
