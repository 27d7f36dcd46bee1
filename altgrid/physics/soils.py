"""Thermal properties of soils."""

from dataclasses import dataclass

LATENT_HEAT = 3.34e5  # J per kg of water
MINERAL_SPECIFIC_HEAT = 840.0  # J/kg/K
WATER_SPECIFIC_HEAT = 4186.0


@dataclass(frozen=True)
class SoilProperties:
    water: float  # kg per kg of dry soil
    density: float  # dry, kg/m³
    thawed_conductivity: float  # W/m/K
    frozen_conductivity: float
    unfrozen_water: float = 0.0  # kg per kg of dry soil

    @property
    def heat_capacity(self) -> float:
        """Of the thawed soil, in J/m³/K."""
        return self.density * (MINERAL_SPECIFIC_HEAT + WATER_SPECIFIC_HEAT * self.water)


# Working defaults, not checked against a published table.
SOIL_ORDERS = {
    "Gelisols": SoilProperties(0.22, 1280, 1.22, 1.62),
    "Aridisols": SoilProperties(0.08, 1600, 1.47, 1.25),
    "Mollisols": SoilProperties(0.20, 1190, 1.05, 1.22),
    "Inceptisols": SoilProperties(0.16, 1310, 1.18, 1.30),
    "Entisols": SoilProperties(0.09, 1450, 1.23, 1.01),
}
