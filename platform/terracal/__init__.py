"""Tracked, distributed calibration of laboratory values from spectra, tables and imagery."""

__version__ = "0.1.0"
