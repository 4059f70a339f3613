"""A registered version of a model, as the registry returns it and as reports name it."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    creation_timestamp: int

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"

    @property
    def link(self) -> str:
        """The version's page, relative to the MLflow UI's address."""
        return f"#/models/{quote(self.name, safe='')}/versions/{self.number}"

    def __str__(self) -> str:
        return f"{self.name} v{self.number}"
