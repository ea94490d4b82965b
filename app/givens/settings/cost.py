"""Settings for the bill."""

from pydantic import BaseModel


class CostSettings(BaseModel):
    pass
