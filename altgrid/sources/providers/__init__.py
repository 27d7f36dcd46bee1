"""What each provider's files do not say, or say wrongly.

A provider is a module with `NAME`, `recognises(field)` and `amend(field, source)`.
"""

from altgrid.config.inputs import Source
from altgrid.sources.field import Field
from altgrid.sources.providers import cmfd, cn051, era5_land, soilgrids, terraclimate, tpmfd, zou

# TerraClimate comes first because its attributes also mention ERA5.
PROVIDERS = (terraclimate, tpmfd, cmfd, cn051, era5_land, soilgrids, zou)


def amend(field: Field, source: Source) -> None:
    """Apply the rules of the provider that the run file names, or else of one that fits."""
    stated = source.raster.source
    for provider in PROVIDERS:
        if stated == provider.NAME if stated else provider.recognises(field):
            field.provider = provider.NAME
            provider.amend(field, source)
            return
