"""From inputs on their own grids to annual features at the cells of the map."""
