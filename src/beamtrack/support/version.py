"""The release number, which the package build reads too."""

__version__ = "0.2.0"
