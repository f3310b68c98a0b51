"""Runs the validation programs with and without the tracer, and judges each report."""
