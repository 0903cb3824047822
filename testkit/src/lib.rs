//! Servers and fixtures for blobtend's tests and benchmarks.
