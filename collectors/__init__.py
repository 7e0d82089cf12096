"""Turn each source of evidence into sightings, commands and gaps."""
