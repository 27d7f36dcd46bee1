"""Refitting the corrections of temperature and precipitation to weather stations."""
