"""Makes a model of trained definitions: the ensemble, its calibration and its insights."""
