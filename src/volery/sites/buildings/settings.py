"""The settings that say how a building file is read."""

from typing import Any, Literal

from pydantic import Field

from volery.support.settings import Settings


class FileSettings(Settings):
    """What a building file does not say of itself."""

    default_height: float | None = Field(default=None, gt=0, le=2000)
    """For footprints that give no height, m. If left out, such a file is refused."""
    height_key: str | None = Field(default=None, min_length=1)
    """The GeoJSON property that holds a building's height above the ground. If left out, a well-known one."""
    height_unit: Literal["m", "ft", "levels"] | None = None
    """Of GeoJSON heights that name no unit. If left out: that of a well-known property, or else m."""
    id_key: str | None = Field(default=None, min_length=1)
    """The GeoJSON property that holds a building's id. If left out, a well-known one."""
    bases_axes: Literal["site", "file"] = "site"
    """What `bases` are measured along: true east and north, or the file's own map grid or model axes."""

    @classmethod
    def from_format_1(cls, tables: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """There, bases lie along the file's own axes, and a height is in metres whatever the map's unit."""
        return [
            table
            | ({"bases_axes": "file"} if table.get("bases") else {})
            | ({"height_unit": "m"} if table.get("site") else {})
            for table in super().from_format_1(tables)
        ]

    def file_settings(self) -> "FileSettings":
        """These settings alone, without those that a subclass adds."""
        return FileSettings(**{name: getattr(self, name) for name in FileSettings.model_fields})


DEFAULTS = FileSettings()
