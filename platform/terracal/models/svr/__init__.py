"""Support vector regression, and the support vector machine for classes."""

from terracal.models.svr._family import SupportVectors
from terracal.models.svr._machines import ExpertMachines

__all__ = ["ExpertMachines", "SupportVectors"]
