"""Reading what users and providers supply: rasters, tables, polygons and downloads."""
